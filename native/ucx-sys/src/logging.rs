//! UCX's hook for log lines, declared by hand because bindgen's `va_list` differs by platform.

use std::ffi::{c_char, c_int, c_uint, c_void};

/// A `va_list` parameter, which is one pointer on both x86-64 and AArch64 Linux.
pub type VaList = *mut c_void;

/// `ucs_log_func_t`.
pub type Handler = unsafe extern "C" fn(
    file: *const c_char,
    line: c_uint,
    function: *const c_char,
    level: c_uint,
    component: *const c_void,
    format: *const c_char,
    arguments: VaList,
) -> c_uint;

/// `UCS_LOG_LEVEL_WARN`; graver levels are lower.
pub const LEVEL_WARN: c_uint = 2;
/// `UCS_LOG_FUNC_RC_STOP`: the line is dealt with.
pub const STOP: c_uint = 0;
/// `UCS_LOG_FUNC_RC_CONTINUE`: the next handler gets the line.
pub const CONTINUE: c_uint = 1;

unsafe extern "C" {
    /// The C library's, which the `libc` crate lacks.
    pub fn vsnprintf(to: *mut c_char, size: usize, format: *const c_char, list: VaList) -> c_int;
}
