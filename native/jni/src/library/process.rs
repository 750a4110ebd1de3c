//! Does what concerns the whole process: the checks at loading, logging, memory and cleanup.

use jni::objects::{JObject, JString};
use jni::{Env, EnvUnowned};
use log::LevelFilter;

use super::memory::BUDGET;
use super::{CLASS, link};
use crate::boundary::entry::{entry_points, guard};
use crate::boundary::failure::{Failure, Result};
use crate::boundary::handles::{self, Handle};
use crate::boundary::registry;
use crate::boundary::types::java_class;

/// This number changes whenever an entry point's meaning does. `Library.scala` has the same one.
const ABI: i32 = 6;

java_class!(MemoryUse(handles: i64, used: i64, peak: i64, limit: i64) = "firesteel/jni/MemoryUse");

/// This is the only method that the JVM finds by name, and it registers the others. Its signature
/// never changes, so that any jar can ask any library for its ABI.
// SAFETY: the prefix is that of our own Java package, so no other symbol has this name.
#[unsafe(export_name = "Java_firesteel_jni_Library_init")]
extern "system" fn exported_init(env: EnvUnowned, _this: JObject, abi: i32) {
    guard(env, |env| init(env, abi))
}

entry_points!(
    fn init(env: &mut Env, abi: i32) -> Result<()> {
        if abi != ABI {
            let version = env!("CARGO_PKG_VERSION");
            return Err(Failure::new(format!("libfiresteel {version} has ABI {ABI}, not {abi}")));
        }
        // Standard error is the executor's log. `beginStep` sets the level.
        if env_logger::Builder::new().filter_level(LevelFilter::Trace).try_init().is_ok() {
            log::set_max_level(LevelFilter::Warn);
        }
        registry::register_all(env)
    }

    fn hasEntryPoints(env: &mut Env, class_name: JString) -> Result<bool> {
        Ok(registry::knows(&class_name.try_to_string(env)?.replace('.', "/")))
    }

    fn beginStep(env: &mut Env, log_level: JString) -> Result<()> {
        log::set_max_level(log_level.try_to_string(env)?.parse().unwrap_or(LevelFilter::Warn));
        BUDGET.restart_peak();
        Ok(())
    }

    fn cleanup(_: &mut Env, handle: Handle) -> Result<()> {
        link::remove(handle);
        handles::remove(handle);
        Ok(())
    }

    fn memoryUse<'local>(env: &mut Env<'local>) -> Result<MemoryUse<'local>> {
        let [used, peak, limit] =
            [BUDGET.used(), BUDGET.peak(), BUDGET.limit()].map(|it| it as i64);
        Ok(MemoryUse::new(env, handles::count() as i64, used, peak, limit)?)
    }
);
