//! Every grid scenario in `configs/`, shrunk and run briefly, gives the same bits however it is run.

use std::fs;
use std::path::{Path, PathBuf};

use sim::Scenario;
use sim_core::{Backend, Placement};

use crate::support::{Result, backends, checkout};

const STEPS: u64 = 4;
const PRECISIONS: [&str; 2] = ["precision='f64'", "precision='f32'"];
const THREADS: [usize; 3] = [1, 2, 5];
/// For grids of one, two and three axes. Prime sizes leave ragged vectors, tiles and blocks.
const SMALL_GRIDS: [&[usize]; 3] = [&[101], &[37, 29], &[19, 13, 17]];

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

/// Overrides that keep the domain and coarsen its cells, as far as the scenario's shapes allow.
fn shrinking(path: &Path) -> Result<Vec<String>> {
    let program = Scenario::load(path, &[])?.program();
    let (grid, axes) = (program.grid(), 0..program.grid().dimensions());
    let upper: Vec<_> =
        axes.clone().map(|axis| grid.lower()[axis] + grid.cells()[axis] as f64 * grid.spacing()[axis]).collect();
    let mut refusal = None;
    for factor in [1, 3, 9] {
        let cells: Vec<_> =
            axes.clone().map(|axis| grid.cells()[axis].min(factor * SMALL_GRIDS[axes.len() - 1][axis])).collect();
        let overrides = vec![format!("grid.cells={cells:?}"), format!("grid.upper={upper:?}")];
        let reference = backends().next().ok_or("no reference backend")?;
        match Scenario::load(path, &[&overrides[0], &overrides[1]]).and_then(|scenario| scenario.start(reference)) {
            Ok(_) => return Ok(overrides),
            Err(error) => refusal = Some(error),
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
fn assert_same_bits(chosen: impl Fn(&str, usize, usize) -> bool) -> Result {
    let pools =
        THREADS.map(|threads| rayon::ThreadPoolBuilder::new().num_threads(threads).build().expect("a few threads"));
    let reference = backends().next().ok_or("no reference backend")?;
    for (number, path) in grid_scenarios()?.iter().enumerate() {
        let shrinking = shrinking(path)?;
        for (parity, precision) in PRECISIONS.into_iter().enumerate() {
            let overrides = [&shrinking[0], &shrinking[1], precision];
            let expected =
                bits(path, &overrides, reference, None).map_err(|error| format!("{}: {error}", path.display()))?;
            let pairs = || (parity..6).step_by(2);
            for (backend, pair) in backends().skip(1).flat_map(|backend| pairs().map(move |pair| (backend, pair))) {
                let (placement, pools) =
                    (Placement::ALL[pair % 3], if backend.device().is_some() { &pools[..1] } else { &pools });
                for pool in pools.iter().filter(|_| chosen(backend.name(), number, pair)) {
                    let found = pool.install(|| bits(path, &overrides, backend, Some(placement)))?;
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
    }
    Ok(())
}

/// Compiling takes nearly all the time, so the scenarios take turns at the pairs, and at PoCL, which is slowest.
#[test]
fn every_scenario_gives_the_same_bits_on_the_backends() -> Result {
    assert_same_bits(|backend, scenario, pair| match backend {
        "opencl" => scenario % 5 == 0 && pair == scenario / 5 % 6,
        _ => pair == scenario % 6,
    })
}

#[test]
#[ignore = "takes many minutes of compiling"]
fn every_scenario_gives_the_same_bits_on_every_backend_schedule_and_precision() -> Result {
    assert_same_bits(|_, _, _| true)
}
