//! Nonlinear terms, materials and inflows at the sides.

use super::{NO_FLUX, assert_order, unit_box};
use crate::support::inline::{assert_refused, at_end, checked};
use crate::support::{Result, assert_near};

const COLD: &str = "{ kind = 'value', value = 0 }";

#[test]
fn a_coefficient_that_vanishes_on_a_wall_does_not_close_it() -> Result {
    // Fine grids give 0.26551 and 0.18704.
    for (cells, rate, expected) in [
        (64, "laplace(u^2)", 0.26568),
        (64, "div(2*u*grad(u))", 0.26568),
        (64, "d_dx(d_dx(u)*u*2)", 0.26568),
        (32, "laplace(u^1.5)", 0.18735),
    ] {
        let time = format!("time={{method='forward_euler', dt={}, end=0.2}}", if cells == 64 { 2e-5 } else { 5e-5 });
        let settings = [&*format!("equations.u={rate}"), "initial.u=sin(pi*x)", &time];
        assert_near(rate, at_end(&unit_box(&[cells], COLD), &settings, "mean(u)")?, expected, 1e-5);
    }
    Ok(())
}

#[test]
fn functions_of_fields_converge_with_moving_values_on_the_walls() -> Result {
    for flux in ["grad(log(u))", "grad(u) / u", "[d_dx(log(u)) + d_dy(sqrt(u)) / 4, d_dy(log(u)) - d_dx(sqrt(u)) / 4]"]
    {
        let error = |cells: usize| {
            let settings = [
                "define = { exact = 'exp(x - y^2 + t)' }",
                &format!("equations.u = div({flux}) + exact + 2"),
                "initial.u = exact",
                "time = { method = 'stabilized', dt = 0.004, end = 0.1 }",
            ];
            at_end(
                &unit_box(&[cells; 2], "{ kind = 'value', value = 'exact' }"),
                &settings,
                "sqrt(mean((u - exact)^2))",
            )
        };
        assert_order([error(12)?, error(24)?], 2.0, flux);
    }
    Ok(())
}

#[test]
fn a_material_does_not_take_the_value_that_is_meant_for_the_others() -> Result {
    let settings = ["equations={u='div(k * grad(u))', k=0}", "initial={u='sin(pi*x)', k=1}", "time={cfl=0.8, end=0.1}"];
    assert_near("the peak", at_end(&unit_box(&[32], COLD), &settings, "max(u)")?, 0.37255, 1e-5);
    // A given gradient makes the flux as wrong as the material's value on the wall.
    let error = |cells: usize| {
        let settings = [
            "equations={u='div(k * grad(u))', k=0}",
            "initial={u='x', k='exp(x)'}",
            "boundary.x=[{kind='value', value=0}, {kind='gradient', value='exp(-1)'}]",
            "time={method='stabilized', dt=0.1, end=6}",
        ];
        at_end(&unit_box(&[cells], COLD), &settings, "max(abs(u - 1 + exp(-x)))")
    };
    assert_order([error(16)?, error(32)?], 2.0, "a graded material");
    Ok(())
}

#[test]
fn no_flux_closes_a_derivative_of_a_flux_as_it_closes_div() -> Result {
    for rate in
        ["d_dx(d_dx(u) - 3*u)", "d_dx(d_dx(u) + u*laplace(u)/900)", "-d_dx(laplace(u))/99", "d_dx(white_noise())"]
    {
        let settings = [&*format!("equations.u={rate}"), "initial.u=2*x^2", "time={dt=1e-4, steps=200}"];
        let [start, end] = [&["time.steps=0"][..], &[]]
            .map(|more| at_end(&unit_box(&[16], NO_FLUX), &[&settings, more].concat(), "mean(u)"));
        assert_near(rate, end?, start?, 1e-13);
    }
    // The gradient of a potential is no flux.
    let settings = ["equations.u=0", "initial.u=cos(pi*x)"];
    assert_near(
        "the slope",
        at_end(&unit_box(&[32], NO_FLUX), &settings, "max(abs(d_dx(99 + laplace(u) + d_dx(u)^2 / 1e3)))")?,
        31.0,
        0.3,
    );
    Ok(())
}

#[test]
fn a_potential_with_a_squared_gradient_keeps_the_compact_stencil() -> Result {
    let settings = ["equations.u=0", "initial.u=uniform()", "define.potential=u + d_dx(u)^2 + d_dx(u) - laplace(u)"];
    let difference = "max(abs(div((1 + (x > 9)) * grad(potential)) - laplace(potential))) / max(laplace(potential))";
    assert_near("the difference", at_end(&unit_box(&[9], NO_FLUX), &settings, difference)?, 0.0, 1e-14);
    Ok(())
}

