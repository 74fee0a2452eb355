//! The FMM for a program that has its particles in memory.

use std::sync::atomic::AtomicBool;

use ndarray::{Array1, Array2, ArrayViewD};
use sim_config::{All, At, Config, Read, section};
use sim_fmm::laplace::Problem;
use sim_fmm::{Clock, Particles, Stop};

use super::input::Size;
use super::keys::FmmKeys;
use super::memory;
use super::options::{Given, Options};
use super::output::{Dataset, rows_of};
use super::stored::Role;
use crate::{Error, Result};

/// Sources and targets. The arrays may have any strides.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Points<'a> {
    /// `[n, 2]` or `[n, 3]`.
    pub sources: ArrayViewD<'a, f64>,
    /// Likewise. Without them each source is a target.
    pub targets: Option<ArrayViewD<'a, f64>>,
    /// One for each separate target, or a single number without axes for all.
    pub target_radii: Option<ArrayViewD<'a, f64>>,
}

/// The result of [`laplace`], with a row for each target.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Field {
    /// The sum of `q / (4 pi r)` in 3D, and of `-q log(r) / (2 pi)` in 2D. Pairs at distance zero add nothing.
    pub potential: Array1<f64>,
    /// Its gradient by the target's position, if the options ask for it.
    pub gradient: Option<Array2<f64>>,
    /// The highest order of the expansions.
    pub order: usize,
    /// The relative l2 error of the potential, estimated from the direct sum at a sample of the targets.
    pub potential_error: f64,
    /// The same of the gradient.
    pub gradient_error: Option<f64>,
}

/// The result of [`cost`].
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Cost {
    /// The figures that `sim run --json` prints of the tree and its stages, such as `boxes`, `cost` and `stages`.
    pub report: serde_json::Value,
    /// The datasets of `run.h5`, each with its name, such as `cost/pde_aware/per_box`.
    pub datasets: Vec<(String, Dataset)>,
}

/// The potential of point charges, and its gradient if `options` has `gradient = true`.
///
/// `charges` has one number for each source, or no axes for the same at all. `options` is the text of a config's
/// `[fmm]` table, and needs `tolerance` or `order`. The work runs on rayon's current thread pool.
///
/// # Errors
///
/// [`Error::Config`] for bad options, [`Error::Usage`] for bad arrays, [`Error::Failed`] for a tolerance that cannot be
/// met, and [`Error::Stopped`] soon after another thread has set `stop`.
///
/// ```
/// use std::sync::atomic::AtomicBool;
///
/// use ndarray::array;
///
/// let (sources, charges) = (array![[0.0, 0.0, 0.0], [2.0, 0.0, 0.0]], array![1.0, 3.0]);
/// let points = sim::fmm::Points::new(sources.view().into_dyn());
/// let options = "tolerance = 1e-9\ngradient = true";
/// let field = sim::fmm::laplace(&points, charges.view().into_dyn(), options, &AtomicBool::new(false))?;
/// let towards_the_other = field.gradient.expect("it was asked for")[[0, 0]];
/// assert!((towards_the_other - 3.0 / (16.0 * std::f64::consts::PI)).abs() < 1e-15);
/// # Ok::<(), sim::Error>(())
/// ```
pub fn laplace(points: &Points, charges: ArrayViewD<f64>, options: &str, stop: &AtomicBool) -> Result<Field> {
    let options = read(options, points, true)?;
    let particles = &points.particles(&options)?;
    let charges = &values(&charges, Role::Charges, particles.sources().len())?;
    particles.check_charges(charges).map_err(|error| blame(Role::Charges, error))?;
    let problem = Problem { particles, charges, gradient: options.gradient, clock: Clock::Wall, stop: Stop(stop) };
    let (setting, field) = options.solve(&problem, options.saved_timings(particles.dimensions())?)?;
    Ok(Field {
        potential: field.potentials.into(),
        gradient: field.gradients.map(|gradients| rows_of(&gradients, particles.dimensions())),
        order: setting.orders.highest(),
        potential_error: field.accuracy[0].error,
        gradient_error: field.accuracy.get(1).map(|accuracy| accuracy.error),
    })
}

