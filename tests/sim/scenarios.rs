//! Every grid scenario in `configs/`, shrunk and run briefly, gives the same bits however it is run.

use std::cell::LazyCell;
use std::fs;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use sim::Scenario;
use sim_core::{Backend, Placement};

use crate::support::{Result, backends, checkout};

const STEPS: u64 = 4;
const PRECISIONS: [&str; 2] = ["precision='f64'", "precision='f32'"];
const THREADS: [usize; 3] = [1, 2, 5];
/// For grids of one, two and three axes.
const FEW_CELLS: [f64; 3] = [101.0, 1100.0, 4000.0];

fn grid_scenarios() -> Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for entry in fs::read_dir(checkout("configs"))? {
        let path = entry?.path();
        if path.extension().is_some_and(|extension| extension == "toml")
            && fs::read_to_string(&path)?.parse::<toml::Table>()?.contains_key("grid")
        {
            paths.push(path);
        }
    }
    paths.sort();
    Ok(paths)
}

/// Overrides that coarsen the cells, as far as the scenario's shapes allow. Odd sizes leave ragged vectors and tiles.
fn shrinking(path: &Path) -> Result<[String; 2]> {
    let program = Scenario::load(path, &[])?.program();
    let (grid, reference) = (program.grid(), backends().next().ok_or("no reference backend")?);
    let per_axis = |value: &dyn Fn(usize) -> f64| (0..grid.dimensions()).map(value).collect::<Vec<_>>();
    let coarsest = (grid.whole().len() as f64 / FEW_CELLS[grid.dimensions() - 1]).powf(1.0 / grid.dimensions() as f64);
    let mut refusal = None;
    // One that reads a raster keeps its cells.
    for share in [1.0, 0.7, 0.5, 0.3, 0.0] {
        let ratio = (share * coarsest).max(1.0);
        let cells = per_axis(&|axis| ((grid.cells()[axis] as f64 / ratio) as usize | usize::from(share > 0.0)) as f64);
        let upper = per_axis(&|axis| grid.lower()[axis] + grid.cells()[axis] as f64 * grid.spacing()[axis]);
        let spacing = per_axis(&|axis| grid.spacing()[axis] * ratio);
        // One scenario needs its domain exactly, and another its square cells.
        for extent in [format!("grid.upper={upper:?}"), format!("grid.spacing={spacing:?}")] {
            let overrides = [format!("grid.cells={cells:?}"), extent];
            match Scenario::load(path, &[&overrides[0], &overrides[1]]).and_then(|scenario| scenario.start(reference)) {
                Ok(_) => return Ok(overrides),
                Err(error) => refusal = Some(error),
            }
        }
    }
    Err(format!("{} cannot be shrunk: {refusal:?}", path.display()).into())
}

/// The bits of each field and diagnostic after a few steps.
fn bits(
    path: &Path,
    overrides: &[&str],
    backend: &dyn Backend,
    placement: Option<Placement>,
) -> sim::Result<Vec<(String, Vec<u64>)>> {
    let mut scenario = Scenario::load(path, overrides)?;
    scenario.schedule.all.placement = placement;
    let mut case = scenario.start(backend)?;
    case.advance(STEPS)?;
    let mut bits: Vec<_> = case.diagnostics()?.into_iter().map(|(name, value)| (name, vec![value.to_bits()])).collect();
    for name in case.field_names() {
        bits.push((name.clone(), case.field(&name)?.iter().map(|value| value.to_bits()).collect()));
    }
    Ok(bits)
}

