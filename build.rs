//! Embeds the scenarios in `configs/` and the files that they read, so that `sim new` needs no checkout.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=configs");
    let (mut names, mut others) = (Vec::new(), Vec::new());
    for entry in fs::read_dir("configs")? {
        let path = entry?.path();
        if path.extension().is_some_and(|extension| extension == "toml") {
            names.extend(path.file_stem().and_then(|name| name.to_str()).map(String::from));
        } else if path.is_file() {
            others.extend(path.file_name().and_then(|name| name.to_str()).map(String::from));
        }
    }
    names.sort();
    others.sort();
    let entry = |name: &String| {
        let path = Path::new("/configs").join(format!("{name}.toml"));
        format!("({name:?}, include_str!(concat!(env!(\"CARGO_MANIFEST_DIR\"), {path:?}))),\n")
    };
    let list = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets it")).join("scenarios.rs");
    let data = |name: &String| {
        let path = Path::new("/configs").join(name);
        format!("({name:?}, include_bytes!(concat!(env!(\"CARGO_MANIFEST_DIR\"), {path:?}))),\n")
    };
    fs::write(list.with_file_name("data.rs"), format!("&[\n{}]\n", others.iter().map(data).collect::<String>()))?;
    fs::write(list, format!("&[\n{}]\n", names.iter().map(entry).collect::<String>()))
}
