use super::{NO_FLUX, PERIODIC, assert_order, finished, series, unit_box};
use crate::support::{Result, Sandbox};

#[test]
fn each_method_has_its_order() -> Result {
    for (method, stages, order) in [
        ("forward_euler", "", 1.0),
        ("rk2", "", 2.0),
        ("rk3", "", 3.0),
        ("rk4", "", 4.0),
        ("stabilized", ", stages = 7", 2.0),
    ] {
        let error = |dt: f64| {
            let settings = [
                // Nonlinear, dependent on time, and with one rate inside the other.
                "equations = { u = 'cos(t) * u^2', v = 'rate(u) / u' }",
                "initial = { u = 0.5, v = 'log(0.5)' }",
                &format!("time = {{ method = '{method}', dt = {dt}, end = 1{stages} }}"),
                "diagnostics.error = max(abs(u - 1 / (2 - sin(t))) + abs(v + log(2 - sin(t))))",
            ];
            series(&mut finished(&unit_box(&[1], PERIODIC), &settings)?, "error")
        };
        assert_order([error(0.02)?, error(0.01)?], order, method);
    }
    Ok(())
}

#[test]
fn the_stabilized_method_follows_a_stiffness_that_grows() -> Result {
    // By the end a step is 800 times the limit of forward Euler, which was 8 times at the start.
    let settings = [
        "equations = { u = 'div(k * grad(u))', k = 99 }",
        "initial = { u = 'uniform()', k = 1 }",
        "time = { method = 'stabilized', dt = 0.01, end = 1 }",
        "diagnostics.spread = max(u) - min(u)",
    ];
    let spread = series(&mut finished(&unit_box(&[20], NO_FLUX), &settings)?, "spread")?;
    assert!(spread < 1e-12, "diffusion should have levelled the noise, but {spread:e} is left");
    Ok(())
}

#[test]
fn the_estimated_step_is_where_instability_begins() -> Result {
    for (method, equations, stable, unstable) in [
        ("forward_euler", "u = 'laplace(u)', v = 0", 0.99, 1.05),
        ("rk3", "u = 'div(3 * grad(u))', v = 0", 0.99, 1.05),
        ("rk4", "u = '-laplace(laplace(u))', v = 0", 0.99, 1.05),
        ("rk4", "u = '1e6 * v', v = 'laplace(u)'", 0.99, 1.15),
        ("rk3", "u = '-d_dx(u) + 2 * d_dy(u)', v = 0", 0.99, 1.1),
    ] {
        let rates = format!("equations = {{ {equations} }}");
        let run = |time: &str| {
            let time = format!("time = {{ method = '{method}', {time} }}");
            let settings = [&time, &rates, "initial = { u = 'normal()', v = 0 }", "diagnostics.size = max(abs(u))"];
            finished(&unit_box(&[12, 8], PERIODIC), &settings)
        };
        // A step this short passes its check, so it shows the estimate.
        let estimate = 1e3 * run("cfl = 1e-3, steps = 1")?.time();
        let size = |share: f64| series(&mut run(&format!("dt = {}, steps = 150", share * estimate))?, "size");
        let (below, above) = (size(stable)?, size(unstable)?);
        assert!(below < 5.0 && above > 1e3, "{equations}: {below:e} just below the estimate, {above:e} above");
    }
    Ok(())
}

#[test]
fn a_step_that_is_too_long_is_warned_of_and_its_fault_named() {
    let (sandbox, config) = (Sandbox::new(), crate::support::config("spinodal"));
    // 2 / (M k² (|f''| + κ k²)), with k² = 8 for the shortest wave and |f''| = 0.8 at c = 0.5.
    let phrases = ["above the estimated limit of stability, 0.00297", "`c` is not finite in cell ["];
    sandbox
        .sim(&["run", &config, "--backend=reference", "--set=time.dt=0.01", "--set=grid={cells=[20,20], spacing=1}"])
        .exits(1, &phrases);
}
