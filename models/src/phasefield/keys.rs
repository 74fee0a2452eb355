//! The keys of a phase-field config.

use std::num::NonZero;
use std::path::PathBuf;

use sim_config::{At, Either, Entries, Formula, Name, NonNegative, Positive, choice, section, tagged};

use super::grains::keys::{GrainKeys, OrientationKey, TessellationKeys};
use crate::Boundaries;

/// One angle in 2D, and three in 3D.
pub type Angles = At<Either<f64, Vec<f64>>>;
pub type Numbers = At<Vec<f64>>;

section! {
    /// Solidification of an alloy, with any number of phases and components.
    pub struct Keys {
        /// What happens at the ends of each axis.
        pub boundary: At<Boundaries<SideKind>>,
        /// The alloy and its temperature.
        pub phasefield: At<AlloyKeys>,
    }
}

tagged! {
    /// A side of the grid.
    #[derive(Clone, Debug)]
    pub enum SideKind by "kind" {
        /// A wall that nothing crosses, and that interfaces meet at right angles.
        NoFlux = "no_flux",
        /// A reservoir of melt at `mu_far`, at the upper end of the last axis.
        Melt = "melt",
    }
}

section! {
    /// The alloy and its temperature.
    pub struct AlloyKeys {
        /// The name of the liquid phase. Only with `grains` may there be none.
        pub melt: Option<At<String>>,
        /// The names of the independent components, of which the alloy has one more. `alloy` gives them instead.
        pub components: Option<At<Vec<At<Name>>>>,
        /// A real alloy, whose free energies come from a CALPHAD database. All units are then SI.
        pub alloy: Option<At<RealAlloyKeys>>,
        /// Lets each solid have any number of grains. `melt` and `components` are then optional.
        pub grains: Option<GrainKeys>,
        /// An interface is 2.47 times this wide. Use at least three spacings.
        pub epsilon: Positive,
        /// The energy that keeps third phases out of the interface between two.
        pub triple_penalty: NonNegative = 0,
        /// The chemical potentials at the start and in the reservoir. They are zero unless given.
        pub mu_far: Option<Numbers>,
        /// The melt's concentrations at the upper end of the last axis at the start, from which `mu_far` follows.
        pub melt_composition: Option<Numbers>,
        /// Whether a current cancels the solute that a wide interface would trap.
        pub anti_trapping: bool = true,
        /// The strength of a random force within interfaces. Its effect fades as the time step shrinks.
        pub noise: NonNegative = 0,
        /// The strength of a random force within interfaces whose effect depends on neither step nor spacing.
        pub white_noise: NonNegative = 0,
        /// The imposed temperature, or with `heat` the first one: a table, or an expression that may use `liquidus`.
        pub temperature: At<Either<TemperatureKeys, Formula>> = {},
        /// Lets latent heat and cooling set the temperature.
        pub heat: Option<At<HeatKeys>>,
        /// Moves the grid along its last axis with the front.
        pub window: Option<At<WindowKeys>>,
        /// The interfaces, one for each pair of phases.
        pub interfaces: At<Vec<At<InterfaceKeys>>> = [],
        /// The interface of each pair that is not listed.
        pub interface_defaults: Option<InterfaceDefaults>,
        /// The phases, the melt among them.
        pub phases: At<Vec<At<PhaseKeys>>>,
    }
    at_most_one(mu_far | melt_composition)
}

section! {
    /// An alloy of a CALPHAD database.
    pub struct RealAlloyKeys {
        /// A path ending in .tdb, or the name of a shipped database: al-zn or pb-sn.
        pub database: At<Either<ShippedDatabase, PathBuf>>,
        /// The element that makes up the rest.
        pub solvent: At<String>,
        /// The mole fraction of each solute.
        pub mole_fractions: Option<At<Entries<Positive>>>,
        /// The weight percent of each solute.
        pub weight_percent: Option<At<Entries<Positive>>>,
        /// The volume of a mole of atoms in m³, the same in all phases.
        pub molar_volume: At<Positive>,
    }
    one_of(mole_fractions | weight_percent)
}

choice! {
    /// In the order of [`sim_calphad::SHIPPED`].
    pub enum ShippedDatabase {
        /// Aluminium and zinc: LIQUID, FCC_A1 and HCP_A3.
        AlZn = "al-zn",
        /// Lead and tin: LIQUID, FCC_A1 and BCT_A5.
        PbSn = "pb-sn",
    }
}

section! {
    /// The balance of heat.
    pub struct HeatKeys {
        /// The heat capacity per volume, in J/(m³ K).
        pub capacity: Positive,
        /// The heat that is drawn from each volume, in W/m³: an expression of t, the position and the state, such as
        /// `h * (mean(temperature) - 300)`.
        pub extraction: Formula = 0,
        /// The thermal conductivity, in W/(m K). Without it the whole grid has one temperature.
        pub conductivity: Option<At<Positive>>,
    }
}

section! {
    /// The temperature is `at_origin + gradient * (z - velocity * t) - cooling_rate * t`, where z is the last axis.
    pub struct TemperatureKeys {
        /// The temperature at z = 0 and t = 0. It is `reference` unless given.
        pub at_origin: Option<f64>,
        /// Its rise per length along the last axis.
        pub gradient: At<f64> = 0,
        /// The speed at which the isotherms move along the last axis.
        pub velocity: f64 = 0,
        /// Its fall per time, everywhere.
        pub cooling_rate: f64 = 0,
        /// The temperature from which slopes and undercooling count. With `alloy`, 0 stands for the liquidus.
        pub reference: f64 = 0,
    }
}

