//! The ghost states of each kind of side.

use sim_config::Result;
use sim_core::{Boundary, Expr, Field, Ghost, GhostRule, Side, Vector};

use super::gas::{Gas, join, length, split, velocity};
use super::geometry::Geometry;
use super::keys::SideKind;
use super::state::GivenState;
use crate::{Expressions, Sides};

/// The sides on which some stretch is of a kind.
pub(super) fn sides_with(sides: &Sides<SideKind>, is_wanted: fn(&SideKind) -> bool) -> Vec<(usize, Side)> {
    let all = (0..3).flat_map(|axis| Side::BOTH.map(|side| (axis, side)));
    all.filter(|&(axis, side)| sides.kinds(axis, side).any(|kind| is_wanted(kind.value))).collect()
}

/// `first` holds the state at the start of the run, if a curvilinear grid has an outflow.
pub(super) fn boundary(
    sides: &Sides<SideKind>,
    expressions: &mut Expressions,
    gas: Gas,
    geometry: &Geometry,
    first: Option<Field>,
) -> Result<Boundary> {
    sides.boundary(|kind, axis, _| match kind.value {
        SideKind::Outflow => Ok(match geometry.area(axis).zip(first) {
            Some((area, first)) => GhostRule::new(move |ghost| anchored(ghost, gas, &area, first)),
            None => GhostRule::nearest(),
        }),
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

/// Copying the nearest cell leaves the incoming wave free, and a change of the section would feed it. So the ghost is
/// drawn toward the first state as far as the section changes, unless the flow is supersonic.
fn anchored(ghost: &Ghost, gas: Gas, area: &[Expr], first: Field) -> Vec<Expr> {
    let state = Vector::from(ghost.nearest());
    let areas = [0, 1, 2, 3].map(|depth| Vector::from(Expr::all_shifted(area, ghost.interior(depth))));
    let change = areas.windows(2).map(|pair| length(&(&pair[1] - &pair[0]))).fold(0.0.into(), Expr::max);
    let subsonic = (1.0 - velocity(&state).dot(&velocity(&state)) / gas.sound(&state).square()).max(0.0);
    let pull = (16.0 * change / length(&areas[1])).min(1.0) * subsonic;
    (&state + pull * (Vector::from(first.all_at(ghost.interior(1))) - &state)).to_vec()
}

/// The mirror image, with its momentum reversed along the normal of the boundary's face.
fn reflected(ghost: &Ghost, area: Option<&[Expr]>) -> Vec<Expr> {
    let mut image = ghost.mirrored();
    let Some(area) = area else {
        image[1 + ghost.axis] = -image[1 + ghost.axis];
        return image;
    };
    let [beyond, within] = [0, 1].map(|depth| Expr::all_shifted(area, ghost.interior(depth)));
    let (normal, (density, momentum, energy)) = (Vector::from(beyond) + within, split(&image));
    let excess = normal.dot(momentum) * 2.0 / normal.dot(&normal);
    join(density, Vector::of(momentum) - excess * normal, energy)
}
