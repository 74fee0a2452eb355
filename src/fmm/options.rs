//! The `[fmm]` table, checked.

use std::num::NonZero;

use sim_config::{All, At, Either, Result};
use sim_fmm::laplace::{self, Tolerance};
use sim_fmm::{ListOptions, Orders, Partition, Translation, TreeOptions};

use super::calibration::Timings;
use super::keys::FmmKeys;

/// The highest order that is priced. Costs then stay far from overflow.
const MAX_ORDER: usize = 10_000;

/// What a problem has beside its points.
#[derive(Clone, Copy)]
pub(super) struct Given {
    pub radii: bool,
    pub charges: bool,
    pub calibrate: bool,
}

/// What decides the length of the expansions.
pub(super) enum Truncation {
    Orders(Orders),
    Tolerance(Tolerance),
}

pub(super) struct Options {
    /// `None` for the cheapest.
    pub leaf_size: Option<usize>,
    /// Apart from the leaf size.
    pub tree: TreeOptions,
    pub lists: ListOptions,
    pub translation: Translation,
    pub truncation: Truncation,
    pub writes_potential: bool,
    pub gradient: bool,
    /// Whether the Laplace FMM runs on all the particles.
    pub solves: bool,
    pub partitions: Option<usize>,
    pub saved: Option<At<Timings>>,
}

impl Options {
    pub fn new(keys: &At<FmmKeys>, given: Given) -> Result<Self> {
        let writes_potential = keys.potential.as_ref().map_or(given.charges, |asked| asked.value);
        let gradient = keys.gradient.value;
        let solves = writes_potential || gradient || given.calibrate;
        let (lists, partitions, saved, tree, truncation, ()) = (
            keys.list_options(),
            keys.partitions(),
            keys.saved_timings(given.calibrate),
            tree_options(keys, given),
            truncation(keys, solves),
            keys.require_charges(given),
        )
            .all()?;
        let leaf_size = if let Either::Left(size) = keys.max_particles_in_box { Some(size.get()) } else { None };
        let translation = keys.translation.into();
        Ok(Self {
            leaf_size,
            tree,
            lists,
            translation,
            truncation,
            writes_potential,
            gradient,
            solves,
            partitions,
            saved,
        })
    }

    /// The orders that were given, or that a tolerance tries first.
    pub fn first_orders(&self, dimensions: usize) -> Orders {
        match &self.truncation {
            Truncation::Orders(orders) => orders.clone(),
            Truncation::Tolerance(wanted) => Orders::uniform(wanted.first_order(dimensions, self.lists, self.gradient)),
        }
    }

    pub fn tolerance(&self) -> Option<f64> {
        if let Truncation::Tolerance(tolerance) = self.truncation { Some(tolerance.get()) } else { None }
    }
}

fn tree_options(keys: &At<FmmKeys>, given: Given) -> Result<TreeOptions> {
    if given.radii && keys.stick_out_factor.is_none() {
        let missing = keys.error("targets with radii need `fmm.stick_out_factor`");
        return Err(
            missing.help("it is how far a ball may overhang its box, as a share of the half width; 0.15 is usual")
        );
    }
    let stick_out_factor = keys.stick_out_factor.map_or(0.0, |factor| factor.0);
    Ok(TreeOptions { max_particles_in_box: 1, stick_out_factor, extent_norm: keys.extent_norm.into() })
}

fn truncation(keys: &At<FmmKeys>, solves: bool) -> Result<Truncation> {
    if let Some(wanted) = &keys.tolerance {
        return Tolerance::new(wanted.0).map(Truncation::Tolerance).map_err(|error| wanted.error(error.to_string()));
    }
    let order = keys.order.as_ref().ok_or_else(|| keys.error("`fmm.order` is missing"))?;
    let orders = match &order.value {
        Either::Left(order) => Orders::uniform(*order),
        Either::Right(orders) => Orders::by_level(orders.clone()).map_err(|error| order.error(error.to_string()))?,
    };
    let (limit, of) = if solves { (laplace::MAX_ORDER, "Laplace FMM") } else { (MAX_ORDER, "cost model") };
    if orders.highest() > limit {
        return Err(order.error(format!("the highest order of the {of} is {limit}, not {}", orders.highest())));
    }
    Ok(Truncation::Orders(orders))
}

impl FmmKeys {
    fn require_charges(&self, given: Given) -> Result<()> {
        let results = [("potential", self.potential.as_ref()), ("gradient", Some(&self.gradient))];
        match results.into_iter().find_map(|(name, asked)| Some((name, asked.filter(|asked| asked.value)?))) {
            Some((name, asked)) if !given.charges => Err(asked
                .error(format!("a {name} needs charges"))
                .help("give `particles.charges`: a number, a distribution or a file")),
            _ => Ok(()),
        }
    }

    fn list_options(&self) -> Result<ListOptions> {
        let check = |options: ListOptions| options.check(self.extent_norm.into()).map_err(|error| error.to_string());
        let mut options = ListOptions { well_sep_is_n_away: self.well_sep_is_n_away.value, ..ListOptions::default() };
        check(options).map_err(|cause| self.well_sep_is_n_away.error(cause))?;
        options.from_sep_smaller_crit = self.from_sep_smaller_crit.value.into();
        options.from_sep_smaller_min_nsources = self.from_sep_smaller_min_nsources;
        check(options).map_err(|cause| self.from_sep_smaller_crit.error(cause))?;
        Ok(options)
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
