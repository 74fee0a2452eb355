//! Nonlinear, coupled and singular equations, those beside rates, and reductions and definitions in every model.

use super::{ZERO, cycles, in_box};
use crate::support::inline::{at_end, finished};
use crate::support::{Result, Sandbox, assert_near, backends, config, last_field, max_abs};

const CLOSED: &str = "'no_flux'";

/// Asserts that twice the cells give a quarter of the error against `exact`, which also gives the sides' values.
#[track_caller]
fn assert_second_order(side: &str, settings: &[&str], error: &str) -> Result {
    let [coarse, fine] = [[16, 16], [32, 32]].map(|cells| at_end(&in_box(&cells, side), settings, error));
    let (coarse, fine) = (coarse?, fine?);
    assert!(coarse > 3.3 * fine && fine < 0.02, "{settings:?}: the errors are {coarse:e} and {fine:e}");
    Ok(())
}

#[test]
fn manufactured_solutions_converge_with_second_order() -> Result {
    let given = "{ kind = 'value', value = 'exact' }";
    for operator in [
        "laplace(@)",
        "-div((1 + x*y) * grad(@)) + 9 * @",
        "div((1 + @^2) * grad(@)) - exp(@)",
        "laplace(@^2.5)",
        "laplace(@) + 4 * d_dx(@) + 0.5 * d_dx(d_dy(@))",
        "laplace(@) + 30 * @",
    ] {
        let equation = format!("steady.u = {} - source", operator.replace('@', "u"));
        let source = format!("define.source = {}", operator.replace('@', "exact"));
        let settings = ["define.exact = 1.5 + sin(2*x + y) / 2", "initial.u = 1", &equation, &source];
        assert_second_order(given, &settings, "max(abs(u - exact))")?;
    }
    Ok(())
}

#[test]
fn the_least_area_between_its_sides_is_that_of_scherks_surface() -> Result {
    let settings = [
        "define.exact = log(cos(x) / cos(y))",
        "steady.u = variation(sqrt(1 + dot(grad(u), grad(u))), u)",
        "initial.u = exact + 0.1 * sin(pi*x) * sin(pi*y)",
    ];
    assert_second_order("{ kind = 'value', value = 'exact' }", &settings, "max(abs(u - exact))")
}

#[test]
fn a_mean_is_removed_only_where_a_constant_may_be_added() -> Result {
    let wave = "define.wave = cos(pi*x) * cos(pi*y)";
    for (equation, exact) in [
        ("laplace(u) + 2 * pi^2 * wave", "wave"),
        ("laplace(u) + 2 * pi^2 * wave + 7", "wave"),
        ("laplace(u) + u + (2 * pi^2 - 1) * wave - 3", "wave + 3"),
        ("laplace(u) - u + (2 * pi^2 + 1) * wave + 3", "wave + 3"),
    ] {
        let settings = [wave, &format!("steady.u = {equation}"), "initial.u = 1e6"];
        assert_second_order(CLOSED, &settings, &format!("max(abs(u - ({exact})))"))?;
    }
    assert_eq!(at_end(&in_box(&[9, 7], CLOSED), &["steady.u = laplace(u) + 0.1"], "max(abs(u))")?, 0.0);
    Ok(())
}

#[test]
fn a_net_source_is_warned_of_once_and_a_balanced_one_never() {
    let sandbox = Sandbox::new();
    sandbox.write("case.toml", in_box(&[12, 9], "'periodic'") + "time = { dt = 0.1, steps = 3 }");
    for (source, warnings) in [("sin(2*pi*x)", 0), ("sin(2*pi*x) + 0.01", 1), ("x * t - mean(x * t)", 0)] {
        let equation = format!("--set=steady.u=laplace(u) + {source}");
        let said = sandbox.sim(&["run", "case.toml", "--backend=reference", "--force", &equation]).succeeds();
        assert_eq!(said.stderr.matches("net source").count(), warnings, "{source}: {}", said.stderr);
    }
}

