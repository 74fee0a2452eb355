//! `sim run` and `sim check`: what they write, print and refuse.

use std::fs;

use serde_json::json;
use sim_store::Writer;

use crate::support::cases::{NOISY, noisy, run_noisy};
use crate::support::{Result, Sandbox, assert_same_output, backends, config, field, last_field, setting};

#[test]
fn the_command_and_the_library_agree_on_every_backend() -> Result {
    let sandbox = noisy();
    let expected = sandbox.run("noisy.toml", "expected", &["--backend", "reference"]);
    for backend in backends() {
        let mut case = sim::Scenario::parse(NOISY, "noisy.toml", &[])?.start(backend)?;
        case.finish()?;
        assert_eq!(case.field("u")?, last_field(&expected, "u"), "{}", backend.name());
        assert_eq!(expected.diagnostic("total")?.last(), case.diagnostics()?.get("total"));
        let output = sandbox.run("noisy.toml", backend.name(), &["--backend", backend.name()]);
        assert_same_output(&output, &expected, backend.name());
        assert_eq!(output.layout().provenance.backend, backend.name());
    }
    Ok(())
}

#[test]
fn a_run_goes_into_a_folder_named_after_its_config_and_reports_itself() {
    let sandbox = Sandbox::new();
    sandbox.write("my cases/Lösung 1.toml", NOISY);
    let run = sandbox.sim(&[
        "run",
        "my cases/Lösung 1.toml",
        "--backend",
        "Reference",
        "--set",
        "time.steps=25",
        "--json",
        "--quiet",
    ]);
    let (run, output) = (run.succeeds(), sandbox.output("out/Lösung 1"));
    let expected = json!({
        "backend": "reference", "ranks": 1, "first_step": 0, "steps": 25, "cells": 209, "output": "out/Lösung 1/run.h5"
    });
    expected.as_object().into_iter().flatten().for_each(|(key, value)| assert_eq!(&run.json()[key], value, "{key}"));
    assert!(run.json()["loop_seconds"].as_f64() > Some(0.0));
    assert_eq!(run.stderr, "");
    assert_eq!((output.steps(), output.times()), (&[0, 10, 20, 25][..], &[0.0, 1.0, 2.0, 2.5][..]));
    assert_eq!(sandbox.list("out/Lösung 1"), ["preview.png", "run.h5", "run.vtkhdf"]);

    sandbox.write("again.toml", &output.layout().provenance.config);
    assert_same_output(&sandbox.run("again.toml", "again", &["--backend", "reference"]), &output, "the stored config");
}

#[test]
fn decimal_steps_meet_decimal_frames_exactly() -> Result {
    let sandbox = Sandbox::new();
    let decay = r#"
        model = "equations"
        grid = { cells = [3], spacing = 1 }
        boundary.x = "periodic"
        time = { dt = 0.01, end = 100 }
        output = { every_time = 0.1, diagnostics_every_steps = 4000 }
        equations.u = "-u / 100"
        initial.u = 1
        diagnostics.u_mean = "mean(u)"
    "#;
    sandbox.write("decay.toml", decay);
    for precision in ["f64", "f32"] {
        let set = format!("precision='{precision}'");
        let output = sandbox.run("decay.toml", precision, &["--backend", "reference", "--threads", "1", "--set", &set]);
        assert!(output.steps().iter().copied().eq((0..=10_000).step_by(10)), "{precision}");
        assert!(output.times().iter().copied().eq((0..=1000).map(|frame| f64::from(frame) / 10.0)), "{precision}");
        assert_eq!(output.diagnostic("time")?, [0.0, 40.0, 80.0, 100.0]);
    }
    Ok(())
}

#[test]
fn an_earlier_output_is_replaced_only_by_force_and_only_for_a_run_that_can_start() -> Result {
    let sandbox = noisy();
    sandbox.sim(&run_noisy("out", &[], &[])).succeeds();
    sandbox.write("out/notes.txt", "mine");
    let earlier = fs::read(sandbox.path("out/run.h5"))?;
    sandbox.sim(&run_noisy("out", &[], &[])).exits(2, &["earlier output", "--force"]);
    sandbox.sim(&run_noisy("out", &["initial.u='log(-x)'"], &["--force"])).exits(2, &["first state", "cell [0, 0]"]);
    assert!(fs::read(sandbox.path("out/run.h5"))? == earlier);

    sandbox.sim(&run_noisy("out", &["time.steps=0"], &["--force"])).succeeds();
    assert_eq!(sandbox.output("out").steps(), [0]);
    assert_eq!(fs::read_to_string(sandbox.path("out/notes.txt"))?, "mine");

    sandbox.write("theirs/run.h5", "a thesis");
    sandbox.sim(&run_noisy("theirs", &[], &["--force"])).exits(2, &["was not written by sim"]);
    assert_eq!(fs::read_to_string(sandbox.path("theirs/run.h5"))?, "a thesis");
    Ok(())
}

