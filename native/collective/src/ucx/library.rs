//! The UCX of this process.

use std::ffi::CStr;
use std::fmt;
use std::sync::{Mutex, PoisonError};

use ucx_sys::{Api, Library, Source, UCS_ERR_MESSAGE_TRUNCATED, UCS_OK, ucs_status_t};

use super::messages;
use crate::Error;

/// The oldest release that we run on, and the API that we ask of newer ones.
pub(super) const OLDEST: [u32; 2] = [1, 13];

/// A loaded UCX.
pub struct Ucx {
    pub(super) api: Api,
    source: Source,
    version: [u32; 3],
}

impl Ucx {
    /// Loads UCX, unless this source is loaded already. Signal handlers and libc stay as they are.
    pub fn load(source: &Source) -> Result<&'static Self, Error> {
        static LOADED: Mutex<Vec<&'static Ucx>> = Mutex::new(Vec::new());
        let mut loaded = LOADED.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(ucx) = loaded.iter().find(|ucx| ucx.source == *source) {
            return Ok(ucx);
        }
        let refusal = |reason: &dyn fmt::Display| {
            let which = if *source == Source::System { "system's" } else { "bundled" };
            Error::Setup(format!("the {which} UCX cannot be used: {reason}"))
        };
        let Library { api, push_log_handler } =
            Library::load(source).map_err(|error| refusal(&error))?;
        let [mut major, mut minor, mut patch] = [0; 3];
        // SAFETY: the call writes three integers.
        unsafe { (api.ucp_get_version)(&mut major, &mut minor, &mut patch) };
        if [major, minor] < OLDEST {
            let [oldest_major, oldest_minor] = OLDEST;
            let age = format!("{major}.{minor} is older than {oldest_major}.{oldest_minor}");
            return Err(refusal(&age));
        }
        // SAFETY: the handler has UCX's signature, and our library is never unloaded.
        unsafe { push_log_handler(messages::on_log_line) };
        let ucx = Self { api, source: source.clone(), version: [major, minor, patch] };
        let ucx = &*Box::leak(Box::new(ucx));
        loaded.push(ucx);
        Ok(ucx)
    }

    /// Such as `1.22.0`.
    pub fn version(&self) -> String {
        self.version.map(|part| part.to_string()).join(".")
    }

    /// The major and minor version.
    pub(crate) fn release(&self) -> [u8; 2] {
        [self.version[0] as u8, self.version[1] as u8]
    }

    pub(super) fn check(&'static self, code: ucs_status_t) -> Result<(), Status> {
        if code == UCS_OK { Ok(()) } else { Err(Status { ucx: self, code }) }
    }
}

/// An error from UCX.
#[derive(Clone, Copy)]
pub(crate) struct Status {
    ucx: &'static Ucx,
    code: ucs_status_t,
}

impl Status {
    /// Whether a message was longer than the buffer.
    pub(crate) fn is_truncation(self) -> bool {
        self.code == UCS_ERR_MESSAGE_TRUNCATED
    }
}

impl fmt::Display for Status {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        // SAFETY: UCX returns a static string for any code.
        let text = unsafe { CStr::from_ptr((self.ucx.api.ucs_status_string)(self.code)) };
        formatter.write_str(&text.to_string_lossy())
    }
}
