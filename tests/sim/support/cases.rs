//! Small scenarios that use what a driver can get wrong: noise, a moving window, adaptive steps, time-dependent sides.

use super::{Sandbox, config, setting};

/// Noisy diffusion with a side that changes in time.
pub const NOISY: &str = r#"
model = "equations"
seed = 7
grid = { cells = [19, 11], spacing = 1 }
time = { dt = 0.1, steps = 30 }
output = { every_steps = 10 }

[boundary]
x = "periodic"
y = [{ kind = "value", value = "sin(t)" }, "no_flux"]

[equations]
u = "laplace(u) + 0.1 * normal() - v"
v = "u - v"

[initial]
u = "uniform()"
v = "cos(x) * y / 10"

[diagnostics]
total = "integral(u)"
peak = "max(v)"
"#;

/// A sandbox that holds [`NOISY`] as `noisy.toml`.
pub fn noisy() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("noisy.toml", NOISY);
    sandbox
}

/// The arguments that run `noisy.toml` into `out`, on the backend that needs no compiling.
pub fn run_noisy<'a>(out: &'a str, overrides: &[&'a str], options: &[&'a str]) -> Vec<&'a str> {
    [&["run", "noisy.toml", "--out", out, "--backend", "reference", "--threads", "1"], &setting(overrides, options)[..]]
        .concat()
}

/// A config and its overrides.
pub struct Small {
    pub name: &'static str,
    pub config: String,
    pub overrides: &'static [&'static str],
}

impl Small {
    /// The arguments that run it into `out`.
    pub fn run<'a>(&'a self, out: &'a str, overrides: &[&'a str], options: &[&'a str]) -> Vec<&'a str> {
        [&["run", &self.config, "--out", out], &setting(&[self.overrides, overrides].concat(), options)[..]].concat()
    }
}

/// One of each grid model, on a grid that no number of ranks divides, for a sandbox from [`noisy`].
pub fn of_each_model() -> [Small; 4] {
    let eutectic = &[
        "grid.cells=[19,11,15]",
        "time.steps=30",
        "output.every_steps=10",
        "phasefield.noise=0.01",
        "phasefield.window={every_steps=4, trigger_height=5}",
    ];
    let vortex = &["grid.cells=[29,23]", "time.cfl=0.5", "time.steps=30", "output.every_steps=10"];
    let basin = &["grid.cells=[101,67]", "time.cfl=0.2", "time.steps=30", "output.every_steps=10"];
    [
        Small { name: "equations", config: "noisy.toml".into(), overrides: &[] },
        Small { name: "phasefield", config: config("phasefield_42"), overrides: eutectic },
        Small { name: "euler", config: config("euler_vortex_wavy"), overrides: vortex },
        Small { name: "shallow_water", config: config("shallow_water_thacker"), overrides: basin },
    ]
}

/// Configs that reject steps on their way to t = 1, with every kind of side that reads more than its mirror image.
pub fn rejecting() -> [(&'static str, &'static str); 4] {
    let river = r#"
        model = "shallow_water"
        grid = { cells = [19, 13], spacing = 0.3 }
        time = { cfl = 0.45, end = 1 }
        output.every_time = 0.25
        boundary.x = [{ where = "y < 2", then = { kind = "discharge", value = 1e-5 }, else = "slip_wall" }, "outflow"]
        boundary.y = ["outflow", { kind = "level", surface = "-x - 0.1" }]
        shallow_water = { manning = "0.01 * uniform()", rain = 0.001 }
        initial = { bed = "0.2 * uniform() - x", depth = "0.002 * uniform()" }
        diagnostics.twist = "mean(d_dx(d_dy(depth))^2)"
    "#;
    let duct = r#"
        model = "euler"
        grid = { cells = [13, 9], upper = [2, 1], map = ["x", "y * (1 + x/5)"] }
        time = { cfl = 0.5, end = 1 }
        output.every_time = 0.25
        boundary = { x = [{ kind = "inflow", density = 1, velocity_x = 0.01, pressure = 1e-3 }, "outflow"], y = "slip_wall" }
        euler = { gravity = [1, 0], positivity_limiter = true }
        initial = { density = "1 + uniform()", pressure = 1e-3 }
    "#;
    let pores = r#"
        model = "equations"
        grid = { cells = [19, 13], spacing = 1, symmetry = "cylindrical" }
        time = { method = "stabilized", tolerance = 1e-3, max_dt = 0.2, end = 1 }
        output.every_time = 0.25
        domain.inside = "k > 0.2"
        boundary.x = ["no_flux", { kind = "flux", value = "1 - u^2" }]
        boundary.y = "periodic"
        boundary.wall = { where = "x < 9", then = { kind = "value", value = "1 + sin(y + t)/2" }, else = { kind = "flux", value = "-u" } }
        equations = { u = "div(harmonic(k) * grad(u^2) + k * [d_dy(u), d_dx(u)] / 9) + 9 * (t > 0.6) - 9 * (t > 0.8)", k = 0 }
        initial = { u = "1 + uniform()", k = "uniform()" }
        diagnostics.amount = "integral(u)"
    "#;
    let front = r#"
        model = "equations"
        grid = { cells = [19, 13], spacing = 1 }
        time = { cfl = 0.8, end = 1 }
        output.every_time = 0.25
        boundary = { x = { kind = "value", value = 1 }, y = { kind = "flux", value = "k * u" } }
        equations = { u = "div(k * u^3 * grad(u)) + 9 * u * (1 - u)", k = 0 }
        initial = { u = 0.01, k = "1 + uniform()" }
    "#;
    [("shallow_water", river), ("euler", duct), ("pores", pores), ("front", front)]
}