/// Compares with `reference` those of the six pairs of a precision and a placement that are `chosen` by the backend's
/// name, the scenario's number and the pair's.
fn assert_same_bits(chosen: impl Fn(&str, usize, usize) -> bool + Sync) -> Result {
    let pools =
        THREADS.map(|threads| rayon::ThreadPoolBuilder::new().num_threads(threads).build().expect("a few threads"));
    let reference = backends().next().ok_or("no reference backend")?;
    let check = |number: usize, path: &Path| -> Result {
        if !backends().skip(1).any(|backend| (0..6).any(|pair| chosen(backend.name(), number, pair))) {
            return Scenario::load(path, &[]).map(drop).map_err(Into::into);
        }
        let shrinking = shrinking(path)?;
        let is_steady = fs::read_to_string(path)?.parse::<toml::Table>()?.contains_key("steady");
        for (parity, precision) in PRECISIONS.into_iter().enumerate() {
            // Steady equations are solved only in f64.
            let precision = if is_steady { PRECISIONS[0] } else { precision };
            let overrides = [&shrinking[0], &shrinking[1], precision];
            let run = |backend, placement| {
                bits(path, &overrides, backend, placement)
                    .map_err(|error| format!("{} {overrides:?}: {error}", path.display()))
            };
            let expected = LazyCell::new(|| run(reference, None));
            let ways = backends().skip(1).flat_map(|backend| (parity..6).step_by(2).map(move |pair| (backend, pair)));
            for (backend, pair) in ways.filter(|&(backend, pair)| chosen(backend.name(), number, pair)) {
                let (placement, expected) = (Placement::ALL[pair % 3], expected.clone()?);
                for pool in if backend.device().is_some() { &pools[..1] } else { &pools } {
                    let found = pool.install(|| run(backend, Some(placement)))?;
                    let differing: Vec<_> =
                        found.iter().zip(&expected).filter(|(a, b)| a != b).map(|(a, _)| &a.0).collect();
                    let how = format!(
                        "{precision}, {}, {placement:?}, {} threads",
                        backend.name(),
                        pool.current_num_threads()
                    );
                    assert!(differing.is_empty(), "{} ({how}) differs in {differing:?}", path.display());
                }
            }
        }
        Ok(())
    };
    let scenarios = grid_scenarios()?.into_par_iter().enumerate();
    Ok(scenarios.try_for_each(|(number, path)| check(number, &path).map_err(|error| error.to_string()))?)
}

/// Compiling takes nearly all the time, so the scenarios take turns at the pairs, and fewer run where it is slowest.
#[test]
fn every_scenario_loads_and_a_sample_gives_the_same_bits_on_the_backends() -> Result {
    assert_same_bits(|backend, scenario, pair| {
        let one_in =
            [("cpu", 10), ("opencl", 50)].into_iter().find(|(name, _)| *name == backend).map_or(1, |slow| slow.1);
        scenario % one_in == 0 && pair == scenario / one_in % 6
    })
}

/// A sixth of the next test, for a machine with a GPU whose time is short.
#[test]
#[ignore = "takes minutes of compiling"]
fn every_scenario_gives_the_same_bits_through_cuda_and_opencl() -> Result {
    assert_same_bits(|backend, scenario, pair| backend != "cpu" && pair == scenario % 6)
}

#[test]
#[ignore = "takes many minutes of compiling"]
fn every_scenario_gives_the_same_bits_on_every_backend_schedule_and_precision() -> Result {
    assert_same_bits(|_, _, _| true)
}

#[cfg(feature = "cuda")]
#[test]
fn nvrtc_compiles_a_sample_of_scenarios_at_their_full_size() -> Result {
    let kinds = ["alloy_melt_pool", "euler_benchmark", "phasefield_31_benchmark", "shallow_water_flood", "spinodal"];
    compile_with_nvrtc(kinds.map(|name| crate::support::config(name).into()).into())
}

#[cfg(feature = "cuda")]
#[test]
#[ignore = "takes minutes of compiling"]
fn nvrtc_compiles_every_scenario_at_its_full_size() -> Result {
    compile_with_nvrtc(grid_scenarios()?)
}

#[cfg(feature = "cuda")]
fn compile_with_nvrtc(paths: Vec<PathBuf>) -> Result {
    for path in paths {
        let scenario = Scenario::load(&path, &[])?;
        match sim_backend_cuda::compile_without_gpu(&scenario.program(), &scenario.schedule) {
            Err(error @ sim_core::Error::Unavailable { .. }) => {
                crate::support::skip(&error, false);
                break;
            }
            compiled => {
                let modules = compiled.map_err(|error| format!("{}: {error}", path.display()))?;
                assert!(
                    !modules.is_empty() && modules.iter().all(|code| code.starts_with(b"\x7fELF")),
                    "{}",
                    path.display()
                );
            }
        }
    }
    Ok(())
}
