//! Binds the entry points to the Scala classes, and refuses classes that do not match them.

use std::collections::BTreeSet;

use jni::objects::{JClass, JObject, JObjectArray, JString};
use jni::signature::RuntimeMethodSignature;
use jni::strings::JNIString;
use jni::{Env, NativeMethod, jni_sig, jni_str};

use super::entry::EntryPoint;
use super::failure::{Failure, Result};
use super::types::{Constructor, own_class};

/// These are bits of `java.lang.reflect.Modifier`.
const NATIVE: i32 = 0x100;
const STATIC: i32 = 0x8;

/// One class or method takes at most this many local references at a time.
const LOCAL_REFERENCES: usize = 16;

/// Registers every entry point, or else names everything that one side has and the other lacks.
pub fn register_all(env: &mut Env) -> Result<()> {
    let classes: BTreeSet<_> = inventory::iter::<EntryPoint>().map(|entry| entry.class).collect();
    let mut mismatches = Vec::new();
    for class in classes {
        mismatches.extend(env.with_local_frame(LOCAL_REFERENCES, |env| register(env, class))?);
    }
    for constructor in inventory::iter::<Constructor> {
        mismatches.extend(env.with_local_frame(LOCAL_REFERENCES, |env| look_up(env, constructor))?);
    }
    if mismatches.is_empty() { Ok(()) } else { Err(Failure::new(mismatches.join("; "))) }
}

/// Tells whether any entry point belongs to `class`.
pub fn knows(class: &str) -> bool {
    inventory::iter::<EntryPoint>().any(|entry| entry.class == class)
}

/// Registers the entry points of one class if they match its methods, and returns the mismatches.
fn register(env: &mut Env, name: &str) -> Result<Vec<String>> {
    let entries = || inventory::iter::<EntryPoint>().filter(|entry| entry.class == name);
    let ours: BTreeSet<_> = entries().map(|it| it.name.to_owned() + &(it.signature)()).collect();
    let class = own_class(env, name)?;
    let theirs = native_methods(env, &class)?;
    if ours != theirs {
        let only_ours = ours.difference(&theirs).map(|it| format!("the jar lacks {name}.{it}"));
        let only_theirs =
            theirs.difference(&ours).map(|it| format!("the library lacks {name}.{it}"));
        return Ok(only_ours.chain(only_theirs).collect());
    }
    for entry in entries() {
        let (name, signature) = (JNIString::new(entry.name), JNIString::new((entry.signature)()));
        // SAFETY: the signature is derived from the function's own types, and the class has just
        // shown an instance method with that name and signature.
        unsafe {
            let method = NativeMethod::from_raw_parts(&name, &signature, (entry.address)());
            env.register_native_methods(&class, &[method])?;
        }
    }
    Ok(Vec::new())
}

/// Returns the mismatch, if the jar lacks the constructor.
fn look_up(env: &mut Env, constructor: &Constructor) -> Result<Option<String>> {
    let (name, signature) = (constructor.class, (constructor.signature)());
    let class = own_class(env, name)?;
    let parsed = RuntimeMethodSignature::from_str(&signature)?;
    match env.get_method_id(class, jni_str!("<init>"), parsed.method_signature()) {
        Err(jni::errors::Error::MethodNotFound { .. }) => {
            Ok(Some(format!("the jar lacks {name}.<init>{signature}")))
        }
        found => Ok(found.map(|_| None)?),
    }
}

/// Returns the name and signature of each `@native` method of `class`.
fn native_methods(env: &mut Env, class: &JClass) -> Result<BTreeSet<String>> {
    let signature = jni_sig!("()[Ljava/lang/reflect/Method;");
    let methods = env.call_method(class, jni_str!("getDeclaredMethods"), signature, &[])?.l()?;
    let methods = env.cast_local::<JObjectArray>(methods)?;
    let mut found = BTreeSet::new();
    for index in 0..methods.len(env)? {
        found.extend(env.with_local_frame(LOCAL_REFERENCES, |env| {
            let method = methods.get_element(env, index)?;
            describe_if_native(env, &method)
        })?);
    }
    Ok(found)
}

fn describe_if_native(env: &mut Env, method: &JObject) -> Result<Option<String>> {
    let modifiers = env.call_method(method, jni_str!("getModifiers"), jni_sig!("()I"), &[])?.i()?;
    if modifiers & NATIVE == 0 {
        return Ok(None);
    }
    let mut get = |name, signature| env.call_method(method, name, signature, &[])?.l();
    let name = get(jni_str!("getName"), jni_sig!("()Ljava/lang/String;"))?;
    let result = get(jni_str!("getReturnType"), jni_sig!("()Ljava/lang/Class;"))?;
    let parameters = get(jni_str!("getParameterTypes"), jni_sig!("()[Ljava/lang/Class;"))?;
    let method_type = env.call_static_method(
        jni_str!("java/lang/invoke/MethodType"),
        jni_str!("methodType"),
        jni_sig!("(Ljava/lang/Class;[Ljava/lang/Class;)Ljava/lang/invoke/MethodType;"),
        &[(&result).into(), (&parameters).into()],
    )?;
    let signature = env.call_method(
        method_type.l()?,
        jni_str!("toMethodDescriptorString"),
        jni_sig!("()Ljava/lang/String;"),
        &[],
    )?;
    let text = |object| env.cast_local::<JString>(object)?.try_to_string(env);
    // No entry point is static, so the note makes a static method a mismatch.
    let note = if modifiers & STATIC == 0 { "" } else { " (static)" };
    Ok(Some(format!("{}{}{note}", text(name)?, text(signature.l()?)?)))
}
