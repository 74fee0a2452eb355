//! Random particles. Each draws from a stream of its own, so the result does not depend on the number of threads.

use rayon::prelude::*;

use super::{Points, check_count, check_dimensions};
use crate::Error;

/// The share of a Plummer model's mass that is sampled. The rest lies arbitrarily far out.
const PLUMMER_MASS: f64 = 0.999;

/// How random points are spread.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Distribution {
    /// Standard normal along each axis.
    Normal,
    /// Uniform in the unit square or cube, `[0, 1)` along each axis.
    Uniform,
    /// Uniform on the unit circle or the surface of the unit sphere.
    Sphere,
    /// Plummer's star cluster with unit scale radius; in two dimensions, its projection.
    Plummer,
}

impl Distribution {
    /// Draws `count` points.
    pub fn points(self, dimensions: usize, count: usize, seed: u64) -> Result<Points, Error> {
        check_dimensions(dimensions)?;
        check_count(count)?;
        let positions = draw(count, seed, |random| {
            let [x, y, z] = self.point(dimensions, random);
            [x, y, if dimensions == 3 { z } else { 0.0 }]
        });
        Ok(Points { dimensions, positions })
    }

    fn point(self, dimensions: usize, random: &mut Random) -> [f64; 3] {
        match self {
            Self::Normal => {
                let [x, y] = random.normal_pair();
                [x, y, random.normal_pair()[0]]
            }
            Self::Uniform => [random.uniform(), random.uniform(), random.uniform()],
            Self::Sphere => random.direction(dimensions),
            Self::Plummer => {
                // The mass within r is (r^2 / (1 + r^2))^(3/2).
                let ratio = (PLUMMER_MASS * random.uniform()).cbrt();
                let radius = ratio / (1.0 - ratio * ratio).sqrt();
                random.direction(3).map(|component| radius * component)
            }
        }
    }
}

/// Draws `count` numbers uniformly from `[lower, upper)`.
pub fn uniform_values(count: usize, lower: f64, upper: f64, seed: u64) -> Vec<f64> {
    draw(count, seed, |random| lower + (upper - lower) * random.uniform())
}

/// Draws `count` standard normal numbers.
pub fn normal_values(count: usize, seed: u64) -> Vec<f64> {
    draw(count, seed, |random| random.normal_pair()[0])
}

fn draw<T: Send>(count: usize, seed: u64, one: impl Fn(&mut Random) -> T + Sync) -> Vec<T> {
    let family = Random(seed).next();
    let stream = |index: usize| Random(Random(family ^ index as u64).next());
    (0..count).into_par_iter().map(|index| one(&mut stream(index))).collect()
}

/// Keeps a `fraction` of the items, at least one. Slices of one length lose the same rows.
pub(super) fn thin<T: Copy>(items: &[T], fraction: f64) -> Vec<T> {
    let mut wanted = ((items.len() as f64 * fraction).round() as usize).clamp(1, items.len());
    let mut random = Random(0);
    let mut kept = Vec::with_capacity(wanted);
    for (index, &item) in items.iter().enumerate() {
        if random.uniform() * ((items.len() - index) as f64) < wanted as f64 {
            kept.push(item);
            wanted -= 1;
        }
    }
    kept
}

/// SplitMix64 (Steele, Lea and Flood, 2014).
struct Random(u64);

impl Random {
    fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ (mixed >> 31)
    }

    fn uniform(&mut self) -> f64 {
        (self.next() >> 11) as f64 / (1u64 << 53) as f64
    }

    /// A point of the unit disc other than its centre, and its squared distance from there.
    fn in_disc(&mut self) -> (f64, f64, f64) {
        loop {
            let (x, y) = (2.0 * self.uniform() - 1.0, 2.0 * self.uniform() - 1.0);
            let square = x * x + y * y;
            if square > 0.0 && square < 1.0 {
                return (x, y, square);
            }
        }
    }

    fn normal_pair(&mut self) -> [f64; 2] {
        let (x, y, square) = self.in_disc();
        let stretch = (-2.0 * square.ln() / square).sqrt();
        [x * stretch, y * stretch]
    }

    fn direction(&mut self, dimensions: usize) -> [f64; 3] {
        let (x, y, square) = self.in_disc();
        if dimensions == 2 {
            return [x / square.sqrt(), y / square.sqrt(), 0.0];
        }
        let stretch = 2.0 * (1.0 - square).sqrt();
        [x * stretch, y * stretch, 1.0 - 2.0 * square]
    }
}
