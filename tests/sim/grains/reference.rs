//! Single steps and short runs against fields that another program computed.

use std::path::Path;
use std::sync::Arc;

use sim_config::Config;
use sim_core::{Backend, Schedule, Simulation};
use sim_models::{DataFiles, Dataset, Model, Registry};
use sim_store::Reader;

use super::{by_grain, data, distance};
use crate::support::{Result, backends, take_fixed_steps};

const CASES: [&str; 6] = ["growth_2d", "crowded_2d", "map_3d", "alloy_2d", "alloy_3d", "nucleation_2d"];
/// The greatest differences in φ and μ. Rounding errors that were added at each step gave a thousandth of these.
const ONE_STEP: [f64; 2] = [1e-13, 1e-12];
const ALL_STEPS: [f64; 2] = [1e-11, 1e-10];
/// As for the model without grains.
const SINGLE_PRECISION: [f64; 2] = [1e-5, 3e-4];

struct Files;

impl DataFiles for Files {
    fn shape(&self, path: &Path, dataset: &str) -> std::result::Result<Vec<usize>, String> {
        Reader::open(path).and_then(|file| file.shape(dataset)).map_err(|error| error.to_string())
    }

    fn read(
        &self,
        path: &Path,
        dataset: &str,
        start: &[usize],
        count: &[usize],
    ) -> std::result::Result<Vec<f64>, String> {
        let ranges: Vec<_> = start.iter().zip(count).map(|(&start, &count)| start..start + count).collect();
        Reader::open(path).and_then(|file| file.slice(dataset, &ranges)).map_err(|error| error.to_string())
    }
}

/// Drives the model itself, since only that can start from the middle of a run.
struct Run {
    label: String,
    model: Box<dyn Model>,
    simulation: Simulation,
    data: Reader,
    dt: f64,
    step: u64,
}

impl Run {
    fn start(case: &str, backend: &dyn Backend, precision: &str) -> Result<Self> {
        let config = Config::load(data(&format!("{case}.toml")), &[format!("precision='{precision}'")])?;
        let dt = sim_config::Read::read(config.get("time.dt").ok_or("no time step")?, &config)?;
        let mut plan = Registry::built_in().get("phasefield").ok_or("no such model")?.read(&config)?;
        (plan.setup.files, plan.setup.dt) = (Arc::new(Files), Some(dt));
        let mut model = plan.build(&config)?;
        let mut simulation = Simulation::new(backend, model.program(), &Schedule::default())?;
        model.initialize(&mut simulation)?;
        model.begin(&mut simulation)?;
        let (label, data) = (format!("{case} on {} in {precision}", backend.name()), data(&format!("{case}.h5")));
        Ok(Self { label, model, simulation, data: Reader::open(data)?, dt, step: 0 })
    }

    fn advance_to(&mut self, last: u64) -> Result {
        take_fixed_steps(&mut *self.model, &mut self.simulation, self.step..last, self.dt)?;
        self.step = last;
        Ok(())
    }

    /// An array of the present step, which is empty if the case has none.
    fn stored(&self, name: &str) -> Result<Vec<f64>> {
        let name = format!("step_{:03}/{name}", self.step);
        Ok(if self.data.contains(&name) { self.data.values(&name)? } else { Vec::new() })
    }

    fn attribute(&self, step: u64, name: &str) -> Result<u64> {
        Ok(self.data.number(&format!("step_{step:03}"), name)?)
    }

    fn state(&self, prefix: &str) -> Vec<Dataset> {
        self.model
            .datasets()
            .into_iter()
            .filter(|dataset| dataset.is_state && dataset.name.starts_with(prefix))
            .collect()
    }

    fn found(&mut self, prefix: &str) -> Result<Vec<f64>> {
        let mut values = Vec::new();
        for dataset in self.state(prefix) {
            values.extend(self.simulation.array(dataset.field, dataset.component)?);
        }
        Ok(values)
    }

    fn load(&mut self, step: u64) -> Result {
        self.step = step;
        let whole = self.simulation.grid().whole();
        for (prefix, name) in [("slot_id", "id"), ("slot_phi", "fraction"), ("phi", "melt"), ("mu", "mu")] {
            for (dataset, values) in self.state(prefix).into_iter().zip(self.stored(name)?.chunks(whole.len())) {
                self.simulation.write(dataset.field, dataset.component, whole, values)?;
            }
        }
        self.model.set_window_offset(self.attribute(step, "offset")?);
        Ok(self.model.begin(&mut self.simulation)?)
    }

