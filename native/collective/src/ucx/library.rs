//! Loads UCX once for this process, and checks its version.

use std::ffi::CStr;
use std::fmt;
use std::sync::{Mutex, PoisonError};

use ucx_sys::{Api, Source, UCS_ERR_MESSAGE_TRUNCATED, UCS_OK, ucs_status_t};

use super::messages;
use crate::Error;
use crate::transport::Broken;

/// This is the oldest release that we run on, and the API that we ask of newer ones.
pub(super) const OLDEST: [u32; 2] = [1, 13];

/// Stands for a UCX that is loaded into this process.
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
        let api = ucx_sys::load(source).map_err(|error| refusal(&error))?;
        let [mut major, mut minor, mut patch] = [0; 3];
        // SAFETY: the call writes three integers.
        unsafe { (api.ucp_get_version)(&mut major, &mut minor, &mut patch) };
        if [major, minor] < OLDEST {
            let [oldest_major, oldest_minor] = OLDEST;
            let age = format!("{major}.{minor} is older than {oldest_major}.{oldest_minor}");
            return Err(refusal(&age));
        }
        // SAFETY: the handler has UCX's signature, and our library is never unloaded.
        unsafe { (api.ucs_log_push_handler)(messages::on_log_line) };
        let ucx = Self { api, source: source.clone(), version: [major, minor, patch] };
        let ucx = &*Box::leak(Box::new(ucx));
        loaded.push(ucx);
        Ok(ucx)
    }

    /// Returns the version, such as `1.22.0`.
    pub fn version(&self) -> String {
        self.version.map(|part| part.to_string()).join(".")
    }

    /// Returns the major and minor version.
    pub(crate) fn release(&self) -> [u8; 2] {
        [self.version[0] as u8, self.version[1] as u8]
    }

    pub(super) fn check(&self, code: ucs_status_t) -> Result<(), Broken> {
        if code == UCS_OK {
            return Ok(());
        }
        // SAFETY: UCX returns a static string for any code.
        let reason = unsafe { CStr::from_ptr((self.api.ucs_status_string)(code)) };
        let is_too_long = code == UCS_ERR_MESSAGE_TRUNCATED;
        Err(Broken { reason: reason.to_string_lossy().into_owned(), is_too_long })
    }
}
