//! The boundary conditions of a scalar, for fields' ghosts and for the values inside nested stencils alike.

use sim_core::{Expr, Grid, Side, Stage, along};

use super::Neighbour;

/// The condition on one side, evaluated on its faces. Each part may vary along the side.
#[derive(Clone, Copy)]
pub(crate) struct Wall {
    /// Where `given` is the value. Elsewhere it is the gradient along the outward normal.
    pub fixes_value: Expr,
    pub given: Expr,
    /// Where no flux passes.
    pub closed: Expr,
}

impl Wall {
    pub fn no_flux() -> Self {
        Self { fixes_value: false.into(), given: 0.0.into(), closed: true.into() }
    }

    /// This wall where `mask` holds, and `other` elsewhere.
    pub fn or_else(self, mask: Expr, other: Self) -> Self {
        Self {
            fixes_value: mask.select(self.fixes_value, other.fixes_value),
            given: mask.select(self.given, other.given),
            closed: mask.select(self.closed, other.closed),
        }
    }

    /// The value in the ghost `layer` cells out, from that of its mirror image.
    pub fn ghost(&self, mirrored: Expr, layer: i32, spacing: f64) -> Expr {
        let distance = f64::from(2 * layer - 1) * spacing;
        self.fixes_value.select(2.0 * self.given - mirrored, mirrored + self.given * distance)
    }
}

/// The two walls of each axis that is not periodic.
#[derive(Clone)]
pub(crate) struct Walls(pub [Option<[Wall; 2]>; 3]);

impl Walls {
    pub fn ends(&self, axis: usize) -> Option<&[Wall; 2]> {
        self.0[axis].as_ref()
    }

    /// Whether both ends of `axis` are `no_flux` all along.
    pub(super) fn is_mirror(&self, axis: usize) -> bool {
        self.ends(axis).is_some_and(|ends| ends.iter().all(|wall| wall.closed == true.into()))
    }

    /// A stage's value in a neighbouring cell, with these conditions in place of whatever it has beyond a wall.
    pub(super) fn read(&self, stage: Stage, Neighbour { axis, offset, from_face }: Neighbour, grid: &Grid) -> Expr {
        let mut value = stage.at(0, along(axis, offset));
        let Some(ends) = self.ends(axis) else { return value };
        let cells = grid.cells()[axis] as i32;
        let last_reader = cells - 1 + i32::from(from_face);
        for (side, wall) in Side::BOTH.into_iter().zip(ends) {
            for layer in 1..=offset.abs() + 1 {
                let (ghost, mirror) =
                    if side == Side::Lower { (-layer, layer - 1) } else { (cells - 1 + layer, cells - layer) };
                let reader = ghost - offset;
                if (0..=last_reader).contains(&reader) {
                    let mirrored = stage.at(0, along(axis, mirror.clamp(0, cells - 1) - reader));
                    let ghost = wall.ghost(mirrored, layer, grid.spacing()[axis]);
                    value = Expr::index(axis).equals(f64::from(reader)).select(ghost, value);
                }
            }
        }
        value
    }
}

/// All the boundary conditions of a set of equations.
#[derive(Clone)]
pub(crate) struct Conditions {
    pub fields: Vec<Walls>,
    /// Those of the definitions that have their own.
    pub bounded: Vec<Walls>,
}

impl Conditions {
    /// Those of every other value that one stencil makes and another reads, in the equation of `owner`.
    pub(super) fn inner(&self, owner: Option<usize>) -> Walls {
        let deciding = owner.map_or(&self.fields[..], |field| &self.fields[field..=field]);
        let is_walled = |axis| deciding.iter().any(|walls| walls.ends(axis).is_some());
        Walls([0, 1, 2].map(|axis| is_walled(axis).then(|| [Wall::no_flux(); 2])))
    }
}
