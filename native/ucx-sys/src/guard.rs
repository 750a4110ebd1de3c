//! Keeps UCX from changing the process that loads it.
//!
//! While it is being loaded, libucs installs signal handlers and arms hooks in libc. HotSpot needs
//! SIGSEGV for null checks and safepoints on every thread at any moment, so undoing that afterwards
//! is too late.

use std::ffi::{CStr, c_char, c_int};
use std::sync::atomic::{AtomicPtr, Ordering};
use std::sync::{Mutex, PoisonError};
use std::{mem, ptr};

const SAFE_SETTINGS: [&CStr; 9] = [
    c"UCX_HANDLE_ERRORS=none",
    c"UCX_ERROR_SIGNALS=",
    c"UCX_DEBUG_SIGNO=0",
    c"UCX_MEM_EVENTS=no",
    c"UCX_MEM_MMAP_HOOK_MODE=none",
    c"UCX_MEMTYPE_CACHE=n",
    // Under Yama, the module for cross-memory attach lets any process of the user trace this one.
    c"UCX_MODULES=^cma,cuda,rocm,ze",
    c"UCX_VFS_ENABLE=n",
    c"UCX_WARN_UNUSED_ENV_VARS=n",
];

/// Holds arrays that a reader may still be walking. Listing them tells leak checkers that they are
/// meant.
static PUBLISHED: Mutex<Vec<AtomicPtr<*const c_char>>> = Mutex::new(Vec::new());

unsafe extern "C" {
    static mut environ: *mut *const c_char;
}

/// While this lives, the environment holds [`SAFE_SETTINGS`], which outrank every `ucx.conf`.
///
/// `setenv` may free the array that another thread's `getenv` is reading. This publishes a new array
/// with one store and frees nothing, so a reader sees one whole array or the other.
pub(crate) struct SafeEnvironment {
    original: *mut *const c_char,
    replacement: *mut *const c_char,
}

impl SafeEnvironment {
    /// Without `keep_ucx_variables`, the user's `UCX_*` variables are hidden. They are meant for
    /// another UCX, and one that this version cannot parse would abort the process.
    pub(crate) fn enter(keep_ucx_variables: bool) -> Self {
        let original = environment().load(Ordering::Acquire);
        let is_kept = |entry: &CStr| {
            let overridden = SAFE_SETTINGS.iter().any(|setting| name(setting) == name(entry));
            !overridden && (keep_ucx_variables || !entry.to_bytes().starts_with(b"UCX_"))
        };
        let mut entries = SAFE_SETTINGS.map(CStr::as_ptr).to_vec();
        let mut next = original;
        // SAFETY: `environ` is null or a null-terminated array of C strings, read as `getenv` does.
        unsafe {
            while !next.is_null() && !(*next).is_null() {
                if is_kept(CStr::from_ptr(*next)) {
                    entries.push(*next);
                }
                next = next.add(1);
            }
        }
        entries.push(ptr::null());
        let replacement = entries.leak().as_mut_ptr();
        PUBLISHED.lock().unwrap_or_else(PoisonError::into_inner).push(AtomicPtr::new(replacement));
        environment().store(replacement, Ordering::Release);
        Self { original, replacement }
    }
}

impl Drop for SafeEnvironment {
    fn drop(&mut self) {
        // If a `setenv` came between, it may have freed the original, so its array stays.
        let _ = environment().compare_exchange(
            self.replacement,
            self.original,
            Ordering::Release,
            Ordering::Relaxed,
        );
    }
}

fn environment() -> &'static AtomicPtr<*const c_char> {
    // SAFETY: `environ` is an aligned pointer that lives for ever, and C reads it with one load.
    unsafe { AtomicPtr::from_ptr(&raw mut environ) }
}

fn name(entry: &CStr) -> Option<&[u8]> {
    entry.to_bytes().split(|&byte| byte == b'=').next()
}

/// Holds the disposition of every signal at one moment.
pub(crate) struct Signals(Vec<(c_int, libc::sigaction)>);

impl Signals {
    pub(crate) fn current() -> Self {
        Self((1..=libc::SIGRTMAX()).map(|signal| (signal, disposition(signal))).collect())
    }

    /// Restores and lists the signals that UCX has taken since, which none should be.
    pub(crate) fn take_back_from_ucx(&self) -> Vec<c_int> {
        let mut taken = Vec::new();
        for (signal, before) in &self.0 {
            let handler = disposition(*signal).sa_sigaction;
            if handler != before.sa_sigaction && is_in_libucs(handler) {
                // SAFETY: this is the disposition that the process had a moment ago.
                unsafe { libc::sigaction(*signal, before, ptr::null_mut()) };
                taken.push(*signal);
            }
        }
        taken
    }
}

fn disposition(signal: c_int) -> libc::sigaction {
    // SAFETY: all zeros is a valid `sigaction`, and without a new action the call only reads.
    unsafe {
        let mut action = mem::zeroed();
        libc::sigaction(signal, ptr::null(), &mut action);
        action
    }
}

fn is_in_libucs(address: usize) -> bool {
    // SAFETY: `dladdr` accepts any address, and on success the file name is a C string.
    unsafe {
        let mut place: libc::Dl_info = mem::zeroed();
        libc::dladdr(address as *const _, &mut place) != 0
            && CStr::from_ptr(place.dli_fname).to_string_lossy().contains("libucs")
    }
}
