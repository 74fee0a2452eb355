//! The `[calibrate]` table, and the file in which a calibration is kept.

use std::fmt::Write as _;
use std::fs;
use std::num::NonZero;
use std::path::{Path, PathBuf};

use sim_config::{All, At, Config, NonNegative, Read, section};
use sim_fmm::calibration::{Calibration, Fit, Plan, Term, Trial};
use sim_fmm::{Clock, Orders, Particles, Stage, Translation, laplace};

use super::Fmm;
use super::input::Size;
use super::keys::{CalibrateKeys, ClockKey, TranslationKey};
use super::options::Options;
use crate::{Error, Result};

/// The name of the file in the output folder.
const FILE: &str = "calibration.toml";
const FIRST_LINE: &str =
    "# An FMM calibration written by sim, in seconds. Name it as fmm.calibration to predict run times.";

/// By default the timed runs stay below this many sources, so that a calibration takes seconds.
const DEFAULT_MOST_SOURCES: usize = 40_000;
const DEFAULT_ORDERS: [usize; 4] = [4, 8, 12, 16];
const DEFAULT_LEAF_SIZES: [usize; 4] = [24, 80, 320, 1200];

section! {
    struct FileKeys {
        /// The dimensions of the problems that were timed.
        dimensions: usize,
        /// What was measured.
        clock: ClockKey = "wall",
        /// The threads that the runs had.
        threads: Option<usize>,
        /// Whether the runs found gradients too.
        gradient: bool = false,
        /// The model whose factors the constants multiply.
        translation: TranslationKey = "pde_aware",
        /// Operations are paid for in whole vectors of this many.
        lanes: NonZero<u32> = 1,
        /// Seconds for each operation, times the model's factor.
        per_operation: Constants,
        /// Seconds for each translation, times the number of coefficients.
        per_coefficient: Option<Constants>,
        /// Seconds for each operation or list entry.
        per_entry: Option<Constants>,
        /// Seconds for each box, times the number of coefficients.
        per_box: Option<Constants>,
    }
}

section! {
    struct Constants {
        c_p2m: NonNegative,
        c_m2m: NonNegative,
        c_p2p: NonNegative,
        c_m2l: NonNegative,
        c_m2p: NonNegative,
        c_p2l: NonNegative,
        c_l2l: NonNegative,
        c_l2p: NonNegative,
    }
}

impl Constants {
    fn by_stage(self) -> [f64; 8] {
        let Self { c_p2m, c_m2m, c_p2p, c_m2l, c_m2p, c_p2l, c_l2l, c_l2p } = self;
        [c_p2m, c_m2m, c_p2p, c_m2l, c_m2p, c_p2l, c_l2l, c_l2p].map(|constant| constant.0)
    }
}

/// A calibration, and the conditions under which it holds.
#[derive(Clone)]
pub(super) struct Timings {
    pub calibration: Calibration,
    pub dimensions: usize,
    pub clock: Clock,
    pub threads: Option<usize>,
    pub gradient: bool,
}

impl Timings {
    pub fn read(path: &At<PathBuf>) -> sim_config::Result<Self> {
        if !path.is_file() {
            let missing = path.error(format!("there is no calibration {}", path.display()));
            return Err(missing.help(format!("a run with a [calibrate] table leaves {FILE} in its folder")));
        }
        let file = Config::load(&path.value, &[])?;
        let (keys, ()) = (file.read::<FileKeys>(), file.check(&FileKeys::schema())).all()?;
        let terms = [Some(keys.per_operation), keys.per_coefficient, keys.per_entry, keys.per_box];
        let constants = terms.map(|term| term.map_or([0.0; 8], Constants::by_stage));
        Ok(Self {
            calibration: Calibration {
                translation: keys.translation.into(),
                lanes: keys.lanes.get() as usize,
                constants,
            },
            dimensions: keys.dimensions,
            clock: keys.clock.into(),
            threads: keys.threads,
            gradient: keys.gradient,
        })
    }

    /// The file to write in an output folder, unless someone else's has its name.
    pub fn path_in(folder: &Path) -> Result<PathBuf> {
        let path = folder.join(FILE);
        if path.exists() && !fs::read(&path).is_ok_and(|text| text.starts_with(FIRST_LINE.as_bytes())) {
            return Err(sim_store::Error::Foreign { path }.into());
        }
        Ok(path)
    }

    pub fn write(&self, path: &Path) -> Result<()> {
        let Calibration { translation, lanes, constants } = &self.calibration;
        let mut text = format!("{FIRST_LINE}\ndimensions = {}\nclock = \"{}\"\n", self.dimensions, self.clock.name());
        text.extend(self.threads.map(|threads| format!("threads = {threads}\n")));
        text.extend(self.gradient.then_some("gradient = true\n"));
        let _ = writeln!(text, "translation = \"{}\"\nlanes = {lanes}", translation.name());
        for (term, constants) in Term::ALL.into_iter().zip(constants) {
            if term == Term::Operation || constants != &[0.0; 8] {
                let line = |stage: Stage| format!("{} = {:e}\n", stage.constant_name(), constants[stage as usize]);
                let _ = write!(text, "\n[{}]\n{}", term.name(), Stage::ALL.map(line).concat());
            }
        }
        sim_store::write_whole(path, text.as_bytes()).map_err(Error::from)
    }
}

