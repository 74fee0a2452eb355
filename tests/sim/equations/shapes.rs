//! Shaped domains, and grids whose x is a radius.

use std::f64::consts::PI;

use ndarray::s;

use super::{NO_FLUX, PERIODIC, assert_order, unit_box};
use crate::support::inline::{assert_refused, at_end, finished};
use crate::support::{Result, assert_near, max_abs};

#[test]
fn a_rectangle_within_the_grid_is_treated_as_a_grid_of_its_own() -> Result {
    let sides = [
        NO_FLUX,
        "{ kind = 'value', value = '1 + x*y/50 + t' }",
        "{ kind = 'gradient', value = 'y/20' }",
        "{ kind = 'flux', value = 'x/9 - u^2/5' }",
        "{ where = 'x < 3.2', then = { kind = 'value', value = 1.2 }, else = { kind = 'flux', value = 'k' } }",
    ];
    let rates = [
        "div(k * u * grad(u)) + laplace(x * log(u)) / 9 - d_dy(u^2)",
        "div(harmonic(k) * grad(u^3 - u - laplace(u) / 9)) / 9",
        "d_dx(d_dx(u) - u) + laplace(potential)",
    ];
    for (side, rate) in sides.into_iter().flat_map(|side| rates.map(|rate| (side, rate))) {
        let common = [
            &*format!("equations = {{ u = '{rate}', k = 0 }}"),
            "define.potential = u + y/9",
            "initial = { u = '1 + sin(x + 2*y) / 4', k = '1 + cos(x*y) / 2' }",
            "time = { dt = 0.005, steps = 6 }",
            "diagnostics = { a = 'mean(dot(grad(u), grad(u)))', b = 'integral(k)', c = 'min(u)', d = 'max(-u)' }",
        ];
        let own = ["grid = { cells = [6, 5], spacing = 1 }", &format!("boundary.y = {side}")];
        let mut alone = finished(&unit_box(&[1, 1], side), &[&common[..], &own].concat())?;
        // One of the rectangle's sides is the grid's.
        let around = [
            "grid = { cells = [9, 7], lower = [-2, 0], spacing = 1 }",
            "domain.inside = 0 < x < 6 and y < 5",
            &format!("boundary = {{ x = 'periodic', y = {side}, wall = {side} }}"),
        ];
        let mut within = finished(&unit_box(&[1, 1], PERIODIC), &[&common[..], &around].concat())?;
        let (what, mut u) = (format!("{rate} with {side}"), within.field("u")?);
        assert_near(&what, max_abs(&(u.slice(s![..5, 2..8]).into_dyn().to_owned() - alone.field("u")?)), 0.0, 1e-13);
        for ((name, found), expected) in within.diagnostics()?.into_iter().zip(alone.diagnostics()?.into_values()) {
            assert_near(&format!("{name} of {what}"), found, expected, 1e-12);
        }
        u.slice_mut(s![..5, 2..8]).fill(0.0);
        assert!(
            max_abs(&u) == 0.0 && within.field("inside")?.sum() == 30.0 && within.field("k")?.iter().all(|&k| k > 0.0)
        );
    }
    Ok(())
}

#[test]
fn pores_from_a_material_keep_what_they_hold_whatever_lies_outside() -> Result {
    let settings = [
        "domain.inside = k > 0.4",
        "equations = { u = 'div([d_dx(log(u)) + d_dy(u)/3, d_dy(log(u))]) - laplace(laplace(u))/999', k = 0 }",
        "define.draw = uniform()",
        "initial = { u = '1 + sqrt(draw - 0.4)', k = 'draw' }",
        "diagnostics = { amount = 'integral(u)', spread = 'mean(u^2) - mean(u)^2' }",
    ];
    let at = |end: &str| {
        finished(&unit_box(&[13, 11], PERIODIC), &[&settings[..], &[end]].concat())?.diagnostics().map_err(Into::into)
    };
    let [before, after]: [Result<_>; 2] = ["time={cfl=0.5, steps=0}", "time={cfl=0.5, steps=60}"].map(at);
    let (before, after) = (before?, after?);
    assert_near("the amount", after["amount"], before["amount"], 1e-15);
    assert!(after["spread"] < 0.5 * before["spread"], "{before:?} became {after:?}");
    Ok(())
}

