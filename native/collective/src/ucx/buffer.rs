//! Keeps a part of the communication memory together with the `ucp_request` that may be using it.

use std::ptr::NonNull;
use std::rc::Rc;

use bytemuck::Zeroable;
use ucx_sys::*;

use super::endpoint::Endpoint;
use super::memory::Memory;
use super::worker::{Request, Worker};
use crate::transport::Broken;

#[derive(Clone, Copy)]
enum State {
    Idle,
    Sending(Request),
    Receiving(Request),
}

/// The bytes belong to UCX from `send` or `receive` until `poll` has returned the outcome.
pub(crate) struct Buffer {
    bytes: NonNull<[u8]>,
    state: State,
    worker: Rc<Worker>,
}

impl Buffer {
    /// Gives the worker its memory, and returns all of it that is aligned to a cache line.
    pub(crate) fn over(mut memory: Box<dyn Memory>, worker: &Rc<Worker>) -> Self {
        let bytes = memory.region();
        assert!(worker.memory.set(memory).is_ok(), "a worker has one memory");
        let mut whole = Self { bytes, state: State::Idle, worker: Rc::clone(worker) };
        whole.split_off(bytes.cast::<u8>().align_offset(64));
        whole
    }

    /// Takes the first `length` bytes as a buffer of their own.
    pub(crate) fn split_off(&mut self, length: usize) -> Self {
        assert!(self.is_idle() && length <= self.len());
        let start = self.bytes.cast::<u8>();
        // SAFETY: `length` is within the region.
        let rest = unsafe { start.add(length) };
        self.bytes = NonNull::slice_from_raw_parts(rest, self.len() - length);
        let bytes = NonNull::slice_from_raw_parts(start, length);
        Self { bytes, state: State::Idle, worker: Rc::clone(&self.worker) }
    }

    pub(crate) fn len(&self) -> usize {
        self.bytes.len()
    }

    pub(crate) fn is_idle(&self) -> bool {
        matches!(self.state, State::Idle)
    }

    pub(crate) fn bytes(&mut self) -> &mut [u8] {
        assert!(self.is_idle(), "UCX is using this buffer");
        // SAFETY: buffers do not overlap, no request uses this one, and the worker holds the memory.
        unsafe { self.bytes.as_mut() }
    }

    /// Starts sending the first `length` bytes. Small messages are often gone at once.
    pub(crate) fn send(&mut self, length: usize, to: &Endpoint, tag: u64) -> Result<(), Broken> {
        assert!(Rc::ptr_eq(&self.worker, &to.worker));
        to.check()?;
        let start = self.bytes()[..length].as_ptr().cast();
        let params = ucp_request_param_t::zeroed();
        // SAFETY: the bytes outlive the worker, and `state` keeps us off them meanwhile.
        let sent =
            unsafe { (self.worker.api().ucp_tag_send_nbx)(to.handle, start, length, tag, &params) };
        self.state = self.worker.request(sent)?.map_or(State::Idle, State::Sending);
        Ok(())
    }

    /// Starts receiving the next message whose tag equals `tag` in the bits of `mask`.
    pub(crate) fn receive(&mut self, tag: u64, mask: u64) -> Result<(), Broken> {
        let (start, length) = (self.bytes().as_mut_ptr().cast(), self.len());
        let worker = &self.worker;
        let params = ucp_request_param_t {
            op_attr_mask: UCP_OP_ATTR_FLAG_NO_IMM_CMPL,
            ..Zeroable::zeroed()
        };
        // SAFETY: as in `send`.
        let posted = unsafe {
            (worker.api().ucp_tag_recv_nbx)(worker.handle, start, length, tag, mask, &params)
        };
        self.state = State::Receiving(worker.request(posted)?.expect("the flag forces a request"));
        Ok(())
    }

    /// Returns `None` while the request runs. Then it returns, once, the error or the tag and
    /// length that were received.
    pub(crate) fn poll(&mut self) -> Option<Result<ucp_tag_recv_info_t, Broken>> {
        let api = self.worker.api();
        let mut received = ucp_tag_recv_info_t::zeroed();
        // SAFETY: the request is ours, and is freed only when it has ended.
        let code = unsafe {
            let (request, code) = match self.state {
                State::Idle => return Some(Ok(received)),
                State::Sending(request) => {
                    (request, (api.ucp_request_check_status)(request.as_ptr()))
                }
                State::Receiving(request) => {
                    (request, (api.ucp_tag_recv_request_test)(request.as_ptr(), &mut received))
                }
            };
            if code == UCS_INPROGRESS {
                return None;
            }
            (api.ucp_request_free)(request.as_ptr());
            code
        };
        self.state = State::Idle;
        Some(self.worker.check(code).map(|()| received))
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        let (State::Sending(request) | State::Receiving(request)) = self.state else { return };
        // SAFETY: the request is ours. If cancelling does not end it, it ends with its endpoint or
        // its worker, and the memory outlives both.
        unsafe {
            (self.worker.api().ucp_request_cancel)(self.worker.handle, request.as_ptr());
            (self.worker.api().ucp_request_free)(request.as_ptr());
        }
    }
}
