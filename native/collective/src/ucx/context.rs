//! Wraps `ucp_context`, which is a set of opened transports.

use std::ffi::CString;
use std::ptr;

use bytemuck::Zeroable;
use ucx_sys::*;

use super::library::{OLDEST, Ucx};
use super::messages::printed_resources;
use crate::transport::Broken;

pub(crate) struct Context {
    pub(super) ucx: &'static Ucx,
    pub(super) handle: ucp_context_h,
}

impl Context {
    /// `settings` are named as UCX's variables, without `UCX_`, and outrank those.
    pub(crate) fn new(ucx: &'static Ucx, settings: &[(&str, &str)]) -> Result<Self, Broken> {
        let params = ucp_params_t {
            field_mask: UCP_PARAM_FIELD_FEATURES.into(),
            features: (UCP_FEATURE_TAG | UCP_FEATURE_WAKEUP).into(),
            ..Zeroable::zeroed()
        };
        let (mut config, mut handle) = (ptr::null_mut(), ptr::null_mut());
        // SAFETY: the prefix and the file name are optional.
        ucx.check(unsafe { (ucx.api.ucp_config_read)(ptr::null(), ptr::null(), &mut config) })?;
        let set = |&(name, value): &(&str, &str)| {
            // Before 1.17, a transport's settings go by their bare names here.
            let name =
                name.strip_prefix("TCP_").filter(|_| ucx.release() < [1, 17]).unwrap_or(name);
            let (Ok(name), Ok(value)) = (CString::new(name), CString::new(value)) else {
                return ucx.check(UCS_ERR_INVALID_PARAM);
            };
            // SAFETY: the configuration is live, and UCX copies both strings.
            ucx.check(unsafe { (ucx.api.ucp_config_modify)(config, name.as_ptr(), value.as_ptr()) })
        };
        let opened = settings.iter().try_for_each(set).and_then(|()| {
            // SAFETY: the mask names the fields that are set, and the configuration is live.
            ucx.check(unsafe {
                (ucx.api.ucp_init_version)(OLDEST[0], OLDEST[1], &params, config, &mut handle)
            })
        });
        // SAFETY: a context copies what it needs from its configuration.
        unsafe { (ucx.api.ucp_config_release)(config) };
        opened.map(|()| Self { ucx, handle })
    }

    /// Lists what the context can open, each as `transport/device`.
    pub(crate) fn resources(&self) -> Vec<String> {
        // SAFETY: the context and the stream are live.
        printed_resources("resource", |stream| unsafe {
            (self.ucx.api.ucp_context_print_info)(self.handle, stream)
        })
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: a worker owns its context, so none is left.
        unsafe { (self.ucx.api.ucp_cleanup)(self.handle) };
    }
}
