//! Density, velocity and pressure in the six points of a face, for the fluxes that need no waves.

use sim_core::{Expr, Stage, Vector, along};

use super::{Direction, central};
use crate::euler::gas::{Gas, split};

pub(in crate::euler) struct Primitives {
    pub density: Expr,
    pub velocity: Vector,
    pub pressure: Expr,
    /// Each tracer's mass fraction.
    pub fractions: Vec<Expr>,
    pub area: Vector,
}

/// The three points below the current cell's lower face, and the three above it.
pub(in crate::euler) type Line = [Primitives; 6];

impl Direction {
    /// `tracers` are their masses per volume in the current cell.
    pub fn line(&self, gas: Gas, tracers: &[Expr]) -> Line {
        let state = self.state.all();
        let (density, momentum, energy) = split(&state);
        let volume = density.recip_in_range();
        let mut velocity = Vector::of(momentum) * volume;
        let pressure = (energy - velocity.dot(momentum) * 0.5) * (gas.gamma - 1.0);
        // Equal stages are one, and a stage that is read along a single axis is the cheaper to keep.
        velocity.swap(0, self.axis);
        let stage = Stage::on_cells(&[&[pressure], &velocity[..], &(Vector::of(tracers) * volume)[..]].concat());
        std::array::from_fn(|j| {
            let offset = along(self.axis, j as i32 - 3);
            let mut values = stage.all_at(offset);
            let fractions = values.split_off(1 + momentum.len());
            values.swap(1, 1 + self.axis);
            Primitives {
                density: self.state.at(0, offset),
                velocity: Vector::of(&values[1..]),
                pressure: values[0],
                fractions,
                area: Expr::all_shifted(&self.area_or_unit(), offset).into(),
            }
        })
    }

    /// The area vector through which uniform flow passes on the current cell's lower face.
    pub fn face_area(&self) -> Vector {
        let on_face = |&entry: &Expr| central(std::array::from_fn(|j| entry.shifted(along(self.axis, j as i32 - 3))));
        self.area.as_ref().map_or_else(|| self.area_or_unit().into(), |area| area.iter().map(on_face).collect())
    }
}
