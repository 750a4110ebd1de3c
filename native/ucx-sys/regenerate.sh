#!/bin/sh
# Rewrites src/bindings.rs: `regenerate.sh UCX_INCLUDE_DIR`. Run it after using a new name of UCX's.
# Needs libclang and `cargo install bindgen-cli --version 0.72.1`. The headers are UCX 1.22's.
set -eu
crate=$(dirname "$0")

# Only the functions and constants that the wrapper names are kept.
used=$(grep -rhoE '\b(uc[ps]_[a-z_]+|UC[PS]_[A-Z_]+)\b' "$crate/../collective/src/ucx" |
  grep -vx ucs_log_push_handler | sort -u | paste -sd '|')

bindgen "$1/ucp/api/ucp.h" \
  --rust-target 1.85 --rust-edition 2024 --rustfmt-configuration-file "$(realpath "$crate/../../rustfmt.toml")" \
  --no-doc-comments --no-layout-tests --no-prepend-enum-name --no-derive-debug \
  --with-derive-custom '.*=bytemuck::Zeroable' --merge-extern-blocks --use-core \
  --opaque-type 'ucp_request_param_t__bindgen_ty_.*' --allowlist-function "$used" \
  --allowlist-type 'ucp_(feature|params_field|worker_params_field|ep_params_field)' \
  --allowlist-type 'ucp_(op_attr_t|ep_close_flags_t)' \
  --blocklist-type 'FILE|_IO_.*|__off.*|sockaddr|(__)?socklen_t|sa_family_t|va_list|__gnuc_va_list|__builtin_va_list|__va_list_tag' \
  --raw-line 'use libc::{FILE, sockaddr, socklen_t};' \
  -- -I "$1" >"$crate/src/bindings.rs"

# bindgen keeps every member of an enum. The functions are looked up at run time, and not linked.
sed -E -i -e "/^pub const /{/^pub const ($used):/!d}" \
  -e 's/^unsafe extern "C" \{/crate::api::functions! {/' "$crate/src/bindings.rs"