/// Ions beside a charged wall, in SI units and with a concentration of any size, come to Boltzmann's distribution.
#[test]
fn the_units_of_coupled_fields_do_not_matter() -> Result {
    let electrolyte = r#"
        model = "equations"
        grid = { cells = [100], upper = [1e-8] }
        boundary.x = ["no_flux", { kind = "value", value = "bulk" }]
        boundary.fields.phi.x = [{ kind = "value", value = 0.02 }, { kind = "value", value = 0 }]
        define = { thermal = 0.025, debye = 1e-9 }
        initial = { plus = "bulk", minus = "bulk" }
        [steady]
        phi = "laplace(phi) + (plus - minus) * thermal / (2 * bulk * debye^2)"
        plus = "1e-9 * div(grad(plus) + plus * grad(phi) / thermal)"
        minus = "1e-9 * div(grad(minus) - minus * grad(phi) / thermal)"
    "#;
    for bulk in ["define.bulk = 6e25", "define.bulk = 1e-12"] {
        let exact = "2 * thermal * log((1 + tanh(0.2) * exp(-x/debye)) / (1 - tanh(0.2) * exp(-x/debye)))";
        assert_near(bulk, at_end(electrolyte, &[bulk], &format!("max(abs(phi - {exact}))"))?, 0.0, 5e-5);
    }
    Ok(())
}

#[test]
fn groups_are_solved_in_the_order_of_their_dependence() -> Result {
    let plate = ["steady.w = laplace(w) + m", "steady.m = laplace(m) + 4 * pi^4 * sin(pi*x) * sin(pi*y)"];
    assert_second_order(ZERO, &plate, "max(abs(w - sin(pi*x) * sin(pi*y)))")
}

#[test]
fn a_solution_of_zero_is_reached_from_any_guess() -> Result {
    for equation in ["laplace(u)", "laplace(u) + d_dx(u)", "laplace(u) - sinh(u)"] {
        let settings = [&format!("steady.u = {equation}"), "initial.u = uniform()"];
        assert_eq!(at_end(&in_box(&[15, 11], ZERO), &settings, "max(abs(u))")?, 0.0, "{equation}");
        assert!(cycles(&in_box(&[15, 11], ZERO), &settings)? < 60, "{equation}");
    }
    Ok(())
}

#[test]
fn what_flows_through_a_rough_medium_balances_in_every_cell() -> Result {
    for seed in 0..6 {
        let cells = [11 + 5 * seed, 23 - 3 * seed];
        let settings = [
            &format!("seed = {seed}"),
            "equations = { k = 0, r = 0 }",
            "initial = { k = '10^(3 * uniform())', r = 'uniform()' }",
            ["domain.inside = r > 0.25", "grid.symmetry = cylindrical"][seed % 2],
            "boundary.fields.u.y = [{ kind = 'value', value = 1 }, { kind = 'value', value = 0 }]",
            "define.balance = div(harmonic(k) * grad(u))",
            "steady.u = balance",
            "solver.tolerance = 1e-11",
            "diagnostics = { off = 'max(abs(balance / k))', least = 'min(u)', most = 'max(u)' }",
        ];
        let found = finished(&in_box(&cells, CLOSED), &settings)?.diagnostics()?;
        assert!(found["off"] < 1e-6 && found["least"] > -1e-9 && found["most"] < 1.0 + 1e-9, "seed {seed}: {found:?}");
    }
    Ok(())
}

/// With the eigenvalue λ of the grid's own Laplacian, u = c/λ, and so c decays as exp(-t).
#[test]
fn solving_in_every_stage_keeps_the_order_of_the_integrator() -> Result {
    let decay = in_box(&[8], "'periodic'")
        + "equations.c = '-(16 * sin(pi/8))^2 * u'\nsteady.u = 'laplace(u) + c'\ninitial.c = 'sin(2*pi*x)'\n\
           solver.tolerance = 1e-12\ntime.end = 1";
    let error = |settings: &[&str]| at_end(&decay, settings, "max(abs(c - exp(-t) * sin(2*pi*x)))");
    for (every, order) in [("solver.every = stage", 3.0), ("solver.every = step", 1.0)] {
        let found = (error(&[every, "time.dt = 0.1"])? / error(&[every, "time.dt = 0.05"])?).log2();
        assert_near(every, found, order, 0.1);
    }
    assert!(error(&["time.tolerance = 1e-6"])? < 1e-5);
    Ok(())
}

