//! Polycrystals, as docs/grains-method.md describes them: each cell stores only the few grains that are in it.

mod catalogue;
pub(super) mod census;
pub(super) mod keys;
mod map;
mod nucleation;
pub(super) mod orientation;
mod painting;
mod rules;
mod slots;
mod voronoi;

use sim_config::{At, Mistakes, Result};
use sim_core::{Expr, Field, Listing};

use super::alloy::Alloy;
use super::initial::InitialKeys;
use super::keys::AlloyKeys;
use crate::Setup;
use catalogue::Catalogue;
pub(super) use catalogue::Columns;
use keys::{GrainKeys, MisorientationKeys};
pub(super) use nucleation::Nucleation;
use nucleation::Population;
pub(super) use painting::Painting;
pub(super) use rules::check_keys;
pub(super) use slots::{Cell, Slots};

/// The cells that the host holds at a time.
const SLAB_CELLS: usize = 1 << 18;
/// In degrees. No two cubic crystals differ by more.
const GREATEST_MISORIENTATION: f64 = 62.8;
/// The datasets of a grain's colour.
pub(super) const COLORS: [&str; 3] = ["ipf_red", "ipf_green", "ipf_blue"];

/// How the boundaries within a phase depend on the angle between its grains.
pub(super) struct Misorientation {
    /// In radians.
    pub high_angle: f64,
    pub changes_mobility: bool,
    pub settle_steps: f64,
    pub quaternions: Columns<4>,
}

/// What a model knows of its grains before it runs.
pub(super) struct Grains {
    pub slots: Slots,
    /// Each grain's R, row by row, if any front is anisotropic.
    pub rotations: Option<Columns<9>>,
    pub misorientation: Option<Misorientation>,
    /// Unless a file gives the first state.
    pub painting: Option<Painting>,
    pub warnings: Vec<String>,
    catalogue: Catalogue,
    /// The ids from here on are those of seeds.
    first_seed: usize,
    populations: Vec<Population>,
    nucleation_every_steps: u64,
    periodic: [bool; 3],
}

/// The rest of the model, as far as grains depend on it.
#[derive(Clone, Copy)]
pub(super) struct Surroundings<'a> {
    pub setup: &'a Setup,
    pub keys: &'a AlloyKeys,
    pub alloy: &'a Alloy,
    pub periodic: [bool; 3],
    pub dt: f64,
    /// A θ of the first state.
    pub theta: f64,
}

impl Grains {
    /// Deals the ids: to a file's grains or a map's, then to those of each shape, and then to the seeds.
    pub fn new(keys: &GrainKeys, initial: Option<&At<InitialKeys>>, around: Surroundings) -> Result<Self> {
        let (Surroundings { setup, alloy, periodic, .. }, mut catalogue) = (around, Catalogue::new());
        setup.initial_file.iter().try_for_each(|file| catalogue.inherit(file, &*setup.files, alloy))?;
        let painting = initial.map(|initial| {
            let drawn = (initial.grain_map.as_deref(), initial.shapes.as_deref().unwrap_or_default());
            Painting::new(drawn, setup, alloy, periodic, &mut catalogue)
        });
        let (painting, has_window) = (painting.transpose()?, around.keys.window.is_some());
        let first_seed = catalogue.rows().len();
        let population = |keys| Population::new(keys, alloy, &setup.grid, has_window, &mut catalogue);
        let populations = Mistakes::collect(keys.nucleation.iter().map(population))?;

        let doubts = populations.iter().zip(&keys.nucleation).filter_map(|(own, keys)| own.doubt(keys, alloy));
        let rotations = |grain: &catalogue::Grain| {
            <[f64; 9]>::try_from(orientation::matrix(grain.orientation).as_flattened()).expect("it has nine entries")
        };
        let misorientation = keys.misorientation.as_ref().map(|keys| Misorientation::new(keys, &catalogue, around));
        let slots = Slots::new(keys, alloy, &catalogue, setup.grid.dimensions(), setup.precision)?;
        setup.initial_file.iter().try_for_each(|file| slots.check_fit(file, &*setup.files))?;
        Ok(Self {
            slots,
            rotations: alloy.fronts().any(|front| front.anisotropy != 0.0).then(|| catalogue.columns(rotations)),
            misorientation: misorientation.transpose()?,
            warnings: rules::doubt_of_triple_penalty(alloy)
                .into_iter()
                .chain(painting.iter().flat_map(|own| own.doubts.clone()))
                .chain(doubts)
                .collect(),
            nucleation_every_steps: keys.nucleation_every_steps.get(),
            painting,
            catalogue,
            first_seed,
            populations,
            periodic,
        })
    }

