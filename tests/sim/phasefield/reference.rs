//! Single steps and short runs against fields that another program computed.

use sim_config::Config;
use sim_core::{Backend, Math, Placement, Schedule, Simulation};
use sim_models::{Model, Registry};
use sim_store::Reader;

use crate::support::{Result, backends, checkout, config, cpu, take_fixed_steps};

/// A file of reference data, and the changes to a shipped config that reproduce it.
struct Reference {
    name: &'static str,
    config: &'static str,
    changes: &'static [&'static str],
}

const CASES: [Reference; 5] = [
    Reference {
        name: "set42_3d",
        config: "phasefield_42",
        changes: &[
            "grid.cells=[19, 11, 15]",
            "initial.shapes=[{shape='voronoi', count=6, height=7}]",
            "phasefield.window={every_steps=1000, trigger_height=14}",
        ],
    },
    Reference {
        name: "set42_2d",
        config: "phasefield_lamellae",
        changes: &[
            "grid.cells=[37, 23]",
            "initial.shapes=[{shape='box', phase='alpha', lower=[0, 0], upper=[12, 9]}, \
             {shape='box', phase='beta', lower=[12, 0], upper=[25, 11]}, \
             {shape='box', phase='eta', lower=[25, 0], upper=[37, 8]}]",
            "phasefield.window={every_steps=1000, trigger_height=22}",
        ],
    },
    Reference {
        name: "set31_3d",
        config: "phasefield_dendrite",
        changes: &[
            "grid.cells=[17, 13, 15]",
            "initial.shapes=[{shape='sphere', phase='left', center=[3, 4, 1], radius=6.2}, \
             {shape='sphere', phase='right', center=[12, 9, 2], radius=5.3}]",
        ],
    },
    Reference {
        name: "set31_2d",
        config: "phasefield_31",
        changes: &[
            "grid.cells=[35, 27]",
            "initial.shapes=[{shape='sphere', phase='left', center=[8, 1], radius=8.2}, \
             {shape='sphere', phase='right', center=[24, 3], radius=7.3}]",
        ],
    },
    // A spacing other than 1, side walls, noise, a richer melt and a window that moves.
    Reference {
        name: "extras_2d",
        config: "phasefield_lamellae",
        changes: &[
            "grid={cells=[33, 21], spacing=0.8}",
            "boundary.x='no_flux'",
            "time.dt=0.08",
            "initial.shapes=[{shape='voronoi', count=5, height=8.8}]",
            "phasefield.epsilon=2.4",
            "phasefield.mu_far=[0.02, -0.01]",
            "phasefield.noise=0.2",
            "phasefield.window={every_steps=10, trigger_height=6.4}",
        ],
    },
];