#[test]
fn a_steady_field_alone_follows_its_sides_in_time() -> Result {
    let settings = ["steady.u = laplace(u)", "time = { dt = 0.25, end = 1 }"];
    let error = at_end(&in_box(&[9, 5], "{ kind = 'value', value = 'x * t^2' }"), &settings, "max(abs(u - x))")?;
    assert_near("the error", error, 0.0, 1e-7);
    Ok(())
}

#[test]
fn a_rate_or_source_sees_the_mean_of_each_stage() -> Result {
    let config = in_box(&[6, 5], CLOSED) + "time = { dt = 0.01, end = 1 }\ninitial.u = '1 + x'";
    let found = at_end(&config, &["equations.u = -mean(u) + 0.01 * laplace(u * integral(u))"], "mean(u)")?;
    assert_near("the mean of u", found, 1.5 / std::f64::consts::E, 1e-7);

    let line = "grid = { cells = [8], upper = [2] }\nboundary.x = 'periodic'\ntime = { dt = 0.01, end = 1 }\n";
    let gas = format!("model = 'euler'\n{line}initial = {{ density = 1, pressure = 1 }}");
    let found = at_end(&gas, &["euler.source.density = -integral(density) / 2"], "mean(density)")?;
    assert_near("the density", found, (-1.0_f64).exp(), 1e-7);
    let water = format!("model = 'shallow_water'\n{line}initial.depth = 1");
    let found = at_end(&water, &["shallow_water.rain = -mean(depth)"], "mean(depth)")?;
    assert_near("the depth", found, (-1.0_f64).exp(), 1e-5);
    Ok(())
}

#[test]
fn every_model_writes_a_definition_that_is_asked_for() -> Result {
    let reference = backends().next().ok_or("no backend")?;
    for (name, cells, field) in [
        ("gray_scott", "grid.cells = [19, 17]", "u"),
        ("euler_vortex", "grid.cells = [9, 7]", "density"),
        ("shallow_water_thacker", "grid.cells = [9, 7]", "depth"),
        ("phasefield_42", "grid.cells = [19, 11, 40]", "phi_liquid"),
        ("weno_flux_derivatives", "define.cells = 7", "flux_derivative_density_x"),
    ] {
        let mut settings = vec![cells.to_owned(), "output.fields = ['excess']".into()];
        settings.push(format!("define.excess = {field} - mean({field})"));
        settings.extend(name.starts_with("weno").then(|| "flux_derivatives.metric_jacobian = 2".into()));
        let settings: Vec<_> = settings.iter().map(String::as_str).collect();
        let mut case = sim::Scenario::load(config(name), &settings)?.start(reference)?;
        case.advance(1)?;
        let values = case.field(field)?;
        let expected = &values - values.mean().ok_or("no cells")?;
        assert!(max_abs(&expected) > 1e-3 && max_abs(&(case.field("excess")? - expected)) < 1e-12, "{name}");
    }
    Ok(())
}

#[test]
fn a_run_without_time_writes_one_frame_with_its_stresses() -> Result {
    let sandbox = Sandbox::new();
    let arguments =
        ["run", &config("solve_eshelby"), "--out=out", "--backend=reference", "--set=define.h=1/32", "--json"];
    let report = sandbox.sim(&arguments).succeeds().json();
    assert!(report["frames"] == 1 && report["solver_cycles"].as_u64() > Some(10), "{report}");
    // Inside the disc the stress is 2 (λ + μ) times the strain less the misfit.
    let stress = last_field(&sandbox.output("out"), "sxx")[[1, 1]];
    assert_near("the stress", stress, 15.0 * (0.008824 - 0.01), 2e-3);
    sandbox.sim(&[&arguments[..], &["--resume"]].concat()).succeeds();
    sandbox.sim(&[&arguments[..], &["--resume", "--set=define.sxy=0"]].concat()).exits(2, &["define.sxy"]);
    sandbox.sim(&["plot", "out", "--field", "sxx"]).succeeds();
    Ok(())
}
