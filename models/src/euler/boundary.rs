//! The ghost states of each kind of side.

use sim_config::{All, At, Mistakes, Name, Result};
use sim_core::{Boundary, Expr, Field, Ghost, GhostRule, Side, Vector};

use super::fluid::Fluid;
use super::gas::{Gas, join, kinetic_energy, length, reflected, split, velocity};
use super::geometry::Geometry;
use super::keys::{NoSlipWallKeys, OutflowKeys, SideKind, SlipWallKeys};
use super::state::{GivenState, positive};
use super::tracers::Tracers;
use super::walls::{Wall, normal};
use crate::{Expressions, Sides};

/// The sides on which some stretch is of a kind.
pub(super) fn sides_with(sides: &Sides<SideKind>, is_wanted: fn(&SideKind) -> bool) -> Vec<(usize, Side)> {
    let all = (0..3).flat_map(|axis| Side::BOTH.map(|side| (axis, side)));
    all.filter(|&(axis, side)| sides.kinds(axis, side).any(|kind| is_wanted(kind.value))).collect()
}

/// Each stretch of each side, with its axis, its end and where on that it applies.
fn stretches<'a>(sides: &'a Sides<SideKind>) -> impl Iterator<Item = (&'a At<&'a SideKind>, (usize, Side, Expr))> {
    let all = (0..3).flat_map(|axis| Side::BOTH.map(|side| (axis, side)));
    all.flat_map(|(axis, side)| {
        sides.kinds(axis, side).zip(sides.masks(axis, side)).map(move |(kind, mask)| (kind, (axis, side, mask)))
    })
}

/// A stretch of a wall whose force is recorded.
pub(super) struct NamedWall {
    pub name: At<Name>,
    pub axis: usize,
    pub side: Side,
    /// Whether the current cell's lower face belongs to it.
    pub has_face: Expr,
}

/// All that the sides ask of the scheme.
pub(super) struct Conditions {
    pub of_state: Boundary,
    pub of_tracers: Boundary,
    pub walls: Vec<Wall>,
    pub named: Vec<NamedWall>,
    /// The sides whose ghosts may be faster than any cell.
    pub inflows: Vec<(usize, Side)>,
    /// The sides that gas may cross.
    pub open: Vec<(usize, Side)>,
    /// What may be wrong if a ghost is not a number.
    pub suspects: Vec<&'static str>,
}

/// What the ghosts are made from.
pub(super) struct Surroundings<'a> {
    pub fluid: &'a Fluid,
    pub geometry: &'a Geometry,
    pub state: Field,
    pub tracers: &'a Tracers,
    /// The state at the start of the run, if a curvilinear grid has an outflow without a pressure.
    pub first: Option<Field>,
}

