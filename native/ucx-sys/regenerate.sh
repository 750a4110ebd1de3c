#!/bin/sh
# Rewrites src/bindings.rs: `regenerate.sh UCX_INCLUDE_DIR`.
# Needs libclang and `cargo install bindgen-cli --version 0.72.1`. The headers are UCX 1.22's.
set -eu
crate=$(dirname "$0")

# The function table in src/api.rs is the one list of what we call.
functions=$(sed -n 's/^    fn \(uc[a-z_]*\)(.*/\1/p' "$crate/src/api.rs" | paste -sd '|')

bindgen "$1/ucp/api/ucp.h" --output "$crate/src/bindings.rs" \
  --rust-target 1.85 --rust-edition 2024 --rustfmt-configuration-file "$(realpath "$crate/../../rustfmt.toml")" \
  --no-doc-comments --no-layout-tests --no-prepend-enum-name --no-derive-debug \
  --with-derive-default --merge-extern-blocks --use-core \
  --allowlist-function "$functions" \
  --allowlist-type 'ucp_(feature|params_field|worker_params_field|ep_params_field)' \
  --allowlist-type 'ucp_(op_attr_t|ep_close_flags_t)' \
  --blocklist-type 'FILE|_IO_.*|__off.*|sockaddr|sa_family_t|va_list|__gnuc_va_list|__builtin_va_list|__va_list_tag' \
  --raw-line 'use libc::{FILE, sockaddr};' \
  -- -I "$1"
