//! `output.times` and `time.until`.

use super::{DIFFUSION, WITH_PARAMETERS, decay_rate};
use crate::support::inline::{assert_refused, checked, finished};
use crate::support::{Finished, Result, Sandbox, assert_near, assert_same_output, setting};

const AMPLITUDE: &str = "diagnostics.amplitude = '2 * mean(u * sin(x))'";
const HALVED: &str = "time.until = '2 * mean(u * sin(x)) < 0.5'";

fn with(config: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("case.toml", config);
    sandbox
}

#[track_caller]
fn run(sandbox: &Sandbox, out: &str, settings: &[&str]) -> Finished {
    let options = setting(settings, &["--resume", "--backend=reference", "--json"]);
    sandbox.sim(&[&["run", "case.toml", "--out", out], &options[..]].concat()).succeeds()
}

#[test]
fn frames_lie_at_the_listed_times() -> Result {
    let (sandbox, times) = (with(DIFFUSION), "output.times = [0, 1e-3, 0.1, '1/3', 0.9]");
    for (out, step) in [("fixed", "time.dt=0.004"), ("chosen", "time.tolerance=1e-9")] {
        run(&sandbox, out, &[times, step, AMPLITUDE]);
        let output = sandbox.output(out);
        assert_eq!(output.times(), [0.0, 1e-3, 0.1, 1.0 / 3.0, 0.9, 1.0]);
        assert_eq!(output.diagnostic("time")?, output.times());
        for (amplitude, time) in output.diagnostic("amplitude")?.into_iter().zip(output.times()) {
            assert_near(out, amplitude, (-0.5 * decay_rate() * time).exp(), 1e-7);
        }
    }
    assert!(checked(DIFFUSION, &[times]).stdout.contains("6 frames"));

    let short = run(&sandbox, "continued", &[times, AMPLITUDE, "time.end=0.2222"]);
    assert!(short.stderr.contains("output.times goes on to 0.9"), "{}", short.stderr);
    run(&sandbox, "continued", &[times, AMPLITUDE]);
    assert_same_output(&sandbox.output("continued"), &sandbox.output("fixed"), "a continued run");
    assert_refused(DIFFUSION, &["output.times=[0,5, 1]"], &["must rise, but 1 follows 5"]);
    assert_refused(DIFFUSION, &["output={ times = [1], every_steps = 1 }"], &["exclude each other"]);
    Ok(())
}

#[test]
fn a_run_ends_at_the_first_diagnostics_where_its_condition_holds() -> Result {
    let endless = DIFFUSION.replace(", end = 1", "");
    let (sandbox, settings) = (with(&endless), [HALVED, AMPLITUDE, "output.diagnostics_every_steps=10"]);
    let half_life = std::f64::consts::LN_2 / (0.5 * decay_rate());
    let steps = (half_life / 0.04).ceil() as u64 * 10;
    let report = run(&sandbox, "out", &settings).json();
    assert_eq!((&report["finished"], &report["steps"]), (&true.into(), &steps.into()));
    assert_eq!(sandbox.output("out").steps(), [0, steps]);
    assert_eq!(sandbox.output("out").layout().diagnostics, ["amplitude"]);
    assert_eq!(finished(&endless, &settings)?.step(), steps);
    assert_eq!(finished(&endless, &[HALVED])?.step(), 400, "without a cadence it is tested every 100 steps");
    assert!(checked(&endless, &[HALVED]).stdout.contains("when time.until holds"));

    for again in [HALVED, "time.until = '2 * mean(u * sin(x)) < 0.4999'"] {
        assert_eq!(run(&sandbox, "out", &[&settings[..], &[again]].concat()).json()["steps"], 0, "{again}");
    }
    let stricter = [&settings[..], &["time.until = 'max(abs(rate(u))) < 0.1'"]].concat();
    for out in ["out", "unbroken"] {
        run(&sandbox, out, &stricter);
    }
    assert_same_output(&sandbox.output("out"), &sandbox.output("unbroken"), "a stricter condition");
    Ok(())
}

#[test]
fn an_end_that_comes_first_is_pointed_out_and_a_sweep_skips_what_has_held() -> Result {
    let sandbox = with(DIFFUSION);
    assert!(run(&sandbox, "early", &[HALVED]).stderr.contains("time.until does not hold"));
    assert!(run(&sandbox, "at_once", &["time.until = 'max(u) < 2'"]).stderr.contains("holds in the first state"));
    assert_eq!(sandbox.output("at_once").steps(), [0]);

    let options = setting(&[HALVED], &["--backend=reference", "--out=sweep", "--vary", "parameters.D=[1, 2]"]);
    for is_first in [true, false] {
        let sweep = sandbox.sim(&[&["sweep", "case.toml"], &options[..]].concat()).succeeds();
        assert_eq!(sweep.stderr.contains("cells in f64"), is_first, "{}", sweep.stderr);
    }
    let last = sandbox.list("sweep").into_iter().find(|name| name.starts_with("parameters.D=2")).ok_or("no run")?;
    assert_eq!(sandbox.output(&format!("sweep/{last}")).steps(), [0, 100]);
    assert_refused(DIFFUSION, &["time.until=10"], &["must be a condition", "`time.end`"]);
    assert_refused(DIFFUSION, &["time.until=u < 1"], &["one number for the whole grid"]);
    Ok(())
}

#[test]
fn every_model_ends_by_a_condition_and_resumes_with_its_probes_and_parameters() -> Result {
    for (model, config) in WITH_PARAMETERS {
        let sandbox = with(config);
        let settings = ["output.every_steps=1", "define.twice=2*a*x", "output.fields=['twice']"];
        run(&sandbox, "unbroken", &settings);
        let time = sandbox.output("unbroken").times()[1];
        let until = format!("time.until = 'mean(t * a / 0.7) > {}'", 1.001 * time);
        run(&sandbox, "out", &[&settings[..], &[&until]].concat());
        assert_eq!(sandbox.output("out").steps(), [0, 1, 2], "{model}");
        run(&sandbox, "out", &settings);
        assert_same_output(&sandbox.output("out"), &sandbox.output("unbroken"), model);
    }
    Ok(())
}