impl Surroundings<'_> {
    pub fn conditions(&self, sides: &Sides<SideKind>, expressions: &mut Expressions) -> Result<Conditions> {
        let walls = Mistakes::collect(stretches(sides).filter_map(|(kind, stretch)| {
            let SideKind::NoSlipWall(keys) = kind.value else { return None };
            let keys = At { value: keys, place: kind.place.clone() };
            Some(Wall::new(keys, stretch, expressions, self.fluid, self.geometry))
        }));
        let named = stretches(sides).filter_map(|(kind, (axis, side, mask))| match kind.value {
            SideKind::SlipWall(SlipWallKeys { name }) | SideKind::NoSlipWall(NoSlipWallKeys { name, .. }) => {
                Some(NamedWall {
                    name: name.clone()?,
                    axis,
                    side,
                    has_face: self.geometry.on_side(axis, side).has_face(mask),
                })
            }
            _ => None,
        });
        let mut suspects: Vec<_> = stretches(sides).filter_map(|(kind, _)| suspect(kind.value)).collect();
        suspects.sort_unstable();
        suspects.dedup();
        let (of_state, of_tracers, walls) = (
            sides.boundary(|kind, axis, side| self.state_rule(kind, axis, side, expressions)),
            sides.boundary(|kind, _, _| self.tracer_rule(kind.value, expressions)),
            walls,
        )
            .all()?;
        Ok(Conditions {
            of_state,
            of_tracers,
            walls,
            named: named.collect(),
            inflows: sides_with(sides, |kind| matches!(kind, SideKind::Inflow(_))),
            open: sides_with(sides, |kind| matches!(kind, SideKind::Inflow(_) | SideKind::Outflow(_))),
            suspects,
        })
    }

    fn state_rule(
        &self,
        kind: &At<&SideKind>,
        axis: usize,
        side: Side,
        expressions: &mut Expressions,
    ) -> Result<GhostRule> {
        let (gas, area) = (self.fluid.gas, self.geometry.area(axis));
        Ok(match kind.value {
            SideKind::Outflow(OutflowKeys { pressure: Some(formula) }) => {
                let pressure = positive(formula, expressions, Expressions::value)?;
                GhostRule::new(move |ghost| held_back(ghost, gas, area.as_deref(), pressure))
            }
            SideKind::Outflow(_) => match area.zip(self.first) {
                Some((area, first)) => GhostRule::new(move |ghost| anchored(ghost, gas, &area, first)),
                None => GhostRule::nearest(),
            },
            SideKind::SlipWall(_) => GhostRule::new(move |ghost| mirrored(ghost, area.as_deref())),
            SideKind::NoSlipWall(keys) => {
                let keys = At { value: keys, place: kind.place.clone() };
                let wall = Wall::new(keys, (axis, side, true.into()), expressions, self.fluid, self.geometry)?;
                GhostRule::new(move |ghost| wall.ghost(ghost))
            }
            SideKind::Inflow(keys) => {
                if keys.gas.pressure.is_some() || keys.gas.energy.is_some() {
                    let state = GivenState::new(&keys.gas, gas, expressions, Expressions::value)?;
                    return Ok(GhostRule::given(state.or_nan()));
                }
                let motion = GivenState::motion(&keys.gas, expressions, Expressions::value)?;
                GhostRule::new(move |ghost| with_pressure(&motion, gas, gas.pressure(&ghost.nearest())))
            }
        })
    }

    /// The ghost's density, which is filled first, times a mass fraction.
    fn tracer_rule(&self, kind: &SideKind, expressions: &mut Expressions) -> Result<GhostRule> {
        let (state, is_mirrored) = (self.state, !matches!(kind, SideKind::Outflow(_)));
        if let SideKind::Inflow(keys) = kind {
            let fractions = self.tracers.given(&keys.tracers, |formula| expressions.value(formula))?;
            return Ok(GhostRule::given((Vector::from(fractions) * state.get(0)).to_vec()));
        }
        Ok(GhostRule::new(move |ghost| {
            let source = ghost.interior(if is_mirrored { ghost.layer } else { 1 });
            (Vector::from(ghost.field.all_at(source)) * (state.get(0) / state.at(0, source))).to_vec()
        }))
    }
}

fn suspect(kind: &SideKind) -> Option<&'static str> {
    match kind {
        SideKind::Inflow(_) => Some("the density or pressure of the inflow"),
        SideKind::Outflow(keys) => keys.pressure.as_ref().map(|_| "the pressure of the outflow"),
        SideKind::NoSlipWall(keys) => keys.temperature.as_ref().map(|_| "the temperature of the wall"),
        SideKind::SlipWall(_) => None,
    }
}

/// A state's density and momentum with another pressure. It is NaN unless that and the density are positive.
fn with_pressure(state: &[Expr], gas: Gas, pressure: Expr) -> Vec<Expr> {
    let (density, momentum, _) = split(state);
    let state = join(density, momentum.iter().copied(), gas.internal_energy(pressure) + kinetic_energy(state));
    Vector::from(state).map(|value| (density.gt(0.0) & pressure.gt(0.0)).select(value, f64::NAN)).to_vec()
}

/// The nearest cell, with the back pressure unless the gas leaves faster than sound.
fn held_back(ghost: &Ghost, gas: Gas, area: Option<&[Expr]>, pressure: Expr) -> Vec<Expr> {
    let state = Vector::from(ghost.nearest());
    let normal = normal(area, ghost.axis, ghost.side, ghost.interior(0)[ghost.axis], state.len() - 2);
    let outward = normal.dot(&velocity(&state)) * f64::from(ghost.side.outward());
    let is_subsonic = outward.lt(gas.sound(&state) * length(&normal));
    state.with(&with_pressure(&state, gas, pressure), |own, held| is_subsonic.select(held, own)).to_vec()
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
fn mirrored(ghost: &Ghost, area: Option<&[Expr]>) -> Vec<Expr> {
    let mut image = ghost.mirrored();
    if area.is_none() {
        image[1 + ghost.axis] = -image[1 + ghost.axis];
        return image;
    }
    reflected(&image, &normal(area, ghost.axis, ghost.side, ghost.interior(0)[ghost.axis], image.len() - 2))
}
