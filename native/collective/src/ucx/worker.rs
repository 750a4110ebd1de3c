//! Wraps `ucp_worker`, which is one thread's end of all its connections.

use std::cell::OnceCell;
use std::time::Duration;
use std::{ptr, slice, thread};

use bytemuck::Zeroable;
use ucx_sys::*;

use super::context::Context;
use super::memory::Memory;
use crate::transport::Broken;

pub(crate) struct Worker {
    pub(super) handle: ucp_worker_h,
    events: libc::c_int,
    context: Context,
    /// The memory is dropped last, so that it outlives even a request that a dead peer left
    /// unfinished.
    pub(super) memory: OnceCell<Box<dyn Memory>>,
}

impl Worker {
    pub(crate) fn new(context: Context) -> Result<Self, Broken> {
        let ucx = context.ucx;
        let params = ucp_worker_params_t {
            field_mask: UCP_WORKER_PARAM_FIELD_THREAD_MODE.into(),
            thread_mode: UCS_THREAD_MODE_SINGLE,
            ..Zeroable::zeroed()
        };
        let mut handle = ptr::null_mut();
        // SAFETY: the context is live, and the mask names the fields that are set.
        ucx.check(unsafe { (ucx.api.ucp_worker_create)(context.handle, &params, &mut handle) })?;
        let mut worker = Self { handle, events: -1, context, memory: OnceCell::new() };
        // SAFETY: the context has the wake-up feature. The descriptor stays the worker's.
        ucx.check(unsafe { (ucx.api.ucp_worker_get_efd)(handle, &mut worker.events) })?;
        Ok(worker)
    }

    pub(crate) fn address(&self) -> Result<Vec<u8>, Broken> {
        let (mut start, mut length) = (ptr::null_mut(), 0);
        // SAFETY: on success UCX lends `length` bytes at `start`, until we release them.
        unsafe {
            self.check((self.api().ucp_worker_get_address)(self.handle, &mut start, &mut length))?;
            let address = slice::from_raw_parts(start.cast::<u8>(), length).to_vec();
            (self.api().ucp_worker_release_address)(self.handle, start);
            Ok(address)
        }
    }

    /// Advances all requests without waiting, and tells whether anything happened.
    pub(crate) fn progress(&self) -> bool {
        // SAFETY: the worker is live, on its own thread, and no callback of ours calls UCX.
        unsafe { (self.api().ucp_worker_progress)(self.handle) != 0 }
    }

    /// Sleeps until there may be progress to make, but no longer than `limit`.
    pub(crate) fn sleep(&self, limit: Duration) {
        // SAFETY: as in `progress`.
        if unsafe { (self.api().ucp_worker_arm)(self.handle) } == UCS_OK {
            let mut events = libc::pollfd { fd: self.events, events: libc::POLLIN, revents: 0 };
            // SAFETY: there is one `pollfd`. Being interrupted only ends the sleep early.
            unsafe { libc::poll(&mut events, 1, limit.as_millis() as libc::c_int) };
        } else if !self.progress() {
            // A send waits for room at a peer, and no event will announce that.
            thread::sleep(limit / 50);
        }
    }

    pub(super) fn api(&self) -> &'static Api {
        &self.context.ucx.api
    }

    pub(super) fn check(&self, code: ucs_status_t) -> Result<(), Broken> {
        self.context.ucx.check(code)
    }

    /// Reads what a non-blocking call returned: a request, null when done, or an error.
    pub(super) fn request(&self, result: ucs_status_ptr_t) -> Result<Option<Request>, Broken> {
        if (UCS_ERR_LAST as isize..0).contains(&(result as isize)) {
            self.check(result as ucs_status_t)?;
        }
        Ok(Request::new(result))
    }
}

pub(super) type Request = ptr::NonNull<libc::c_void>;

impl Drop for Worker {
    fn drop(&mut self) {
        // SAFETY: endpoints and buffers keep their worker alive, so none is left.
        unsafe { (self.api().ucp_worker_destroy)(self.handle) };
    }
}