    /// Compares grain with grain, since rounding may order equal fractions either way. Returns the state's bits.
    fn compare(&mut self, [in_phi, in_mu]: [f64; 2]) -> Result<Vec<u64>> {
        let (cells, what) = (self.simulation.grid().whole().len(), format!("{} at step {}", self.label, self.step));
        assert_eq!(self.model.window_offset(), Some(self.attribute(self.step, "offset")?), "{what}");
        let found = by_grain(&self.found("slot_id")?, &self.found("slot_phi")?, cells);
        let stored = by_grain(&self.stored("id")?, &self.stored("fraction")?, cells);
        assert!(found.keys().eq(stored.keys()), "{what}: the grains are {:?}", found.keys());
        let of_grains = found.iter().map(|(id, phi)| (format!("grain {id}"), distance(phi, &stored[id]), in_phi));
        let melt = ("the melt".into(), distance(&self.found("phi")?, &self.stored("melt")?), in_phi);
        let mu = ("mu".into(), distance(&self.found("mu")?, &self.stored("mu")?), in_mu);
        let volumes = self.model.listings(&mut self.simulation)?.pop().ok_or("no volumes")?.values;
        let volume =
            ("a volume".into(), distance(&volumes[1..], &self.stored("volume")?[1..]), (1e2 * in_phi).max(1e-4));
        for (name, error, tolerance) in of_grains.chain([melt, mu, volume]) {
            assert!(error <= tolerance, "{what}: {name} is off by {error:e}");
        }
        Ok(self.found("")?.into_iter().map(f64::to_bits).collect())
    }

    fn compare_catalogue(&mut self) -> Result {
        let listings = self.model.listings(&mut self.simulation)?;
        assert_eq!(listings[0].values[1..], self.data.values::<f64>("phase")?[1..], "{}", self.label);
        let stored = self.data.values::<f64>("quaternion")?;
        for (found, stored) in listings[1].values.chunks(4).zip(stored.chunks(4)).skip(1) {
            let negated: Vec<f64> = stored.iter().map(|entry| -entry).collect();
            let error = distance(found, stored).min(distance(found, &negated));
            assert!(error <= 1e-14, "{}: the quaternion {found:?} is not {stored:?}", self.label);
        }
        Ok(())
    }

    /// The cells that the next step will find crowded.
    fn compare_crowding(&mut self) -> Result {
        let column = self.model.diagnostic_names().iter().position(|name| name == "crowded_fraction").ok_or("none")?;
        let found = self.model.diagnostics(&mut self.simulation)?[column] * self.simulation.grid().whole().len() as f64;
        let stored = self.attribute(self.step + 1, "refused")? - self.attribute(self.step, "refused")?;
        assert_eq!(found.round(), stored as f64, "{} at step {}", self.label, self.step);
        Ok(())
    }
}

/// Returns the bits of the states that it has compared. It takes single steps, and all of them if it is to run `through`.
fn check(case: &str, backend: &dyn Backend, through: bool) -> Result<Vec<u64>> {
    let mut run = Run::start(case, backend, "f64")?;
    run.compare_catalogue()?;
    run.compare_crowding()?;
    let mut bits = run.compare([0.0; 2])?;
    run.advance_to(1)?;
    bits.extend(run.compare(ONE_STEP)?);
    for step in [50, 51].into_iter().filter(|_| through && case != "crowded_2d") {
        run.advance_to(step)?;
        bits.extend(run.compare(ALL_STEPS)?);
    }
    run.load(50)?;
    run.compare_crowding()?;
    run.advance_to(51)?;
    Ok([bits, run.compare(ONE_STEP)?].concat())
}

/// The interpreter skips no guard, so it takes long over the 51 steps of a case in 3D.
#[test]
fn every_case_matches_the_reference_steps() -> Result {
    let interpreter = backends().next().ok_or("no interpreter")?;
    for case in CASES {
        let through = case.ends_with("2d");
        let expected = check(case, interpreter, through)?;
        for gpu in backends().filter(|backend| backend.name() == "cuda") {
            assert!(check(case, gpu, through)? == expected, "{case} has other bits on the GPU");
        }
    }
    Ok(())
}

#[test]
#[ignore = "takes minutes of compiling"]
fn every_case_runs_through_with_the_same_bits_on_every_backend() -> Result {
    for case in CASES {
        let all = backends().map(|backend| check(case, backend, true)).collect::<Result<Vec<_>>>()?;
        assert!(all.iter().all(|bits| *bits == all[0]), "{case} differs between the backends");
    }
    CASES.iter().filter(|&&case| case != "crowded_2d").try_for_each(|case| check_single_precision(case))
}

fn check_single_precision(case: &str) -> Result {
    let mut run = Run::start(case, backends().next().ok_or("no interpreter")?, "f32")?;
    run.advance_to(51)?;
    run.compare(SINGLE_PRECISION).map(drop)
}

#[test]
fn single_precision_stays_near_the_reference() -> Result {
    check_single_precision("nucleation_2d")
}
