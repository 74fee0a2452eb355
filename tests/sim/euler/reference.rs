//! Whole runs and grids against fields that other programs computed.

use ndarray::{ArrayD, ArrayViewD, Axis, stack};
use sim::{Case, Scenario};
use sim_core::Backend;
use sim_store::Writer;

use super::{WEIGHTS, data, relative_error, state_names, wavy_map};
use crate::support::{Result, Sandbox, backends, config, cpu, max_abs};

/// Writes the parts of an array whose x varies slowest as the datasets of an input file.
fn write_input(sandbox: &Sandbox, names: &[&str], parts: ArrayViewD<f64>) -> Result<String> {
    let file = Writer::create(sandbox.path("input.h5"))?;
    names.iter().zip(parts.outer_iter()).try_for_each(|(name, part)| file.write_array(name, part.t()))?;
    file.finish()?;
    Ok(format!("{:?}", sandbox.path("input.h5")))
}

fn state(case: &mut Case, dimensions: usize) -> Result<ArrayD<f64>> {
    let fields: Vec<_> = state_names(dimensions).iter().map(|name| case.field(name)).collect::<sim::Result<_>>()?;
    Ok(stack(Axis(0), &fields.iter().map(|field| field.t()).collect::<Vec<_>>())?)
}

fn boundaries(kinds: impl Iterator<Item = impl AsRef<str>>) -> String {
    let entries: Vec<_> =
        ["x", "y", "z"].iter().zip(kinds).map(|(axis, kind)| format!("{axis}='{}'", kind.as_ref())).collect();
    format!("boundary={{{}}}", entries.join(", "))
}

/// Repeats one of the stored runs, and checks its end.
fn repeat(name: &str, weights: &str, precision: &str, backend: &dyn Backend) -> Result<ArrayD<f64>> {
    let (file, sandbox) = (data("runs")?, Sandbox::new());
    let initial: ArrayD<f64> = file.read(&format!("{name}/initial"))?;
    let (lower, upper, cells) =
        (file.numbers::<f64>(name, "lo")?, file.numbers::<f64>(name, "hi")?, &initial.shape()[1..]);
    let number = |attribute| file.number::<f64>(name, attribute);
    let mut changes = vec![
        format!("precision='{precision}'"),
        format!("grid={{cells={cells:?}, lower={lower:?}, upper={upper:?}}}"),
        boundaries(file.text(name, "boundary")?.replace("wall", "slip_wall").split(' ')),
        format!("time={{dt={:?}, steps={}}}", number("t_end")? / number("steps")?, number("steps")?),
        "output={}".into(),
        format!(
            "euler={{gamma={:?}, weights='{weights}', positivity_limiter={}}}",
            number("gamma")?,
            number("limiter")? == 1.0
        ),
        format!("initial={{file={}}}", write_input(&sandbox, &state_names(cells.len()), initial.view())?),
    ];
    changes.extend((number("amplitude")? != 0.0).then_some(wavy_map(number("amplitude")?, &lower, &upper)));
    let mut case =
        Scenario::load(config("euler_sod"), &changes.iter().map(String::as_str).collect::<Vec<_>>())?.start(backend)?;
    case.finish()?;
    let found = state(&mut case, cells.len())?;
    let error = relative_error(&found, &file.read(&format!("{name}/final_{weights}"))?);
    // Two other codings of the flux differed by 3e-13.
    let tolerance = if precision == "f64" { 1e-10 } else { 1e-4 };
    assert!(error < tolerance, "{name} with {weights} in {precision} on {}: {error:e}", backend.name());
    Ok(found)
}

#[test]
fn every_reference_run_is_repeated() -> Result {
    let names = data("runs")?.groups("/")?;
    assert_eq!(names.len(), 9);
    for (name, weights) in names.iter().flat_map(|name| WEIGHTS.map(|weights| (name, weights))) {
        repeat(name, weights, "f64", cpu())?;
    }
    repeat("sod", "js", "f32", cpu()).map(drop)
}

#[test]
fn every_backend_gives_a_run_the_same_bits() -> Result {
    for (name, weights) in [("vortex_wavy_2d", "z"), ("blast_walls_2d", "js")] {
        let expected = repeat(name, weights, "f64", cpu())?;
        for backend in backends() {
            assert!(repeat(name, weights, "f64", backend)? == expected, "{name} on {}", backend.name());
        }
    }
    Ok(())
}

#[test]
fn jittered_grids_from_a_file_get_the_reference_metrics_and_keep_a_free_stream() -> Result {
    for (name, dimensions) in [("jittered_2d", 2), ("jittered_3d", 3)] {
        let (file, sandbox) = (data("grids")?, Sandbox::new());
        let (coordinates, volumes): (ArrayD<f64>, ArrayD<f64>) =
            (file.read(&format!("{name}/coordinates"))?, file.read(&format!("{name}/volumes"))?);
        let areas: ArrayD<f64> = file.read(&format!("{name}/area_vectors"))?;
        let interior = coordinates
            .slice_each_axis(|axis| if axis.axis == Axis(0) { (..).into() } else { (3..axis.len - 3).into() });
        for centres in [coordinates.view(), interior] {
            let path = write_input(&sandbox, &["x", "y", "z"], centres)?;
            let changes = [
                &format!("grid={{cells={:?}, upper={:?}, file={path}}}", volumes.shape(), vec![1; dimensions]),
                &boundaries(std::iter::repeat_n("periodic", dimensions)),
                "initial={density=1, velocity_x=0.5, velocity_y=-0.3, pressure='1/1.4'}",
            ];
            let mut case =
                Scenario::load(config("euler_free_stream"), &changes)?.start(backends().next().ok_or("no backend")?)?;
            let stored = areas.outer_iter().flat_map(|vector| vector.into_outer_iter()).chain([volumes.view()]);
            for (found, stored) in metrics(&mut case)?.into_iter().zip(stored) {
                let error = max_abs(&(found.reversed_axes().into_shape_clone(stored.shape())? - &stored));
                assert!(error < 1e-12 * max_abs(&stored), "{name}: {error:e}");
            }
            let before = state(&mut case, dimensions)?;
            case.advance(3)?;
            assert!(max_abs(&(state(&mut case, dimensions)? - before)) < 1e-14, "{name}");
        }
    }
    Ok(())
}

/// Each component of each area vector, and then the volume. Their fields follow that of the positions.
fn metrics(case: &mut Case) -> Result<Vec<ArrayD<f64>>> {
    let simulation = case.simulation();
    let fields: Vec<_> = simulation.program().fields().skip(1).take(simulation.grid().dimensions() + 1).collect();
    let components =
        fields.into_iter().flat_map(|field| (0..field.components()).map(move |component| (field, component)));
    components.map(|(field, component)| Ok(simulation.array(field, component)?.into_dyn())).collect()
}
