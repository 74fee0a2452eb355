//! The same bits and the same count of cycles, however a run is made.

use crate::support::{Sandbox, assert_same_output, backends};

/// A singular field, a nonlinear coupled pair, a shaped domain, a mean in a rate, and steps that are rejected.
pub const EVERYTHING: &str = r#"
model = "equations"
grid = { cells = [37, 21], spacing = [1.0, 1.7] }
time = { tolerance = 1e-2, max_dt = 0.5, end = 1 }
output = { every_time = 0.5, fields = ["c", "p", "u", "v", "speed"] }
solver.tolerance = 1e-4
domain.inside = "(x - 20)^2 + (y - 15)^2 > 20"
boundary.x = "periodic"
boundary.y = "no_flux"
boundary.fields.u = { y = [{ kind = "value", value = "sin(t)" }, { kind = "flux", value = "-u" }] }
boundary.fields.v = { wall = { kind = "value", value = 1 } }
define.speed = "norm(grad(p))"
equations = { c = "0.1 * laplace(c) + 0.01 * (p + u) - 4 * (t > 0.6) * (c - mean(c))", k = 0 }
initial = { c = "normal()", k = "1 + 9 * uniform()" }

[steady]
p = "div(harmonic(k) * grad(p)) + c - mean(c)"
u = "laplace(u) - 0.1 * tanh(u - v) + 0.01 * p"
v = "laplace(v) + 0.1 * d_dx(u)"
"#;

/// The interpreter is slow at the many small launches of a cycle.
pub const BRIEFLY: &str = "--set=time.steps=1";

/// Runs a case of the sandbox, and returns its cycles.
fn run(sandbox: &Sandbox, out: &str, options: &[&str]) -> Option<u64> {
    let report = sandbox.sim(&[&["run", "case.toml", "--json", "--out", out], options].concat()).succeeds().json();
    report["solver_cycles"].as_u64()
}

fn assert_same_on(is_chosen: impl Fn(&str) -> bool) {
    let sandbox = Sandbox::new();
    sandbox.write("case.toml", EVERYTHING);
    let cycles = run(&sandbox, "reference", &["--backend=reference", BRIEFLY]);
    for name in backends().skip(1).map(|backend| backend.name()).filter(|name| is_chosen(name)) {
        assert_eq!(run(&sandbox, name, &["--backend", name, BRIEFLY]), cycles, "{name}");
        assert_same_output(&sandbox.output(name), &sandbox.output("reference"), name);
    }
}

#[test]
fn the_cpu_and_cuda_take_the_cycles_of_the_interpreter() {
    assert_same_on(|name| name != "opencl");
}

#[test]
#[ignore = "PoCL takes a minute to compile"]
fn opencl_takes_the_cycles_of_the_interpreter() {
    assert_same_on(|name| name == "opencl");
}

#[test]
fn a_resumed_run_takes_the_cycles_that_are_left() {
    let sandbox = Sandbox::new();
    sandbox.write("case.toml", EVERYTHING);
    let whole = sandbox.sim(&["run", "case.toml", "--json", "--out=whole", "--backend=cpu"]).succeeds().json();
    assert!(whole["rejected_steps"].as_u64() > Some(0), "{whole}");
    let first = run(&sandbox, "broken", &["--backend=cpu", "--set=time.end=0.5"]);
    let second = run(&sandbox, "broken", &["--backend=cpu", "--resume"]);
    assert_eq!(first.zip(second).map(|(first, second)| first + second), whole["solver_cycles"].as_u64());
    assert_same_output(&sandbox.output("broken"), &sandbox.output("whole"), "resumed");
}
