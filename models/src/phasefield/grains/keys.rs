//! The keys of a polycrystal.

use std::num::NonZero;
use std::path::PathBuf;

use sim_config::{At, Either, NonNegative, Positive, choice, section};

use crate::phasefield::keys::Numbers;

/// One angle about z, three about x, y and z, a random choice, or a table.
pub type OrientationKey = At<Either<Either<f64, Numbers>, Either<Randomness, OrientationTable>>>;

section! {
    /// Lets each solid have any number of grains.
    pub struct GrainKeys {
        /// The most grains in one cell, from 2 to 12. It is 6 in 3D, and else 5.
        pub slots: Option<At<usize>>,
        /// Makes a boundary between grains of like orientation weak and slow.
        pub misorientation: Option<MisorientationKeys>,
        /// Seeds in the melt, each of which starts a grain at its own undercooling.
        pub nucleation: Vec<At<NucleationKeys>> = [],
        /// The steps between tests of the seeds.
        pub nucleation_every_steps: NonZero<u64> = 50,
    }
}

section! {
    /// Read and Shockley's energy and Humphreys' mobility, for the boundaries within a phase.
    pub struct MisorientationKeys {
        /// The angle in degrees from which a boundary has its full energy and mobility.
        pub high_angle: At<Positive> = 15,
        /// Whether the mobility depends on the angle too.
        pub mobility: bool = true,
        /// The first steps, in which all boundaries count as high-angle ones. By default they take a profile to form.
        pub settle_steps: Option<u64>,
    }
}

section! {
    /// Seeds at random places in a box.
    pub struct NucleationKeys {
        /// The solid that they start.
        pub phase: At<String>,
        /// Their number per volume, or per area in 2D.
        pub density: At<Positive>,
        /// The mean undercooling below the local liquidus at which they start a grain.
        pub undercooling: NonNegative,
        /// Its standard deviation.
        pub deviation: NonNegative = 0,
        /// The radius of a new grain. It is twice `epsilon` unless given.
        pub radius: Option<Positive>,
        /// That of each grain.
        pub orientation: Option<OrientationKey>,
        /// The box's lower corner. It is the grid's unless given.
        pub lower: Option<Numbers>,
        /// Its upper corner, which with a window may lie above the grid's.
        pub upper: Option<Numbers>,
    }
}

section! {
    /// A box full of Voronoi cells, each a grain.
    pub struct TessellationKeys {
        /// Their solid.
        pub phase: At<String>,
        /// Their number.
        pub count: At<NonZero<u64>>,
        /// That of each grain.
        pub orientation: Option<OrientationKey>,
        /// The box's lower corner. It is the grid's unless given.
        pub lower: Option<Numbers>,
        /// Its upper corner. It is the grid's unless given.
        pub upper: Option<Numbers>,
    }
}

section! {
    /// A map of grains in an HDF5 file, such as DREAM.3D writes.
    pub struct MapKeys {
        /// The file.
        pub file: At<PathBuf>,
        /// The path of the dataset `[z, y, x]` with each cell's grain, or 0 for melt.
        pub ids: At<String>,
        /// The path of the dataset `[id, 3]` of Bunge's Euler angles, in radians.
        pub bunge: At<String>,
        /// The path of the dataset `[id]` that picks each grain's entry of `phases`, from 1. Without it all are 1.
        pub phase_numbers: Option<At<String>>,
        /// The names of the map's solids.
        pub phases: At<Vec<At<String>>>,
    }
}

choice! {
    /// An orientation that is drawn for each grain.
    pub enum Randomness {
        /// Any rotation is as likely as any other.
        Uniform = "random",
        /// Any rotation about z.
        InPlane = "random_in_plane",
    }
}

section! {
    /// An orientation, or a fibre texture.
    pub struct OrientationTable {
        /// Bunge's Euler angles, in degrees.
        pub bunge: Option<[f64; 3]>,
        /// The quaternion (w, x, y, z) that turns the grid's axes onto the crystal's. It is normalised.
        pub quaternion: Option<At<[f64; 4]>>,
        /// The crystal's direction [h, k, l] that points `along`. The rotation about it is random.
        pub fibre: Option<At<[f64; 3]>>,
        /// A direction [x, y, z] of the grid.
        pub along: Option<At<[f64; 3]>>,
        /// How far the fibres scatter about it, in degrees. It is 0 unless given.
        pub spread: Option<NonNegative>,
    }
    one_of(bunge | quaternion | fibre along spread)
}
