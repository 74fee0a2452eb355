//! The root box, and each particle's way down from it as a number that can be sorted.

use rayon::prelude::*;

use super::{Bounds, MAX_LEVEL, Norm, TreeOptions};
use crate::Particles;

/// How many levels one key describes. Boxes deeper than that key their particles again.
pub(super) const LEVELS_PER_KEY: usize = 8;

/// Boxes stay this many rounding steps of the coordinates wide, so that their particles really lie inside them.
const MIN_ROUNDING_STEPS: f64 = 16.0;

/// Squares of shorter lengths underflow.
const MIN_WIDTH: f64 = 1e-150;

/// A particle's row, below one hexadecimal digit per level: 0 if it is stuck, or else 1 + the child it moves to.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Key(u64);

impl Key {
    pub(super) fn of_row(row: usize) -> Self {
        Self(row as u64)
    }

    pub(super) fn row(self) -> u32 {
        self.0 as u32
    }

    /// Where the particle goes from its box on `level`.
    pub(super) fn digit(self, level: usize) -> usize {
        (self.0 >> (60 - 4 * (level % LEVELS_PER_KEY))) as usize & 15
    }
}

/// Sources or targets.
#[derive(Clone, Copy)]
pub(super) struct Balls<'a> {
    pub(super) positions: &'a [[f64; 3]],
    pub(super) radii: Option<&'a [f64]>,
}

impl<'a> Balls<'a> {
    /// The sources, and the targets if they are separate.
    pub(super) fn of(particles: &'a Particles) -> [Self; 2] {
        let targets = if particles.has_separate_targets() { particles.targets() } else { &[] };
        [
            Self { positions: particles.sources(), radii: None },
            Self { positions: targets, radii: particles.target_radii() },
        ]
    }

    fn radius(&self, row: usize) -> f64 {
        self.radii.map_or(0.0, |radii| radii[row])
    }

    pub(super) fn bounds(&self, row: usize) -> Bounds {
        let radius = self.radius(row);
        [self.positions[row].map(|x| x - radius), self.positions[row].map(|x| x + radius)]
    }
}

pub(super) fn union([lower, upper]: Bounds, [other_lower, other_upper]: Bounds) -> Bounds {
    [
        std::array::from_fn(|axis| lower[axis].min(other_lower[axis])),
        std::array::from_fn(|axis| upper[axis].max(other_upper[axis])),
    ]
}

/// The root box.
#[derive(Clone, Copy)]
pub(super) struct Root {
    pub(super) dimensions: usize,
    pub(super) corner: [f64; 3],
    pub(super) extent: f64,
    /// The extent as each axis rounds it.
    widths: [f64; 3],
    /// With radii, the norm and the half width of an enlarged box in units of its width.
    overhang: Option<(Norm, f64)>,
    /// How far a ball may overhang the root, if it were a child.
    allowance: f64,
    /// A length well above the rounding error of any coordinate.
    resolution: f64,
}

impl Root {
    pub(super) fn around(particles: &Particles, options: TreeOptions) -> Self {
        let nothing = [[f64::INFINITY; 3], [f64::NEG_INFINITY; 3]];
        let bounds = Balls::of(particles).map(|balls| {
            (0..balls.positions.len()).into_par_iter().map(|row| balls.bounds(row)).reduce(|| nothing, union)
        });
        let [mut corner, top] = union(bounds[0], bounds[1]);
        let dimensions = particles.dimensions();
        corner[dimensions..].fill(0.0);
        let span = (0..dimensions).map(|axis| top[axis] - corner[axis]).fold(0.0, f64::max);
        let extent = if span < MIN_WIDTH { 1.0 } else { span * (1.0 + 1e-4) };
        let overhang = particles.target_radii().map(|_| (options.extent_norm, (1.0 + options.stick_out_factor) * 0.5));
        let allowance = if overhang.is_some() { 0.5 * options.stick_out_factor * extent } else { f64::INFINITY };
        let magnitude = corner.iter().fold(0.0, |largest: f64, x| largest.max(x.abs())) + extent;
        let resolution = (MIN_ROUNDING_STEPS * f64::EPSILON * magnitude).max(MIN_WIDTH);
        let widths = corner.map(|lower| (lower + extent) - lower);
        Self { dimensions, corner, extent, widths, overhang, allowance, resolution }
    }