    /// `grain` and `boundary`.
    pub fn quantities(&self, phi: Field) -> [(String, Expr); 2] {
        let cell = self.slots.read(phi, [0; 3]);
        let squares = Expr::dot(&cell.fractions, &cell.fractions) + cell.melt.square();
        [("grain".into(), cell.melt.gt(cell.fractions[0]).select(0.0, cell.ids[0])), ("boundary".into(), 1.0 - squares)]
    }

    /// The values of [`COLORS`], for the last of the grid's axes.
    pub fn colors(&self, phi: Field, dimensions: usize) -> [Expr; 3] {
        let [(_, id), _] = self.quantities(phi);
        let colors = self.catalogue.columns(|grain| orientation::orientation_color(grain.orientation, dimensions - 1));
        colors.of(id).map(|channel| id.gt(0.0).select(channel, 1.0))
    }

    /// What the step relies on in a cell, each with what is wrong otherwise.
    pub fn checks(&self, phi: Field) -> Vec<(Expr, String)> {
        let (Cell { ids, fractions, .. }, last) = (self.slots.read(phi, [0; 3]), self.catalogue.rows().len() - 1);
        let of_slot = |slot: usize| {
            let (id, phi) = (ids[slot], fractions[slot]);
            let is_known = id.floor().equals(id) & id.ge(0.0) & id.le(last as f64);
            let is_new = id.equals(0.0) | !Expr::any(ids[..slot].iter().map(|earlier| earlier.equals(id)));
            let is_paired = (id.gt(0.0) & phi.gt(0.0)) | (id.equals(0.0) & phi.equals(0.0));
            [
                (is_known, format!("`slot_id_{slot}` is not the id of a grain")),
                (is_new, format!("`slot_id_{slot}` repeats an earlier slot's")),
                (is_paired, format!("`slot_phi_{slot}` is not above 0 for a grain, or not 0 for the id 0")),
                (phi.le(fractions[slot.saturating_sub(1)]), format!("`slot_phi_{slot}` is above the slot's before it")),
            ]
        };
        (0..self.slots.count).flat_map(of_slot).collect()
    }

    /// The phase and the orientation of each id, for the output.
    pub fn listings(&self, alloy: &Alloy) -> [Listing; 2] {
        self.catalogue.listings(alloy.phase_names()[..alloy.melt()].into())
    }
}

impl Misorientation {
    fn new(keys: &MisorientationKeys, catalogue: &Catalogue, around: Surroundings) -> Result<Self> {
        if keys.high_angle.0 > GREATEST_MISORIENTATION {
            let cause = format!("no cubic crystals differ by more than {GREATEST_MISORIENTATION} degrees");
            return Err(keys.high_angle.error(cause).help("15 is usual"));
        }
        let boundaries = around.alloy.interfaces.iter().filter(|pair| pair.between[0] == pair.between[1]);
        let slowest = boundaries.map(|pair| pair.tau_at(around.theta) / pair.energy).fold(0.0, f64::max);
        let to_settle = (around.alloy.epsilon.powi(2) * slowest / around.dt).round();
        Ok(Self {
            high_angle: keys.high_angle.0.to_radians(),
            changes_mobility: keys.mobility,
            settle_steps: keys.settle_steps.map_or(to_settle, |steps| steps as f64),
            quaternions: catalogue.columns(|grain| grain.orientation),
        })
    }
}

fn solid_named(name: &At<String>, alloy: &Alloy) -> Result<usize> {
    match alloy.phase_named(name)? {
        melt if melt == alloy.melt() => Err(name.error(format!("`{}` is the melt, which has no grains", name.value))),
        solid => Ok(solid),
    }
}
