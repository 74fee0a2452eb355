//! `--resume` gives the bits, frames and diagnostics of an unbroken run.

use std::fs;

use crate::support::cases::{noisy, of_each_model, run_noisy};
use crate::support::{Result, assert_same_output, checkout, config, setting};

const REFERENCE: [&str; 2] = ["--backend", "reference"];

#[test]
fn every_model_goes_on_from_a_packed_run_on_another_backend() -> Result {
    let sandbox = noisy();
    for case in of_each_model() {
        let (whole, broken) = (format!("{}-whole", case.name), format!("{}-broken", case.name));
        sandbox.sim(&case.run(&whole, &["output.diagnostics_every_steps=7"], &REFERENCE)).succeeds();
        // The breaks fall between frames, on a frame, and on a row of diagnostics.
        for (first_step, end, backend, threads) in
            [(0, 13, "reference", "1"), (13, 20, "cpu", "3"), (20, 21, "reference", "2"), (21, 30, "cpu", "1")]
        {
            let (end, options) =
                (format!("time.steps={end}"), ["--resume", "--json", "--backend", backend, "--threads", threads]);
            let run = sandbox.sim(&case.run(&broken, &["output.diagnostics_every_steps=7", &end], &options)).succeeds();
            assert_eq!(run.json()["first_step"], first_step, "{}", case.name);
        }
        assert_same_output(&sandbox.output(&broken), &sandbox.output(&whole), case.name);
    }
    let offsets = sandbox.output("phasefield-whole").window_offsets()?;
    assert!(offsets[1] > 0.0 && offsets[2] > offsets[1], "the window must move around the breaks: {offsets:?}");
    Ok(())
}

#[test]
fn an_end_that_shortened_a_step_leaves_no_trace() {
    let (sandbox, sod) = (noisy(), config("euler_sod"));
    let fixed = (
        "noisy.toml",
        ["output.every_time=0.25", "output.fields=['v']"],
        ["time.end=0.62", "time.end=0.75", "time.end=1.1"],
    );
    let adaptive = (
        sod.as_str(),
        ["precision='f32'", "output.fields=['pressure']"],
        ["time.end=0.07", "time.end=0.1", "time.end=0.12"],
    );
    for (index, (path, overrides, ends)) in [fixed, adaptive].into_iter().enumerate() {
        let run = |out: &str, end| {
            sandbox.run(
                path,
                &format!("{out}{index}"),
                &setting(&[overrides[0], overrides[1], end], &["--resume", "--backend", "reference"]),
            )
        };
        let [.., broken] = ends.map(|end| run("broken", end));
        assert_eq!(broken.layout().fields.len(), 1);
        assert_same_output(&broken, &run("whole", ends[2]), path);
    }
}

#[test]
fn a_finished_run_is_left_as_it_is() -> Result {
    let sandbox = noisy();
    sandbox.sim(&run_noisy("out", &["time.end=1.234"], &["--resume"])).succeeds();
    let finished = fs::read(sandbox.path("out/run.h5"))?;
    for end in ["time.end=1.234", "time.steps=5"] {
        let report = sandbox.sim(&run_noisy("out", &[end], &["--resume", "--json"])).succeeds().json();
        assert_eq!((report["first_step"].as_u64(), report["steps"].as_u64()), (Some(13), Some(0)));
        assert!(fs::read(sandbox.path("out/run.h5"))? == finished);
    }
    Ok(())
}

#[test]
fn other_physics_is_refused_with_the_keys_that_differ() {
    let sandbox = noisy();
    sandbox.sim(&run_noisy("out", &[], &[])).succeeds();
    let changes = ["seed=8", "grid.cells=[19,12]", "equations.v='u'", "time.dt=0.05", "time.steps=60"];
    let phrases = ["seed: was 7, is now 8", "grid.cells", "equations.v", "time.dt"];
    let refusal = sandbox.sim(&run_noisy("out", &changes, &["--resume"])).exits(2, &phrases);
    assert!(!refusal.stderr.contains("time.steps"), "{}", refusal.stderr);
    sandbox.sim(&run_noisy("out", &["output.fields=['u']"], &["--resume"])).exits(2, &["output.fields"]);
    sandbox.sim(&run_noisy("out", &["output.every_time=0.5", "time.steps=40"], &["--resume"])).succeeds();
    assert_eq!(sandbox.output("out").steps(), [0, 10, 20, 30, 35, 40]);
}

/// `tests/data/format_1` is what version 0.1.0 left of a run to step 4 that was packed, resumed and stopped at step 5.
#[test]
fn files_of_the_first_format_still_open_and_resume() -> Result {
    let sandbox = noisy();
    for name in ["ramp.toml", "run.h5", "frames/checkpoint-5.r0.h5"] {
        sandbox.write(&format!("old/{name}"), fs::read(checkout(&format!("tests/data/format_1/{name}")))?);
    }
    assert_eq!(sandbox.output("old/run.h5").times(), [0.0, 1.0, 2.0]);
    let run = sandbox.sim(&[
        "run",
        "old/ramp.toml",
        "--out",
        "old",
        "--set",
        "time.steps=6",
        "--resume",
        "--json",
        "--backend",
        "reference",
    ]);
    assert_eq!(run.succeeds().json()["first_step"], 5);
    // u = x + t, which forward Euler gets exactly.
    let (output, times) = (sandbox.output("old"), [0.0, 1.0, 2.0, 3.0]);
    assert_eq!(output.file().values::<f64>("u")?, times.map(|t| [0.5 + t, 1.5 + t, 2.5 + t]).concat());
    assert_eq!(output.diagnostic("u_mean")?, times.map(|t| 1.5 + t));
    Ok(())
}

#[test]
fn a_later_format_and_a_changed_state_are_refused() -> Result {
    let sandbox = noisy();
    sandbox.sim(&run_noisy("out", &[], &[])).succeeds();
    let edit =
        |change: &dyn Fn(&hdf5::File) -> hdf5::Result<()>| change(&hdf5::File::open_rw(sandbox.path("out/run.h5"))?);
    edit(&|file| file.dataset("u")?.write_slice(&[0.25], (3, 2, 4..5)))?;
    sandbox.sim(&run_noisy("out", &["time.steps=40"], &["--resume"])).exits(1, &["run.h5 is damaged"]);
    edit(&|file| file.attr("format_version")?.write_scalar(&(sim_store::FORMAT_VERSION + 1)))?;
    sandbox.sim(&["inspect", "out"]).exits(2, &["update sim"]);
    Ok(())
}
