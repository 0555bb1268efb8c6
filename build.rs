//! Lets the unit tests run the fuzz targets. A packaged crate has neither those nor this file.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-cfg=in_repository");
}
