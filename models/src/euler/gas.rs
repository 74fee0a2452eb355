//! An ideal gas. A state is the list of density, momentum along each axis, and total energy.

use sim_core::{Expr, Vector};

/// The parts of a state, or of any vector with its layout.
pub(super) fn split(state: &[Expr]) -> (Expr, &[Expr], Expr) {
    (state[0], &state[1..state.len() - 1], state[state.len() - 1])
}

/// The inverse of [`split`].
pub(super) fn join(density: Expr, momentum: impl IntoIterator<Item = Expr>, energy: Expr) -> Vec<Expr> {
    [density].into_iter().chain(momentum).chain([energy]).collect()
}

/// The names of a vector's components on a grid of this many axes.
pub(super) fn vector_names(name: &str, dimensions: usize) -> Vec<String> {
    ["x", "y", "z"][..dimensions].iter().map(|axis| format!("{name}_{axis}")).collect()
}

pub(super) fn state_names(dimensions: usize) -> Vec<String> {
    [vec!["density".into()], vector_names("momentum", dimensions), vec!["energy".into()]].concat()
}

pub(super) fn velocity(state: &[Expr]) -> Vector {
    let (density, momentum, _) = split(state);
    Vector::of(momentum) / density
}

pub(super) fn kinetic_energy(state: &[Expr]) -> Expr {
    let (density, momentum, _) = split(state);
    Expr::dot(momentum, momentum) * 0.5 / density
}

/// Whether the density and the pressure are above zero and finite. It needs no division.
pub(super) fn admissibility(state: &[Expr]) -> [Expr; 2] {
    let (density, momentum, energy) = split(state);
    let scaled_pressure = (density * energy).mul_add(2.0, -Expr::dot(momentum, momentum));
    [density.gt(0.0), scaled_pressure.gt(0.0) & scaled_pressure.lt(f64::INFINITY)]
}

/// The flux through an area vector, given the pressure and the velocity's product with that vector.
pub(super) fn flux(state: &[Expr], pressure: Expr, area: &[Expr], speed: Expr) -> Vec<Expr> {
    let (_, momentum, energy) = split(state);
    let momentum_flux = Vector::of(momentum) * speed + pressure * Vector::of(area);
    join(Expr::dot(area, momentum), momentum_flux, (energy + pressure) * speed)
}

/// A state with its momentum reversed along a vector of any length.
pub(super) fn reflected(state: &[Expr], normal: &Vector) -> Vec<Expr> {
    let (density, momentum, energy) = split(state);
    let excess = normal.dot(momentum) * 2.0 / normal.dot(normal);
    join(density, Vector::of(momentum) - excess * normal, energy)
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Gas {
    pub gamma: f64,
}

impl Gas {
    pub fn pressure(self, state: &[Expr]) -> Expr {
        (split(state).2 - kinetic_energy(state)) * (self.gamma - 1.0)
    }

    pub fn internal_energy(self, pressure: Expr) -> Expr {
        pressure / (self.gamma - 1.0)
    }

    pub fn sound(self, state: &[Expr]) -> Expr {
        (self.pressure(state) * self.gamma / state[0]).sqrt()
    }

    /// The speed of the fastest wave across an area vector, times the area.
    pub fn spectral_radius(self, state: &[Expr], area: &[Expr]) -> Expr {
        Expr::dot(area, &velocity(state)).abs() + self.sound(state) * length(area)
    }
}

/// The length of a vector, without a root if it lies along an axis.
pub(super) fn length(vector: &[Expr]) -> Expr {
    match vector.iter().filter(|entry| entry.as_constant() != Some(0.0)).collect::<Vec<_>>()[..] {
        [only] => only.abs(),
        _ => Expr::dot(vector, vector).sqrt(),
    }
}

pub(super) fn unit_vector(axis: usize, dimensions: usize) -> Vec<Expr> {
    (0..dimensions).map(|other| f64::from(other == axis).into()).collect()
}
