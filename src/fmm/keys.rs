//! The keys of an `fmm` config.

use std::num::NonZero;
use std::path::PathBuf;

use sim_config::{At, Either, NonNegative, Positive, choice, section};

section! {
    pub(super) struct Keys {
        /// What to simulate.
        pub model: ModelKey,
        /// The FMM has one precision.
        pub precision: PrecisionKey = "f64",
        /// The FMM has one kind of arithmetic.
        pub math: MathKey = "exact",
        /// Selects the random numbers of the particles that have no seed of their own.
        pub seed: u64 = 0,
        /// The sources and targets.
        pub particles: At<ParticleKeys>,
        /// The tree, the lists and the cost model.
        pub fmm: At<FmmKeys>,
        /// Times the Laplace FMM on parts of the particles, fits the model, and tests it on all of them.
        pub calibrate: Option<At<CalibrateKeys>>,
    }
}

choice! {
    pub(super) enum ModelKey {
        /// A fast multipole method: its cost, and the field of point charges.
        Fmm = "fmm",
    }
}

choice! {
    pub(super) enum PrecisionKey {
        /// Double precision.
        F64 = "f64",
    }
}

choice! {
    pub(super) enum MathKey {
        /// Costs have the same bits on every backend.
        Exact = "exact",
    }
}

section! {
    pub(super) struct ParticleKeys {
        /// HDF5 with the dataset sources, and optionally targets, target_radii and charges; or a table of sources.
        pub file: Option<At<PathBuf>>,
        /// 2 or 3. Generated points have 3 by default, and files have what they hold.
        pub dimensions: Option<At<usize>>,
        /// Where the charges sit: a file's name, or a table.
        pub sources: Option<At<Either<PathBuf, PointKeys>>>,
        /// Where the potential is wanted. Without them, each source is a target.
        pub targets: Option<At<Either<PathBuf, PointKeys>>>,
        /// The radius of each separate target: one number, a file's name, or a table.
        pub target_radii: Option<At<ValuesKey>>,
        /// The charge of each source: one number, a file's name, or a table.
        pub charges: Option<At<ValuesKey>>,
    }
    one_of(file | sources targets target_radii)
}

/// A number for each particle.
pub(super) type ValuesKey = Either<Either<f64, PathBuf>, ValueKeys>;

/// A name from the header, or a number counted from 1.
pub(super) type ColumnKey = Either<String, usize>;

section! {
    pub(super) struct PointKeys {
        /// How the generated points are spread.
        pub distribution: Option<DistributionKey>,
        /// How many are generated.
        pub count: Option<NonZero<usize>>,
        /// Selects their random numbers.
        pub seed: Option<u64>,
        /// Stretches them about the origin.
        pub scale: Option<Positive>,
        /// Then moves the origin here.
        pub center: Option<At<Vec<f64>>>,
        /// An HDF5, .npy or text file with one row for each point.
        pub file: Option<PathBuf>,
        /// The dataset of an HDF5 file. By default it has the name of this table.
        pub dataset: Option<String>,
        /// The coordinates' columns, by name or counted from 1. By default x, y and z, or else all.
        pub columns: Option<At<Vec<ColumnKey>>>,
    }
    one_of(distribution count seed scale center | file dataset columns)
}

section! {
    pub(super) struct ValueKeys {
        /// How the generated numbers are spread.
        pub distribution: Option<SpreadKey>,
        /// The lower end of uniform numbers. 0 by default.
        pub lower: Option<At<f64>>,
        /// The upper end of uniform numbers. 1 by default.
        pub upper: Option<At<f64>>,
        /// Selects the random numbers.
        pub seed: Option<u64>,
        /// An HDF5, .npy or text file with one row for each particle.
        pub file: Option<PathBuf>,
        /// The dataset of an HDF5 file. By default it has the name of this table.
        pub dataset: Option<String>,
        /// The one column to take, by name or counted from 1.
        pub columns: Option<Either<ColumnKey, [ColumnKey; 1]>>,
    }
    one_of(distribution lower upper seed | file dataset columns)
}

choice! {
    pub(super) enum DistributionKey {
        /// Standard normal along each axis.
        Normal = "normal",
        /// Uniform in the unit square or cube.
        Uniform = "uniform",
        /// Uniform on the unit circle or the surface of the unit sphere.
        Sphere = "sphere",
        /// Plummer's star cluster, with a dense core and a wide halo.
        Plummer = "plummer",
    }
}

choice! {
    pub(super) enum SpreadKey {
        /// Uniform from `lower` to `upper`.
        Uniform = "uniform",
        /// Standard normal.
        Normal = "normal",
    }
}

