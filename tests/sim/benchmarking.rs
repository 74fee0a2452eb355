//! `sim bench`, `--tune`, `[schedule]`, `sim blocks` and `sim devices`. Nothing here asserts a speed.

use std::fs;

use serde_json::Value;

use crate::support::{Finished, Result, Sandbox, assert_same_output, backends, binary, config, setting};

const SMALL: [&str; 5] = [
    "grid.cells=[19,11,15]",
    "phasefield.window.trigger_height=12",
    "time.steps=7",
    "output.every_steps=3",
    "phasefield.noise=0.1",
];

fn on_small<'a>(command: &'a str, path: &'a str, changes: &[&'a str], options: &[&'a str]) -> Vec<&'a str> {
    [vec![command, path], setting(&[&SMALL, changes].concat(), options)].concat()
}

fn with_variable(sandbox: &Sandbox, name: &str, value: impl AsRef<std::ffi::OsStr>, arguments: &[&str]) -> Finished {
    Finished::of(sandbox.command(binary()).env(name, value).args(arguments))
}

fn column<'a>(rows: &'a Value, name: &str) -> Vec<&'a Value> {
    rows.as_array().into_iter().flatten().map(|row| &row[name]).collect()
}

fn device_backends() -> impl Iterator<Item = &'static str> {
    backends().filter(|backend| backend.device().is_some()).map(|backend| backend.name())
}

#[test]
fn the_variants_are_the_six_classic_kernels_and_the_tiled_ones() -> Result {
    let (sandbox, path) = (Sandbox::new(), config("phasefield_42"));
    let options = ["--backend", "cpu", "--variants", "--rounds", "1", "--emit", "source", "--json"];
    let report = sandbox.sim(&on_small("bench", &path, &[], &options)).succeeds().json();
    // The least traffic of each kernel, in bytes for each cell. The solute flux does not read the melt's new φ.
    let expected = [("phi_full", 80), ("phi_partial1", 64), ("phi_partial2", 112), ("phi_tiled", 80)];
    let expected =
        expected.into_iter().chain([("mu_full", 96), ("mu_partial1", 168), ("mu_partial2", 192), ("mu_tiled", 96)]);
    for (name, bytes) in expected {
        let rows: Vec<_> =
            report["variants"].as_array().ok_or("no variants")?.iter().filter(|row| row["name"] == name).collect();
        let kinds: Vec<_> = rows.iter().map(|row| (row["math"].as_str(), row["ordering"].as_bool())).collect();
        let all = ["exact", "fast"].map(|math| [true, false].map(|ordering| (Some(math), Some(ordering))));
        assert_eq!(kinds, all.concat(), "{name}");
        assert!(rows.iter().all(|row| row["bytes_per_cell"] == bytes && row["ms"].as_f64() > Some(0.0)), "{rows:?}");
        let source = |suffix: &str| fs::read_to_string(sandbox.path(&format!("source/{name}{suffix}.c")));
        assert_ne!(source("")?, source("_unordered")?, "{name}");
    }
    assert!(report["roofline"]["gigaflops"].as_f64() > Some(0.0) && report["step"]["mlups"].as_f64() > Some(0.0));
    Ok(())
}

#[test]
fn a_guard_lets_through_the_cells_around_a_flat_interface() -> Result {
    let (sandbox, path) = (Sandbox::new(), config("phasefield_42"));
    // Five passes of smoothing spread a step over 10 layers, and the stencil reaches one more on each side.
    let flat = ["initial.shapes=[{shape='box', phase='alpha', lower=[0,0,0], upper=[19,11,7]}]"];
    for backend in backends() {
        let report = sandbox
            .sim(&on_small("bench", &path, &flat, &["--backend", backend.name(), "--rounds", "1", "--json"]))
            .succeeds()
            .json();
        assert_eq!(
            (&report["guards"][1]["kernel"], &report["guards"][1]["share"]),
            (&"phi".into(), &(12.0 / 15.0).into())
        );
        assert_eq!(column(&report["kernels"], "kernel"), ["phi", "mu"]);
        assert_eq!(
            report["kernels"][0]["registers"].is_u64(),
            report["device"].as_str().is_some_and(|name| name.contains("NVIDIA"))
        );
    }
    Ok(())
}

#[test]
fn tuning_changes_no_result_and_is_remembered() -> Result {
    let (sandbox, path) = (Sandbox::new(), config("phasefield_42"));
    let run = |out, changes: &[&'static str], options: &[&'static str]| {
        let arguments = on_small("run", &path, changes, &[&["--backend", "cpu", "--out", out], options].concat());
        Finished::of(
            sandbox
                .command(binary())
                .env("SIM_CACHE_DIR", sandbox.path("cache"))
                .env("SIM_LOG", "debug")
                .args(arguments),
        )
    };
    assert!(!run("plain", &[], &[]).succeeds().stderr.contains("tuned"));
    run("tuned", &[], &["--tune"]).exits(0, &["tuned from", "phi = { placement", "mu = { placement"]);
    run("again", &[], &[]).exits(0, &["as tuned earlier: mu"]);
    run("forced", &["schedule.ordering=false", "schedule.kernels.mu.block=[5,3,4]"], &["--schedule", "Stored"])
        .succeeds();
    for out in ["tuned", "again", "forced"] {
        assert_same_output(&sandbox.output(&format!("{out}/run.h5")), &sandbox.output("plain/run.h5"), out);
    }
    Ok(())
}

