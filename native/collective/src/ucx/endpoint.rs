//! Wraps `ucp_ep`, which is a connection to one peer.

use std::cell::Cell;
use std::ffi::c_void;
use std::ptr;
use std::rc::Rc;
use std::time::{Duration, Instant};

use bytemuck::Zeroable;
use ucx_sys::*;

use super::messages::printed_resources;
use super::worker::Worker;
use crate::transport::Broken;

/// A forced close needs nothing from the peer, so this limit only guards against a fault in UCX.
const CLOSE_LIMIT: Duration = Duration::from_secs(1);

pub(crate) struct Endpoint {
    pub(super) handle: ucp_ep_h,
    /// UCX's callback writes an error here when the connection breaks.
    status: Rc<Cell<ucs_status_t>>,
    pub(super) worker: Rc<Worker>,
}

impl Endpoint {
    /// Starts connecting.
    ///
    /// # Safety
    /// `address` is the whole address of a worker of the same UCX release.
    pub(crate) unsafe fn new(worker: &Rc<Worker>, address: &[u8]) -> Result<Self, Broken> {
        let status = Rc::new(Cell::new(UCS_OK));
        let fields = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS
            | UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE
            | UCP_EP_PARAM_FIELD_ERR_HANDLER;
        let params = ucp_ep_params_t {
            field_mask: fields.into(),
            address: address.as_ptr().cast(),
            err_mode: UCP_ERR_HANDLING_MODE_PEER,
            err_handler: ucp_err_handler_t { cb: Some(on_failure), arg: Rc::as_ptr(&status) as _ },
            ..Zeroable::zeroed()
        };
        let mut handle = ptr::null_mut();
        // SAFETY: the caller vouches for the address, and `status` lives until we have closed.
        let code = unsafe { (worker.api().ucp_ep_create)(worker.handle, &params, &mut handle) };
        worker.check(code)?;
        Ok(Self { handle, status, worker: Rc::clone(worker) })
    }

    /// Fails once UCX has found the connection broken.
    pub(crate) fn check(&self) -> Result<(), Broken> {
        self.worker.check(self.status.get())
    }

    /// Returns what the connection runs on, each as `transport/device`.
    pub(crate) fn lanes(&self) -> Vec<String> {
        // SAFETY: the endpoint and the stream are live.
        let lanes = printed_resources("lane[", |stream| unsafe {
            (self.worker.api().ucp_ep_print_info)(self.handle, stream)
        });
        // UCX prints `index:transport/device.path`.
        let bare = |lane: &str| Some(lane.split_once(':')?.1.rsplit_once('.')?.0.to_owned());
        lanes.iter().filter_map(|lane| bare(lane)).collect()
    }
}

unsafe extern "C" fn on_failure(status: *mut c_void, _: ucp_ep_h, code: ucs_status_t) {
    // SAFETY: this is the endpoint's cell; UCX calls from `progress`, and never after the close.
    unsafe { &*status.cast::<Cell<ucs_status_t>>() }.set(code);
}

impl Drop for Endpoint {
    /// Ends the endpoint's requests with an error, since a gentle close would wait for the peer.
    fn drop(&mut self) {
        let api = self.worker.api();
        let params = ucp_request_param_t {
            op_attr_mask: UCP_OP_ATTR_FIELD_FLAGS,
            flags: UCP_EP_CLOSE_FLAG_FORCE,
            ..Zeroable::zeroed()
        };
        // SAFETY: the endpoint is live, and has the error mode that a forced close needs.
        let closing = unsafe { (api.ucp_ep_close_nbx)(self.handle, &params) };
        let Ok(Some(request)) = self.worker.request(closing) else { return };
        let start = Instant::now();
        // SAFETY: the request is ours until we free it; UCX ends an unfinished one by itself.
        unsafe {
            while (api.ucp_request_check_status)(request.as_ptr()) == UCS_INPROGRESS
                && start.elapsed() < CLOSE_LIMIT
            {
                self.worker.progress();
            }
            (api.ucp_request_free)(request.as_ptr());
        }
    }
}
