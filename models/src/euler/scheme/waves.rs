//! The characteristic waves of the Roe state at a face. Their matrices are applied, but never formed.

use sim_core::{Expr, Vector};

use super::points::Point;
use crate::euler::gas::{Gas, join, split, unit_vector};

/// A face's area and unit normal. The tangents are the mirror images of the other Cartesian axes under the reflection
/// that takes `axis` onto the normal's line. They are applied, but never formed.
pub(super) struct Frame {
    pub area: Expr,
    pub normal: Vec<Expr>,
    axis: usize,
    /// That of the normal's entry along `axis`.
    sign: Expr,
    /// Each other axis, and the multiple of `normal + sign e_axis` that it exceeds its tangent by.
    leans: Vec<(usize, Expr)>,
}

impl Frame {
    /// A face of a uniform grid, per area.
    pub fn along(axis: usize, dimensions: usize) -> Self {
        Self::new(1.0.into(), unit_vector(axis, dimensions), axis)
    }

    /// The face between two points with these area vectors.
    pub fn between(axis: usize, below: &[Expr], above: &[Expr]) -> Self {
        let sum = Vector::of(below) + above;
        let length = sum.dot(&sum).sqrt_in_range();
        Self::new(length * 0.5, (&sum * length.recip_in_range()).to_vec(), axis)
    }

    fn new(area: Expr, normal: Vec<Expr>, axis: usize) -> Self {
        let slant = (normal[axis].abs() + 1.0).recip_in_range();
        let leans = (0..normal.len()).filter(|&b| b != axis).map(|b| (b, normal[b] * slant)).collect();
        let sign = normal[axis].ge(0.0).select(1.0, -1.0).cast(normal[axis].ty());
        Self { area, normal, axis, sign, leans }
    }

    /// A vector's parts along the normal and along each tangent.
    fn resolve(&self, vector: &[Expr]) -> Vec<Expr> {
        let along_normal = Expr::dot(&self.normal, vector);
        let mirrored = along_normal + self.sign * vector[self.axis];
        [along_normal].into_iter().chain(self.leans.iter().map(|&(b, lean)| vector[b] - lean * mirrored)).collect()
    }

    /// The vector with these parts.
    fn compose(&self, parts: &[Expr]) -> Vector {
        let tangents = || self.leans.iter().zip(&parts[1..]);
        let leaning: Expr = tangents().map(|(&(_, lean), &part)| lean * part).sum();
        let mut vector = Vector::of(&self.normal) * (parts[0] - leaning);
        vector[self.axis] -= self.sign * leaning;
        tangents().for_each(|(&(b, _), &part)| vector[b] += part);
        vector
    }
}

/// The slow, fast and entropy waves, and then one shear wave for each tangent.
///
/// A *comoving* vector is a state or a flux as seen by one who moves with the Roe state: mass, heat, and then momentum
/// along the normal and along each tangent.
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
        let shear = std::iter::repeat_n([unit * self.sound, inverse * inverse_sound], self.frame.leans.len());
        [[unit, inverse]; 3].into_iter().chain(shear).collect()
    }

    /// The Roe state's velocity along the normal.
    pub fn normal_speed(&self) -> Expr {
        self.velocity.dot(&self.frame.normal)
    }

    pub fn comoving(&self, vector: &[Expr]) -> Vector {
        let (mass, momentum, energy) = split(vector);
        let heat =
            momentum.iter().zip(self.velocity.iter()).fold(energy + self.kinetic * mass, |sum, (&m, &u)| sum - u * m);
        [mass, heat].into_iter().chain(self.frame.resolve(&(Vector::of(momentum) - &self.velocity * mass))).collect()
    }

    /// The inverse of [`Waves::comoving`].
    pub fn on_grid(&self, comoving: &[Expr]) -> Vec<Expr> {
        let (mass, heat, relative) = (comoving[0], comoving[1], self.frame.compose(&comoving[2..]));
        let energy =
            relative.iter().zip(self.velocity.iter()).fold(heat + self.kinetic * mass, |sum, (&r, &u)| sum + u * r);
        join(mass, &relative + &self.velocity * mass, energy)
    }

    /// The amplitude of each wave in a comoving vector.
    pub fn amplitudes(&self, comoving: &[Expr]) -> Vec<Expr> {
        let acoustic = comoving[1] * self.half_inverse_thermal;
        let [slow, fast] =
            [-self.half_inverse_sound, self.half_inverse_sound].map(|scale| scale.mul_add(comoving[2], acoustic));
        [&[slow, fast, comoving[0] - acoustic * 2.0], &comoving[3..]].concat()
    }

    /// The comoving vector in which the waves have these amplitudes.
    pub fn combine(&self, amplitudes: &[Expr]) -> Vector {
        let (acoustic, push) = (amplitudes[1] + amplitudes[0], (amplitudes[1] - amplitudes[0]) * self.sound);
        [&[acoustic + amplitudes[2], self.thermal * acoustic, push], &amplitudes[3..]].concat().into()
    }
}
