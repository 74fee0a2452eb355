//! The models give the same bits when they are streamed, queued or fused, and those schedules are really taken.

use std::cell::RefCell;
use std::rc::Rc;

use sim::{Case, Scenario};
use sim_core::Backend;

use crate::quiet_cells::{ALLOY, CRYSTALS, FRONT};
use crate::support::{Result, backends, config};

/// The names of the passes in a case's next step. One that has a queue ends in `+`.
fn passes(case: &mut Case) -> Result<Vec<String>> {
    let names = Rc::new(RefCell::new(Vec::new()));
    let seen = names.clone();
    case.simulation().set_probe(Some(Box::new(move |probe| {
        let passes = probe.compiled().passes().into_iter();
        seen.borrow_mut().extend(passes.map(|pass| pass.name + pass.schedule.queue.map_or("", |_| "+")));
        Ok(())
    })));
    case.advance(1)?;
    Ok(names.take())
}

/// Compares `steps` steps under a schedule with the interpreter's, on the backends that `picks`.
fn assert_alike(
    (name, changes): (&str, &[&str]),
    schedule: &[&str],
    steps: u64,
    expected_passes: &[&str],
    picks: fn(&dyn Backend) -> bool,
) -> Result {
    let run = |backend, schedule: &[&str]| -> Result<(Vec<Vec<u64>>, Case)> {
        let mut case = Scenario::load(config(name), &[changes, schedule].concat())?.start(backend)?;
        case.advance(steps)?;
        let names = case.field_names();
        let bits = |name: String| Ok(case.field(&name)?.iter().map(|value| value.to_bits()).collect());
        Ok((names.into_iter().map(bits).collect::<Result<_>>()?, case))
    };
    let (expected, _) = run(backends().next().ok_or("no interpreter")?, &[])?;
    for backend in backends().skip(1).filter(|&backend| picks(backend)) {
        let (found, mut case) = run(backend, schedule)?;
        assert!(found == expected, "{name} {schedule:?} differs on {}", backend.name());
        let passes = passes(&mut case)?;
        let is_taken = |wanted: &&str| passes.iter().any(|pass| pass.starts_with(wanted));
        assert!(expected_passes.iter().all(is_taken), "{name} {schedule:?} runs {passes:?} on {}", backend.name());
    }
    Ok(())
}

fn is_device(backend: &dyn Backend) -> bool {
    backend.device().is_some()
}

/// PoCL compiles slowly.
fn is_quick(backend: &dyn Backend) -> bool {
    backend.device().is_none_or(|device| device.info().is_gpu)
}

#[test]
fn weno_streams_along_each_axis() -> Result {
    let streaming = ["schedule.streaming=true"];
    let wavy = ("euler_vortex_wavy", &["grid.cells=[37, 23]", "euler.positivity_limiter=true"][..]);
    assert_alike(wavy, &streaming, 3, &["rhs_stream_x", "rhs_stream_y"], is_device)?;
    let on_gpu = |backend: &dyn Backend| is_device(backend) && is_quick(backend);
    for name in ["euler_benchmark", "euler_benchmark_wavy"] {
        assert_alike((name, &["define.cells=19"]), &streaming, 2, &["rhs_stream_z"], on_gpu)?;
    }
    let operator = ("weno_flux_derivatives", &["define.cells=19"][..]);
    assert_alike(operator, &streaming, 1, &["flux_derivatives_y_stream_y"], on_gpu)
}

#[test]
fn the_phase_field_fuses_with_and_without_quiet_cells() -> Result {
    let (fused, passes) = (["schedule.fusion=true", "schedule.quiet_cells=true"], ["phi_mu", "front"]);
    assert_alike((FRONT.name, FRONT.changes), &fused, 90, &passes, is_quick)?;
    assert_alike((ALLOY.name, ALLOY.changes), &[fused[0], "schedule.quiet_cells=false"], 12, &passes, is_quick)
}

#[test]
fn the_faces_of_anisotropic_crystals_are_queued() -> Result {
    let schedule = ["schedule={queue=true, fusion=true, quiet_cells=true, block=[8, 4]}"];
    assert_alike((CRYSTALS.name, CRYSTALS.changes), &schedule, 40, &["phi_mu_tiled+", "front_tiled+"], is_device)
}
