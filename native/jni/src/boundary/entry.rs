//! Every call from the JVM enters here, and every error or panic leaves as a Java exception.

use std::any::Any;
use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind};

use jni::{Env, EnvUnowned, Outcome};

use super::failure::{Failure, Result};

/// Describes the Rust side of one `@native` method. Only [`entry_points`] makes these.
pub struct EntryPoint {
    pub class: &'static str,
    pub name: &'static str,
    pub signature: fn() -> String,
    /// Returns the address of a function that the JVM can call as an instance method with that
    /// signature.
    pub address: fn() -> *mut c_void,
}

inventory::collect!(EntryPoint);

/// Defines functions, and makes each the `@native` method of the same name in the class that the
/// constant `CLASS` names. A function takes an `Env` and then the method's arguments. A lifetime,
/// if it needs one, is called `'local`.
macro_rules! entry_points {
    ($(
        $(#[$attribute:meta])*
        fn $name:ident $(<$lifetime:lifetime>)? (
            $env:tt: $env_kind:ty $(, $argument:ident: $kind:ty)* $(,)?
        ) -> Result<$output:ty> $body:block
    )*) => {$(
        $(#[$attribute])*
        #[allow(non_snake_case, clippy::too_many_arguments, reason = "it mirrors a Scala method")]
        fn $name $(<$lifetime>)? ($env: $env_kind, $($argument: $kind),*) -> Result<$output> $body

        const _: () = {
            use $crate::boundary::entry::{EntryPoint, guard};
            use $crate::boundary::types::JavaType;

            extern "system" fn method<'local>(
                env: jni::EnvUnowned<'local>,
                _this: jni::objects::JObject<'local>,
                $($argument: $kind),*
            ) -> $output {
                guard(env, |env| self::$name(env, $($argument),*))
            }

            #[allow(clippy::extra_unused_lifetimes, reason = "the types may name it")]
            fn signature<'local>() -> String {
                let arguments: &[String] = &[$(<$kind>::descriptor()),*];
                format!("({}){}", arguments.concat(), <$output>::descriptor())
            }

            inventory::submit!(EntryPoint {
                class: CLASS,
                name: stringify!($name),
                signature,
                address: || method as *mut _,
            });
        };
    )*};
}
pub(crate) use entry_points;

/// Runs `body`. If it fails, throws, and returns a value that the JVM ignores.
pub fn guard<'local, T: Default>(
    mut env: EnvUnowned<'local>,
    body: impl FnOnce(&mut Env<'local>) -> Result<T>,
) -> T {
    let outcome = env.with_env(|env| {
        // A panic poisons the lock of whatever it left half changed, so nobody sees that state.
        let result = catch_unwind(AssertUnwindSafe(|| body(env)));
        result.unwrap_or_else(|panic| Err(describe(&*panic))).or_else(|failure| {
            // An exception that is already pending is the real cause.
            if !env.exception_check() {
                throw(env, failure)?;
            }
            jni::errors::Result::Ok(T::default())
        })
    });
    match outcome.into_outcome() {
        Outcome::Ok(value) => value,
        Outcome::Err(_) | Outcome::Panic(_) => T::default(),
    }
}

/// A failed call must never look like a success, even if its own exception cannot be made.
fn throw(env: &mut Env, failure: Failure) -> jni::errors::Result<()> {
    let description = format!("{failure:?}");
    let thrown = failure.throw(env);
    if env.exception_check() {
        return Ok(());
    }
    // The `jni` crate clears what it catches. This is its plain `RuntimeException`.
    env.throw(format!("{description}, which could not be thrown: {thrown:?}"))
}

fn describe(panic: &(dyn Any + Send)) -> Failure {
    let text = panic.downcast_ref::<String>().map(String::as_str);
    let text = text.or(panic.downcast_ref().copied()).unwrap_or("no message");
    Failure::new(format!("Firesteel's native library panicked, which is a bug in it: {text}"))
}