#[test]
fn spellings_with_two_readings_are_warned_of() {
    let open_v = "boundary.fields.v.x = { kind = 'value', value = 1 }";
    for (rate, more, phrase) in [
        ("laplace(u) - 3*d_dx(u)", &[][..], "write it inside the `div`"),
        ("laplace(u) - advect(1 + x, u)", &[], "write it inside the `div`"),
        ("div(grad(u) + grad(v))", &[open_v], "give it a `div` of its own"),
        ("laplace(u) - advect(sin(pi*x), u)", &[], ""),
        ("laplace(u) - 3*d_dx(u)", &["boundary.x={kind='gradient', value=0}"], ""),
        ("div(grad(u) + u*grad(v)) + laplace(v)", &[open_v], ""),
        ("div(grad(u) + grad(v))", &[], ""),
    ] {
        let rates = format!("equations = {{ u = '{rate}', v = 'laplace(v)' }}");
        let settings = [&[&rates, "initial={u=1, v=0}", "time.cfl=0.5"], more].concat();
        let warnings = checked(&unit_box(&[8], NO_FLUX), &settings).stderr;
        assert!(warnings.contains(phrase) && warnings.is_empty() == phrase.is_empty(), "{rate}: {warnings}");
    }
}

#[test]
fn a_flux_side_lets_in_just_what_it_says() -> Result {
    let settings = [
        "boundary.x = [{ where = 'y < 0.5', then = { kind = 'flux', value = '3*t' }, else = 'no_flux' }, 'no_flux']",
        "boundary.y = ['no_flux', { kind = 'flux', value = '-x*y' }]",
        "equations.u = div((1 + u^2) * grad(u) + u * [1, x])",
        "initial.u = 1",
        "time = { cfl = 0.8, end = 0.1 }",
    ];
    assert_near(
        "the amount",
        at_end(&unit_box(&[7, 6], NO_FLUX), &settings, "integral(u)")?,
        1.0 + 0.0075 - 0.05,
        1e-14,
    );
    Ok(())
}

#[test]
fn convection_and_radiation_converge_and_count_in_the_stiffness() -> Result {
    for loss in ["-2*u", "-2*u^4", "-2 - 1e3*(u - 1)"] {
        let error = |cells: usize| {
            let side = format!("boundary.x = ['no_flux', {{ kind = 'flux', value = '{loss}' }}]");
            let settings =
                [&side, "equations.u = laplace(u) + 2", "initial.u = 1", "time={method='stabilized', dt=0.05, end=20}"];
            at_end(&unit_box(&[cells], NO_FLUX), &settings, "max(abs(u - 2 + x^2))")
        };
        assert_order([error(8)?, error(16)?], 2.0, loss);
    }
    Ok(())
}

#[test]
fn a_beam_with_free_surfaces_relaxes_to_pure_bending() -> Result {
    let settings = [
        "grid = { cells = [32, 8], lower = [0, -0.5], upper = [4, 0.5] }",
        "boundary.x = ['no_flux', { kind = 'flux', value = 0 }]",
        "boundary.fields.u.x = [{ kind = 'value', value = 0 }, { kind = 'flux', value = 'y' }]",
        "define = { shear = 'd_dy(u) + d_dx(v)', exact = 'x * y / (3.5 - 1.5^2 / 3.5)' }",
        "equations.u = div([3.5 * d_dx(u) + 1.5 * d_dy(v), shear])",
        "equations.v = div([shear, 1.5 * d_dx(u) + 3.5 * d_dy(v)])",
        "initial = { u = 0, v = 0 }",
        "time = { method = 'stabilized', dt = 20, end = 1200 }",
    ];
    let config = unit_box(&[1, 1], "{ kind = 'flux', value = 0 }");
    assert_near("the curvature", at_end(&config, &settings, "integral(u * exact) / integral(exact^2)")?, 0.952, 1e-3);
    Ok(())
}

#[test]
fn harmonic_means_put_layers_in_series() -> Result {
    let sides = "boundary.x = [{ kind = 'value', value = 0 }, { kind = 'value', value = 101 }]";
    for layers in [
        ["equations={u='div(harmonic(k) * grad(u))', k=0}", "initial={u=0, k='layers'}"],
        ["equations.u=div(harmonic(layers) * grad(u))", "initial.u=0"],
    ] {
        let settings =
            [&layers[..], &[sides, "define.layers=if(x < 0.5, 1, 100)", "time={method='stabilized', dt=0.02, end=2}"]]
                .concat();
        let error = at_end(&unit_box(&[6], NO_FLUX), &settings, "max(abs(u - if(x < 0.5, 200*x, 99 + 2*x)))")?;
        assert_near(layers[0], error, 0.0, 1e-6);
    }
    let insulator = [
        "define.harmonic=2",
        "equations.u=div(harmonic(harmonic * (x > 0.5)) * grad(u))",
        "initial.u=x",
        "time={dt=1e-3, steps=9}",
    ];
    assert_eq!(at_end(&unit_box(&[6], NO_FLUX), &insulator, "max(abs(u - x) * (x < 0.5))")?, 0.0);
    Ok(())
}

#[test]
fn a_flux_needs_an_equation_and_reads_no_stencil() {
    let (config, fields) = (unit_box(&[4], NO_FLUX), ["equations.u=laplace(m)", "initial.u=0", "define.m=u^2"]);
    assert_refused(
        &config,
        &[&fields[..], &["boundary.fields.m.x={kind='flux', value=1}"]].concat(),
        &["a definition has none"],
    );
    assert_refused(&config, &[&fields[..], &["boundary.x={kind='flux', value='d_dx(u)'}"]].concat(), &["a stencil"]);
}
