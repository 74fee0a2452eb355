//! The fast multipole method on arrays in memory: the field of point charges, and what computing it will cost.
//!
//! Both functions take the keys of a config's `[fmm]` table, and give the bits that `sim run` writes.

// The rest is the model `fmm`: its config, and what a job does with it. The work itself is in `sim_fmm`.
mod arrays;
mod calibration;
mod input;
mod keys;
mod memory;
mod options;
pub(crate) mod output;
mod report;
mod stored;
mod study;
mod work;

use sim_config::{All, At, Config, Read, Result, Schema};

pub use self::arrays::{Cost, Field, Points, cost, laplace};
use self::input::Input;
use self::keys::{CalibrateKeys, Keys, MathKey, ModelKey, PrecisionKey};
use self::options::{Given, Options};
pub use self::output::Dataset;
pub(crate) use self::work::Processor;

/// The value of `model` that selects it.
pub(crate) const NAME: &str = "fmm";

pub(crate) fn schema() -> Schema {
    Keys::schema()
}

/// Whether a config is of this model. If it names none that exists, the message lists them all.
pub(crate) fn is_chosen(config: &Config, registry: &sim_models::Registry) -> Result<bool> {
    Ok(sim_models::chosen_model(config, registry.names().chain([NAME]))? == NAME)
}

/// A valid config of the model. Its particles have not been read or drawn yet.
pub(crate) struct Fmm {
    config: Config,
    input: Input,
    options: Options,
    calibrate: Option<At<CalibrateKeys>>,
}

impl Fmm {
    pub fn new(config: Config) -> Result<Self> {
        let ((), keys) = (config.check(&schema()), config.read::<Keys>()).all()?;
        let Keys {
            model: ModelKey::Fmm,
            precision: PrecisionKey::F64,
            math: MathKey::Exact,
            seed,
            particles,
            fmm,
            calibrate,
        } = keys;
        let (input, _) =
            (Input::new(particles, seed), calibrate.as_ref().map(|keys| keys.check()).transpose()).all()?;
        let given = Given { radii: input.has_radii(), charges: input.has_charges(), calibrate: calibrate.is_some() };
        Ok(Self { config, input, options: Options::new(&fmm, given)?, calibrate })
    }

    pub fn config(&self) -> &Config {
        &self.config
    }
}
