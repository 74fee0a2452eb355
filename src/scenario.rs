//! A config that has been checked and turned into a model, with no field allocated yet.

use std::path::Path;
use std::sync::Arc;

use sim_config::{All, Config, Read, Schema};
use sim_core::{Backend, Math, Program, Schedule, Simulation};
use sim_models::{Model, Registration, Registry, Setup};
use sim_store::{Layout, Provenance, Restart};

use crate::case::{self, Origin};
use crate::clock::{Clock, Span, Timing};
use crate::inputs::Hdf5Files;
use crate::ranks::Ranks;
use crate::sections::Sections;
use crate::{Case, Error, Result, units};

/// Sampling the first state would take most of the time of a reset. It serves only warnings, and refusals that the
/// kernels repeat, so a reset looks at one in this many of the cells. A prime keeps them from lining up.
const THINNING: usize = 61;

/// A valid config of a grid model.
///
/// ```
/// use sim::{BackendChoice, Scenario};
///
/// let heat = r#"
///     model = "equations"
///     grid = { cells = [32], spacing = 1 }
///     boundary.x = "periodic"
///     time = { dt = 0.1, steps = 10 }
///     equations.u = "laplace(u)"
///     initial.u = "if(x < 8, 1, 0)"
/// "#;
/// let scenario = Scenario::parse(heat, "heat.toml", &["time.steps=20"])?;
/// let mut case = scenario.start(&*BackendChoice::Reference.open()?)?;
/// case.finish()?;
/// assert_eq!(case.time(), 2.0);
/// assert!((case.field("u")?.sum() - 8.0).abs() < 1e-12);
/// # Ok::<(), sim::Error>(())
/// ```
pub struct Scenario {
    /// How the kernels run. It may be changed before the start.
    pub schedule: Schedule,
    pub(crate) config: Config,
    pub(crate) schema: Schema,
    pub(crate) model: Box<dyn Model>,
    pub(crate) timing: Timing,
    pub(crate) sections: Sections,
    pub(crate) compression: u8,
    /// The fields that frames show.
    shown: Vec<String>,
    pub(crate) registration: Registration,
    pub(crate) setup: Setup,
}

impl Scenario {
    /// Reads a config of a built-in model, and applies `overrides` as `--set` does.
    pub fn load(path: impl AsRef<Path>, overrides: &[&str]) -> Result<Self> {
        Self::new(Config::load(path, &owned(overrides))?, &Registry::built_in())
    }

    /// As [`Scenario::load`], for a text that stands in for the file at `path`.
    pub fn parse(text: &str, path: impl AsRef<Path>, overrides: &[&str]) -> Result<Self> {
        Self::new(Config::parse(text, path, &owned(overrides))?, &Registry::built_in())
    }

    /// Checks a config of any model in `registry`.
    pub fn new(config: Config, registry: &Registry) -> Result<Self> {
        let name = sim_models::chosen_model(&config, registry.names())?;
        let registration = *registry.get(name).expect("the name is one of the registry's");
        let scenario = Self::for_part(config, registration, ([1; 3], 0), 1)?;
        scenario.warn(&[]);
        if let (Span::Time(end), Some(&last)) = (scenario.timing.end, scenario.timing.times.last())
            && !scenario.timing.reaches(last)
        {
            tracing::warn!(
                "output.times goes on to {}, but the run ends at {}",
                units::number(last),
                units::number(end)
            );
        }
        Ok(scenario)
    }

    /// Checks a config again, with other parameters and without a word.
    pub(crate) fn again(config: Config, registration: Registration) -> Result<Self> {
        Self::for_part(config, registration, ([1; 3], 0), THINNING)
    }

    /// Warns of an unstable step, and of the model's doubts but those that are `known`.
    pub(crate) fn warn(&self, known: &[String]) {
        if let Some(dt) = self.timing.dt
            && let Some(stable) = self.model.stable_step().filter(|&stable| dt > stable)
        {
            let (dt, stable) = (units::number(dt), units::number(stable));
            tracing::warn!("time.dt = {dt} is above the estimated limit of stability, {stable}");
        }
        let warnings = self.model.warnings().into_iter();
        warnings.filter(|warning| !known.contains(warning)).for_each(|warning| tracing::warn!("{warning}"));
    }

    /// The grid, fields and kernels.
    pub fn program(&self) -> Arc<Program> {
        self.model.program()
    }

    /// Compiles the kernels, allocates the fields and sets the first state.
    pub fn start(self, backend: &dyn Backend) -> Result<Case> {
        self.survey_first_state()?.tell();
        let mut case = self.start_with(backend, &Ranks::alone(), None)?;
        case.test_condition().map(|()| case)
    }

    /// The same scenario as one `rank` of a grid cut into `parts` sees it.
    pub(crate) fn split(self, parts: [usize; 3], rank: usize) -> Result<Self> {
        if parts == [1; 3] {
            return Ok(self);
        }
        Ok(Self { schedule: self.schedule, ..Self::for_part(self.config, self.registration, (parts, rank), 1)? })
    }