#[test]
fn a_heated_disc_converges_despite_its_staircase() -> Result {
    let settings = [
        "grid = { cells = [100, 100], lower = [-1, -1], upper = [1, 1] }",
        "domain.inside = x^2 + y^2 < 0.81",
        "boundary.wall = { kind = 'value', value = 0 }",
        "equations.u = laplace(u) + 4",
        "initial.u = 0.81 - x^2 - y^2",
        "time = { method = 'stabilized', dt = 0.02, end = 0.2 }",
    ];
    assert_near(
        "the error",
        at_end(&unit_box(&[1, 1], NO_FLUX), &settings, "max(abs(u - 0.81 + x^2 + y^2))")?,
        8.7e-3,
        9e-4,
    );
    Ok(())
}

#[test]
fn radial_operators_and_volumes_are_exact_for_polynomials() -> Result {
    for (symmetry, dimensions, volume) in [("cylindrical", 2.0, 8.0 * PI), ("spherical", 3.0, 104.0 * PI / 3.0)] {
        let symmetry = format!("grid.symmetry={symmetry}");
        let ball = [
            &symmetry,
            "equations.u=0",
            "initial.u=x^2",
            "boundary.fields.u.x=['no_flux', {kind='gradient', value=2}]",
        ];
        for expression in ["laplace(u)", "laplace(x^2)", "div([x])*2", "-variation(dot(grad(u), grad(u)), u)/2"] {
            let error = at_end(&unit_box(&[7], NO_FLUX), &ball, &format!("max(abs({expression} - 2*{dimensions}))"))?;
            assert_near(expression, error, 0.0, 1e-12);
        }
        let shell = [&symmetry, "equations.u=0", "initial.u=1", "grid.lower=[1]", "grid.upper=[3]"];
        let of_shell = |expression| at_end(&unit_box(&[5], NO_FLUX), &shell, expression);
        assert_near("the volume", of_shell("integral(1) * mean(u)")?, volume, 1e-13);
        let areas = if dimensions == 2.0 { 4.0 * PI } else { 32.0 * PI };
        assert_near("the outflow of a constant flux", of_shell("integral(div([1]))")?, areas, 1e-12);
    }
    Ok(())
}

#[test]
fn a_sphere_that_makes_heat_is_cooled_by_convection() -> Result {
    for (cells, expected) in [(32, 7.3e-4), (64, 1.8e-4)] {
        let settings = [
            "grid.symmetry = spherical",
            "boundary.x = ['no_flux', { kind = 'flux', value = '-5*u' }]",
            "equations.u = laplace(u) + 6",
            "initial.u = 0",
            "time = { method = 'stabilized', dt = 0.02, end = 3 }",
        ];
        assert_near(
            "the error",
            at_end(&unit_box(&[cells], NO_FLUX), &settings, "max(abs(u - 1.4 + x^2))")?,
            expected,
            0.1 * expected,
        );
    }
    Ok(())
}

#[test]
fn a_cloud_spreads_in_a_cylinder_as_in_space() -> Result {
    let error = |cells: usize| {
        let settings = [
            "grid.symmetry = cylindrical",
            "define.exact = exp(-(x^2 + (y - 0.4)^2) / (4*t + 0.1)) / (4*t + 0.1)^1.5",
            "boundary.x = ['no_flux', { kind = 'value', value = 'exact' }]",
            "equations.u = laplace(u)",
            "initial.u = exact",
            "time = { cfl = 0.9, end = 0.01 }",
        ];
        at_end(&unit_box(&[cells; 2], "{ kind = 'value', value = 'exact' }"), &settings, "sqrt(mean((u - exact)^2))")
    };
    assert_order([error(12)?, error(24)?], 2.0, "the cloud");
    Ok(())
}

#[test]
fn shapes_without_a_meaning_are_refused() {
    for (settings, phrase) in [
        (&["domain.inside=x > 2"][..], "holds in no cell"),
        (&["domain.inside=u > 0"], "whose rate is not 0"),
        (&["domain.inside=x < t"], "cannot depend on the time"),
        (&["domain.inside=x < 0.5", "equations.u=advect([1, 0], u)"], "`advect` does not work"),
        (&["domain.inside=x < 0.5", "boundary.wall=periodic"], "periodic"),
        (&["boundary.wall=no_flux"], "give `domain.inside`"),
        (&["grid.symmetry=spherical"], "only the radius"),
        (&["grid.symmetry=cylindrical", "grid.lower=[-1, 0]"], "cannot start at -1"),
        (&["grid.symmetry=cylindrical", "boundary.x=periodic"], "cannot be periodic"),
        (&["grid.symmetry=cylindrical", "boundary.x={kind='value', value=1}"], "must be `no_flux`"),
    ] {
        assert_refused(
            &unit_box(&[4, 4], NO_FLUX),
            &[&["equations.u=laplace(u)", "initial.u=1"], settings].concat(),
            &[phrase],
        );
    }
}
