//! The ghost states of each kind of side.

use sim_config::Result;
use sim_core::{Boundary, Expr, Ghost, GhostRule};

use super::gas::{Gas, join, split};
use super::geometry::Geometry;
use super::keys::SideKind;
use super::state::GivenState;
use crate::{Expressions, Sides};

pub(super) fn boundary(
    sides: &Sides<SideKind>,
    expressions: &mut Expressions,
    gas: Gas,
    geometry: &Geometry,
) -> Result<Boundary> {
    sides.boundary(|kind, axis, _| match kind.value {
        SideKind::Outflow => Ok(GhostRule::nearest()),
        SideKind::SlipWall => {
            let area = geometry.area(axis);
            Ok(GhostRule::new(move |ghost| reflected(ghost, area.as_deref())))
        }
        SideKind::Inflow(keys) => {
            let state = GivenState::new(keys, gas, geometry.grid().dimensions(), |formula| expressions.value(formula))?;
            Ok(GhostRule::given(state.or_nan()))
        }
    })
}

/// The mirror image, with its momentum reversed along the normal of the boundary's face.
fn reflected(ghost: &Ghost, area: Option<&[Expr]>) -> Vec<Expr> {
    let mut image = ghost.mirrored();
    let Some(area) = area else {
        image[1 + ghost.axis] = -image[1 + ghost.axis];
        return image;
    };
    let normal: Vec<Expr> =
        area.iter().map(|area| area.shifted(ghost.interior(0)) + area.shifted(ghost.interior(1))).collect();
    let (density, momentum, energy) = split(&image);
    let excess = Expr::dot(&normal, momentum) * 2.0 / Expr::dot(&normal, &normal);
    join(density, momentum.iter().zip(&normal).map(|(&momentum, &normal)| momentum - excess * normal), energy)
}
