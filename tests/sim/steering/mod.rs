//! What lets a user steer a run: parameters, probes, times of output, a condition to end on, and a case's methods.

mod cases;
mod ends;
mod parameters;
mod probes;

use sim::{Case, Value};

use crate::support::Result;

/// A config of each grid model, with the parameters `a` and `b` wherever it takes expressions.
pub const WITH_PARAMETERS: [(&str, &str); 5] = [
    (
        "equations",
        r#"
        model = "equations"
        grid = { cells = [13, 9], upper = [2, 1] }
        time = { tolerance = 1e-4, steps = 8 }
        parameters = { a = 0.7, b = 1.3 }
        define.wave = "erf(b * sin(pi * x))"
        boundary = { x = "periodic", y = [{ kind = "value", value = "a" }, { kind = "flux", value = "-b * u" }] }
        equations = { u = "div(a * harmonic(k) * grad(u)) + d_dx(b * d_dx(u)) - mean(a * u) + probe(u, b, 0.5)", k = 0 }
        initial = { u = "wave", k = "1 + a * uniform()" }
        diagnostics = { seam = "probe(b * u, 0.01, a)", roaming = "probe(d_dy(u), 900 * t, 0.02)" }
        "#,
    ),
    (
        "steady",
        r#"
        model = "equations"
        grid = { cells = [13, 9], upper = [2, 1] }
        time = { cfl = 0.8, steps = 3 }
        parameters = { a = 0.7, b = 1.3 }
        domain.inside = "(x - 1)^2 + (y - 0.5)^2 > a / 9"
        boundary = { x = { kind = "value", value = "b * y" }, y = "no_flux" }
        equations.u = "a * laplace(u) + p"
        steady.p = "div(b * grad(p)) - a * p + u"
        initial.u = "a * x"
        diagnostics.edge = "probe(p, 0.7, 0.5)"
        "#,
    ),
    (
        "euler",
        r#"
        model = "euler"
        grid = { cells = [13, 9], upper = [2, 1], map = ["x", "y * (1 + x/5)"] }
        time = { cfl = 0.5, steps = 3 }
        parameters = { a = 0.7, b = 1.3 }
        boundary = { x = [{ kind = "inflow", density = "b", velocity_x = "a", pressure = 1 }, "outflow"], y = "slip_wall" }
        euler = { gravity = ["a", 0], viscosity = "b / 100", source.energy = "a - mean(pressure)" }
        initial = { density = "b + a * y", pressure = "b^16" }
        diagnostics.gauge = "probe(pressure, b, a)"
        "#,
    ),
    (
        "shallow_water",
        r#"
        model = "shallow_water"
        grid = { cells = [19, 13], spacing = 0.3 }
        time = { cfl = 0.45, steps = 6 }
        parameters = { a = 0.7, b = 1.3 }
        boundary = { x = [{ kind = "discharge", value = "a" }, "outflow"], y = "periodic" }
        shallow_water = { manning = "b / 50", rain = "a / 100" }
        initial = { bed = "-x * a / 10", depth = "b + sin(y) / 2" }
        diagnostics.gauge = "probe(depth + bed, 2.85, b)"
        "#,
    ),
    (
        "phasefield",
        r#"
        model = "phasefield"
        grid = { cells = [13, 17], spacing = 1 }
        time = { cfl = 0.8, steps = 6 }
        parameters = { a = 0.7, b = 1.3 }
        boundary = { x = "periodic", y = ["no_flux", "melt"] }
        initial = { mu_s = "a / 100", shapes = [{ shape = "sphere", phase = "solid", center = [6, 0], radius = 6 }] }
        diagnostics.front = "probe(phi_solid, 6, 4 * b)"
        [phasefield]
        melt = "liquid"
        components = ["s"]
        epsilon = 3
        temperature = "-b + a * (y - t) / 100"
        interfaces = [{ between = ["solid", "liquid"], energy = 1, tau = 1.7 }]
        phases = [
            { name = "solid", diffusivity = 0.001, composition = [0.2], susceptibility = [[0.03]], free_energy_slope = 1 },
            { name = "liquid", diffusivity = 1, composition = [0.5], susceptibility = [[0.036]], susceptibility_slope = [[0.002]] },
        ]
        "#,
    ),
];

/// A sine wave that decays, on a ring.
const DIFFUSION: &str = r#"
    model = "equations"
    grid = { cells = [32], upper = ["2 * pi"] }
    time = { dt = 0.004, end = 1 }
    parameters.D = 0.5
    boundary.x = "periodic"
    equations.u = "D * laplace(u)"
    initial.u = "sin(x)"
"#;

/// The rate at which that wave decays on its grid, for D = 1.
fn decay_rate() -> f64 {
    let spacing = std::f64::consts::TAU / 32.0;
    (2.0 - 2.0 * spacing.cos()) / (spacing * spacing)
}

/// The time, and then every value of every field and diagnostic.
fn everything(case: &mut Case) -> Result<Vec<f64>> {
    let mut values = vec![case.time()];
    for name in case.field_names() {
        values.extend(case.field(&name)?);
    }
    Ok(values.into_iter().chain(case.diagnostics()?.into_values()).collect())
}

#[track_caller]
fn assert_same_bits(found: &mut Case, expected: &mut Case, what: &str) -> Result {
    assert_eq!(found.step(), expected.step(), "{what}");
    let (found, expected) = (everything(found)?, everything(expected)?);
    let difference = found.iter().zip(&expected).position(|(a, b)| a.to_bits() != b.to_bits());
    assert_eq!(difference.map(|at| (at, found[at], expected[at])), None, "{what}");
    Ok(())
}

fn number(case: &mut Case, expression: &str) -> Result<f64> {
    let Value::Number(number) = case.evaluate(expression)? else { return Err("an array".into()) };
    Ok(number)
}

#[track_caller]
fn assert_fails<T>(outcome: sim::Result<T>, phrases: &[&str]) {
    let Err(error) = outcome else { panic!("no error with {phrases:?}") };
    assert!(phrases.iter().all(|phrase| error.to_string().contains(phrase)), "{phrases:?} in\n{error}");
}