#[test]
fn a_schedule_that_cannot_work_is_explained() {
    let (sandbox, path) = (Sandbox::new(), config("phasefield_42"));
    let refused = |backend, change, phrases| {
        sandbox.sim(&on_small("run", &path, &[change], &["--backend", backend])).exits(2, phrases)
    };
    refused("cpu", "schedule.kernels.pih.march=2", &["no kernel `pih`", "phi, mu"]);
    refused("cpu", "schedule.block=[1,2,3,4]", &["one to three sizes"]);
    for backend in device_backends() {
        refused(backend, "schedule.block=[512,32]", &["kernel `phi`", "16384 threads"]);
        refused(backend, "schedule.registers=7", &["between 24 and 255"]);
    }
}

#[test]
fn blocks_writes_a_row_for_each_size_and_refuses_impossible_ones() -> Result {
    let sandbox = Sandbox::new();
    for backend in device_backends() {
        // This many steps make the sums wrap.
        let blocks = |more: &[&str]| {
            sandbox.sim(
                &[&["blocks", "--backend", backend, "--grid_size", "3", "--calculation-steps", "100000"], more]
                    .concat(),
            )
        };
        let report =
            blocks(&["--block_size_start", "5", "--block-size-step", "9", "--block-size-stop", "23", "--json"])
                .succeeds()
                .json();
        let sizes = &report["sizes"];
        assert_eq!(column(sizes, "block_size"), [5, 14, 23]);
        let rate = sizes[2]["calls_per_second"].as_f64().ok_or("no rate")?;
        assert!((rate * sizes[2]["seconds"].as_f64().ok_or("no time")? - 69.0).abs() < 1e-9);

        blocks(&["--block-size-step", "0"]).exits(2, &["--block-size-step"]);
        blocks(&["--block-size-stop", "100000"]).exits(2, &["100000 threads", "--block-size-stop"]);
        blocks(&["--block-size-start", "8", "--block-size-stop", "4"]).exits(2, &["below"]);
        let text = fs::read_to_string(sandbox.path("timings.csv"))?;
        let firsts: Vec<_> = text.lines().filter_map(|line| line.split(',').next()).collect();
        assert!(text.starts_with("block size,calls per second\n") && firsts[1..] == ["5", "14", "23"], "{text}");
    }
    sandbox.sim(&["blocks", "--backend", "cpu"]).exits(2, &["cuda and opencl"]);
    Ok(())
}

#[test]
fn a_missing_compiler_or_platform_is_one_line() -> Result {
    let (sandbox, path) = (Sandbox::new(), config("phasefield_42"));
    let listing = with_variable(&sandbox, "SIM_CC", "no-such-cc", &["devices", "--json"]).succeeds().json();
    assert_eq!(column(&listing["devices"], "available")[..2], [true, false]);
    assert!(listing["devices"][1]["note"].as_str().is_some_and(|note| note.contains("no-such-cc")));
    with_variable(&sandbox, "SIM_CC", "no-such-cc", &on_small("run", &path, &[], &["--backend", "cpu"]))
        .exits(2, &["no-such-cc"]);
    if listing["auto"] == "reference" {
        with_variable(&sandbox, "SIM_CC", "no-such-cc", &on_small("run", &path, &[], &[]))
            .exits(0, &["warning", "on reference"]);
    }

    fs::create_dir(sandbox.path("vendors"))?;
    let mut without_platform = sandbox.command(binary());
    without_platform.env("OCL_ICD_VENDORS", sandbox.path("vendors/")).env_remove("OCL_ICD_FILENAMES");
    let refusal = Finished::of(without_platform.args(["run", &path, "--backend", "opencl"]))
        .exits(2, &["opencl backend is unavailable"]);
    assert_eq!(refusal.stderr.lines().count(), 1);
    sandbox.sim(&["run", &path, "--backend", "cpu", "--device", "1"]).exits(2, &["no device 1"]);
    Ok(())
}

#[test]
fn a_damaged_kernel_cache_is_rebuilt() -> Result {
    let (sandbox, path) = (Sandbox::new(), config("euler_sod"));
    let run = |out| {
        with_variable(
            &sandbox,
            "SIM_CACHE_DIR",
            sandbox.path("cache"),
            &["run", &path, "--backend", "cpu", "--out", out],
        )
        .succeeds()
    };
    run("first");
    assert!(!sandbox.list("cache").is_empty());
    for name in sandbox.list("cache") {
        let whole = fs::read(sandbox.path(&format!("cache/{name}")))?;
        sandbox.write(&format!("cache/{name}"), &whole[..whole.len() / 2]);
    }
    run("second");
    assert_same_output(&sandbox.output("second/run.h5"), &sandbox.output("first/run.h5"), "after the damage");
    Ok(())
}