section! {
    /// Moves the grid up by one layer whenever solid has reached a height.
    pub struct WindowKeys {
        /// Steps between checks. The front must move less than one cell in that time.
        pub every_steps: NonZero<u64>,
        /// The height, in the grid as it starts, whose layer is checked.
        pub trigger_height: At<f64>,
    }
}

section! {
    /// A phase with the free energy `(c - composition)² / (2 susceptibility) + free_energy`.
    pub struct PhaseKeys {
        /// Its name in shapes, interfaces and the output.
        pub name: At<Name>,
        /// The diffusivity of every component in it. It is needed if there are any.
        pub diffusivity: Option<At<NonNegative>>,
        /// Its name in the database of `alloy`, which then gives its free energy.
        pub calphad: Option<At<String>>,
        /// The concentrations at which its free energy is least, at the reference temperature.
        pub composition: Option<Numbers>,
        /// Their change per degree. It is zero unless given.
        pub composition_slope: Option<Numbers>,
        /// The symmetric, positive-definite matrix dc/dmu at the reference temperature.
        pub susceptibility: Option<At<Vec<Numbers>>>,
        /// Its change per degree. It is zero unless given.
        pub susceptibility_slope: Option<At<Vec<Numbers>>>,
        /// Its least free energy, at the reference temperature.
        pub free_energy: At<f64> = 0,
        /// That energy's change per degree.
        pub free_energy_slope: At<f64> = 0,
        /// The `rotation` of its interface with the melt.
        pub orientation: Option<Angles>,
    }
}

impl PhaseKeys {
    /// It is 0 where there is nothing to diffuse.
    pub(super) fn diffusivity(&self) -> f64 {
        self.diffusivity.as_ref().map_or(0.0, |given| given.0)
    }
}

section! {
    /// The interface between two phases.
    pub struct InterfaceKeys {
        /// The names of the two phases. With `grains`, one name twice stands for the boundaries within that solid.
        pub between: At<[At<String>; 2]>,
        /// Its energy per area. It is that of `interface_defaults` unless given.
        pub energy: Option<Positive>,
        /// Speed is driving force over tau. Unless given here or in `interface_defaults`, it keeps local equilibrium.
        pub tau: Option<Positive>,
        /// Speed per undercooling against the melt, in m/(s K), which adds to the derived tau. Infinite unless given.
        pub kinetic_coefficient: Option<At<Positive>>,
        /// The strength of cubic anisotropy, below 1/15.
        pub anisotropy: At<NonNegative> = 0,
        /// The crystal's rotation in degrees: counter-clockwise in 2D, and about x, then y, then z in 3D.
        pub rotation: Option<Angles>,
    }
    at_most_one(tau | kinetic_coefficient)
}

section! {
    /// The interface of each pair that is not listed.
    pub struct InterfaceDefaults {
        /// Its energy per area.
        pub energy: Positive,
        /// Speed is driving force over tau. Unless given, it keeps local equilibrium.
        pub tau: Option<Positive>,
        /// Speed per undercooling against the melt, in m/(s K), which adds to the derived tau. Infinite unless given.
        pub kinetic_coefficient: Option<At<Positive>>,
        /// The strength of cubic anisotropy, below 1/15.
        pub anisotropy: At<NonNegative> = 0,
        /// The crystal's rotation in degrees, unless a phase's `orientation` gives it.
        pub rotation: Option<Angles>,
    }
    at_most_one(tau | kinetic_coefficient)
}

tagged! {
    /// A region that is painted with solid.
    pub enum ShapeKeys by "shape" {
        /// A layer of random grains, of each solid in turn.
        Voronoi(VoronoiKeys) = "voronoi",
        /// A box.
        Box(BoxKeys) = "box",
        /// A sphere, or a disc in 2D.
        Sphere(SphereKeys) = "sphere",
        /// A repeating row of boxes along x.
        Lamellae(LamellaeKeys) = "lamellae",
        /// A box full of Voronoi cells, each a grain of a polycrystal.
        Grains(TessellationKeys) = "grains",
    }
}

section! {
    /// A layer of random grains.
    pub struct VoronoiKeys {
        /// The number of grains.
        pub count: At<NonZero<u32>>,
        /// Where the layer ends on the last axis.
        pub height: f64,
    }
}

section! {
    /// A box.
    pub struct BoxKeys {
        /// The phase that fills it.
        pub phase: At<String>,
        /// Its lower corner.
        pub lower: Numbers,
        /// Its upper corner.
        pub upper: Numbers,
        /// In a polycrystal, that of its grain.
        pub orientation: Option<OrientationKey>,
    }
}

section! {
    /// A sphere.
    pub struct SphereKeys {
        /// The phase that fills it.
        pub phase: At<String>,
        /// Its centre.
        pub center: Numbers,
        /// Its radius.
        pub radius: Positive,
        /// In a polycrystal, that of its grain.
        pub orientation: Option<OrientationKey>,
    }
}

section! {
    /// A repeating row of boxes along x.
    pub struct LamellaeKeys {
        /// The phases of one period, in order.
        pub phases: At<Vec<At<String>>>,
        /// The width of each box.
        pub width: Positive,
        /// Where they end on the last axis.
        pub height: f64,
    }
}