#[test]
fn mistakes_are_refused_before_any_work() {
    let sandbox = noisy();
    let mistakes: [(&str, &[&str]); 7] = [
        ("time.stpes=3", &["did you mean `steps`"]),
        ("time.end=1e300", &["limit of 1e15 steps"]),
        ("output.every_steps=0", &["every_steps"]),
        ("output.fields=['uu']", &["no field `uu`"]),
        ("output.compression=10", &["0 to 9"]),
        ("diagnostics.step='mean(u)'", &["step"]),
        ("grid.cells=[1000000,1000000]", &["TB of memory", "grid.cells"]),
    ];
    for (mistake, phrases) in mistakes {
        sandbox.sim(&run_noisy("out", &[mistake], &[])).exits(2, phrases);
        sandbox.sim(&["check", "noisy.toml", "--backend", "reference", "--set", mistake]).exits(2, phrases);
    }
    sandbox.sim(&["run", &config("phasefield_42"), "--set", "time.tolerance=1e-3"]).exits(2, &["tolerance"]);
    sandbox.sim(&run_noisy("out", &[], &["--ranks", "2x1"])).exits(2, &["2 parts", "1 rank"]);
    sandbox.sim(&run_noisy("noisy.toml/out", &[], &[])).exits(2, &["noisy.toml/out"]);
    assert_eq!(sandbox.list("."), ["noisy.toml"]);
}

#[test]
fn check_foretells_the_output() -> Result {
    let sandbox = Sandbox::new();
    let (path, options) = (
        config("phasefield_42"),
        setting(&["grid.cells=[9,8,40]", "time.steps=5", "output.every_steps=2"], &["--backend", "reference"]),
    );
    let plan = sandbox.sim(&[&["check", &path, "--json"], &options[..]].concat()).succeeds().json();
    assert!(sandbox.list(".").is_empty());
    let output = sandbox.run(&path, "out", &options);
    let values: usize = output.layout().fields.iter().map(|name| field(&output, name).len()).sum();
    assert_eq!((&plan["frames"], &plan["output_bytes"]), (&json!(output.times().len()), &json!(8 * values)));
    assert!(plan["stable_dt"].as_f64() > plan["dt"].as_f64());
    // Two copies of four phases and two potentials.
    assert!(plan["memory_bytes"].as_u64() > Some(2 * 6 * 8 * 9 * 8 * 40));
    Ok(())
}

#[test]
fn a_run_that_blows_up_names_the_place_and_keeps_its_frames() -> Result {
    let sandbox = noisy();
    let singular = "equations.v='if(t > 2.25 and x > 4 and y > 7, 1/(x - x), 0)'";
    let phrases = ["`v`", "cell [4, 7]", "step 23", "3 finished frames"];
    sandbox.sim(&run_noisy("out", &[singular, "time.method='forward_euler'"], &[])).exits(1, &phrases);
    assert_eq!(sandbox.output("out/live.h5").steps(), [0, 10, 20]);
    sandbox.sim(&["pack", "out"]).succeeds();
    assert!(field(&sandbox.output("out/run.h5"), "v").iter().all(|value| value.is_finite()));
    Ok(())
}

#[test]
fn a_file_gives_the_first_state_in_any_type_and_from_any_frame() -> Result {
    let sandbox = noisy();
    sandbox.sim(&run_noisy("first", &[], &[])).succeeds();
    let earlier = field(&sandbox.output("first"), "u");
    for (initial, frame) in [("initial={file='first/run.h5'}", 3), ("initial={file='first/run.h5', frame=1}", 1)] {
        sandbox.sim(&run_noisy("next", &[initial, "time.steps=0"], &["--force"])).succeeds();
        assert_eq!(last_field(&sandbox.output("next"), "u"), earlier.index_axis(ndarray::Axis(0), frame));
    }

    let file = Writer::create(sandbox.path("start.h5"))?;
    file.write("u", &[11, 19], &(0..209).collect::<Vec<u8>>())?;
    file.write("v", &[11, 19], &[0.5_f32; 209])?;
    file.finish()?;
    sandbox.sim(&run_noisy("next", &["initial={file='start.h5'}", "time.steps=0"], &["--force"])).succeeds();
    assert_eq!(last_field(&sandbox.output("next"), "u")[[2, 3]], 41.0);
    sandbox.sim(&run_noisy("bad", &["initial={file='start.h5'}", "grid.cells=[11,19]"], &[])).exits(2, &["transpose"]);
    sandbox.sim(&run_noisy("bad", &["initial={file='start.h5'}", "equations.w=0"], &[])).exits(2, &["no dataset `w`"]);
    Ok(())
}
