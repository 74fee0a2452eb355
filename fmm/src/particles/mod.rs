//! Sources and targets: checked when they are made, generated, or read from files.

mod dialect;
mod generate;
mod table;
mod text;

pub use generate::{Distribution, normal_values, uniform_values};
pub use table::{Column, Selection, Table};

use crate::Error;
use crate::error::ensure;

/// The most sources, and the most targets.
pub const MAX_POINTS: usize = 2_000_000_000;

/// The largest coordinate, radius or charge. Products of two or three such numbers still fit an `f64`.
pub const MAX_MAGNITUDE: f64 = 1e100;

/// At least one finite point in two or three dimensions.
#[derive(Debug, Clone, PartialEq)]
pub struct Points {
    dimensions: usize,
    positions: Vec<[f64; 3]>,
}

impl Points {
    /// Takes the coordinates of one point after another.
    pub fn new(dimensions: usize, coordinates: &[f64]) -> Result<Self, Error> {
        check_dimensions(dimensions)?;
        ensure!(
            coordinates.len().is_multiple_of(dimensions),
            "{} coordinates do not make whole points in {dimensions} dimensions",
            coordinates.len()
        );
        let padded = |point: &[f64]| [point[0], point[1], point.get(2).copied().unwrap_or(0.0)];
        Self::checked(dimensions, coordinates.chunks_exact(dimensions).map(padded).collect())
    }

    fn checked(dimensions: usize, positions: Vec<[f64; 3]>) -> Result<Self, Error> {
        check_count(positions.len())?;
        check_magnitudes("coordinate", positions.as_flattened(), 3)?;
        Ok(Self { dimensions, positions })
    }

    /// Stretches the points about the origin and then moves the origin to `center`.
    pub fn placed(mut self, scale: f64, center: [f64; 3]) -> Result<Self, Error> {
        for position in &mut self.positions {
            (0..self.dimensions).for_each(|axis| position[axis] = center[axis] + scale * position[axis]);
        }
        Self::checked(self.dimensions, self.positions)
    }

    /// 2 or 3.
    pub fn dimensions(&self) -> usize {
        self.dimensions
    }

    /// The points in the order they were given. In two dimensions the last coordinate is zero.
    pub fn positions(&self) -> &[[f64; 3]] {
        &self.positions
    }

    fn thinned(&self, fraction: f64) -> Self {
        Self { dimensions: self.dimensions, positions: generate::thin(&self.positions, fraction) }
    }
}

/// The sources and targets of one problem.
#[derive(Debug, Clone, PartialEq)]
pub struct Particles {
    sources: Points,
    targets: Option<Points>,
    target_radii: Option<Vec<f64>>,
}

impl Particles {
    /// Sources that are also the targets.
    pub fn new(sources: Points) -> Self {
        Self { sources, targets: None, target_radii: None }
    }

    /// Sources and separate targets, each of which may be a ball.
    pub fn with_targets(sources: Points, targets: Points, target_radii: Option<Vec<f64>>) -> Result<Self, Error> {
        let (of_sources, of_targets) = (sources.dimensions, targets.dimensions);
        ensure!(of_sources == of_targets, "the sources have {of_sources} dimensions but the targets {of_targets}");
        if let Some(radii) = &target_radii {
            let count = targets.positions.len();
            ensure!(radii.len() == count, "there are {} radii for {count} targets", radii.len());
            check_magnitudes("radius", radii, 1)?;
            if let Some(index) = radii.iter().position(|&radius| radius < 0.0) {
                return Err(Error::Row { row: index + 1, problem: format!("the radius {} is negative", radii[index]) });
            }
        }
        Ok(Self { sources, targets: Some(targets), target_radii })
    }

    /// 2 or 3.
    pub fn dimensions(&self) -> usize {
        self.sources.dimensions
    }

    /// The sources in the order they were given.
    pub fn sources(&self) -> &[[f64; 3]] {
        &self.sources.positions
    }

    /// The targets in the order they were given, or the sources if there are no separate ones.
    pub fn targets(&self) -> &[[f64; 3]] {
        &self.targets.as_ref().unwrap_or(&self.sources).positions
    }

    /// Whether the targets are other points than the sources.
    pub fn has_separate_targets(&self) -> bool {
        self.targets.is_some()
    }

    /// The radius of each target, if they have any.
    pub fn target_radii(&self) -> Option<&[f64]> {
        self.target_radii.as_deref()
    }

    /// Checks that there is one finite charge for each source.
    pub fn check_charges(&self, charges: &[f64]) -> Result<(), Error> {
        let count = self.sources().len();
        ensure!(charges.len() == count, "there are {} charges for {count} sources", charges.len());
        check_magnitudes("charge", charges, 1)
    }

    /// A smaller problem of the same shape: a reproducible random `fraction` of the sources and of the targets.
    pub fn thinned(&self, fraction: f64) -> Self {
        Self {
            sources: self.sources.thinned(fraction),
            targets: self.targets.as_ref().map(|targets| targets.thinned(fraction)),
            target_radii: self.target_radii.as_ref().map(|radii| generate::thin(radii, fraction)),
        }
    }
}

fn check_dimensions(dimensions: usize) -> Result<(), Error> {
    ensure!(matches!(dimensions, 2 | 3), "points have 2 or 3 coordinates, not {dimensions}");
    Ok(())
}

fn check_count(count: usize) -> Result<(), Error> {
    ensure!(count <= MAX_POINTS, "{count} points are more than the limit of {MAX_POINTS}");
    if count == 0 { Err(Error::Empty) } else { Ok(()) }
}

fn check_magnitudes(noun: &str, values: &[f64], per_row: usize) -> Result<(), Error> {
    let Some(index) = values.iter().position(|value| value.is_nan() || value.abs() > MAX_MAGNITUDE) else {
        return Ok(());
    };
    let problem = match values[index] {
        value if value.is_finite() => format!("the {noun} {value:e} is beyond the limit of {MAX_MAGNITUDE:e}"),
        value => format!("the {noun} {value} is not finite"),
    };
    Err(Error::Row { row: index / per_row + 1, problem })
}
