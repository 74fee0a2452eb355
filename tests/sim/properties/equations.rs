use super::{Frame, Measured, assert_agree, assert_as_with_short_steps, assert_same_in, for_any};
use crate::support::assert_near;

/// Nonlinear diffusion through a rough material, transport and a reaction, with every kind of side.
const MIXTURE: &str = "
model = 'equations'
time = { cfl = 0.8, end = '0.1 * T' }
boundary.@a = @({ kind = 'value', value = '(1 + b/9) * M' }; { kind = 'flux', value = '(M - u^2/M) * L/T' })@
boundary.@b = ['no_flux', { kind = 'gradient', value = '0.1 * M/L' }]
initial = { u = '(0.5 + r0) * M', v = 'r1 * M', k = '10^(r2 - 1) * L^2/T' }

[equations]
u = 'div(harmonic(k) * grad(u^2) / M + S * @[d_d@b(u); d_d@a(u)] * L^2/T / 50) + u * (M - v) / (M*T)'
v = 'div(k * u/M * grad(v)) - advect(@[S; -0.5] * L/T, v) - laplace(laplace(v)) * L^4/T / 99'
k = 0
";

const FIELDS: [Measured; 2] = [("u", |frame| frame.amount), ("v", |frame| frame.amount)];

#[test]
fn the_units_and_the_order_of_the_axes_do_not_matter() {
    // Where two sides with unlike conditions meet, the later axis fills the corner. So a cross term is left out there.
    let apart = MIXTURE.replace("/ 50", "/ 50 * (0.6 < a < 3.9)");
    let by_error = apart.replace("cfl = 0.8", "tolerance = 1e-5, absolute_tolerance = '1e-5 * M'");
    let fixed = apart.replace("cfl = 0.8", "dt = '0.005 * T'");
    let porous = fixed.replace("advect(@[S; -0.5] * L/T, v)", "S * d_d@a(v) * L/T")
        + "[domain]\ninside = 'r3 > 0.25'\n[boundary.wall]\nkind = 'flux'\nvalue = '(M - v) * L/T'";
    // The stiffness of coupled fields depends on their units in its fourth digit, and so does the step of `cfl`.
    for (problem, tolerance) in [(apart, 1e-5), (by_error, 1e-9), (fixed, 1e-12), (porous, 1e-12)] {
        for_any(2, |seed, frame| assert_same_in(frame, &problem, seed, &FIELDS, tolerance));
    }
}

#[test]
fn a_closed_system_keeps_its_amount_and_lowers_its_energy() {
    for_any(6, |seed, _| {
        let shape =
            ["grid.symmetry = none", "domain.inside = r3 > 0.3", "grid.symmetry = cylindrical"][seed as usize % 3];
        let settings = [
            shape,
            "boundary = { x = 'no_flux', y = 'periodic' }",
            "define.energy = (u - 1)^4 - (u - 1)^2 / 5 + dot(grad(u), grad(u)) / 20",
            "equations = { u = 'div(harmonic(k) * grad(variation(energy, u)))', v = 0, k = 0 }",
            "diagnostics = { amount = 'integral(u)', energy = 'integral(energy)' }",
        ];
        let mut case = Frame::PLAIN.start(MIXTURE, seed, &settings)?;
        let mut before = case.diagnostics()?;
        for _ in 0..20 {
            case.advance(2)?;
            let now = case.diagnostics()?;
            assert_near("the amount", now["amount"] / before["amount"], 1.0, 1e-14);
            assert!(now["energy"] < before["energy"], "{before:?} became {now:?}");
            before = now;
        }
        Ok(())
    });
}

#[test]
fn chosen_steps_agree_with_short_ones() {
    let by_error = MIXTURE.replace("cfl = 0.8", "method = 'stabilized', tolerance = 1e-5");
    for (problem, tolerance) in [(MIXTURE, 2e-3), (&by_error, 3e-4)] {
        for_any(2, |seed, _| assert_as_with_short_steps(problem, seed, (200, 0.1), "u", tolerance));
    }
}

#[test]
fn equal_equations_that_are_spelt_differently_agree() {
    let spellings: [&[&str]; 5] = [
        &[
            "laplace(u)",
            "div(grad(u))",
            "d_dx(d_dx(u)) + d_dy(d_dy(u))",
            "-variation(dot(grad(u), grad(u)) / 2, u)",
            "laplace(2*u + 1) / 2",
        ],
        &["laplace(u^2) / 2", "div(u * grad(u))", "div(grad(u*u) / 2)", "d_dx(u * d_dx(u)) + d_dy(d_dy(u) / (1/u))"],
        &["div(k * grad(u) - [u, 0])", "d_dx(k * d_dx(u) - u) + d_dy(k * d_dy(u))", "div(k * grad(u)) - div([u, 0])"],
        &["-laplace(d_dx(d_dx(u))) / 99", "-laplace(div([d_dx(u), 0])) / 99", "-div(grad(d_dx(d_dx(u)) / 99))"],
        &["d_dx(d_dx(d_dx(u))) / 9", "div([d_dx(d_dx(u)), 0]) / 9"],
    ];
    let sides = [
        "'periodic'",
        "'no_flux'",
        "{ kind = 'value', value = '1 + x*y/9' }",
        "{ kind = 'gradient', value = 0.2 }",
        "{ kind = 'flux', value = '1 - u' }",
    ];
    for (side, rates) in sides.into_iter().flat_map(|side| spellings.map(|rates| (side, rates))) {
        for_any(1, |seed, _| {
            let result = |rate: &str| -> crate::support::Result<_> {
                let settings = [
                    &*format!("boundary = {{ x = {side}, y = {side} }}"),
                    &format!("equations = {{ u = '{rate}', v = 0, k = 0 }}"),
                    "time = { dt = 0.005, steps = 4 }",
                ];
                let mut case = Frame::PLAIN.start(MIXTURE, seed, &settings)?;
                case.finish()?;
                Ok(case.field("u")?)
            };
            let expected = result(rates[0])?;
            for rate in &rates[1..] {
                assert_agree(&format!("{rate} with {side}"), &result(rate)?, &expected, 1e-13);
            }
            Ok(())
        });
    }
}
