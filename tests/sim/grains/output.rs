//! What a polycrystal writes.

use sim::Scenario;

use super::{INTERPRETED, data};
use crate::support::{Finished, Result, Sandbox, assert_near, checkout, config, setting, skip};

#[test]
fn xarray_and_vtk_read_ids_volumes_and_colours() {
    let Some(python) = std::env::var_os("SIM_TEST_PYTHON") else {
        return skip(&"SIM_TEST_PYTHON is not set; scripts/test sets it", false);
    };
    let (sandbox, alloy) = (Sandbox::new(), data("alloy_2d.toml"));
    let fields = "output.fields=['grain', 'boundary', 'phi_liquid', 'phi_alpha', 'phi_beta', 'ipf_red', 'ipf_green', \
                  'ipf_blue', 'slot_id_0', 'slot_id_1', 'slot_phi_0', 'slot_phi_1']";
    // Two slots leave the twin too small for all of these.
    let changes = [fields, "phasefield.grains.slots=2", "output.every_steps=1", "time.steps=3"];
    sandbox.run(&alloy, "whole", &setting(&changes, &[INTERPRETED, "--set=output.compression=3"]));
    sandbox.run(&alloy, "single", &setting(&changes, &[INTERPRETED, "--set=time.steps=0", "--set=precision=f32"]));
    sandbox.run(&alloy, "stopped", &setting(&changes, &[INTERPRETED]));
    sandbox.run(
        &alloy,
        "stopped",
        &setting(&changes, &[INTERPRETED, "--set=time.steps=9", "--resume", "--max-wall-time=0"]),
    );
    let files = ["grains", "whole/run.vtkhdf", "single/run.h5", "stopped/live.h5"];
    Finished::of(sandbox.command(python).arg(checkout("tests/readers.py")).args(files)).succeeds();
}

#[test]
fn frames_show_slots_and_colours_only_on_request() {
    let sandbox = Sandbox::new();
    let output = sandbox.run(&data("growth_2d.toml"), "out", &[INTERPRETED, "--set=time.steps=1"]);
    assert_eq!(output.layout().fields, ["grain", "boundary", "phi_metal"]);
    let size = output.diagnostic("grain_size").expect("it is recorded")[0];
    assert_near("the mean area", std::f64::consts::FRAC_PI_4 * size * size, 37.0 * 29.0 / 9.0, 1e-12);
}

#[test]
fn ideal_growth_takes_four_numbers_for_each_slot_and_cell() -> Result {
    let program = Scenario::load(config("grains_growth"), &[])?.program();
    assert_eq!(program.fields().map(|field| field.components()).sum::<usize>(), 4 * 5);
    Ok(())
}
