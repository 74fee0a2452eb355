//! Setting fields, advancing to a time, and evaluating expressions.

use ndarray::{ArrayD, IxDyn};
use sim::{Goal, Scenario, Value};

use super::{DIFFUSION, WITH_PARAMETERS, assert_fails, assert_same_bits, decay_rate, number};
use crate::support::inline::{finished, started};
use crate::support::{Result, assert_near, cpu, max_abs};

#[test]
fn fields_that_are_set_at_the_start_act_as_a_first_state() -> Result {
    let others = [
        ("initial = { u = 1, k = 1 }", &["u", "k"][..]),
        ("initial.u = 1", &["u", "p"]),
        ("initial = { density = 'a', pressure = 1 }", &["momentum_x", "energy", "momentum_y", "density"]),
        ("initial = { depth = 1, velocity_x = 1 }", &["bed", "depth", "discharge_x", "discharge_y"]),
        ("initial = { phi_solid = 0, phi_liquid = 1, mu_s = 0 }", &["phi_solid", "phi_liquid", "mu_s"]),
    ];
    for ((model, config), (other, names)) in WITH_PARAMETERS.into_iter().zip(others) {
        let (mut case, mut expected) = (started(config, &[other])?, started(config, &[])?);
        for name in names {
            let values = expected.field(name)?;
            // Neither the order of the values in memory matters, nor a look at a state that is half set.
            case.set_field(name, values.t().as_standard_layout().t())?;
            assert!(model == "steady" || case.field(name)? == values);
        }
        // That solves again, from a guess that is as good as its tolerance.
        expected.set_field(names[0], case.field(names[0])?.view())?;
        case.finish()?;
        expected.finish()?;
        if model == "steady" {
            assert!(max_abs(&(case.field("p")? - expected.field("p")?)) < 1e-7);
        } else {
            assert_same_bits(&mut case, &mut expected, model)?;
        }
    }
    Ok(())
}

#[test]
fn setting_a_field_to_itself_changes_no_bit() -> Result {
    for ((model, config), name) in WITH_PARAMETERS.into_iter().zip(["u", "", "energy", "depth", "mu_s"]) {
        if model != "steady" {
            let mut case = started(config, &[])?;
            case.advance(2)?;
            let values = case.field(name)?;
            case.set_field(name, values.view())?;
            case.evaluate(&format!("mean({name})"))?;
            case.finish()?;
            assert_same_bits(&mut case, &mut finished(config, &[])?, model)?;
        }
    }
    Ok(())
}

#[test]
fn a_steady_field_follows_a_coefficient_that_is_set() -> Result {
    let config = r#"
        model = "equations"
        grid = { cells = [16], upper = [1] }
        time = { dt = 1, steps = 1 }
        boundary.x = [{ kind = "value", value = 0 }, { kind = "value", value = 1 }]
        equations.k = 0
        steady.p = "div(harmonic(k) * grad(p))"
        initial.k = 1
    "#;
    let mut case = finished(config, &[])?;
    case.set_field("k", ArrayD::from_shape_fn(IxDyn(&[16]), |cell| if cell[0] < 8 { 1.0 } else { 3.0 }).view())?;
    // Two resistances in series: the first takes three quarters of the drop.
    assert_near("p", case.field("p")?[3], 1.5 * 3.5 / 16.0, 1e-7);
    Ok(())
}

#[test]
fn water_that_is_poured_on_quiet_land_flows() -> Result {
    let config = r#"
        model = "shallow_water"
        grid = { cells = [96, 64], spacing = 1 }
        time = { dt = 0.05, steps = 1 }
        boundary = { x = "slip_wall", y = "slip_wall" }
        initial.depth = "x < 4"
    "#;
    let mut cases = [Scenario::parse(config, "case.toml", &[])?.start(cpu())?, started(config, &[])?];
    for case in &mut cases {
        case.advance(4)?;
        let mut depth = case.field("depth")?;
        depth[[40, 70]] = 1.0;
        case.set_field("depth", depth.view())?;
        case.advance(3)?;
    }
    let [found, expected] = &mut cases;
    assert!(found.field("depth")?[[40, 71]] > 0.0);
    assert_same_bits(found, expected, "beside the backend that spares nothing")
}