/// The tree of the points, its lists, and what each stage of an FMM will cost in each box.
///
/// The arguments and errors are those of [`laplace`].
///
/// ```
/// use std::sync::atomic::AtomicBool;
///
/// let lattice = ndarray::Array2::from_shape_fn((64, 2), |(row, axis)| (row >> (3 * axis) & 7) as f64);
/// let points = sim::fmm::Points::new(lattice.view().into_dyn());
/// let cost = sim::fmm::cost(&points, "max_particles_in_box = 4\norder = 10", &AtomicBool::new(false))?;
/// assert_eq!(cost.report["boxes"], 1 + 4 + 16);
/// # Ok::<(), sim::Error>(())
/// ```
pub fn cost(points: &Points, options: &str, stop: &AtomicBool) -> Result<Cost> {
    let (options, stop) = (read(options, points, false)?, Stop(stop));
    let particles = points.particles(&options)?;
    let timings = options.saved_timings(particles.dimensions())?;
    let setting = options.first_setting(&particles, timings, stop)?;
    stop.check()?;
    let study = options.study(&setting, timings, None)?;
    stop.check()?;
    let mut datasets = Vec::new();
    options.each_dataset(&study, &mut |name, dataset| {
        datasets.push((name.to_owned(), dataset));
        Ok(())
    })?;
    let clock = timings.map_or(Clock::Wall, |timings| timings.clock);
    Ok(Cost {
        report: options.report(serde_json::json!({}), Size::of(&particles), &study, None, clock).object,
        datasets,
    })
}

section! {
    struct OptionKeys {
        /// The tree, the lists and the cost model.
        fmm: At<FmmKeys>,
    }
}

fn read(options: &str, points: &Points, charges: bool) -> sim_config::Result<Options> {
    let config = Config::parse(&format!("[fmm]\n{options}"), "options", &[])?;
    let ((), OptionKeys { fmm }) = (config.check(&OptionKeys::schema()), config.read()).all()?;
    Options::new(&fmm, Given { radii: points.target_radii.is_some(), charges, calibrate: false })
}

impl<'a> Points<'a> {
    /// Sources that are also the targets.
    pub fn new(sources: ArrayViewD<'a, f64>) -> Self {
        Self { sources, targets: None, target_radii: None }
    }

    fn particles(&self, options: &Options) -> Result<Particles> {
        let [sources, dimensions] = shape_of(&self.sources, Role::Sources)?;
        let of_targets = self.targets.as_ref().map(|targets| shape_of(targets, Role::Targets)).transpose()?;
        let size = Size { dimensions, sources, separate_targets: of_targets.map_or(0, |[rows, _]| rows) };
        memory::require(memory::estimate(size, options.leaf_size), "the FMM")?;

        let points = |array: &ArrayViewD<f64>, role| {
            sim_fmm::Points::new(array.shape()[1], &flat(array)).map_err(|error| blame(role, error))
        };
        let sources = points(&self.sources, Role::Sources)?;
        let Some(targets) = &self.targets else {
            let alone = || Error::Usage("`target_radii` needs separate `targets`".into());
            return if self.target_radii.is_some() { Err(alone()) } else { Ok(Particles::new(sources)) };
        };
        let targets = points(targets, Role::Targets)?;
        let radii = self.target_radii.as_ref().map(|radii| values(radii, Role::Radii, size.separate_targets));
        let culprit = if targets.dimensions() == dimensions { Role::Radii } else { Role::Targets };
        Particles::with_targets(sources, targets, radii.transpose()?).map_err(|error| blame(culprit, error))
    }
}

fn shape_of(points: &ArrayViewD<f64>, role: Role) -> Result<[usize; 2]> {
    match *points.shape() {
        [rows, dimensions @ (2 | 3)] => Ok([rows, dimensions]),
        ref shape => {
            let hint = if matches!(shape, [2 | 3, _]) { "; transpose it" } else { "" };
            Err(blame(role, format!("the shape is {shape:?}, but must be [n, 2] or [n, 3]{hint}")))
        }
    }
}

/// A number for each of `count` particles.
fn values(array: &ArrayViewD<f64>, role: Role, count: usize) -> Result<Vec<f64>> {
    match *array.shape() {
        [] => Ok(flat(array).repeat(count)),
        [rows] | [rows, 1] if rows == count => Ok(flat(array)),
        ref shape => Err(blame(role, format!("the shape is {shape:?}, but must be [{count}]"))),
    }
}

fn flat(array: &ArrayViewD<f64>) -> Vec<f64> {
    array.as_slice().map_or_else(|| array.iter().copied().collect(), <[f64]>::to_vec)
}

fn blame(role: Role, problem: impl std::fmt::Display) -> Error {
    Error::Usage(format!("the {}: {problem}", role.name()))
}
