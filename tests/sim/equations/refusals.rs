use sim::Scenario;

use super::{NO_FLUX, unit_box};
use crate::support::Sandbox;

fn refusal(settings: &[&str]) -> String {
    let config = unit_box(&[8, 8], NO_FLUX) + "equations.u = 'laplace(u)'\ninitial.u = 0\n";
    Scenario::parse(&config, "case.toml", settings).err().map_or("accepted".into(), |error| error.to_string())
}

#[test]
fn mistakes_are_refused_with_their_cause() {
    for (setting, phrase) in [
        ("equations.u = laplace(uu)", "did you mean `u`?"),
        ("equations.u = grad(u)", "this is a vector, but a scalar belongs here"),
        ("equations.u = 1 + rate(u)", "`rate(u)` is defined in terms of itself"),
        ("equations.u = diff(u, x)", "use the stencils d_dx"),
        ("equations.u = d_dz(u)", "a 2D grid has no `z` axis"),
        ("equations.u = variation(u^2, x)", "needs the name of a field"),
        ("initial.u = x - mean(x)", "cannot depend on a reduction"),
        ("equations = {}", "[equations] is empty"),
        ("equations.v = 0", "[initial] lacks `v`"),
        ("equations.time = 0", "something else in the output"),
        ("equations.file = 0", "a key of [initial]"),
        ("equations.t = 0", "a built-in name"),
        ("equations.'a/b' = 0", "not a name that an expression can use"),
        ("define.u = 1", "also in [define]"),
        ("define.unused = 2 * w", "unknown name `w`"),
        ("initial.v = 0", "`v` is not a field"),
        ("initial.u = 1 - u", "cannot depend on the fields"),
        ("initial = { u = 0, file = 'start.h5' }", "exclude each other"),
        ("boundary.x = ['periodic', 'no_flux']", "its partner is not"),
        ("boundary.x = ['no_flux', 'no_flux', 'no_flux']", "needs 2 entries"),
        (
            "boundary.x = { where = 'y < 0.5', then = 'periodic', else = 'no_flux' }",
            "only a whole axis can be periodic",
        ),
        ("boundary.x = value", "`boundary.x.value` is missing"),
        ("boundary.x = noflux", "did you mean `no_flux`?"),
        ("boundary.x = { kind = 'no_flux', value = 1 }", "`boundary.x.value`"),
        ("boundary.x = { kind = 'value', value = 'u' }", "cannot depend on the fields"),
        ("boundary = { x = 'periodic' }", "`boundary.y` is missing"),
        ("boundary.z = periodic", "a 2D grid has no `z` axis"),
        ("boundary.fields.w.x = periodic", "neither a field nor in [define]"),
        ("diagnostics.a = u", "one number for the whole grid"),
        ("diagnostics.a = mean(u - mean(u))", "cannot stand inside another"),
        ("diagnostics.time = mean(u)", "already has a series `time`"),
        ("diagnostics.seed = 7", "move it to the top of the file"),
        ("diagnostics.every_steps = 10", "move it to [output]"),
        ("equations.method = rk4", "move it to [time]"),
        ("time.stages = 5", "belongs to method"),
        ("time = { method = 'stabilized', cfl = 0.5, end = 1 }", "give time.dt"),
        ("grid.upper = [1, 0]", "y runs from 0 to 0"),
        ("grid.lower = [0]", "needs 2 entries"),
        ("grid.cells = [1e9, 1e9]", "the limit is 2^40 cells"),
        ("grid = { cells = [8, 8], lower = [1e20, 0], spacing = 1 }", "cannot tell the cells along x apart"),
    ] {
        let message = refusal(&[setting]);
        assert!(
            message.contains(phrase) && message.contains("-->") | message.contains("--set |"),
            "{setting}:\n{message}"
        );
    }
}

#[test]
fn a_lost_model_key_is_pointed_at() {
    for (config, phrase) in
        [("modle = 'equations'", "did you mean `model`?"), ("[grid]\nmodel = 'euler'", "wrong table")]
    {
        let message = Scenario::parse(config, "case.toml", &[]).err().map(|error| error.to_string());
        assert!(message.as_ref().is_some_and(|message| message.contains(phrase)), "{message:?}");
    }
}

#[test]
fn mistakes_in_different_tables_come_together() {
    let message = refusal(&[
        "equations.u = a",
        "initial.u = b",
        "diagnostics.d = mean(c)",
        "boundary.x = { kind = 'value', value = 'd' }",
    ]);
    assert!(message.ends_with("4 mistakes"), "{message}");
}

#[test]
fn an_initial_state_that_is_not_finite_is_refused_with_its_cell() {
    let sandbox = Sandbox::new();
    sandbox.write("case.toml", unit_box(&[8], NO_FLUX) + "equations.u = 0\ninitial.u = 'sqrt(0.5 - x)'");
    sandbox.sim(&["run", "case.toml", "--backend=reference"]).exits(2, &["`initial.u` is not finite in cell [4]"]);
}
