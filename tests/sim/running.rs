//! `sim run` and `sim check`: what they write, print and refuse.

use crate::support::{Result, Sandbox, assert_same_output, backends, config, last_field};

#[test]
fn the_command_and_the_library_agree_on_every_backend() -> Result {
    let (sandbox, overrides) = (Sandbox::new(), ["grid.cells=[23,17]", "time.steps=12"]);
    let run = |backend| {
        sandbox.run(&config("spinodal"), backend, &["--backend", backend, "--set", overrides[0], "--set", overrides[1]])
    };
    let expected = run("reference");
    for backend in backends() {
        let mut case = sim::Scenario::load(config("spinodal"), &overrides)?.start(backend)?;
        case.finish()?;
        assert_eq!(case.field("c")?, last_field(&expected, "c"), "{}", backend.name());
        if backend.name() != "reference" {
            assert_same_output(&run(backend.name()), &expected, backend.name());
        }
    }
    Ok(())
}
