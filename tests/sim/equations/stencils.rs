use super::{NO_FLUX, PERIODIC, assert_order, finished, series, started, unit_box};
use crate::support::Result;

/// The largest difference between `stencil` of the field `u` and `exact`, in which `U` is the same as a formula.
fn error(cells: &[usize], stencil: &str, exact: &str) -> Result<f64> {
    let waves = ["sin(2*pi*x + 1)", "cos(2*pi*y + 2)", "sin(2*pi*z + 3)"][..cells.len()].join(" * ");
    let settings = [
        &format!("define = {{ U = '2 + {waves}', Ux = 'diff(U, x)', Uxx = 'diff(Ux, x)' }}"),
        "equations.u = 0",
        "initial.u = U",
        &format!("diagnostics.error = max(abs({stencil} - ({exact})))"),
    ];
    series(&mut started(&unit_box(cells, PERIODIC), &settings)?, "error")
}

#[test]
fn each_stencil_has_its_order() -> Result {
    let (line, plane, solid) = (&[41][..], &[37, 29][..], &[17, 19, 23][..]);
    for (cells, stencil, exact, order) in [
        (line, "d_dx(u^2)", "2*U*Ux", 2.0),
        (line, "div(u * u)", "2*U*Ux", 2.0),
        (line, "d_dx(d_dx(d_dx(u)))", "diff(Uxx, x)", 2.0),
        (line, "laplace(laplace(u))", "diff(diff(Uxx, x), x)", 2.0),
        (line, "d_dx(u - laplace(u))", "Ux - diff(Uxx, x)", 2.0),
        (line, "div(u * grad(laplace(u)))", "diff(U * diff(Uxx, x), x)", 2.0),
        (line, "div(laplace(u) * grad(u))", "diff(Uxx * Ux, x)", 2.0),
        (line, "u * laplace(exp(x))", "U * exp(x)", 2.0),
        (line, "advect(cos(2*pi*x), u)", "cos(2*pi*x) * Ux", 5.0),
        (plane, "d_dx(d_dy(u))", "diff(Ux, y)", 2.0),
        (plane, "div(exp(u) * grad(u))", "diff(exp(U) * Ux, x) + diff(exp(U) * diff(U, y), y)", 2.0),
        (plane, "div([d_dy(laplace(u)), 0])", "diff(diff(Uxx + diff(diff(U, y), y), x), y)", 2.0),
        (plane, "advect([1, -2], u)", "Ux - 2*diff(U, y)", 5.0),
        (plane, "variation(laplace(u)^2 / 2, u)", "(8*pi^2)^2 * (U - 2)", 2.0),
        (plane, "variation(u * d_dx(u)^2, u)", "Ux^2 - diff(2*U*Ux, x)", 2.0),
        (solid, "laplace(u)", "-12*pi^2 * (U - 2)", 2.0),
        (solid, "dot(grad(u), [1, 2, 3])", "Ux + 2*diff(U, y) + 3*diff(U, z)", 2.0),
    ] {
        let finer: Vec<usize> = cells.iter().map(|count| 2 * count).collect();
        assert_order([error(cells, stencil, exact)?, error(&finer, stencil, exact)?], order, stencil);
    }
    Ok(())
}

#[test]
fn second_derivatives_are_compact() -> Result {
    for stencil in ["laplace(u)", "div(grad(u))", "d_dx(d_dx(u))", "-variation(norm(grad(u))^2 / 2, u)"] {
        let rate = format!("equations.u = {stencil}");
        let settings = [
            &rate,
            "initial.u = abs(x - 3.5) < 0.1",
            "grid.spacing = 1",
            "time.steps = 1",
            "time.method = forward_euler",
        ];
        let u = finished(&unit_box(&[7], NO_FLUX), &settings)?.field("u")?;
        assert_eq!(u.as_slice(), Some(&[0.0, 0.0, 1.0, -1.0, 1.0, 0.0, 0.0][..]), "{stencil}");
    }
    Ok(())
}

#[test]
fn the_gradient_energy_is_the_one_that_the_laplacian_lowers() -> Result {
    let settings = [
        "equations.u = 0",
        "initial.u = uniform()",
        "diagnostics = { energy = 'integral(dot(grad(u), grad(u)))', by_parts = '-integral(u * laplace(u))' }",
    ];
    for side in [PERIODIC, NO_FLUX] {
        let found = started(&unit_box(&[7, 5, 3], side), &settings)?.diagnostics()?;
        assert!((found["energy"] / found["by_parts"] - 1.0).abs() < 1e-14, "{side}: {found:?}");
    }
    Ok(())
}

#[test]
fn a_step_is_carried_round_without_ringing_in_any_units() -> Result {
    for (height, precision) in [(1.0, "f64"), (1e-12, "f32"), (1e15, "f32")] {
        let settings = [
            "equations.u = -advect(-1, u)",
            &format!("initial.u = {height} * (0.3 < x < 0.6)"),
            &format!("precision = {precision}"),
            "time = { cfl = 0.4, end = 1 }",
            "diagnostics = { least = 'min(u)', most = 'max(u)', mass = 'integral(u)', centre = 'integral(x*u) / integral(u)' }",
        ];
        let found = finished(&unit_box(&[100], PERIODIC), &settings)?.diagnostics()?;
        assert!(found["least"] > -2e-3 * height && (found["most"] / height - 1.0).abs() < 2e-3, "{found:?}");
        assert!((found["mass"] / height - 0.3).abs() < 1e-5 && (found["centre"] - 0.45).abs() < 1e-3, "{found:?}");
    }
    Ok(())
}
