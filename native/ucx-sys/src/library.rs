//! Finding and opening the shared libraries.

use std::ffi::OsStr;
use std::mem::ManuallyDrop;
use std::path::PathBuf;

use libloading::os::unix::{Library as Handle, RTLD_LOCAL, RTLD_NOW};

use crate::guard::{SafeEnvironment, Signals};
use crate::{Api, logging};

// tools/bundle_ucx.py gives the bundle these names.
const BUNDLED_NAME: &str = "libucp.firesteel.so";
const BUNDLED_SYMBOL_PREFIX: &str = "firesteel_";

/// Which UCX to load.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Source {
    /// The directory that `tools/bundle_ucx.py` wrote.
    Bundled(PathBuf),
    /// The `libucp.so.0` that the dynamic linker finds.
    System,
}

/// Why UCX cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    /// A library or a symbol is missing.
    #[error(transparent)]
    Link(#[from] libloading::Error),
    /// The handlers have been put back.
    #[error("it took the handlers of signals {0:?} although told not to")]
    TookSignals(Vec<i32>),
}

/// A loaded UCX. It is never unloaded, since it starts threads and registers exit handlers.
pub struct Library {
    /// Its functions.
    pub api: Api,
    /// `ucs_log_push_handler`.
    pub push_log_handler: unsafe extern "C" fn(logging::Handler),
}

impl Library {
    /// Loads UCX with its signal handlers and memory hooks turned off.
    pub fn load(source: &Source) -> Result<Self, LoadError> {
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
            return Err(LoadError::TookSignals(taken));
        }
        let handle = handle?;
        let push_log_handler = format!("{prefix}ucs_log_push_handler");
        // SAFETY: the handle is libucp's and is never closed; the type is that of ucs/debug/log_def.h.
        unsafe {
            Ok(Self {
                api: Api::resolve(&handle, prefix)?,
                push_log_handler: *handle.get(push_log_handler.as_bytes())?,
            })
        }
    }
}

fn open(name: impl AsRef<OsStr>, flags: i32) -> Result<ManuallyDrop<Handle>, libloading::Error> {
    // SAFETY: the caller's `SafeEnvironment` keeps UCX's initialisers from touching the process.
    unsafe { Handle::open(Some(name), RTLD_NOW | RTLD_LOCAL | flags) }.map(ManuallyDrop::new)
}