    /// Starts on all `ranks`, afresh or from a saved state.
    pub(crate) fn start_with(
        self,
        backend: &dyn Backend,
        ranks: &Ranks,
        saved: Option<(&Restart, &Layout)>,
    ) -> Result<Case> {
        let (origin, clock) = match saved {
            Some((restart, layout)) => {
                let clock = Clock::restore(self.timing.clone(), restart.moment.step, &restart.moment.scalars);
                (
                    Origin::Restart(restart, layout),
                    clock.ok_or_else(|| Error::Usage("the saved state has no clock".into()))?,
                )
            }
            None => (self.origin()?, Clock::new(self.timing.clone())),
        };
        let simulation = Simulation::with_halo(backend, self.program(), &self.schedule, ranks.halo());
        let mut simulation = ranks.agree(simulation.map_err(Error::from))?;
        if saved.is_none() {
            ranks.agree(self.load_arrays(&mut simulation))?;
        }
        let mut case = Case::new(self, simulation, clock, ranks)?;
        case.start(&origin, ranks).map(|()| case)
    }

    /// Where a fresh run takes its state from.
    pub(crate) fn origin(&self) -> Result<Origin<'static>> {
        Ok(self.initial_file()?.map_or(Origin::Model, Origin::File))
    }

    /// The description of the output, were it run on `backend`.
    pub(crate) fn layout(&self, backend: &dyn Backend) -> Layout {
        let provenance = Provenance {
            model: self.registration.name.into(),
            config: self.config.resolved(&self.schema),
            version: env!("CARGO_PKG_VERSION").into(),
            backend: backend.name().into(),
            device: backend.device_name(),
            math: if self.schedule.math == Math::Fast { "fast" } else { "exact" }.into(),
        };
        Layout {
            provenance,
            grid: self.setup.grid.clone(),
            curvilinear: self.model.is_curvilinear(),
            moving_window: self.model.window_offset().is_some(),
            precision: self.setup.precision,
            fields: self.shown.clone(),
            units: self.model.datasets().into_iter().map(|dataset| (dataset.name, dataset.units)).collect(),
            state: [self.state(), case::first_state_names(&*self.model)].concat(),
            diagnostics: case::diagnostic_names(&*self.model),
        }
    }

    pub(crate) fn shown(&self) -> &[String] {
        &self.shown
    }

    pub(crate) fn state(&self) -> Vec<String> {
        self.model.datasets().into_iter().filter(|dataset| dataset.is_state).map(|dataset| dataset.name).collect()
    }

    fn for_part(
        config: Config,
        registration: Registration,
        (parts, rank): ([usize; 3], usize),
        thinning: usize,
    ) -> Result<Self> {
        let (name, schema) = (registration.name, Schema::merge([registration.schema(), driver_schema()]));
        let ((), sections, mut plan) =
            (config.check(&schema), config.read::<Sections>(), registration.read(&config)).all()?;
        plan.setup.grid = plan.setup.grid.split(parts, rank)?;
        match &sections.time {
            Some(time) => time.describe_to(&mut plan.setup),
            None if plan.needs_time => {
                let remedy = "add the table [time], with `dt` or `cfl`, and `end` or `steps`";
                return Err(config.lacks("time").help(remedy).into());
            }
            None => {}
        }
        plan.setup.asked_fields = sections.output.fields.iter().flatten().map(|name| name.value.clone()).collect();
        plan.setup.thinning = thinning;
        plan.setup.files = Arc::new(Hdf5Files);

        let setup = plan.setup.clone();
        let model = plan.build(&config);
        let timing = sections.timing(model.as_ref().ok().and_then(|model| model.fixed_step()));
        let (mut model, timing, compression) = (model, timing, sections.output.compression()).all()?;
        let datasets: Vec<_> = model.datasets().into_iter().map(|dataset| dataset.name).collect();
        let (shown, mut schedule, ..) = (
            sections.output.shown(&datasets, &model.optional_datasets()),
            crate::schedule::resolve(&sections.schedule, &model.program()),
            sections.time.as_ref().map_or(Ok(()), |time| time.check(&mut *model, name)),
            sim_store::check_field_names(&datasets).map_err(|cause| config.error_at(name, cause)),
            sim_store::check_diagnostic_names(&case::diagnostic_names(&*model))
                .map_err(|cause| config.error_at("diagnostics", cause)),
        )
            .all()?;
        schedule.math = setup.math;
        Ok(Self { schedule, config, schema, model, timing, sections, compression, shown, registration, setup })
    }
}

/// The keys that the driver adds to those of every grid model.
pub(crate) fn driver_schema() -> Schema {
    Sections::schema()
}

pub(crate) fn owned(texts: &[&str]) -> Vec<String> {
    texts.iter().map(|&text| text.into()).collect()
}
