//! How the work of one operation grows with the order of the expansions.

use crate::Error;
use crate::error::ensure;

/// The expansion order of each level.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Orders(Vec<usize>);

impl Orders {
    /// The same order on every level.
    pub fn uniform(order: usize) -> Self {
        Self(vec![order])
    }

    /// Orders from the root down. The last holds for all deeper levels.
    pub fn by_level(orders: Vec<usize>) -> Result<Self, Error> {
        ensure!(!orders.is_empty(), "the list of orders is empty");
        Ok(Self(orders))
    }

    /// The order of one level.
    pub fn at(&self, level: usize) -> usize {
        self.0[level.min(self.0.len() - 1)]
    }

    /// The highest order of any level.
    pub fn highest(&self) -> usize {
        self.0.iter().copied().fold(0, usize::max)
    }
}

/// The work of each operation, in units of one source-target pair. Implement it to model an FMM of your own.
///
/// ```
/// /// An FMM whose translations are diagonal, like one based on Fourier transforms.
/// struct Diagonal;
///
/// impl sim_fmm::TranslationModel for Diagonal {
///     fn particle(&self, dimensions: usize, order: usize) -> f64 {
///         (order as f64).powi(dimensions as i32)
///     }
///     fn translation(&self, dimensions: usize, from: usize, to: usize) -> f64 {
///         self.particle(dimensions, from.max(to))
///     }
/// }
/// ```
///
/// The stages may differ by a constant each, which [`Prices::new`](crate::Prices::new) takes. Override the other
/// methods where they also grow differently.
pub trait TranslationModel {
    /// Between one particle and an expansion.
    fn particle(&self, dimensions: usize, order: usize) -> f64;

    /// From one expansion to another.
    fn translation(&self, dimensions: usize, from: usize, to: usize) -> f64;

    /// From a source to a multipole expansion.
    fn p2m(&self, dimensions: usize, order: usize) -> f64 {
        self.particle(dimensions, order)
    }

    /// From a multipole expansion to a target.
    fn m2p(&self, dimensions: usize, order: usize) -> f64 {
        self.particle(dimensions, order)
    }

    /// From a source to a local expansion.
    fn p2l(&self, dimensions: usize, order: usize) -> f64 {
        self.particle(dimensions, order)
    }

    /// From a local expansion to a target.
    fn l2p(&self, dimensions: usize, order: usize) -> f64 {
        self.particle(dimensions, order)
    }

    /// From a child's multipole expansion to its parent's.
    fn m2m(&self, dimensions: usize, from: usize, to: usize) -> f64 {
        self.translation(dimensions, from, to)
    }

    /// From a multipole expansion to a local one.
    fn m2l(&self, dimensions: usize, from: usize, to: usize) -> f64 {
        self.translation(dimensions, from, to)
    }

    /// From a parent's local expansion to its child's.
    fn l2l(&self, dimensions: usize, from: usize, to: usize) -> f64 {
        self.translation(dimensions, from, to)
    }
}

/// The translation models that come with the library.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub enum Translation {
    /// Expansions in harmonic functions. In three dimensions a translation rotates, shifts along z and rotates back.
    #[default]
    PdeAware,
    /// Cartesian Taylor expansions with dense translations.
    Taylor,
    /// Every operation costs 1.
    OpCount,
}

impl Translation {
    /// The name in configs and output files.
    pub fn name(self) -> &'static str {
        ["pde_aware", "taylor", "op_count"][self as usize]
    }
}

impl TranslationModel for Translation {
    fn particle(&self, dimensions: usize, order: usize) -> f64 {
        let axes = match self {
            Self::PdeAware => dimensions - 1,
            Self::Taylor => dimensions,
            Self::OpCount => 0,
        };
        std::iter::repeat_n(order as f64 + 1.0, axes).product()
    }

    fn translation(&self, dimensions: usize, from: usize, to: usize) -> f64 {
        if (*self, dimensions) == (Self::PdeAware, 3) {
            let (from, to) = (from as f64 + 1.0, to as f64 + 1.0);
            return from * from * from + from * to * to + to * to * to;
        }
        self.particle(dimensions, from) * self.particle(dimensions, to)
    }
}
