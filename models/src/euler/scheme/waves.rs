//! The characteristic waves of the Roe state at a face. Their matrices are applied, but never formed.

use sim_core::Expr;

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
        let sum: Vec<Expr> = below.iter().zip(above).map(|(&below, &above)| below + above).collect();
        let length = Expr::dot(&sum, &sum).sqrt_in_range();
        let inverse = length.recip_in_range();
        let normal: Vec<Expr> = sum.iter().map(|&entry| entry * inverse).collect();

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
    velocity: Vec<Expr>,
    kinetic: Expr,
    sound: Expr,
    /// `c² / (γ - 1)`: the enthalpy without the kinetic energy.
    thermal: Expr,
    half_inverse_thermal: Expr,
    half_inverse_sound: Expr,
}

impl<'a> Waves<'a> {
    pub fn between(gas: Gas, below: &Point, above: &Point, frame: &'a Frame) -> Self {
        let inverse = (below.lightness + above.lightness).recip_in_range();
        let (weight_below, weight_above) = (above.lightness * inverse, below.lightness * inverse);
        let slip: Vec<Expr> = above.velocity().into_iter().zip(below.velocity()).map(|(a, b)| a - b).collect();
        let velocity: Vec<Expr> =
            below.velocity().into_iter().zip(&slip).map(|(u, &slip)| u + weight_above * slip).collect();
        // This equals (γ - 1)(H - k), but is a sum of positive terms, which rounding cannot make negative.
        let mixing = (weight_above * (0.5 * (gas.gamma - 1.0))) * Expr::dot(&slip, &slip);
        let squared_sound = weight_below * (mixing + below.sound.square()) + weight_above * above.sound.square();
        let sound = squared_sound.sqrt_in_range();
        let inverse_sound = sound.recip_in_range();
        Self {
            frame,
            kinetic: Expr::dot(&velocity, &velocity) * 0.5,
            velocity,
            sound,
            thermal: squared_sound * (1.0 / (gas.gamma - 1.0)),
            half_inverse_thermal: inverse_sound.square() * (0.5 * (gas.gamma - 1.0)),
            half_inverse_sound: inverse_sound * 0.5,
        }
    }

    /// For each wave, how many times the speed of sound it moves faster than the gas.
    pub fn sound_signs(&self) -> impl Iterator<Item = f64> {
        [-1.0, 1.0].into_iter().chain(std::iter::repeat_n(0.0, self.velocity.len()))
    }

    /// The amplitude of each wave in a vector.
    pub fn amplitudes(&self, vector: &[Expr]) -> Vec<Expr> {
        let (mass, momentum, energy) = split(vector);
        let heat = momentum.iter().zip(&self.velocity).fold(energy + self.kinetic * mass, |sum, (&m, &u)| sum - u * m);
        let acoustic = heat * self.half_inverse_thermal;
        let relative: Vec<Expr> = momentum.iter().zip(&self.velocity).map(|(&m, &u)| m - u * mass).collect();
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
        let relative: Vec<Expr> = (0..self.velocity.len()).map(along_axis).collect();
        let momentum = relative.iter().zip(&self.velocity).map(|(&relative, &u)| relative + u * mass);
        join(mass, momentum, Expr::dot(&relative, &self.velocity) + self.thermal * acoustic + self.kinetic * mass)
    }
}
