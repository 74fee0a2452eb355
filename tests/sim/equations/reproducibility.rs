use crate::support::{Sandbox, assert_same_output, backends};

/// Nested stencils, upwinding, noise, walls that change with time, and a stiffness that depends on the state.
const EVERYTHING: &str = r#"
model = "equations"
seed = 5
grid = { cells = [19, 13], spacing = [1.0, 1.25] }
time = { dt = 0.003, steps = 9 }
output.every_steps = 3

[boundary]
x = "periodic"
y = "no_flux"
fields.heat.y = [{ where = "x < 7 + t", then = { kind = "value", value = "sin(x + 9*t)" }, else = "no_flux" }, "no_flux"]

[define]
energy = "(c^2 - 1)^2 / 4 + c * heat + (1 + 0.05 * cos(4 * atan2(d_dy(c), d_dx(c)))) * dot(grad(c), grad(c))"

[equations]
c = "div(grad(variation(energy, c)) + 0.01 * [white_noise(), white_noise()])"
heat = "div(exp(c) * grad(heat)) - advect([c, 1], heat) + rate(c) / 2"

[initial]
c = "0.3 * normal()"
heat = "tanh(y - 5)"

[diagnostics]
energy = "integral(energy)"
steepest = "max(norm(grad(heat)))"
"#;

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("case.toml", EVERYTHING);
    sandbox
}

#[test]
fn every_backend_gives_the_same_bits() {
    let sandbox = sandbox();
    for (method, precision) in [("stabilized", "f64"), ("rk3", "f32")] {
        let run = |backend: &str| {
            let options = [
                format!("--backend={backend}"),
                format!("--set=time.method={method}"),
                format!("--set=precision={precision}"),
            ];
            sandbox.run("case.toml", &format!("{backend}_{method}"), &options.each_ref().map(String::as_str))
        };
        let expected = run("reference");
        // PoCL takes seconds to compile these kernels, so it gets one case.
        for backend in backends().skip(1).filter(|backend| backend.name() != "opencl" || precision == "f64") {
            assert_same_output(&run(backend.name()), &expected, &format!("{method} on {}", backend.name()));
        }
    }
}

#[test]
fn every_method_resumes_with_the_same_bits() {
    let sandbox = sandbox();
    for (method, step) in [
        ("forward_euler", "dt=0.001"),
        ("rk2", "cfl=0.5"),
        ("rk3", "dt=0.001"),
        ("rk4", "cfl=0.5"),
        ("stabilized", "dt=0.05"),
    ] {
        let (method_option, step_option) = (format!("--set=time.method={method}"), format!("--set=time.{step}"));
        let run = |out: &str, more: &str| {
            sandbox.run(
                "case.toml",
                &format!("{out}_{method}"),
                &["--backend=reference", &method_option, &step_option, more],
            )
        };
        run("broken", "--set=time.steps=3");
        assert_same_output(&run("broken", "--resume"), &run("whole", "--quiet"), method);
    }
}

#[test]
fn an_earlier_output_gives_the_initial_state() {
    let sandbox = sandbox();
    let first = sandbox.run("case.toml", "first", &["--backend=reference"]);
    let second = sandbox.run(
        "case.toml",
        "second",
        &["--backend=reference", "--set=initial.file=first/run.h5", "--set=time.steps=0"],
    );
    assert_eq!(crate::support::last_field(&second, "heat"), crate::support::last_field(&first, "heat"));
}
