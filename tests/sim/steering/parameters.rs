//! `[parameters]`, against exact solutions and against the same numbers in `[define]`.

use sim::Scenario;

use super::{DIFFUSION, WITH_PARAMETERS, assert_fails, assert_same_bits, decay_rate, everything, number};
use crate::support::inline::{assert_refused, checked, finished, started};
use crate::support::{self, Result, Sandbox, assert_near, backends};

#[test]
fn every_model_gives_what_it_does_with_constants() -> Result {
    for (model, config) in WITH_PARAMETERS {
        let found = everything(&mut finished(config, &[])?)?;
        let expected = everything(&mut finished(
            &config.replace("parameters = { a = 0.7, b = 1.3 }", "define.a = 0.7\ndefine.b = 1.3"),
            &[],
        )?)?;
        // Constants fold in another order, and the solver stops at 1e-8.
        let tolerance = if model == "steady" { 1e-7 } else { 1e-10 };
        found.iter().zip(expected).for_each(|(&found, expected)| {
            assert_near(model, found, expected, tolerance * (1.0 + expected.abs()));
        });
    }
    Ok(())
}

#[test]
fn a_parameter_meets_the_sides_as_a_constant_does() -> Result {
    let config = r#"
        model = "equations"
        grid = { cells = [7, 5], spacing = 1 }
        time = { dt = 0.01, steps = 2 }
        boundary = { x = [{ kind = "value", value = 2 }, "no_flux"], y = { kind = "flux", value = "-u" } }
        initial.u = "1 + uniform()"
    "#;
    let rates = [
        "d_dx(u^2 * d_dx(u)^2) * c",
        "-c * d_dx(laplace(u) + d_dx(d_dx(u))) / (1 + c)",
        "laplace(c * u + c) + div(-2 * grad(u) * c)",
        "div(c * u * grad(u / c)) + d_dx(d_dy(u * c))",
        "-laplace(c * laplace(u) - u^c)",
        "-variation(sqrt(c * d_dx(u)^2 + d_dy(u)^2 / c), u)",
    ];
    for rate in rates {
        let rate = format!("equations.u = '{rate}'");
        let [found, expected] = ["parameters.c=0.3", "define.c=0.3"].map(|c| finished(config, &[&rate, c]));
        let difference = support::max_abs(&(found?.field("u")? - expected?.field("u")?));
        assert!(difference < 1e-13, "{rate}: {difference:e}");
    }
    Ok(())
}

#[test]
fn a_reset_gives_the_bits_of_a_fresh_start() -> Result {
    for (model, config) in WITH_PARAMETERS {
        let mut case = finished(config, &[])?;
        case.reset(&[("b", 0.9)])?;
        case.advance(1)?;
        case.reset(&[("a", 0.4)])?;
        assert_eq!(case.parameters(), [("a".into(), 0.4), ("b".into(), 0.9)].into());
        case.finish()?;
        let mut fresh = finished(config, &["parameters = { a = 0.4, b = 0.9 }"])?;
        assert_same_bits(&mut case, &mut fresh, model)?;
        assert_eq!(case.solver_cycles(), fresh.solver_cycles());
    }
    Ok(())
}

#[test]
fn every_backend_has_the_same_bits_after_a_reset() -> Result {
    let (_, config) = WITH_PARAMETERS[0];
    let mut expected = finished(config, &["parameters.a=0.4"])?;
    for backend in backends().skip(1) {
        let mut case = Scenario::parse(config, "case.toml", &[])?.start(backend)?;
        case.advance(2)?;
        case.reset(&[("a", 0.4)])?;
        case.finish()?;
        assert_same_bits(&mut case, &mut expected, backend.name())?;
        assert_eq!(case.evaluate("laplace(u) - mean(u)")?, expected.evaluate("laplace(u) - mean(u)")?);
    }
    Ok(())
}

#[test]
fn a_wave_decays_at_each_diffusivity_and_the_step_follows() -> Result {
    let mut case = started(DIFFUSION, &["time.cfl=0.1"])?;
    let mut steps = Vec::new();
    for diffusivity in [0.5, 2.0] {
        case.reset(&[("D", diffusivity)])?;
        case.finish()?;
        let exact = (-diffusivity * decay_rate()).exp();
        assert_near("the amplitude", number(&mut case, "2 * mean(u * sin(x))")?, exact, 1e-7);
        steps.push(case.step() as f64);
    }
    assert_near("the ratio of the steps", steps[1] / steps[0], 4.0, 0.1);
    assert!(checked(DIFFUSION, &[]).stderr.is_empty());
    assert!(checked(DIFFUSION, &["parameters.D=9"]).stderr.contains("above the estimated limit of stability"));
    Ok(())
}

#[test]
fn a_case_that_has_blown_up_can_be_reset() -> Result {
    for method in ["time.method=rk4", "time.method=rk3"] {
        let mut case = started(DIFFUSION, &[method, "parameters.D=1e4"])?;
        assert_fails(case.finish(), &["`u` is not finite"]);
        assert!(case.fault().is_some_and(|fault| fault.cell.len() == 1 && fault.step > 0));
        case.reset(&[("D", 0.5)])?;
        case.finish()?;
        assert!(case.fault().is_none());
        assert_same_bits(&mut case, &mut finished(DIFFUSION, &[method])?, method)?;
    }
    Ok(())
}

