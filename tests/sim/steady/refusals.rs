//! Equations that the solver cannot take, and solves that fail.

use super::{ZERO, in_box};
use crate::support::inline::started;
use crate::support::{Result, Sandbox};

#[test]
fn what_the_solver_cannot_do_is_refused_in_place() {
    let config = in_box(&[8, 8], ZERO) + "[steady]\nu = 'laplace(u) + 1'\n";
    for (setting, phrase) in [
        ("steady.u = u - 1", "needs a `div`, `laplace` or second derivative"),
        ("steady.u = d_dx(u) - 1", "needs a `div`, `laplace` or second derivative"),
        ("steady.u = x * laplace(u) - 1", "must be the same in all cells"),
        ("steady.u = laplace(laplace(u)) - 1", "more than a second derivative of `u`"),
        ("steady.u = laplace(u) - advect([1, 0], u)", "`advect` of `u`"),
        ("steady.u = laplace(u) - mean(u)", "a reduction of `u`"),
        ("steady.u = laplace(u) + rate(u)", "needs the name of a field of [equations]"),
        ("steady.u = laplace(u) + normal()", "cannot draw random numbers"),
        ("steady.u = d_dx(d_dx(u)) - d_dy(d_dy(u))", "both signs"),
        ("steady.u = div((x - 0.5) * grad(u))", "both signs"),
        ("steady = {}", "[steady] is empty"),
        ("equations.u = 0", "both a rate and a steady equation"),
        ("precision = f32", "only in f64"),
        ("solver.tolerance = 1", "below 1"),
        ("time = { cfl = 0.5, end = 1 }", "no CFL condition"),
        ("output.fields = ['flux']", "writes no field `flux`"),
    ] {
        let Err(error) = sim::Scenario::parse(&config, "case.toml", &[setting]) else {
            panic!("{setting} was accepted")
        };
        let is_placed = matches!(error, sim::Error::Config(_));
        assert!(is_placed && error.to_string().contains(phrase), "{phrase:?} in\n{error}");
    }
}

#[test]
fn an_equation_without_a_solution_fails() {
    let pore = "domain.inside = abs(x - 0.5) > 0.1";
    let held = "boundary.x = [{ kind = 'value', value = 0 }, 'no_flux']";
    let free = ["boundary.x = { kind = 'flux', value = 0 }", "boundary.y = { kind = 'flux', value = 0 }"];
    let twisted = [
        "define.shear = d_dy(u) + d_dx(v)",
        "steady = { u = 'div([2 * d_dx(u), shear]) + y - 0.5', v = 'div([shear, 2 * d_dy(v)]) - x + 0.5' }",
    ];
    for (settings, phrase) in [
        (&[held, "steady.u = laplace(u) + 9 * exp(u)"][..], "the solve for `u`"),
        (&[held, pore, "steady.u = laplace(u) + 1"], "the solve for `u`"),
        (&[held, pore, "steady.u = laplace(u) + d_dy(u) / 9 + 1"], "the solve for `u`"),
        (&["steady.u = div((1 + u^2) * grad(u)) + 1"], "the solve for `u`"),
        (&[free, twisted].concat(), "the solve for `"),
        (&[held, "steady.u = div(u * grad(u)) + 1"], "where `u` does not diffuse"),
        (&[held, "steady.u = laplace(u) - log(u)"], "the equation of `u` is not finite in cell [0, 0]"),
        (&[held, "equations.k = 0", "initial.k = x - 0.5", "steady.u = div(k * grad(u)) + 1"], "negative in others"),
    ] {
        let Err(error) = started(&in_box(&[16, 16], "'no_flux'"), settings) else { panic!("{settings:?} was solved") };
        let status = error.downcast_ref().map(sim::Error::exit_status);
        assert!(status == Some(1) && error.to_string().contains(phrase), "{phrase:?} in\n{error}");
    }
}

#[test]
fn a_solve_that_does_not_converge_keeps_the_finished_frames_and_can_be_resumed() -> Result {
    let sandbox = Sandbox::new();
    let rest = "steady.u = 'laplace(u) + (t > 0.25)'\ntime = { dt = 0.1, steps = 5 }\noutput.every_steps = 1";
    sandbox.write("case.toml", in_box(&[16, 16], ZERO) + rest);
    let run = ["run", "case.toml", "--out=out", "--backend=reference"];
    let phrases =
        ["at t = 0.3", "`u` has not converged in 3 cycles", "the error is ", "in cell [", "3 finished frames kept"];
    sandbox.sim(&[&run[..], &["--set=solver.max_cycles=3"]].concat()).exits(1, &phrases);
    sandbox.sim(&[&run[..], &["--resume"]].concat()).succeeds();
    assert_eq!(sandbox.output("out").steps(), [0, 1, 2, 3, 4, 5]);
    Ok(())
}
