//! Finds and opens UCX's shared libraries.

use std::error::Error;
use std::ffi::OsStr;
use std::mem::ManuallyDrop;
use std::path::PathBuf;

use libloading::os::unix::{Library, RTLD_LOCAL, RTLD_NOW};

use crate::bindings::Api;
use crate::guard::{SafeEnvironment, Signals};

// tools/bundle_ucx.py gives the bundle these names.
const BUNDLED_NAME: &str = "libucp.firesteel.so";
const BUNDLED_SYMBOL_PREFIX: &str = "firesteel_";

/// Says which UCX to load.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Source {
    /// UCX comes from the directory that `tools/bundle_ucx.py` wrote.
    Bundled(PathBuf),
    /// UCX is the `libucp.so.0` that the dynamic linker finds.
    System,
}

/// Loads UCX with its signal handlers and memory hooks turned off. It is never unloaded, since it
/// starts threads and registers exit handlers.
pub fn load(source: &Source) -> Result<Api, Box<dyn Error>> {
    let signals = Signals::current();
    let environment = SafeEnvironment::enter(*source == Source::System);
    let (handle, prefix) = match source {
        Source::System => (open("libucp.so.0", 0), ""),
        Source::Bundled(directory) => {
            // Another class loader may have loaded its copy, whose libucs ours would bind to.
            let handle = open(BUNDLED_NAME, libc::RTLD_NOLOAD)
                .or_else(|_| open(directory.join("lib").join(BUNDLED_NAME), 0));
            (handle, BUNDLED_SYMBOL_PREFIX)
        }
    };
    drop(environment);

    let taken = signals.take_back_from_ucx();
    if !taken.is_empty() {
        return Err(
            format!("it took the handlers of signals {taken:?} although told not to").into()
        );
    }
    let handle = handle?;
    // SAFETY: the handle is libucp's, and is never closed.
    Ok(unsafe { Api::resolve(&handle, prefix) }?)
}

fn open(name: impl AsRef<OsStr>, flags: i32) -> Result<ManuallyDrop<Library>, libloading::Error> {
    // SAFETY: the caller's `SafeEnvironment` keeps UCX's initialisers from touching the process.
    unsafe { Library::open(Some(name), RTLD_NOW | RTLD_LOCAL | flags) }.map(ManuallyDrop::new)
}
