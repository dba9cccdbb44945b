fn main() {
    // Threads call back into the library as they end, so dlclose must not unload it.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
    // Without a name of its own, a program would remember the path that it was linked by.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libperftally_region.so");
    println!("cargo::rerun-if-changed=build.rs");
}
