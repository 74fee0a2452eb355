//! Embeds the scenarios in `configs/`, so that `sim new` needs no checkout.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=configs");
    let mut names = Vec::new();
    for entry in fs::read_dir("configs")? {
        let path = entry?.path();
        if path.extension().is_some_and(|extension| extension == "toml") {
            names.extend(path.file_stem().and_then(|name| name.to_str()).map(String::from));
        }
    }
    names.sort();
    let entry = |name: &String| {
        let path = Path::new("/configs").join(format!("{name}.toml"));
        format!("({name:?}, include_str!(concat!(env!(\"CARGO_MANIFEST_DIR\"), {path:?}))),\n")
    };
    let list = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets it")).join("scenarios.rs");
    fs::write(list, format!("&[\n{}]\n", names.iter().map(entry).collect::<String>()))
}
