//! Programs built on the library: the examples, those of earlier releases, and backends that are added by mistake.

use std::sync::Arc;

use sim::core::backend::{Processor, Provider};
use sim::core::{Backend, Error};
use sim::{App, BackendChoice, DeviceChoice};

use crate::support::{Result, Sandbox, assert_near, assert_same_output, checkout, config, last_field};

/// The number at the end of the line that begins with `label`.
fn figure(text: &str, label: &str) -> f64 {
    text.lines().find_map(|line| line.strip_prefix(label)?.trim().parse().ok()).unwrap_or_else(|| panic!("{text}"))
}

#[test]
fn the_programs_of_version_0_1_run_unchanged() {
    let sandbox = Sandbox::new();
    assert!(figure(&sandbox.example("release_0_1_heat", &["cpu"]).succeeds().stdout, "largest error") < 1e-12);
    let case = checkout("tests/data/release_0_1/programs/own_model.toml").display().to_string();
    for name in ["release_0_1_own_model", "own_model"] {
        sandbox.example(name, &["run", &case, "--backend=reference", "--out", name]).succeeds();
        assert_near(
            "what is left after three half-lives",
            last_field(&sandbox.output(name), "amount").sum(),
            1.0,
            1e-12,
        );
    }
}

#[test]
fn the_cfl_loop_on_arrays_finds_stokers_depth_and_keeps_its_water() {
    let printed = Sandbox::new().example("shallow_water", &["cpu"]).succeeds().stdout;
    // Rusanov's flux is of first order.
    assert_near("the depth between the waves", figure(&printed, "depth at the dam"), 1.4538, 1e-3);
    assert_near("the change of volume", figure(&printed, "change of volume"), 0.0, 1e-14);
}

#[test]
fn the_library_example_runs_each_of_its_jobs() -> Result {
    let sandbox = Sandbox::new();
    std::os::unix::fs::symlink(checkout("configs"), sandbox.path("configs"))?;
    assert!(sandbox.example("library", &[]).succeeds().stdout.contains("t = 0.015625 in out/heat/run.h5"));
    sandbox.sim(&["compare", "out/heat", "out/pool"]).succeeds();
    assert!(sandbox.path("out/until_0.02/run.h5").exists());
    Ok(())
}

#[test]
fn an_added_backend_has_the_whole_command_line_and_the_same_bits() {
    let sandbox = Sandbox::new();
    let own = |arguments: &[&str]| sandbox.example("own_backend", arguments);
    let listing = own(&["devices", "--json"]).succeeds().json();
    assert_eq!(listing["devices"].as_array().and_then(|all| all.last()).unwrap()["backend"], "rows");
    assert_ne!(listing["auto"], "rows");
    assert!(own(&["run", "--help"]).succeeds().stdout.contains("A row of cells at a time"));
    assert!(own(&["completions", "bash"]).succeeds().stdout.contains("opencl rows"));
    own(&["run", &config("heat"), "--backend=row"]).exits(2, &["rows"]);
    own(&["run", &config("heat"), "--backend=rows", "--device=1"]).exits(2, &["the rows backend has no device 1"]);

    let cases = [
        ("heat", ["--set=define.cells=9", "--set=precision=f32"]),
        ("euler_sod", ["--set=grid.cells=[40]", "--set=time.end=0.03"]),
        ("solve_poisson", ["--set=grid.cells=[13,9]", "--set=precision=f64"]),
    ];
    for (name, settings) in cases {
        let (case, out) = (config(name), format!("{name}_rows"));
        own(&[&["run", &case, "--backend=ROWS", "--out", &out], &settings[..]].concat()).succeeds();
        let (found, expected) =
            (sandbox.output(&out), sandbox.run(&case, name, &[&["--backend=reference"], &settings[..]].concat()));
        assert_same_output(&found, &expected, name);
        let provenance = &found.layout().provenance;
        assert_eq!([&*provenance.backend, &*provenance.device], ["rows", "one thread of the host"]);
    }

    let small = [&config("heat"), "--backend=rows", "--set=define.cells=6", "--json"];
    let timed = own(&[&["bench"], &small[..], &["--rounds=1", "--tune", "--variants"]].concat()).succeeds().json();
    assert!(timed["backend"] == "rows" && timed["kernels"][0]["name"].is_string(), "{timed}");
    own(&[&["check"], &small[..]].concat()).succeeds();
    assert_eq!(
        own(&[&["sweep"], &small[..], &["--vary=time.end=[0.01,0.02]"]].concat()).succeeds().json()["finished"],
        2
    );
}

