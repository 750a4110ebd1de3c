//! Turns bindgen's declarations of UCX's functions into pointers into a loaded library.

macro_rules! functions {
    ($(pub fn $name:ident($($argument:ident: $kind:ty),* $(,)?) $(-> $result:ty)?;)*) => {
        /// Has one field for each function, named and typed as in UCX's headers.
        pub struct Api {
            $(pub $name: unsafe extern "C" fn($($argument: $kind),*) $(-> $result)?,)*
            pub ucs_log_push_handler: unsafe extern "C" fn(crate::logging::Handler),
        }

        impl Api {
            /// # Safety
            /// `library` is a libucp that is never unloaded.
            pub(crate) unsafe fn resolve(
                library: &libloading::os::unix::Library,
                prefix: &str,
            ) -> Result<Self, libloading::Error> {
                let symbol = |name| format!("{prefix}{name}").into_bytes();
                // SAFETY: the types are those of UCX's headers, whose ABI is stable within 1.x.
                unsafe {
                    Ok(Self {
                        $($name: *library.get(&symbol(stringify!($name)))?,)*
                        ucs_log_push_handler: *library.get(&symbol("ucs_log_push_handler"))?,
                    })
                }
            }
        }
    };
}
pub(crate) use functions;