impl Fmm {
    /// Fits a new calibration, or takes the one that the config names.
    pub(super) fn timings(&self, particles: &Particles) -> Result<Option<Timings>> {
        let (dimensions, threads) = (particles.dimensions(), rayon::current_num_threads());
        let Some(keys) = &self.calibrate else {
            let saved = self.options.saved_timings(dimensions)?;
            let timed_with = saved.filter(|saved| saved.clock == Clock::Wall).and_then(|saved| saved.threads);
            if let Some(timed_with) = timed_with.filter(|&timed_with| timed_with != threads) {
                tracing::warn!("the calibration predicts for --threads {timed_with}, but this run has {threads}");
            }
            return Ok(saved.cloned());
        };
        let Options { tree, lists, gradient, .. } = self.options;
        let plan = keys.plan(Size::of(particles), &self.options)?;
        let (mut started, runs) = (0, plan.trials.len().saturating_mul(plan.repeats));
        let calibration = plan.calibrate_for(particles, gradient, tree, lists, |_| {
            if started % plan.trials.len() == 0 {
                tracing::info!("calibrating: {started} of {runs} timed runs done");
            }
            started += 1;
        })?;
        Ok(Some(Timings { calibration, dimensions, clock: plan.clock, threads: Some(threads), gradient }))
    }
}

impl CalibrateKeys {
    pub fn check(&self) -> sim_config::Result<()> {
        let lists = [
            self.counts.as_ref().map(emptiness),
            self.orders.as_ref().map(emptiness),
            self.leaf_sizes.as_ref().map(emptiness),
        ];
        sim_config::Mistakes::collect(lists.into_iter().flatten())?;
        match self.orders.as_ref().filter(|orders| orders.iter().any(|&order| order > laplace::MAX_ORDER)) {
            Some(orders) => Err(orders.error(format!("the solver's highest order is {}", laplace::MAX_ORDER))),
            None => Ok(()),
        }
    }

    /// The runs to time for a problem.
    pub fn plan(&self, size: Size, options: &Options) -> sim_config::Result<Plan> {
        let (sources, &Options { leaf_size, translation, .. }) = (size.sources, options);
        let fit = Fit::from(self.fit);
        let numbers = |list: &At<Vec<NonZero<usize>>>| list.iter().map(|number| number.get()).collect::<Vec<_>>();
        let counts = match &self.counts {
            Some(counts) if counts.iter().any(|count| count.get() > sources) => {
                return Err(
                    counts.error(format!("the timed runs take parts of the sources, of which there are {sources}"))
                );
            }
            Some(counts) => numbers(counts),
            None => [1, 2, 3].map(|quarters| (sources.min(DEFAULT_MOST_SOURCES) * quarters).div_ceil(4)).into(),
        };
        let orders = match (&self.orders, fit) {
            (Some(orders), _) => orders.iter().copied().map(Orders::uniform).collect(),
            (None, Fit::Plain) => vec![options.first_orders(size.dimensions)],
            (None, Fit::Refined) => DEFAULT_ORDERS.map(Orders::uniform).into(),
        };
        let leaf_sizes = match (&self.leaf_sizes, fit, leaf_size) {
            (Some(sizes), ..) => numbers(sizes),
            (None, Fit::Plain, Some(size)) => vec![size],
            _ => DEFAULT_LEAF_SIZES.into(),
        };
        // The solver's work grows as `pde_aware` says, whichever model the config asks about.
        let translation = if fit == Fit::Refined { Translation::PdeAware } else { translation };
        let trials = trials(&counts, &orders, &leaf_sizes);
        Ok(Plan { trials, repeats: self.repeats.get(), clock: self.clock.into(), fit, translation })
    }
}

fn emptiness<T>(list: &At<Vec<T>>) -> sim_config::Result<()> {
    if list.is_empty() { Err(list.error(format!("`{}` is empty", list.place.key()))) } else { Ok(()) }
}

/// Every order with every leaf size. The counts take turns, until each has had one.
fn trials(counts: &[usize], orders: &[Orders], leaf_sizes: &[usize]) -> Vec<Trial> {
    let settings = orders.iter().flat_map(|orders| leaf_sizes.iter().map(move |&leaf_size| (orders, leaf_size)));
    let turns = settings.cycle().zip(counts.iter().cycle()).take(counts.len().max(orders.len() * leaf_sizes.len()));
    turns.map(|((orders, leaf_size), &sources)| Trial { sources, leaf_size, orders: orders.clone() }).collect()
}
