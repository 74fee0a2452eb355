//! The boundary conditions of a scalar, for fields' ghosts and for the values inside nested stencils alike.

use sim_config::language::Term;
use sim_core::{Expr, Field, Grid, Offset, Side, along};

/// A kind of boundary face: a side of the grid, or the edge of a shaped domain that faces the same way.
///
/// Its expressions are written for the cell whose lower face it is, as those of a face stage are.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Rim {
    pub axis: usize,
    pub side: Side,
    pub is_edge: bool,
}

impl Rim {
    /// The offset to the cell `depth` cells inward. Cell 0 touches the face, and cell -1 lies beyond.
    pub(super) fn cell(self, depth: i32) -> Offset {
        along(self.axis, if self.side == Side::Lower { depth } else { -1 - depth })
    }

    /// One of its expressions as the cell inside sees it.
    pub(super) fn seen_from_inside(self, value: Expr) -> Expr {
        value.shifted(along(self.axis, i32::from(self.side == Side::Upper)))
    }

    /// A function of position on its faces.
    pub fn on_face(self, value: Expr, grid: &Grid) -> Expr {
        let face = match (self.is_edge, self.side) {
            (true, _) => Expr::index(self.axis),
            (false, Side::Lower) => 0.0.into(),
            (false, Side::Upper) => (grid.cells()[self.axis] as f64).into(),
        };
        value.with_index(self.axis, face - 0.5)
    }
}

/// The condition on a [`Rim`]. Each part may vary along it.
#[derive(Clone, Copy)]
pub(crate) struct Wall {
    /// Where `given` is the value. Elsewhere it is the gradient along the outward normal.
    pub fixes_value: Expr,
    pub given: Expr,
    /// Where no flux of a `div` passes.
    pub closed: Expr,
    /// The closed parts where an [`Inflow`] takes that flux's place, so that the field keeps its slope.
    pub has_inflow: Expr,
    /// Where a field that never changes has no condition.
    pub is_free: Expr,
}

impl Wall {
    pub fn no_flux() -> Self {
        let never = false.into();
        Self { fixes_value: never, given: 0.0.into(), closed: true.into(), has_inflow: never, is_free: never }
    }

    /// This wall where `mask` holds, and `other` elsewhere.
    pub fn or_else(self, mask: Expr, other: Self) -> Self {
        let choose = |part: fn(&Self) -> Expr| match [part(&self), part(&other)] {
            [own, other] if own == other => own,
            [own, other] => mask.select(own, other),
        };
        Self {
            fixes_value: choose(|wall| wall.fixes_value),
            given: choose(|wall| wall.given),
            closed: choose(|wall| wall.closed),
            has_inflow: choose(|wall| wall.has_inflow),
            is_free: choose(|wall| wall.is_free),
        }
    }

    /// The cells inward that its ghosts read, beside their mirror images.
    pub fn depth_read(&self) -> usize {
        let occurs = |mask: Expr| usize::from(mask != false.into());
        (3 * occurs(self.is_free)).max(2 * occurs(self.has_inflow))
    }

    /// The value in the ghost `layer` cells out, from its mirror image and the first cells inward. A cell that is
    /// missing repeats the one before.
    pub fn ghost(&self, mirrored: Expr, [first, second, third]: [Expr; 3], layer: i32, spacing: f64) -> Expr {
        let (near, far, most) = (first - second, second - third, first.abs());
        // The limits keep a rough material's value on the wall within half of the cell's.
        let rise = near.min(far).min(most).max(0.0) + near.max(far).max(-most).min(0.0);
        let on_wall = self.is_free.select(first + rise * 0.5, self.given);
        let sloped = mirrored + self.given * (f64::from(2 * layer - 1) * spacing);
        let unfixed = self.has_inflow.select(first + near * f64::from(layer), sloped);
        (self.fixes_value | self.is_free).select(2.0 * on_wall - mirrored, unfixed)
    }
}

