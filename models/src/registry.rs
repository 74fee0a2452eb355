//! The models that a config can name.

use sim_config::schema::{Key, Table, Variant};
use sim_config::{All, At, Config, Read, Result, Schema};

use crate::initial::InitialSection;
use crate::{Model, Setup};

/// A [`Model`] that can be built from a config.
pub trait Physics: Model + Sized + 'static {
    /// The value of `model` that selects it.
    const NAME: &'static str;

    /// Its top-level keys, as a [`section!`](sim_config::section). It may add keys to `[grid]` and `[time]` too.
    type Keys: Read;

    /// Its keys in `[initial]`. The keys `file` and `frame` come for free.
    type Initial: Read;

    /// Whether a config with these keys needs `[time]`. Without that table a run writes only its first state.
    fn needs_time(_keys: &Self::Keys) -> bool {
        true
    }

    /// Checks what the types of the keys cannot, and records the program. `initial` is `None` if a file gives it.
    ///
    /// It must do no work in proportion to the grid, since `sim check` calls it too.
    fn build(config: &Config, setup: &Setup, keys: Self::Keys, initial: Option<At<Self::Initial>>) -> Result<Self>;
}

/// A list of models.
pub struct Registry(Vec<Registration>);

impl Registry {
    /// The models of this crate.
    pub fn built_in() -> Self {
        let mut registry = Self(Vec::new());
        registry.add::<crate::phasefield::PhaseField>();
        registry.add::<crate::euler::Euler>();
        registry.add::<crate::euler::FluxDerivatives>();
        registry.add::<crate::shallow_water::ShallowWater>();
        registry.add::<crate::equations::Equations>();
        registry
    }

    /// Adds a model, in place of any other of its name.
    pub fn add<P: Physics>(&mut self) -> &mut Self {
        self.0.retain(|known| known.name != P::NAME);
        self.0.push(Registration { name: P::NAME, schema: schema::<P>, read: read::<P> });
        self
    }

    /// The names of the models.
    pub fn names(&self) -> impl Iterator<Item = &'static str> {
        self.0.iter().map(|registration| registration.name)
    }

    /// The model of this name.
    #[doc(hidden)]
    pub fn get(&self, name: &str) -> Option<&Registration> {
        self.0.iter().find(|registration| registration.name == name)
    }
}

/// One model of a [`Registry`].
#[doc(hidden)]
#[derive(Clone, Copy)]
pub struct Registration {
    pub name: &'static str,
    schema: fn() -> Schema,
    read: fn(&Config) -> Result<Plan>,
}

impl Registration {
    /// The keys of every grid model, and this one's own.
    pub fn schema(&self) -> Schema {
        (self.schema)()
    }

    /// Reads those keys.
    pub fn read(&self, config: &Config) -> Result<Plan> {
        (self.read)(config)
    }
}

type Build = dyn FnOnce(&Config, &Setup) -> Result<Box<dyn Model>>;

/// A model whose keys have been read. The driver completes the setup before building it.
#[doc(hidden)]
pub struct Plan {
    pub setup: Setup,
    pub needs_time: bool,
    build: Box<Build>,
}

impl Plan {
    pub fn build(self, config: &Config) -> Result<Box<dyn Model>> {
        (self.build)(config, &self.setup)
    }
}

fn schema<P: Physics>() -> Schema {
    Schema::merge([model_key(P::NAME), Setup::schema(), P::Keys::schema(), InitialSection::<P::Initial>::schema()])
}

fn read<P: Physics>(config: &Config) -> Result<Plan> {
    let (mut setup, keys, section) =
        (Setup::read(config), config.read::<P::Keys>(), config.read::<InitialSection<P::Initial>>()).all()?;
    let (initial, arrays, file) = section.into_parts();
    (setup.initial_arrays, setup.initial_file) = (arrays, file);
    let needs_time = P::needs_time(&keys);
    let build =
        |config: &Config, setup: &Setup| Ok(Box::new(P::build(config, setup, keys, initial)?) as Box<dyn Model>);
    Ok(Plan { setup, needs_time, build: Box::new(build) })
}

/// Which of `names` the key `model` gives.
#[doc(hidden)]
pub fn chosen_model(config: &Config, names: impl IntoIterator<Item = &'static str>) -> Result<&'static str> {
    let names: Vec<_> = names.into_iter().collect();
    let Some(value) = config.get("model") else {
        let remedy = format!("set `model` to {}, above the first [table]", sim_config::listed(&names, "or"));
        return Err(config.lacks("model").help(remedy));
    };
    sim_config::declare::choose(&choice(names), value)
}

fn choice(names: impl IntoIterator<Item = &'static str>) -> Schema {
    let variant = |name| Variant { name, description: String::new(), table: Table::default() };
    Schema::Choice(names.into_iter().map(variant).collect())
}

/// The schema of the key `model` alone, for a model of this name.
fn model_key(name: &'static str) -> Schema {
    let description = "What to simulate.".into();
    let key = Key { name: "model", description, schema: choice([name]), default: None, required: true };
    Schema::Table(Table { keys: vec![key], ..Table::default() })
}
