//! Gives each type that crosses the boundary its descriptor. Signatures are derived from these,
//! never written by hand, so they cannot disagree with the Rust code.

use jni::Env;
use jni::objects::{
    JByteArray, JByteBuffer, JClass, JDoubleArray, JIntArray, JLongArray, JObject, JObjectArray,
    JString, JValue,
};
use jni::refs::Reference;
use jni::signature::RuntimeMethodSignature;
use jni::strings::JNIString;

/// Marks a type that an entry point can take or return.
///
/// # Safety
/// The type must have the layout in which JNI passes the Java type of its descriptor.
pub unsafe trait JavaType {
    /// Returns the type's JNI descriptor, such as `J` for `long`.
    fn descriptor() -> String;
}

macro_rules! java_types {
    ($($kind:ty => $descriptor:literal,)*) => {$(
        // SAFETY: these are JNI's primitives, and the `jni` crate's transparent references.
        unsafe impl JavaType for $kind {
            fn descriptor() -> String {
                $descriptor.to_owned()
            }
        }
    )*};
}

java_types! {
    () => "V",
    bool => "Z",
    i32 => "I",
    i64 => "J",
    f64 => "D",
    JByteArray<'_> => "[B",
    JIntArray<'_> => "[I",
    JLongArray<'_> => "[J",
    JDoubleArray<'_> => "[D",
    JObject<'_> => "Ljava/lang/Object;",
    JString<'_> => "Ljava/lang/String;",
    JByteBuffer<'_> => "Ljava/nio/ByteBuffer;",
}

// SAFETY: it is a transparent reference to an array of `E`.
unsafe impl<E: JavaType + Reference> JavaType for JObjectArray<'_, E> {
    fn descriptor() -> String {
        format!("[{}", E::descriptor())
    }
}

/// Returns a class of the jar that loaded this library.
///
/// Never pass the name of such a class to the `jni` crate. It asks the thread's context class
/// loader first, which may have another copy of the jar, and the JVM crashes on the wrong class.
pub fn own_class<'local>(env: &mut Env<'local>, name: &str) -> jni::errors::Result<JClass<'local>> {
    env.find_class(JNIString::new(name))
}

/// Describes a constructor of one of our Scala classes, which is looked up when the library is
/// loaded.
pub struct Constructor {
    pub class: &'static str,
    pub signature: fn() -> String,
}

inventory::collect!(Constructor);

impl Constructor {
    pub fn call<'local>(
        &self,
        env: &mut Env<'local>,
        arguments: &[JValue],
    ) -> jni::errors::Result<JObject<'local>> {
        let signature = RuntimeMethodSignature::from_str((self.signature)())?;
        let class = own_class(env, self.class)?;
        env.new_object(class, signature.method_signature(), arguments)
    }
}

/// Declares a Scala class that the library constructs: `Name::new` takes the listed arguments, and
/// an entry point can return the result.
macro_rules! java_class {
    ($name:ident($($argument:ident: $kind:ty),*) = $class:literal) => {
        #[derive(Default)]
        #[repr(transparent)]
        pub struct $name<'local>(pub jni::objects::JObject<'local>);

        const _: () = {
            use $crate::boundary::types::{Constructor, JavaType};

            const CONSTRUCTOR: Constructor = Constructor {
                class: $class,
                signature: || format!("({})V", [$(<$kind>::descriptor()),*].concat()),
            };
            inventory::submit!(CONSTRUCTOR);

            impl<'local> $name<'local> {
                pub fn new(
                    env: &mut jni::Env<'local>,
                    $($argument: $kind),*
                ) -> jni::errors::Result<Self> {
                    $(let $argument = jni::objects::JValueOwned::from($argument);)*
                    CONSTRUCTOR.call(env, &[$($argument.borrow()),*]).map(Self)
                }
            }

            // SAFETY: it is a transparent reference, and `new` makes an object of this class.
            unsafe impl JavaType for $name<'_> {
                fn descriptor() -> String {
                    format!("L{};", $class)
                }
            }
        };
    };
}
pub(crate) use java_class;
