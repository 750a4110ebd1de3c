//! The UCX functions that Firesteel calls, as pointers into a loaded library.

use std::ffi::{c_char, c_int, c_uint, c_void};

use libc::FILE;
use libloading::os::unix::Library;

use crate::bindings::{self, *};

macro_rules! functions {
    ($(fn $name:ident($($argument:ty),* $(,)?) $(-> $result:ty)?;)*) => {
        /// One field per function, named and typed as in UCX's headers.
        #[allow(missing_docs)]
        pub struct Api {
            $(pub $name: unsafe extern "C" fn($($argument),*) $(-> $result)?,)*
        }

        // Holds each signature against bindgen's, at compile time only.
        const _: Api = Api { $($name: bindings::$name,)* };

        impl Api {
            /// # Safety
            /// `library` is a libucp that is never unloaded.
            pub(crate) unsafe fn resolve(
                library: &Library,
                prefix: &str,
            ) -> Result<Self, libloading::Error> {
                let symbol = |name| format!("{prefix}{name}").into_bytes();
                // SAFETY: the types are those of UCX's headers, whose ABI is stable within 1.x.
                unsafe { Ok(Self { $($name: *library.get(&symbol(stringify!($name)))?,)* }) }
            }
        }
    };
}

functions! {
    fn ucs_status_string(ucs_status_t) -> *const c_char;
    fn ucp_get_version(*mut c_uint, *mut c_uint, *mut c_uint);

    fn ucp_config_read(*const c_char, *const c_char, *mut *mut ucp_config_t) -> ucs_status_t;
    fn ucp_config_modify(*mut ucp_config_t, *const c_char, *const c_char) -> ucs_status_t;
    fn ucp_config_release(*mut ucp_config_t);

    fn ucp_init_version(
        c_uint, c_uint, *const ucp_params_t, *const ucp_config_t, *mut ucp_context_h,
    ) -> ucs_status_t;
    fn ucp_context_print_info(ucp_context_h, *mut FILE);
    fn ucp_cleanup(ucp_context_h);

    fn ucp_worker_create(
        ucp_context_h, *const ucp_worker_params_t, *mut ucp_worker_h,
    ) -> ucs_status_t;
    fn ucp_worker_get_address(ucp_worker_h, *mut *mut ucp_address_t, *mut usize) -> ucs_status_t;
    fn ucp_worker_release_address(ucp_worker_h, *mut ucp_address_t);
    fn ucp_worker_progress(ucp_worker_h) -> c_uint;
    fn ucp_worker_get_efd(ucp_worker_h, *mut c_int) -> ucs_status_t;
    fn ucp_worker_arm(ucp_worker_h) -> ucs_status_t;
    fn ucp_worker_destroy(ucp_worker_h);

    fn ucp_ep_create(ucp_worker_h, *const ucp_ep_params_t, *mut ucp_ep_h) -> ucs_status_t;
    fn ucp_ep_print_info(ucp_ep_h, *mut FILE);
    fn ucp_ep_close_nbx(ucp_ep_h, *const ucp_request_param_t) -> ucs_status_ptr_t;

    fn ucp_tag_send_nbx(
        ucp_ep_h, *const c_void, usize, ucp_tag_t, *const ucp_request_param_t,
    ) -> ucs_status_ptr_t;
    fn ucp_tag_recv_nbx(
        ucp_worker_h, *mut c_void, usize, ucp_tag_t, ucp_tag_t, *const ucp_request_param_t,
    ) -> ucs_status_ptr_t;
    fn ucp_tag_recv_request_test(*mut c_void, *mut ucp_tag_recv_info_t) -> ucs_status_t;

    fn ucp_request_check_status(*mut c_void) -> ucs_status_t;
    fn ucp_request_cancel(ucp_worker_h, *mut c_void);
    fn ucp_request_free(*mut c_void);
}
