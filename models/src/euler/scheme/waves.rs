//! The characteristic waves of the Roe state at a face. Their matrices are applied, but never formed.

use sim_core::{Expr, Vector};

use super::points::Point;
use crate::euler::gas::{Gas, join, split, unit_vector};

/// A face's area, unit normal and unit tangents.
pub(super) struct Frame {
    pub area: Expr,
    pub normal: Vec<Expr>,
    tangents: Vec<Vec<Expr>>,
}

impl Frame {
    /// A face of a uniform grid, per area.
    pub fn along(axis: usize, dimensions: usize) -> Self {
        let tangents = (0..dimensions).filter(|&other| other != axis).map(|other| unit_vector(other, dimensions));
        Self { area: 1.0.into(), normal: unit_vector(axis, dimensions), tangents: tangents.collect() }
    }

    /// The face between two points with these area vectors. The tangents are the mirror images of the other Cartesian
    /// axes under the reflection that takes `axis` onto the normal's line.
    pub fn between(axis: usize, below: &[Expr], above: &[Expr]) -> Self {
        let sum = Vector::of(below) + above;
        let length = sum.dot(&sum).sqrt_in_range();
        let inverse = length.recip_in_range();
        let normal = (&sum * inverse).to_vec();

        let slant = (normal[axis].abs() + 1.0).recip_in_range();
        let tangent = |b: usize| {
            let entry = |i: usize| match i == axis {
                true => normal[axis].ge(0.0).select(-normal[b], normal[b]),
                false => f64::from(i == b) - normal[b.min(i)] * slant * normal[b.max(i)],
            };
            (0..sum.len()).map(entry).collect()
        };
        let tangents = (0..sum.len()).filter(|&b| b != axis).map(tangent).collect();
        Self { area: length * 0.5, normal, tangents }
    }
}

/// The slow, fast and entropy waves, and then one shear wave for each tangent.
pub(super) struct Waves<'a> {
    frame: &'a Frame,
    velocity: Vector,
    kinetic: Expr,
    sound: Expr,
    /// `c² / (γ - 1)`: the enthalpy without the kinetic energy.
    thermal: Expr,
    half_inverse_thermal: Expr,
    half_inverse_sound: Expr,
    /// One over the geometric mean of the two densities.
    volume: Expr,
}

impl<'a> Waves<'a> {
    pub fn between(gas: Gas, below: &Point, above: &Point, frame: &'a Frame) -> Self {
        let inverse = (below.lightness + above.lightness).recip_in_range();
        let (weight_below, weight_above) = (above.lightness * inverse, below.lightness * inverse);
        let slip = above.velocity() - below.velocity();
        let velocity = below.velocity() + weight_above * &slip;
        // This equals (γ - 1)(H - k), but is a sum of positive terms, which rounding cannot make negative.
        let mixing = (weight_above * (0.5 * (gas.gamma - 1.0))) * slip.dot(&slip);
        let squared_sound = weight_below * (mixing + below.sound.square()) + weight_above * above.sound.square();
        let sound = squared_sound.sqrt_in_range();
        let inverse_sound = sound.recip_in_range();
        Self {
            frame,
            kinetic: velocity.dot(&velocity) * 0.5,
            velocity,
            sound,
            thermal: squared_sound * (1.0 / (gas.gamma - 1.0)),
            half_inverse_thermal: inverse_sound.square() * (0.5 * (gas.gamma - 1.0)),
            half_inverse_sound: inverse_sound * 0.5,
            volume: below.lightness * above.lightness,
        }
    }

    /// For each wave, how many times the speed of sound it moves faster than the gas.
    pub fn sound_signs(&self) -> impl Iterator<Item = f64> {
        [-1.0, 1.0].into_iter().chain(std::iter::repeat_n(0.0, self.velocity.len()))
    }

    /// For each wave, the natural unit of its amplitude in a flux, and the reciprocal: ρc, and ρc² for shear.
    pub fn units(&self) -> Vec<[Expr; 2]> {
        let inverse_sound = self.half_inverse_sound * 2.0;
        let [unit, inverse] = [self.volume.recip_in_range() * self.sound, self.volume * inverse_sound];
        let shear = std::iter::repeat_n([unit * self.sound, inverse * inverse_sound], self.frame.tangents.len());
        [[unit, inverse]; 3].into_iter().chain(shear).collect()
    }

    /// The amplitude of each wave in a vector.
    pub fn amplitudes(&self, vector: &[Expr]) -> Vec<Expr> {
        let (mass, momentum, energy) = split(vector);
        let heat =
            momentum.iter().zip(self.velocity.iter()).fold(energy + self.kinetic * mass, |sum, (&m, &u)| sum - u * m);
        let acoustic = heat * self.half_inverse_thermal;
        let relative = Vector::of(momentum) - &self.velocity * mass;
        let normal = Expr::dot(&self.frame.normal, &relative);
        let [slow, fast] =
            [-self.half_inverse_sound, self.half_inverse_sound].map(|scale| scale.mul_add(normal, acoustic));
        let shear = self.frame.tangents.iter().map(|tangent| Expr::dot(tangent, &relative));
        [slow, fast, mass - acoustic * 2.0].into_iter().chain(shear).collect()
    }

    /// The vector in which the waves have these amplitudes.
    pub fn combine(&self, amplitudes: &[Expr]) -> Vec<Expr> {
        let (acoustic, push) = (amplitudes[1] + amplitudes[0], (amplitudes[1] - amplitudes[0]) * self.sound);
        let mass = acoustic + amplitudes[2];
        let along_axis = |i: usize| {
            let shear = self.frame.tangents.iter().zip(&amplitudes[3..]).map(|(tangent, &shear)| tangent[i] * shear);
            self.frame.normal[i] * push + shear.sum::<Expr>()
        };
        let relative: Vector = (0..self.velocity.len()).map(along_axis).collect();
        let momentum = &relative + &self.velocity * mass;
        join(mass, momentum, relative.dot(&self.velocity) + self.thermal * acoustic + self.kinetic * mass)
    }
}