section! {
    pub(super) struct FmmKeys {
        /// A box splits when more sources and targets than this can move to its children.
        pub max_particles_in_box: Either<NonZero<usize>, AutoKey> = "auto",
        /// How far a target's ball may overhang its box, as a share of the box's half width. Needed with radii.
        pub stick_out_factor: Option<NonNegative>,
        /// The norm in which that overhang is measured.
        pub extent_norm: NormKey = "linf",
        /// Boxes of one level are well separated when they are more than this many boxes apart: 1 or 2.
        pub well_sep_is_n_away: At<usize> = 1,
        /// With radii, how a smaller box is judged far enough for list 3.
        pub from_sep_smaller_crit: At<CriterionKey> = "precise_linf",
        /// With radii, a subtree with fewer sources than this is summed directly and not put on list 3.
        pub from_sep_smaller_min_nsources: usize = 0,
        /// How the work of an operation grows with the order.
        pub translation: TranslationKey = "pde_aware",
        /// The order of the expansions, or a list by level whose last entry repeats.
        pub order: Option<At<Either<usize, Vec<usize>>>>,
        /// In place of an order: the relative l2 error wanted, of the potential and of the gradient.
        pub tolerance: Option<At<Positive>>,
        /// Whether to run the Laplace FMM and write the potential. By default, if there are charges.
        pub potential: Option<At<bool>>,
        /// Whether to write the gradient of the potential.
        pub gradient: At<bool> = false,
        /// Cuts the boxes into this many pieces of equal cost.
        pub partitions: Option<At<NonZero<usize>>>,
        /// A calibration.toml of an earlier run, with which costs become seconds.
        pub calibration: Option<At<PathBuf>>,
    }
    one_of(order | tolerance)
}

choice! {
    pub(super) enum AutoKey {
        /// The leaf size that costs least.
        Auto = "auto",
    }
}

choice! {
    pub(super) enum NormKey {
        /// The ball's bounding cube must fit the enlarged box.
        Linf = "linf",
        /// The ball must fit the sphere around the enlarged box.
        L2 = "l2",
    }
}

choice! {
    pub(super) enum CriterionKey {
        /// By the hull of the targets that the box really has.
        PreciseLinf = "precise_linf",
        /// By the enlarged box.
        StaticLinf = "static_linf",
        /// By the sphere around the enlarged box.
        StaticL2 = "static_l2",
    }
}

choice! {
    pub(super) enum TranslationKey {
        /// Harmonic expansions, whose translations in 3D rotate, shift and rotate back.
        PdeAware = "pde_aware",
        /// Cartesian Taylor expansions with dense translations.
        Taylor = "taylor",
        /// Every operation costs 1.
        OpCount = "op_count",
    }
}

section! {
    pub(super) struct CalibrateKeys {
        /// How the model is fitted to the timings.
        pub fit: FitKey = "refined",
        /// How many sources the timed runs take. By default a quarter, a half and three quarters, of at most 40,000.
        pub counts: Option<At<Vec<NonZero<usize>>>>,
        /// Their orders. By default 4, 8, 12 and 16; for the plain fit, `fmm.order`.
        pub orders: Option<At<Vec<usize>>>,
        /// Their leaf sizes. By default 24, 80, 320 and 1200; for the plain fit, `fmm.max_particles_in_box`.
        pub leaf_sizes: Option<At<Vec<NonZero<usize>>>>,
        /// Each run is timed this often, and each stage's shortest time counts.
        pub repeats: NonZero<usize> = 2,
        /// What is measured.
        pub clock: ClockKey = "wall",
    }
}

choice! {
    pub(super) enum FitKey {
        /// With overheads for each list entry and box. It carries over to other orders and leaf sizes.
        Refined = "refined",
        /// boxtree's one constant for each stage. It holds near the order and leaf size that were timed.
        Plain = "plain",
    }
}

choice! {
    pub(super) enum ClockKey {
        /// The time that one waits.
        Wall = "wall",
        /// Processor time summed over the threads, which other programs on the machine hardly disturb.
        Cpu = "cpu",
    }
}

/// Each choice above stands for the library's variant of the same name.
macro_rules! into_library {
    ($($key:ident => $library:ty { $($variant:ident)+ })+) => {$(
        impl From<$key> for $library {
            fn from(key: $key) -> Self {
                match key { $($key::$variant => Self::$variant,)+ }
            }
        }
    )+};
}

into_library! {
    DistributionKey => sim_fmm::particles::Distribution { Normal Uniform Sphere Plummer }
    NormKey => sim_fmm::Norm { Linf L2 }
    CriterionKey => sim_fmm::Criterion { PreciseLinf StaticLinf StaticL2 }
    TranslationKey => sim_fmm::Translation { PdeAware Taylor OpCount }
    FitKey => sim_fmm::calibration::Fit { Refined Plain }
    ClockKey => sim_fmm::Clock { Wall Cpu }
}