#[test]
fn a_reset_that_is_refused_leaves_the_case_as_it_was() -> Result {
    let (_, config) = WITH_PARAMETERS[3];
    let mut case = started(config, &["define.c=1"])?;
    case.advance(2)?;
    assert_fails(case.reset(&[("b", -1.0)]), &["`manning` cannot be negative"]);
    assert_fails(case.reset(&[("a", -1.0)]), &["discharge", "cannot be negative"]);
    assert_fails(case.reset(&[("a", f64::NAN)]), &["`a` must be finite"]);
    assert_fails(case.reset(&[("A", 1.0)]), &["no parameter `A`"]);
    assert_fails(case.reset(&[("c", 1.0)]), &["from [define] to [parameters]"]);
    case.finish()?;
    assert_same_bits(&mut case, &mut finished(config, &[])?, "after the refusals")
}

#[test]
fn what_must_be_known_beforehand_refuses_a_parameter() {
    let pointer = ["must be known beforehand", "move `D` from [parameters] to [define]"];
    for setting in ["grid.cells=['64 * D']", "time.end=D", "output.times=['D']", "parameters.E=2*D"] {
        assert_refused(DIFFUSION, &[setting], &pointer);
    }
    assert_refused(DIFFUSION, &["define.h=D/100", "time.dt=h"], &pointer);
    assert_refused(WITH_PARAMETERS[2].1, &["parameters.D=1", "grid.map=['D * x', 'y']"], &pointer);
    support::assert_refused("alloy_dendrite", &["parameters.D=5", "phasefield.temperature=liquidus - D"], &pointer);

    assert_refused(DIFFUSION, &["define.D=1"], &["both in [define] and in [parameters]"]);
    assert_refused(DIFFUSION, &["parameters.u=1"], &["also in [parameters]"]);
    assert_refused(DIFFUSION, &["parameters.t=1"], &["built-in name"]);
    assert_refused(DIFFUSION, &["parameters.D=[1]"], &["must be a number"]);
    assert_refused(DIFFUSION, &["precision=f32", "parameters.D=1e-60"], &["f32 cannot hold"]);
    assert_refused(WITH_PARAMETERS[2].1, &["parameters.b=-1"], &["must be"]);
}

#[test]
fn a_configs_own_names_win_over_built_in_ones() -> Result {
    let mut case = started(DIFFUSION, &["define = { erf = 2, probe = 3, erfc = 4 }"])?;
    assert_eq!(number(&mut case, "erf * probe * erfc(0) * erfc")?, 24.0);
    let mut case = started(WITH_PARAMETERS[2].1, &["parameters.mach=7"])?;
    assert_eq!(number(&mut case, "mean(mach)")?.round(), 7.0);
    Ok(())
}

#[test]
fn a_sweep_compiles_once_and_a_resumed_run_keeps_its_values() -> Result {
    let sandbox = Sandbox::new();
    sandbox.write("case.toml", format!("{DIFFUSION}\ndiagnostics.amplitude = '2 * mean(u * sin(x))'"));
    let sweep = |values: &str| {
        let mut sim = sandbox.command(support::binary());
        sim.args(["sweep", "case.toml", "--out=out", "--backend=cpu", "--vary", values]);
        support::Finished::of(sim.env("SIM_CACHE_DIR", sandbox.path("cache")))
    };
    sweep("parameters.D=[0.5]").succeeds();
    let compiled = sandbox.list("cache");
    sweep("parameters.D=[0.5, 0, 1, 2]").succeeds();
    assert!(!compiled.is_empty() && sandbox.list("cache") == compiled);
    let last = sandbox.list("out").into_iter().find(|name| name.starts_with("parameters.D=2")).ok_or("no run")?;
    let last = format!("out/{last}");
    let amplitude = sandbox.output(&last).diagnostic("amplitude")?[1];
    assert_near("the amplitude", amplitude, (-2.0 * decay_rate()).exp(), 1e-7);

    sweep("parameters.d=[1, 2]").exits(2, &["has no `parameters.d`", "did you mean `D`?"]);
    let resumed = sandbox.sim(&["run", "case.toml", "--out", &last, "--resume", "--backend=reference"]);
    resumed.exits(2, &["parameters.D: was 2.0, is now 0.5"]);
    Ok(())
}

#[test]
fn the_error_function_solves_diffusion_from_a_step() -> Result {
    let config = r#"
        model = "equations"
        grid = { cells = [200], upper = [10] }
        time = { cfl = 0.9, end = 1 }
        parameters.D = 0.5
        define.exact = "erfc(x / sqrt(4 * D * (1 + t)))"
        boundary.x = [{ kind = "value", value = 1 }, "no_flux"]
        equations.u = "D * laplace(u)"
        initial.u = "1 - erf(x / sqrt(4 * D))"
    "#;
    let mut case = finished(config, &[])?;
    // The spacing of 0.05 leaves an error of the second order.
    assert!(number(&mut case, "max(abs(u - exact))")? < 1e-4);
    assert!(number(&mut case, "max(abs(diff(exact, t) - D * diff(diff(exact, x), x)))")? < 1e-15);
    Ok(())
}
