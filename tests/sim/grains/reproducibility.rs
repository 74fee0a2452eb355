//! The same bits on every backend, with quiet cells, and across a restart.

use super::INTERPRETED;
use crate::support::{Sandbox, assert_same_output, backends, config, setting};

/// Changes to `grains_columnar`: a noisy front in a moving window, with low-angle boundaries, and seeds that fire ahead
/// of it, across the periodic side and in layers that the window has brought in.
pub const NUCLEATING_FRONT: &[&str] = &[
    "grid.cells=[19, 67]",
    "time.steps=60",
    "output={every_steps=30}",
    "phasefield.noise=0.1",
    "phasefield.temperature={at_origin=-1.75, gradient=0.012, cooling_rate=0.2}",
    "phasefield.window={every_steps=7, trigger_height=8}",
    "phasefield.grains={slots=3, nucleation_every_steps=10, misorientation={high_angle=30, settle_steps=20}, nucleation=[\
     {phase='crystal', density=0.007, undercooling=1.7, deviation=0.05, radius=3.5, orientation='random', upper=[19, 90]}, \
     {phase='crystal', density=0.03, undercooling=1.3, radius=3, lower=[0, 70], upper=[19, 72]}]}",
    "initial.shapes=[{shape='grains', phase='crystal', count=3, upper=[19, 14], orientation='random_in_plane'}]",
    "schedule.quiet_cells=true",
];

fn assert_same_on_backends(precision: &str, on_pocl: bool) {
    let (sandbox, columnar) = (Sandbox::new(), config("grains_columnar"));
    let changes = [NUCLEATING_FRONT, &[precision]].concat();
    let expected = sandbox.run(&columnar, "expected", &setting(&changes, &[INTERPRETED]));
    let counts = expected.diagnostic("grain_count").expect("it is recorded");
    let moved = expected.window_offsets().expect("they are recorded");
    assert!(counts[0] < counts[1] && counts[1] < counts[2] && moved[2] > moved[1], "{counts:?} grains, {moved:?}");
    let above = expected.file().values::<f64>("grains/volume").expect("they are recorded").pop();
    assert!(above > Some(0.0), "the seed above the first grid has not fired");
    for backend in
        backends().skip(1).filter(|backend| on_pocl || backend.device().is_none_or(|device| device.info().is_gpu))
    {
        // A GPU's usual blocks are too large to be quiet on this grid.
        let changes = [&changes[..], backend.device().map(|_| "schedule.block=[8, 4]").as_slice()].concat();
        let found = sandbox.run(&columnar, backend.name(), &setting(&changes, &["--backend", backend.name()]));
        assert_same_output(&found, &expected, &format!("{precision} on {}", backend.name()));
    }
}

#[test]
fn a_nucleating_front_has_the_same_bits_on_the_backends() {
    assert_same_on_backends("precision='f32'", false);
}

#[test]
#[ignore = "takes a minute of compiling"]
fn a_nucleating_front_has_the_same_bits_on_every_backend_in_both_precisions() {
    assert_same_on_backends("precision='f32'", true);
    assert_same_on_backends("precision='f64'", true);
}

#[test]
fn a_resumed_run_equals_an_unbroken_one() {
    let (sandbox, columnar) = (Sandbox::new(), config("grains_columnar"));
    let run = |out: &str, more: &[&str]| {
        sandbox.run(&columnar, out, &setting(NUCLEATING_FRONT, &[&[INTERPRETED], more].concat()))
    };
    // It stops once before a check of the seeds, and once right after a nucleus.
    run("broken", &["--set=time.steps=19"]);
    run("broken", &["--resume", "--set=time.steps=40"]);
    run("broken", &["--resume", "--max-wall-time=0"]);
    assert_same_output(&run("broken", &["--resume"]), &run("whole", &[]), "resumed");
}
