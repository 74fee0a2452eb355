//! The output as the real h5py, xarray and VTK read it. `SIM_TEST_PYTHON` names a Python that has them.

use std::process::Command;

use crate::support::cases::{noisy, run_noisy};
use crate::support::{Finished, Running, Sandbox, checkout, config, setting, skip};

/// `tests/readers.py`, ready for its arguments.
fn readers(sandbox: &Sandbox) -> Option<Command> {
    let Some(python) = std::env::var_os("SIM_TEST_PYTHON") else {
        skip(&"SIM_TEST_PYTHON is not set; scripts/test sets it", false);
        return None;
    };
    let mut command = sandbox.command(python);
    command.arg(checkout("tests/readers.py"));
    Some(command)
}

#[test]
fn h5py_xarray_and_vtk_find_each_value_in_its_place() {
    let sandbox = Sandbox::new();
    let Some(mut readers) = readers(&sandbox) else { return };
    let ramp = r#"
        model = "equations"
        time = { method = "forward_euler", dt = 0.5, steps = 4 }
        output.every_steps = 2
        equations."θ" = 1
        diagnostics.least = "min(θ)"
    "#;
    sandbox.write("ramp.toml", ramp);
    let grids = [
        ["grid={cells=[5], lower=[-1], upper=[4]}", "boundary={x='no_flux'}", "initial.θ='x'", "precision='f64'"],
        [
            "grid={cells=[5,3], lower=[-1,2], upper=[4,8]}",
            "boundary={x='no_flux', y='no_flux'}",
            "initial.θ='x + 10*y'",
            "precision='f32'",
        ],
        [
            "grid={cells=[5,3,4], lower=[-1,2,0], upper=[4,8,2]}",
            "boundary={x='no_flux', y='no_flux', z='no_flux'}",
            "initial.θ='x + 10*y + 100*z'",
            "output.compression=4",
        ],
    ];
    for (overrides, out) in grids.iter().zip(["line", "plane", "volume"]) {
        sandbox.run("ramp.toml", out, &setting(overrides, &["--backend", "reference"]));
    }
    let stopped =
        setting(&grids[2], &["--backend", "reference", "--set", "output.every_steps=1", "--max-wall-time", "0"]);
    sandbox.run("ramp.toml", "stopped", &stopped);
    std::fs::rename(sandbox.path("stopped"), sandbox.path("moved")).expect("a folder can be moved");
    Finished::of(readers.args(["ramp", "line/run.vtkhdf", "plane/run.h5", "volume/run.h5", "moved/live.h5"]))
        .succeeds();
}

#[test]
fn chunks_that_are_left_out_read_as_their_value_before_and_after_a_resume() {
    let sandbox = Sandbox::new();
    let Some(mut readers) = readers(&sandbox) else { return };
    let slab = r#"
        model = "equations"
        grid = { cells = [127, 65, 199], spacing = 1 }
        boundary = { x = "no_flux", y = "no_flux", z = "no_flux" }
        time = { method = "forward_euler", dt = 0.5, steps = 2 }
        output.every_steps = 1
        initial.u = "if(z < 3, x + 10*y, 7)"
        equations.u = "z < 3"
    "#;
    sandbox.write("slab.toml", slab);
    for out in ["stopped", "resumed"] {
        sandbox.run("slab.toml", out, &["--backend=cpu", "--max-wall-time=0"]);
    }
    sandbox.run("slab.toml", "resumed", &setting(&["output.compression=1"], &["--backend=cpu", "--resume"]));
    sandbox.run("slab.toml", "whole", &["--backend=cpu"]);
    Finished::of(readers.args(["slab", "stopped/live.h5", "resumed/run.h5", "whole/run.h5"])).succeeds();
}

#[test]
fn vtk_reads_curvilinear_grids_through_the_sidecar() {
    let sandbox = Sandbox::new();
    let Some(mut readers) = readers(&sandbox) else { return };
    let (vortex, sod, reference) = (config("euler_vortex_wavy"), config("euler_sod"), ["--backend", "reference"]);
    sandbox.run(&vortex, "plane", &setting(&["grid.cells=[14,9]", "time.steps=2", "output.every_steps=1"], &reference));
    sandbox.run(&sod, "line", &setting(&["grid.cells=[9]", "grid.map=['x + x^2/4']", "time.steps=2"], &reference));
    let volume = [
        "grid={cells=[7,6,5], lower=[0,0,0], upper=[1,1,1], map=['x + y/4', 'y + z/4', 'z']}",
        "boundary={x='outflow', y='outflow', z='outflow'}",
        "time.steps=2",
        "precision='f32'",
    ];
    sandbox.run(&sod, "volume", &setting(&volume, &reference));
    Finished::of(readers.args(["curvilinear", "line/run.xdmf2", "plane/run.xdmf2", "volume/run.xdmf2"])).succeeds();
}

#[test]
fn the_index_reads_without_nan_after_thousands_of_frames_and_its_reader_disturbs_nothing() {
    let sandbox = noisy();
    let Some(mut readers) = readers(&sandbox) else { return };
    let often = ["grid.cells=[3,2]", "output.every_steps=1"];
    let halting = "equations.v='if(t > 210, 1/(x - x), 0)'";
    sandbox
        .limited("-n 1024", &run_noisy("many", &[often[0], often[1], halting, "time.steps=3000"], &[]))
        .exits(1, &[]);
    sandbox.sim(&run_noisy("held", &[], &[])).succeeds();
    sandbox.sim(&run_noisy("held", &["time.steps=99"], &["--resume", "--max-wall-time", "0"])).succeeds();

    let mut reader = Running::of(readers.args(["watch", "many/live.h5", "held/live.h5", "held/run.h5"]));
    reader.wait_until(|| sandbox.path("holding").exists());
    sandbox.limited("-n 1024", &["pack", "many"]).succeeds();
    sandbox.sim(&run_noisy("held", &["time.steps=99"], &["--resume"])).succeeds();
    std::fs::remove_file(sandbox.path("holding")).expect("the reader has made it");
    reader.wait().succeeds();
    assert!(sandbox.output("many").times().len() > 2100);
    assert_eq!(sandbox.output("held").steps().last(), Some(&99));
}
