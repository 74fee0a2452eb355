//! `sim schema`, as a real validator reads it.

use std::fs;

use crate::support::{Finished, Result, Sandbox, checkout, config, skip};

/// Edits of `spinodal.toml`, and whether the result is still a config.
const EDITS: [(&str, &str, bool); 16] = [
    ("\"equations\"", "\"Equations\"", true),
    ("\"no_flux\"", "\"No_Flux\"", true),
    ("[200, 200]", "[2e2, \"100 * kappa\"]", true),
    ("x = \"no_flux\"", "x = { where = 'y < 9', then = { kind = 'value', value = 1 }, else = 'no_flux' }", true),
    ("x = \"no_flux\"", "x = { where = 'y < 9', then = { kind = 'value' }, else = 'no_flux' }", false),
    ("\"equations\"", "\"equation\"", false),
    ("\"forward_euler\"", "\"backward_euler\"", false),
    ("every_time", "every_tme", false),
    ("dt = 0.0025", "dt = -1", false),
    ("dt = 0.0025", "dt = 0.0025\ncfl = 0.5", false),
    ("end = 100.0", "", false),
    ("end = 100.0", "until = 'max(c) > 0.7'", true),
    ("end = 100.0", "end = 100.0\nuntil = 'max(c) > most'\n[parameters]\nmost = 0.7", true),
    ("end = 100.0", "end = 100.0\n[parameters]\nmost = [0.7]", false),
    ("[output]", "[output]\ntimes = [1, 2]", false),
    ("[200, 200]", "[200, 0.5]", false),
];

#[test]
fn the_schema_takes_every_shipped_config_and_agrees_with_sim_check() -> Result {
    let Some(python) = std::env::var_os("SIM_TEST_PYTHON") else {
        skip(&"SIM_TEST_PYTHON is not set; scripts/test sets it", false);
        return Ok(());
    };
    let sandbox = Sandbox::new();
    sandbox.write("schema.json", sandbox.sim(&["schema"]).succeeds().stdout);
    let mut validator = sandbox.command(python);
    validator.arg(checkout("tests/schema.py")).arg("schema.json");
    for entry in fs::read_dir(checkout("configs"))? {
        validator.args(Some(entry?.path()).filter(|path| path.extension().is_some_and(|ending| ending == "toml")));
    }

    let (spinodal, mut refused) = (fs::read_to_string(config("spinodal"))?, Vec::new());
    for (number, (old, new, is_valid)) in EDITS.into_iter().enumerate() {
        let name = format!("edit{number}.toml");
        assert!(spinodal.contains(old), "{old}");
        sandbox.write(&name, spinodal.replace(old, new));
        sandbox.sim(&["check", &name, "--backend=reference"]).exits(if is_valid { 0 } else { 2 }, &[]);
        validator.arg(&name);
        refused.extend((!is_valid).then_some(name));
    }
    let verdict = Finished::of(&mut validator).succeeds();
    assert_eq!(verdict.stdout.lines().collect::<Vec<_>>(), refused, "{}", verdict.stderr);
    Ok(())
}
