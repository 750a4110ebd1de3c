//! Collects the text that UCX writes. Its status codes say little, but its log names the cause.

use std::cell::RefCell;
use std::ffi::{CStr, c_char, c_uint, c_void};
use std::ptr;

use ucx_sys::logging::{CONTINUE, LEVEL_WARN, STOP, VaList, vsnprintf};

/// The first complaints name the cause, and the rest echo it.
const MOST_COMPLAINTS: usize = 4;

thread_local! {
    /// This is `None` on threads that are not ours, since a system UCX may serve other libraries
    /// too.
    static COMPLAINTS: RefCell<Option<Vec<String>>> = const { RefCell::new(None) };
}

/// Returns uCX's warnings and errors on this thread since the last call. The first call starts
/// collecting.
pub(crate) fn take_complaints() -> Vec<String> {
    COMPLAINTS.replace(Some(Vec::new())).unwrap_or_default()
}

pub(super) unsafe extern "C" fn on_log_line(
    _file: *const c_char,
    _line: c_uint,
    _function: *const c_char,
    level: c_uint,
    _component: *const c_void,
    format: *const c_char,
    arguments: VaList,
) -> c_uint {
    let collect = |complaints: &RefCell<Option<Vec<String>>>| {
        let mut complaints = complaints.try_borrow_mut().ok()?;
        let complaints = complaints.as_mut().filter(|_| level <= LEVEL_WARN)?;
        let mut buffer = [0_u8; 1024];
        // SAFETY: UCX passes a format with its arguments, and the size is the buffer's.
        unsafe { vsnprintf(buffer.as_mut_ptr().cast(), buffer.len(), format, arguments) };
        let line = CStr::from_bytes_until_nul(&buffer).unwrap_or_default().to_string_lossy();
        log::debug!("UCX: {line}");
        if complaints.len() < MOST_COMPLAINTS && !complaints.iter().any(|known| *known == line) {
            complaints.push(line.into_owned());
        }
        Some(STOP)
    };
    COMPLAINTS.try_with(collect).ok().flatten().unwrap_or(CONTINUE)
}

/// Returns the `transport/device` pairs in what `print` writes, on lines that start with `heading`.
///
/// UCX 1.13 has no call that returns them.
pub(super) fn printed_resources(heading: &str, print: impl FnOnce(*mut libc::FILE)) -> Vec<String> {
    let (mut start, mut length) = (ptr::null_mut(), 0);
    // SAFETY: both variables outlive the stream; closing it leaves a C string that we must free.
    let text = unsafe {
        let stream = libc::open_memstream(&raw mut start, &raw mut length);
        if stream.is_null() {
            return Vec::new();
        }
        print(stream);
        libc::fclose(stream);
        if start.is_null() {
            return Vec::new();
        }
        let text = CStr::from_ptr(start).to_string_lossy().into_owned();
        libc::free(start.cast());
        text
    };
    text.lines()
        .filter(|line| line.trim_start_matches(['#', ' ']).starts_with(heading))
        .filter_map(|line| line.split_whitespace().find(|word| word.contains('/')))
        .map(str::to_owned)
        .collect()
}
