//! Links the library so that it is never unloaded.

fn main() {
    // The JVM closes a library when its class loader is collected, while threads of ours and of UCX
    // may still have code or destructors in it.
    println!("cargo::rustc-link-arg-cdylib=-Wl,-z,nodelete");
}
