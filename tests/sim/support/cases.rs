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
