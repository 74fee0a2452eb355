use super::{NO_FLUX, PERIODIC, assert_order, finished, series, started, unit_box};
use crate::support::Result;

#[test]
fn heat_converges_with_values_and_gradients_that_vary_in_space_and_time() -> Result {
    let error = |cells: usize| {
        let settings = [
            "define.exact = exp(-5*t) * sin(x + 0.3) * cos(2*y + 0.5)",
            "define.sloped = diff(exact, x)",
            "boundary.x = [{ kind = 'gradient', value = '-sloped' }, { kind = 'value', value = 'exact' }]",
            "boundary.y = [{ kind = 'value', value = 'exact' }, \
              { where = 'x < 0.5', then = { kind = 'gradient', value = 'diff(exact, y)' }, else = { kind = 'value', value = 'exact' } }]",
            "equations.u = laplace(u)",
            "initial.u = exact",
            "time = { method = 'stabilized', dt = 0.002, end = 0.1 }",
            "diagnostics.error = sqrt(mean((u - exact)^2))",
        ];
        series(&mut finished(&unit_box(&[cells, cells + cells / 2], NO_FLUX), &settings)?, "error")
    };
    assert_order([error(8)?, error(16)?], 2.0, "heat");
    Ok(())
}

#[test]
fn cahn_hilliard_keeps_its_mass_with_a_rotated_anisotropy() -> Result {
    let wetting = "{ kind = 'gradient', value = 0.1 }";
    for side in [NO_FLUX, wetting, "{ kind = 'value', value = 0.3 }", PERIODIC] {
        let settings = [
            "define.angle = atan2(d_dy(c), d_dx(c)) - 0.4",
            "define.energy = (c^2 - 1)^2 / 4 + (1 + 0.04 * cos(4*angle))^2 * dot(grad(c), grad(c))",
            "equations.c = div((1 + c^2 + x/20) * grad(variation(energy, c)))",
            "initial.c = 0.2 + 0.5 * sin(x/2 + y/3)",
            "grid.spacing = 1",
            "time = { cfl = 0.5, steps = 40 }",
            "diagnostics = { mass = 'mean(c)', spread = 'mean(c^2)' }",
        ];
        let mut case = started(&unit_box(&[13, 11], side), &settings)?;
        let before = case.diagnostics()?;
        case.finish()?;
        let after = case.diagnostics()?;
        assert!((after["mass"] - before["mass"]).abs() < 1e-15, "{side}: {before:?} became {after:?}");
        assert!((after["spread"] - before["spread"]).abs() > 1e-5, "{side}: nothing happened");
    }
    Ok(())
}

#[test]
fn no_flux_stops_the_whole_flux() -> Result {
    for flux in
        ["[d_dx(u) + d_dy(u)/2, d_dx(u)/2 + d_dy(u)]", "grad(u) + u * grad(v)", "[white_noise(), normal()] / 100"]
    {
        let settings = [
            &format!("equations = {{ u = 'div({flux})', v = 'laplace(v)' }}"),
            "boundary.fields.v.x = [{ kind = 'value', value = 0 }, { kind = 'value', value = 3 }]",
            "initial = { u = '1 + x*y', v = '3*x' }",
            "time = { dt = 1e-3, steps = 30 }",
            "diagnostics = { mass = 'integral(u)', change = 'max(abs(u - 1 - x*y))', bent = 'max(abs(v - 3*x))' }",
        ];
        let found = finished(&unit_box(&[9, 7], NO_FLUX), &settings)?.diagnostics()?;
        assert!((found["mass"] - 1.25).abs() < 1e-14 && found["change"] > 1e-3, "{flux}: {found:?}");
        assert!(found["bent"] < 1e-14, "the other field's own sides must stay open: {found:?}");
    }
    Ok(())
}

#[test]
fn drift_against_diffusion_settles_into_the_barometric_profile() -> Result {
    let settings = [
        "equations.u = div(grad(u) + u * grad(2*x))",
        "initial.u = 1",
        "time = { method = 'stabilized', dt = 0.02, end = 2 }",
        "diagnostics.error = max(abs(u - 2 * exp(-2*x) / (1 - exp(-2))))",
    ];
    let error = |cells| series(&mut finished(&unit_box(&[cells], NO_FLUX), &settings)?, "error");
    assert_order([error(16)?, error(32)?], 2.0, "drift");
    Ok(())
}

#[test]
fn a_definition_takes_conditions_of_its_own() -> Result {
    // A simply supported beam: both the deflection and the bending moment vanish at the ends.
    for rate in ["-laplace(moment)", "-laplace(2 * moment) / 2", "-div(grad(moment + 0*u))"] {
        let settings = [
            "define.moment = laplace(u)",
            "boundary.fields.moment.x = { kind = 'value', value = 0 }",
            &format!("equations.u = {rate}"),
            "initial.u = sin(pi*x)",
            "time = { method = 'stabilized', dt = 2e-4, end = 0.01 }",
            "diagnostics.error = max(abs(u - sin(pi*x) * exp(-pi^4 * t)))",
        ];
        let error =
            |cells| series(&mut finished(&unit_box(&[cells], "{ kind = 'value', value = 0 }"), &settings)?, "error");
        assert_order([error(7)?, error(14)?], 2.0, rate);
    }
    Ok(())
}

#[test]
fn one_field_may_wrap_around_while_another_meets_walls() -> Result {
    let settings = [
        "equations = { walled = 'laplace(walled)', ring = 'laplace(ring)' }",
        "boundary.fields.ring.x = periodic",
        "initial = { walled = 'x < 1', ring = 'x < 1' }",
        "grid.spacing = 1",
        "time = { method = 'forward_euler', dt = 0.25, steps = 1 }",
    ];
    let mut case = finished(&unit_box(&[4], NO_FLUX), &settings)?;
    assert_eq!(case.field("walled")?.as_slice(), Some(&[0.75, 0.25, 0.0, 0.0][..]));
    assert_eq!(case.field("ring")?.as_slice(), Some(&[0.5, 0.25, 0.0, 0.25][..]));
    Ok(())
}

#[test]
fn an_axis_of_one_cell_changes_nothing() -> Result {
    let run = |cells: &[usize], side, velocity| {
        let rate = format!("equations.u = -advect({velocity}, u + laplace(u) / 1000) - laplace(laplace(u)) / 1000");
        finished(&unit_box(cells, side), &[&rate, "initial.u = x^2", "time = { dt = 1e-3, steps = 5 }"])?
            .field("u")
            .map_err(Into::into)
    };
    for side in [PERIODIC, NO_FLUX] {
        let [line, strip]: [Result<_>; 2] = [run(&[9], side, "1"), run(&[9, 1], side, "[1, 1]")];
        let worst = line?.iter().zip(&strip?).map(|(a, b): (&f64, &f64)| (a - b).abs()).fold(0.0, f64::max);
        assert!(worst < 1e-14, "{side}: they differ by {worst:e}");
    }
    Ok(())
}
