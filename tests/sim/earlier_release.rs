//! Runs of each model that version 0.1.0 stopped or finished still resume.

use std::fs;

use crate::support::{Result, Sandbox, assert_near, assert_same_output, checkout, field, last_field, max_abs};

/// Each model with its later end, and how far the corrections since may move its fields.
const MODELS: [(&str, &str, f64); 4] = [
    ("equations", "time.end=0.04", 1e-9),
    ("euler", "time.end=0.2", 1e-3),
    ("shallow_water", "time.end=0.6", 1e-3),
    ("phasefield", "time.steps=12", 1e-12),
];

#[test]
fn they_keep_their_frames_and_end_where_a_fresh_run_does() -> Result {
    for (model, later, tolerance) in MODELS {
        let (sandbox, old) = (Sandbox::new(), checkout(&format!("tests/data/release_0_1/{model}")));
        let kept = ["finished/run.h5", "stopped/frames/000000.r0.h5", "stopped/frames/checkpoint-1.r0.h5"];
        for name in kept {
            let content = fs::read(old.join(name))?;
            [name.into(), format!("twice_{name}")].iter().for_each(|copy: &String| sandbox.write(copy, &content));
        }
        sandbox.write("case.toml", fs::read(old.join("case.toml"))?);
        let run = |out: &str, more: &[&str]| {
            let common = ["run", "case.toml", "--backend=reference", "--json", "--resume", "--out", out];
            sandbox.sim(&[&common, more].concat()).succeeds().json()
        };
        let original = sim_store::Output::open(old.join("finished/run.h5"))?;
        assert_eq!(run("finished", &[])["steps"], 0, "{model}");
        run("fresh", &["--set", later]);
        let fresh = sandbox.output("fresh");

        for out in ["stopped", "finished"] {
            assert!(run(out, &["--set", later])["first_step"].as_u64() > Some(0), "{model}: {out}");
            let resumed = sandbox.output(out);
            assert_eq!(resumed.times(), fresh.times(), "{model}: {out}");
            for name in &original.layout().fields {
                let first = |output| field(output, name).index_axis_move(ndarray::Axis(0), 0);
                assert_eq!(first(&resumed), first(&original), "{model}: the first {name}");
                let difference = max_abs(&(last_field(&resumed, name) - last_field(&fresh, name)));
                assert_near(&format!("{model}, {out}: the change of {name}"), difference, 0.0, tolerance);
            }
            // What the old files lack gets the same default at every restart.
            let twice = format!("twice_{out}");
            run(&twice, &["--set", later, "--max-wall-time=0"]);
            run(&twice, &["--set", later]);
            assert_same_output(&sandbox.output(&twice), &resumed, &format!("{model}: {twice}"));
        }
    }
    Ok(())
}
