//! Declares UCX's hook for log lines by hand, because bindgen's `va_list` differs by platform.

use std::ffi::{c_char, c_int, c_uint, c_void};

/// A `va_list` parameter is one pointer on both x86-64 and AArch64 Linux.
pub type VaList = *mut c_void;

/// This is UCX's `ucs_log_func_t`.
pub type Handler = unsafe extern "C" fn(
    file: *const c_char,
    line: c_uint,
    function: *const c_char,
    level: c_uint,
    component: *const c_void,
    format: *const c_char,
    arguments: VaList,
) -> c_uint;

/// This is `UCS_LOG_LEVEL_WARN`. More serious levels are lower.
pub const LEVEL_WARN: c_uint = 2;
/// A handler returns this (`UCS_LOG_FUNC_RC_STOP`) if it has dealt with the line.
pub const STOP: c_uint = 0;
/// A handler returns this (`UCS_LOG_FUNC_RC_CONTINUE`) to pass the line to the next one.
pub const CONTINUE: c_uint = 1;

unsafe extern "C" {
    /// The C library has this function, but the `libc` crate lacks it.
    pub fn vsnprintf(to: *mut c_char, size: usize, format: *const c_char, list: VaList) -> c_int;
}
