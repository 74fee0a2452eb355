//! The model `fmm`: its config, and what a job does with it. The work itself is in `sim_fmm`.

mod calibration;
mod input;
mod keys;
mod memory;
pub(crate) mod output;
mod report;
mod stored;
mod study;
mod work;

use std::num::NonZero;

use sim_config::{All, At, Config, Either, Read, Result, Schema};
use sim_fmm::{ListOptions, Orders, Partition, Translation, TreeOptions, laplace};

use self::calibration::Timings;
use self::input::Input;
use self::keys::{CalibrateKeys, FmmKeys, Keys, MathKey, ModelKey, PrecisionKey};
pub(crate) use self::work::Processor;

/// The value of `model` that selects it.
pub(crate) const NAME: &str = "fmm";

/// The highest order that is priced. Costs then stay far from overflow.
const MAX_ORDER: usize = 10_000;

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
    /// `None` for the cheapest.
    leaf_size: Option<usize>,
    /// Apart from the leaf size.
    tree: TreeOptions,
    lists: ListOptions,
    translation: Translation,
    orders: Orders,
    writes_potential: bool,
    partitions: Option<usize>,
    saved: Option<At<Timings>>,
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
        let (input, lists, partitions, saved, _) = (
            Input::new(particles, seed),
            fmm.list_options(),
            fmm.partitions(),
            fmm.saved_timings(calibrate.is_some()),
            calibrate.as_ref().map(|keys| keys.check()).transpose(),
        )
            .all()?;
        let writes_potential = fmm.potential.as_ref().map_or(input.has_charges(), |asked| asked.value);
        let charges = match &fmm.potential {
            Some(asked) if asked.value && !input.has_charges() => Err(asked
                .error("a potential needs charges")
                .help("give `particles.charges`: a number, a distribution or a file")),
            _ => Ok(()),
        };
        let (tree, orders, ()) =
            (tree_options(&fmm, &input), fmm.orders(writes_potential || calibrate.is_some()), charges).all()?;
        let leaf_size = if let Either::Left(size) = fmm.max_particles_in_box { Some(size.get()) } else { None };
        let translation = fmm.translation.into();
        Ok(Self {
            config,
            input,
            leaf_size,
            tree,
            lists,
            translation,
            orders,
            writes_potential,
            partitions,
            saved,
            calibrate,
        })
    }

    pub fn config(&self) -> &Config {
        &self.config
    }

    /// Whether the Laplace FMM runs on all the particles.
    fn solves(&self) -> bool {
        self.writes_potential || self.calibrate.is_some()
    }
}

fn tree_options(keys: &At<FmmKeys>, input: &Input) -> Result<TreeOptions> {
    if input.has_radii() && keys.stick_out_factor.is_none() {
        let missing = keys.error("targets with radii need `fmm.stick_out_factor`");
        return Err(
            missing.help("it is how far a ball may overhang its box, as a share of the half width; 0.15 is usual")
        );
    }
    let stick_out_factor = keys.stick_out_factor.map_or(0.0, |factor| factor.0);
    Ok(TreeOptions { max_particles_in_box: 1, stick_out_factor, extent_norm: keys.extent_norm.into() })
}

impl FmmKeys {
    fn list_options(&self) -> Result<ListOptions> {
        let check = |options: ListOptions| options.check(self.extent_norm.into()).map_err(|error| error.to_string());
        let mut options = ListOptions { well_sep_is_n_away: self.well_sep_is_n_away.value, ..ListOptions::default() };
        check(options).map_err(|cause| self.well_sep_is_n_away.error(cause))?;
        options.from_sep_smaller_crit = self.from_sep_smaller_crit.value.into();
        options.from_sep_smaller_min_nsources = self.from_sep_smaller_min_nsources;
        check(options).map_err(|cause| self.from_sep_smaller_crit.error(cause))?;
        Ok(options)
    }

    fn orders(&self, solves: bool) -> Result<Orders> {
        let orders = match &self.order.value {
            Either::Left(order) => Orders::uniform(*order),
            Either::Right(orders) => {
                Orders::by_level(orders.clone()).map_err(|error| self.order.error(error.to_string()))?
            }
        };
        let (limit, of) = if solves { (laplace::MAX_ORDER, "Laplace FMM") } else { (MAX_ORDER, "cost model") };
        if orders.highest() > limit {
            return Err(self
                .order
                .error(format!("the highest order of the {of} is {limit}, not {}", orders.highest())));
        }
        Ok(orders)
    }

    fn partitions(&self) -> Result<Option<usize>> {
        match &self.partitions {
            Some(pieces) if pieces.get() > Partition::MAX_PIECES => {
                Err(pieces.error(format!("`fmm.partitions` must be at most {}", Partition::MAX_PIECES)))
            }
            pieces => Ok(pieces.as_deref().copied().map(NonZero::get)),
        }
    }

    fn saved_timings(&self, calibrates: bool) -> Result<Option<At<Timings>>> {
        let Some(path) = &self.calibration else { return Ok(None) };
        if calibrates {
            return Err(path
                .error("`fmm.calibration` and `[calibrate]` exclude each other")
                .help("remove one of them"));
        }
        Ok(Some(At { value: Timings::read(path)?, place: path.place.clone() }))
    }
}