/// The conditions of one scalar.
#[derive(Clone)]
pub(crate) struct Walls {
    /// The two walls of each axis that is not periodic.
    pub sides: [Option<[Wall; 2]>; 3],
    /// The wall of a shaped domain, on the faces of each axis.
    pub edge: Option<[Wall; 3]>,
}

impl Walls {
    pub fn ends(&self, axis: usize) -> Option<&[Wall; 2]> {
        self.sides[axis].as_ref()
    }

    pub(super) fn on(&self, rim: Rim) -> Option<Wall> {
        if rim.is_edge { self.edge.map(|edge| edge[rim.axis]) } else { Some(self.ends(rim.axis)?[rim.side as usize]) }
    }

    /// Where on a rim a part of its wall holds.
    pub(super) fn mask(&self, rim: Rim, part: impl Fn(Wall) -> Expr) -> Expr {
        self.on(rim).map_or(false.into(), part)
    }

    /// Whether both ends of `axis` are `no_flux` all along.
    pub(super) fn is_mirror(&self, axis: usize) -> bool {
        let is_mirror = |wall: &Wall| (wall.closed & !wall.has_inflow) == true.into();
        self.ends(axis).is_some_and(|ends| ends.iter().all(is_mirror))
    }
}

/// What a `flux` side adds to a field's equation.
#[derive(Clone, Copy)]
pub(crate) struct Inflow {
    pub rim: Rim,
    /// Where on the rim it applies.
    pub mask: Expr,
    /// The amount per time and area.
    pub value: Term,
}

/// All the boundary conditions of a set of equations.
#[derive(Clone)]
pub(crate) struct Conditions {
    pub fields: Vec<Walls>,
    /// Those of the definitions that have their own.
    pub bounded: Vec<Walls>,
    /// For each field.
    pub inflows: Vec<Vec<Inflow>>,
    /// With a shaped domain: 1 inside it and 0 outside. Beyond the grid's sides it is minus its mirror image.
    pub inside: Option<Field>,
}

impl Conditions {
    /// Those of every other value that one stencil makes and another reads, in the equation of `owner`.
    pub(super) fn inner(&self, owner: Option<usize>) -> Walls {
        let deciding = owner.map_or(&self.fields[..], |field| &self.fields[field..=field]);
        let is_walled = |axis| deciding.iter().any(|walls| walls.ends(axis).is_some());
        Walls {
            sides: [0, 1, 2].map(|axis| is_walled(axis).then(|| [Wall::no_flux(); 2])),
            edge: self.inside.map(|_| [Wall::no_flux(); 3]),
        }
    }

    /// The rims across an axis on which some field has a condition.
    pub(super) fn rims(&self, axis: usize) -> Vec<Rim> {
        let all = [false, true].into_iter().flat_map(|is_edge| Side::BOTH.map(|side| Rim { axis, side, is_edge }));
        all.filter(|&rim| self.fields.iter().any(|walls| walls.on(rim).is_some())).collect()
    }

    /// Whether the current cell's lower face is on a rim. A face between two outside cells may count as one.
    pub(super) fn is_on(&self, rim: Rim, grid: &Grid) -> Expr {
        match self.inside.filter(|_| rim.is_edge) {
            Some(inside) => inside.at(0, rim.cell(-1)).equals(0.0),
            None => grid.is_boundary_face(rim.axis, rim.side),
        }
    }

    /// Whether the current cell belongs to the domain.
    pub fn is_inside(&self) -> Expr {
        self.inside.map_or(true.into(), |inside| inside.get(0).gt(0.0))
    }

    /// The value beyond the domain's edge, made from the cells inside.
    pub(super) fn beyond_edge(&self, wall: Wall, rim: Rim, in_cell: Expr, grid: &Grid) -> Expr {
        let [first, second, third] = [0, 1, 2].map(|depth| in_cell.shifted(rim.cell(depth)));
        let [has_second, has_third] = [1, 2].map(|depth| self.is_inside().shifted(rim.cell(depth)));
        let second = has_second.select(second, first);
        wall.ghost(first, [first, second, (has_second & has_third).select(third, second)], 1, grid.spacing()[rim.axis])
    }
}