/// Lists these devices under this name, and opens the interpreter.
struct Named(&'static str, &'static [Processor]);

impl Provider for Named {
    fn name(&self) -> &'static str {
        self.0
    }

    fn description(&self) -> &'static str {
        ""
    }

    fn devices(&self) -> sim::core::Result<Vec<Processor>> {
        Ok(self.1.into())
    }

    fn open(&self, device: usize) -> sim::core::Result<Arc<dyn Backend>> {
        if device == 0 { BackendChoice::Reference.open() } else { Err(Error::Device(format!("opened {device}"))) }
    }
}

#[test]
fn a_backend_whose_name_is_taken_or_unfit_is_refused() {
    const ONE: &[Processor] = &[Processor::Cpu];
    let (app, first) = (|name, devices| App::new().backend(Named(name, devices)), DeviceChoice::Number(0));
    let gpus = &[Processor::Gpu, Processor::Gpu, Processor::Cpu];
    let cases = [
        (app("cpu", ONE), "reference", first, "two backends are named `cpu`"),
        (app("own", ONE).backend(Named("own", ONE)), "own", first, "two backends are named `own`"),
        (app("auto", ONE), "auto", first, "two backends are named `auto`"),
        (app("My GPU", ONE), "cpu", first, "`My GPU`, but a name needs"),
        (app("own", ONE), "own", first, "opens a backend named `reference`"),
        (app("own", ONE), "other", first, "no backend `other`, only auto, reference, cpu, cuda, opencl, own"),
        (app("own", &[]), "own", DeviceChoice::ForLocalRank(3), "has no devices"),
        (app("own", gpus), "own", DeviceChoice::ForLocalRank(5), "opened 1"),
    ];
    for (app, name, device, phrase) in cases {
        let error = app.open(name, device).err().map(|error| error.to_string());
        assert!(error.as_ref().is_some_and(|error| error.contains(phrase)), "{phrase:?} is not in {error:?}");
    }
    assert_eq!(app("cpu", ONE).main_with(["sim", "devices"]), 2);
}

#[test]
fn a_long_sweep_needs_no_more_memory_than_a_short_one() {
    let peak = |runs: usize| {
        let values: Vec<_> = (0..runs).map(|run| 1.2 + run as f64 / 1000.0).collect();
        let (sandbox, vary) = (Sandbox::new(), format!("--vary=euler.gamma={values:?}"));
        let mut sweep =
            sandbox.start(&["sweep", &config("euler_sod"), &vary, "--set=time.steps=1", "--backend=reference", "-q"]);
        let (status, kilobytes) = (format!("/proc/{}/status", sweep.id()), std::cell::Cell::new(0.0));
        sweep.wait_until(|| {
            let text = std::fs::read_to_string(&status).unwrap_or_default().replace("kB", "");
            text.contains("VmHWM:").then(|| kilobytes.set(figure(&text, "VmHWM:"))).is_none()
        });
        sweep.wait().succeeds();
        kilobytes.get()
    };
    let (short, long) = (peak(10), peak(60));
    assert!(long < 1.2 * short, "{short} kB grew to {long}");
}

#[test]
fn the_kernel_cache_stays_within_its_limit() -> Result {
    let sandbox = Sandbox::new();
    let stale = |number: usize| format!("cache/{number:032x}.so");
    (0..30).for_each(|number| sandbox.write(&stale(number), [0; 100_000]));
    let mut run = sandbox.command(crate::support::binary());
    run.args(["run", &config("heat"), "--set=define.cells=4", "--backend=cpu"]);
    crate::support::Finished::of(run.env("SIM_CACHE_DIR", "cache").env("SIM_CACHE_MB", "1")).succeeds();
    let sizes = sandbox.list("cache").into_iter().map(|name| Ok(sandbox.path("cache").join(name).metadata()?.len()));
    let sizes = sizes.collect::<std::io::Result<Vec<_>>>()?;
    assert!(
        (800_000..=1_000_000).contains(&sizes.iter().sum::<u64>()) && sizes.iter().any(|&size| size != 100_000),
        "{sizes:?}"
    );
    Ok(())
}