    pub(super) fn center(&self) -> [f64; 3] {
        std::array::from_fn(
            |axis| if axis < self.dimensions { self.corner[axis] + self.widths[axis] / 2.0 } else { 0.0 },
        )
    }

    /// The level whose boxes no longer split.
    pub(super) fn deepest_level(&self) -> usize {
        ((self.extent / self.resolution).log2() as usize).min(MAX_LEVEL)
    }

    /// Gives particles that share a box on `level` their keys from there on, and sorts them.
    pub(super) fn sort(&self, balls: Balls, level: usize, keys: &mut [Key]) {
        keys.par_iter_mut().with_min_len(1024).for_each(|key| {
            let row = key.row() as usize;
            let path = match self.dimensions {
                2 => self.path::<2>(balls.positions[row], balls.radius(row), level),
                _ => self.path::<3>(balls.positions[row], balls.radius(row), level),
            };
            *key = Key(path | row as u64);
        });
        keys.par_sort_unstable();
    }

    fn path<const D: usize>(&self, position: [f64; 3], radius: f64, first_level: usize) -> u64 {
        // Scaling by a power of two is exact, so the coordinates on coarser levels are the leading bits of these.
        let boxes = 1i64 << (first_level + LEVELS_PER_KEY);
        let finest: [i64; D] = std::array::from_fn(|axis| {
            ((((position[axis] - self.corner[axis]) / self.widths[axis]) * boxes as f64) as i64).min(boxes - 1)
        });
        let octants = (0..D).fold(0, |digits, axis| digits | one_bit_per_digit(finest[axis] as u8) << axis);
        let path = u64::from(octants + 0x1111_1111) << 32;
        let mut share = 1.0 / (1i64 << first_level) as f64;
        for step in 0..LEVELS_PER_KEY {
            share *= 0.5;
            // Most balls are far smaller than the allowed overhang, wherever in the child they lie.
            let may_be_stuck = radius + self.resolution >= self.allowance * share;
            if may_be_stuck && self.is_stuck(position, radius, finest.map(|i| i >> (LEVELS_PER_KEY - 1 - step)), share)
            {
                return path & !(u64::MAX >> (4 * step));
            }
        }
        path
    }

    /// Whether a ball overhangs `child` too far to move there. The child is `share` of the root wide.
    fn is_stuck<const D: usize>(&self, position: [f64; 3], radius: f64, child: [i64; D], share: f64) -> bool {
        let Some((norm, enlarged)) = self.overhang else { return false };
        let center = |axis: usize| self.corner[axis] + self.widths[axis] * (child[axis] as f64 + 0.5) * share;
        let reach = |axis: usize| enlarged * self.widths[axis] * share;
        match norm {
            Norm::Linf => (0..D).any(|axis| {
                position[axis] + radius >= center(axis) + reach(axis)
                    || position[axis] - radius < center(axis) - reach(axis)
            }),
            Norm::L2 => {
                let offsets = (0..D).map(|axis| position[axis] - center(axis));
                let distance = offsets.map(|offset| offset * offset).sum::<f64>().sqrt() + radius;
                distance * distance >= D as f64 * reach(0) * reach(0)
            }
        }
    }
}

/// Moves bit `k` to bit `4 k`.
fn one_bit_per_digit(bits: u8) -> u32 {
    let spread = |value: u32, distance: u32, mask: u32| (value | value << distance) & mask;
    spread(spread(spread(bits.into(), 12, 0x000f_000f), 6, 0x0303_0303), 3, 0x1111_1111)
}