/// The greatest differences in φ and μ. Two other implementations differed by a hundredth of these.
const ONE_STEP: [f64; 2] = [1e-13, 1e-12];
const ALL_STEPS: [f64; 2] = [1e-11, 1e-10];
const APPROXIMATE: [f64; 2] = [1e-5, 3e-4];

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
    fn start(case: &Reference, backend: &dyn Backend, schedule: &Schedule, precision: &str) -> Result<Self> {
        let changes = case.changes.iter().map(|&change| change.into()).chain([format!("precision='{precision}'")]);
        let config = Config::load(config(case.config), &changes.collect::<Vec<_>>())?;
        let registry = Registry::built_in();
        let mut model = registry.get("phasefield").ok_or("no such model")?.read(&config)?.build(&config)?;
        let mut simulation = Simulation::new(backend, model.program(), schedule)?;
        model.initialize(&mut simulation)?;
        model.begin(&mut simulation)?;
        Ok(Self {
            label: format!("{} on {} in {precision}", case.name, backend.name()),
            model,
            simulation,
            data: Reader::open(checkout(&format!("tests/data/phasefield/{}.h5", case.name)))?,
            dt: sim_config::Read::read(config.get("time.dt").ok_or("no time step")?, &config)?,
            step: 0,
        })
    }

    fn advance_to(&mut self, last: u64) -> Result {
        take_fixed_steps(&mut *self.model, &mut self.simulation, self.step..last, self.dt)?;
        self.step = last;
        Ok(())
    }

    /// The components of φ or μ, each with its stored values.
    fn stored(&self, field: &str) -> Result<Vec<(sim_models::Dataset, Vec<f64>)>> {
        let values = self.data.values::<f64>(&format!("step_{:03}/{field}", self.step))?;
        let datasets = self.model.datasets().into_iter().filter(|dataset| dataset.name.starts_with(field));
        Ok(datasets.zip(values.chunks(self.simulation.grid().whole().len()).map(<[f64]>::to_vec)).collect())
    }

    fn stored_offset(&self) -> Result<u64> {
        Ok(self.data.number(&format!("step_{:03}", self.step), "offset")?)
    }

    fn load(&mut self, step: u64) -> Result {
        self.step = step;
        for (dataset, values) in [self.stored("phi")?, self.stored("mu")?].concat() {
            self.simulation.write(dataset.field, dataset.component, self.simulation.grid().whole(), &values)?;
        }
        self.model.set_window_offset(self.stored_offset()?);
        Ok(self.model.begin(&mut self.simulation)?)
    }

    /// Compares the state with the stored one, and returns its bits.
    fn compare(&mut self, tolerances: [f64; 2]) -> Result<Vec<u64>> {
        assert_eq!(self.model.window_offset(), Some(self.stored_offset()?), "{}", self.label);
        let mut bits = Vec::new();
        for (field, tolerance) in ["phi", "mu"].into_iter().zip(tolerances) {
            for (dataset, stored) in self.stored(field)? {
                let found = self.simulation.array(dataset.field, dataset.component)?;
                let error =
                    found.iter().zip(stored).map(|(a, b)| (a - b).abs()).max_by(f64::total_cmp).unwrap_or(f64::NAN);
                assert!(
                    error <= tolerance,
                    "{}: {} is off by {error:e} at step {}",
                    self.label,
                    dataset.name,
                    self.step
                );
                bits.extend(found.iter().map(|value| value.to_bits()));
            }
        }
        Ok(bits)
    }
}

#[test]
fn every_backend_matches_the_reference_steps_with_the_same_bits() -> Result {
    for case in &CASES {
        let mut first_bits = None;
        for backend in backends() {
            let mut run = Run::start(case, backend, &Schedule::default(), "f64")?;
            run.compare(ONE_STEP)?;
            run.advance_to(51)?;
            let bits = run.compare(ALL_STEPS)?;
            assert!(*first_bits.get_or_insert_with(|| bits.clone()) == bits, "{}: other bits", run.label);
            // μ is uniform at the start, so only the later step exercises every term.
            for step in [0, 50] {
                run.load(step)?;
                run.advance_to(step + 1)?;
                run.compare(ONE_STEP)?;
            }
        }
    }
    Ok(())
}

#[test]
fn single_precision_and_fast_math_stay_near_the_reference() -> Result {
    for case in &CASES {
        for (precision, math) in [("f32", Math::Exact), ("f64", Math::Fast)] {
            let mut schedule = Schedule::default();
            schedule.math = math;
            let mut run = Run::start(case, cpu(), &schedule, precision)?;
            run.advance_to(51)?;
            run.compare(APPROXIMATE)?;
        }
    }
    Ok(())
}

#[test]
fn every_placement_of_the_face_fluxes_gives_the_same_bits() -> Result {
    for case in [&CASES[0], &CASES[3]] {
        let bits = |placement| -> Result<_> {
            let mut run = Run::start(case, cpu(), &Schedule::placing(placement), "f64")?;
            run.advance_to(51)?;
            run.compare(ALL_STEPS)
        };
        let [inline, stored, tiled] = Placement::ALL.map(bits);
        let inline = inline?;
        assert!(inline == stored? && inline == tiled?, "{}", case.name);
    }
    Ok(())
}
