//! Small runs against the fields that a separate implementation computed, and their bits however they are run.

use ndarray::ArrayD;
use sim::{Case, Scenario};
use sim_core::{Backend, Placement};
use sim_store::Reader;

use super::{assert_within, small_case};
use crate::support::{Result, Sandbox, assert_same_output, backends, checkout, max_abs};

fn data() -> Result<Reader> {
    Ok(Reader::open(checkout("tests/data/flows/cases.h5"))?)
}

fn finished(name: &str, changes: &[&str], backend: &dyn Backend, placement: Option<Placement>) -> Result<Case> {
    let mut scenario = Scenario::load(small_case(name), changes)?;
    scenario.schedule.all.placement = placement;
    let mut case = scenario.start(backend)?;
    case.finish()?;
    Ok(case)
}

fn interpreted(name: &str, changes: &[&str]) -> Result<Case> {
    finished(name, changes, backends().next().ok_or("no reference backend")?, None)
}

/// Compares every dataset, force and heat of every case.
fn assert_all_repeated(precision: &str, tolerance: f64) -> Result {
    let (file, mut misses) = (data()?, Vec::new());
    let names = file.groups("/")?;
    assert_eq!(names.len(), 13);
    for name in names {
        let mut case = interpreted(&name, &[precision]).map_err(|error| format!("{name}: {error}"))?;
        let mut errors = Vec::new();
        for dataset in file.datasets(&format!("{name}/final"))? {
            let stored: ArrayD<f64> = file.read(&format!("{name}/final/{dataset}"))?;
            errors.push((max_abs(&(case.field(&dataset)? - &stored)) / max_abs(&stored).max(1.0), dataset));
        }
        let diagnostics = case.diagnostics()?;
        for series in file.datasets(&format!("{name}/diagnostics")).unwrap_or_default() {
            let stored = file.values::<f64>(&format!("{name}/diagnostics/{series}"))?[0];
            errors.push(((diagnostics[&series] - stored).abs() / stored.abs().max(1.0), series));
        }
        let large = errors.into_iter().filter(|(error, _)| !(..tolerance).contains(error));
        misses.extend(large.map(|(error, what)| format!("{name}: {what} by {error:e}")));
    }
    assert!(misses.is_empty(), "{}", misses.join("\n"));
    Ok(())
}

#[test]
fn every_case_is_repeated() -> Result {
    assert_all_repeated("precision='f64'", 1e-10)
}

/// A gradient multiplies the state's rounding by the number of cells, and the sensor by one over its threshold.
#[test]
fn every_case_is_repeated_in_single_precision() -> Result {
    assert_all_repeated("precision='f32'", 1e-4)
}

#[test]
fn the_step_follows_waves_and_diffusion() -> Result {
    let file = data()?;
    for name in file.groups("/")? {
        let rate: f64 = file.values::<f64>(&format!("{name}/sigma"))?.iter().sum();
        assert_within(&name, interpreted(&name, &["time={cfl=0.1, steps=1}"])?.time(), 0.1 / rate, 1e-12);
    }
    Ok(())
}

fn bits(mut case: Case) -> Result<Vec<(String, Vec<u64>)>> {
    let mut bits: Vec<_> = case.diagnostics()?.into_iter().map(|(name, value)| (name, vec![value.to_bits()])).collect();
    for name in case.field_names() {
        bits.push((name.clone(), case.field(&name)?.iter().map(|value| value.to_bits()).collect()));
    }
    Ok(bits)
}

fn assert_same_bits(name: &str, changes: &[&str], placements: &[Option<Placement>]) -> Result {
    let expected = bits(interpreted(name, changes)?)?;
    for (backend, &placement) in backends().skip(1).flat_map(|backend| placements.iter().map(move |way| (backend, way)))
    {
        let found = bits(finished(name, changes, backend, placement)?)?;
        let differing: Vec<_> = found.iter().zip(&expected).filter(|(a, b)| a != b).map(|(a, _)| &a.0).collect();
        assert!(differing.is_empty(), "{name} {changes:?} on {}, {placement:?}: {differing:?}", backend.name());
    }
    Ok(())
}

#[test]
#[ignore = "takes minutes of compiling"]
fn every_backend_gives_every_case_the_same_bits() -> Result {
    for (number, name) in data()?.groups("/")?.iter().enumerate() {
        assert_same_bits(name, &[], &[None])?;
        assert_same_bits(name, &["precision='f32'"], &[Some(Placement::ALL[number % 3])])?;
    }
    assert_same_bits("tracers_2d", &["boundary.y={kind='no_slip_wall', velocity_x='sin(9*t)', temperature=1}"], &[None])
}

#[test]
fn a_resumed_run_has_the_same_bits() {
    let sandbox = Sandbox::new();
    let moving = "--set=boundary.y={kind='no_slip_wall', name='belt', velocity_x='sin(99*t)', temperature='1 + t'}";
    for name in ["body_no_slip_2d", "tracers_2d"] {
        let options = |steps| ["--backend=reference", "--set=output.every_steps=2", moving, "--set", steps, "--resume"];
        let (config, [whole, parts]) = (small_case(name), ["whole", "parts"].map(|run| format!("{name}_{run}")));
        let whole = sandbox.run(&config, &whole, &options("time.steps=4"));
        sandbox.run(&config, &parts, &options("time.steps=2"));
        assert_same_output(&sandbox.run(&config, &parts, &options("time.steps=4")), &whole, name);
    }
}