#[test]
fn bad_values_are_refused_by_name_and_cell() -> Result {
    let (_, config) = WITH_PARAMETERS[2];
    let mut case = started(config, &[])?;
    let (good, mut bad) = (case.field("density")?, case.field("density")?);
    assert_fails(case.set_field("density", good.t()), &["`density` has the shape [9, 13], as [y, x]", "[13, 9]"]);
    assert_fails(case.set_field("pressure", good.view()), &["follows from the state", "`energy`"]);
    assert_fails(case.set_field("rho", good.view()), &["no field `rho`"]);
    bad[[2, 5]] = f64::NAN;
    assert_fails(case.set_field("density", bad.view()), &["`density`", "NaN at the index [2, 5]", "cell [5, 2]"]);
    bad[[2, 5]] = -1.0;
    case.set_field("density", bad.view())?;
    for _ in 0..2 {
        assert_fails(case.advance(1), &["the state that was set, `density` is not a positive number in cell [5, 2]"]);
    }
    case.set_field("density", good.view())?;
    case.finish()?;
    assert_same_bits(&mut case, &mut finished(config, &[])?, "once it is mended")?;

    let huge = ArrayD::from_elem(IxDyn(&[32]), 1e39);
    assert_fails(started(DIFFUSION, &["precision=f32"])?.set_field("u", huge.view()), &["finite in f32"]);
    Ok(())
}

#[test]
fn advancing_to_times_takes_the_steps_of_a_run_with_frames_there() -> Result {
    for step in ["time.dt=0.007", "time.cfl=0.5", "time.tolerance=1e-7"] {
        let mut case = started(DIFFUSION, &[step])?;
        for time in [0.0, 0.1, 0.1, 0.35] {
            case.advance_to(time)?;
            assert_eq!(case.time(), time);
        }
        let mut asked = 0;
        while !case.advance_while(Goal::Time(1.0), |_| (asked += 1, asked % 4 != 0).1)? {}
        assert!(asked > 8 && case.is_finished());
        assert_same_bits(&mut case, &mut finished(DIFFUSION, &[step, "output.times=[0.1, 0.35]"])?, step)?;

        case.advance_to(1.5)?;
        assert_near(step, number(&mut case, "2 * mean(u * sin(x))")?, (-0.75 * decay_rate()).exp(), 1e-5);
        assert_fails(case.advance_to(1.0), &["at t = 1.5 already"]);
        assert_fails(case.advance_to(f64::NAN), &["not a finite time"]);
    }
    Ok(())
}

#[test]
fn an_expression_has_the_bits_of_the_same_output_in_every_model() -> Result {
    let expressions = [
        "laplace(laplace(u)) + d_dx(d_dy(u)) * rate(k) + a * d_dx(d_dy(u))",
        "div(harmonic(1 + u^2) * grad(p)) + t",
        "vorticity_z * x - mean(mach)",
        "d_dx(d_dx(d_dx(d_dx(d_dx(depth + bed)))))",
        "laplace(d_dx(c_s)) * temperature",
    ];
    for ((model, config), expression) in WITH_PARAMETERS.into_iter().zip(expressions) {
        let total = format!("max({})", expression.replace("mean(mach)", "b"));
        let (shown, series) = (format!("define.shown = '{expression}'"), format!("diagnostics.total = '{total}'"));
        let mut expected = finished(config, &[&shown, &series, "output.fields=['shown']"])?;
        let mut case = finished(config, &[])?;
        assert_eq!(case.evaluate(expression)?, Value::Array(expected.field("shown")?), "{model}");
        assert_eq!(number(&mut case, &total)?, expected.diagnostics()?["total"], "{model}");
    }
    Ok(())
}

#[test]
fn a_stencil_may_reach_further_than_the_model_does() -> Result {
    let mut case = started(DIFFUSION, &["equations.u=-D*u"])?;
    let Value::Array(found) = case.evaluate("laplace(laplace(u))")? else { panic!("a number") };
    assert!(max_abs(&(found - case.field("u")? * decay_rate().powi(2))) < 1e-11);
    assert_eq!(case.evaluate("2 * D")?, Value::Number(1.0));
    assert_fails(case.evaluate("laplace(v)"), &["unknown name `v`", "laplace(v)"]);
    assert_fails(case.evaluate("grad(u) +"), &["expression"]);
    Ok(())
}
