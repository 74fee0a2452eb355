//! From `[boundary]` to each field's walls.

use sim_config::language::{Scope, Uses};
use sim_config::{All, Mistakes, Result};
use sim_core::{Expr, Field, Side};

use super::keys::{Keys, Kind, OwnSides};
use crate::boundary::{Patch, exclusive_masks, patches};
use crate::lowering::{Conditions, Inflow, Rim, Symmetry, Wall, Walls};
use crate::{Expressions, Sides};

/// What has conditions, which decides what it takes from `[boundary]` itself.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    /// Everything.
    Field,
    /// A field with the rate 0 takes `periodic` and `no_flux`. The values there are meant for the others.
    Material,
    /// Only the periodicity.
    Definition,
}

pub(super) struct Reader<'a> {
    pub keys: &'a Keys,
    /// For the values that know no fields.
    pub given: &'a mut Expressions,
    /// For those of `flux` sides, which do.
    pub scope: &'a mut Scope,
    pub inside: Option<Field>,
}

impl Reader<'_> {
    /// The conditions of the `fields` and of the `bounded` definitions.
    pub fn read(mut self, fields: &[(&String, Role)], bounded: &[String]) -> Result<Conditions> {
        let fields = Mistakes::collect(fields.iter().map(|&(name, role)| self.walls(name, role)));
        let bounded = Mistakes::collect(bounded.iter().map(|name| Ok(self.walls(name, Role::Definition)?.0)));
        let (fields, bounded) = (fields, bounded).all()?;
        let (fields, inflows) = fields.into_iter().unzip();
        Ok(Conditions { fields, bounded, inflows, inside: self.inside })
    }

    fn walls(&mut self, name: &str, role: Role) -> Result<(Walls, Vec<Inflow>)> {
        let ((common, common_wall), overrides) = &self.keys.boundary;
        let own: Option<&OwnSides> = overrides.fields.get(name);
        let layers: Vec<_> = own.map(|(sides, _)| sides).into_iter().chain([common]).collect();
        let (sides, mut inflows) = (Sides::layered(&layers, self.given)?, Vec::new());
        let axes = Mistakes::collect((0..3).map(|axis| {
            if sides.is_periodic(axis) {
                return Ok(None);
            }
            let is_own = own.is_some_and(|(sides, _)| sides.has(axis));
            let [lower, upper] = Side::BOTH.map(|side| {
                self.wall(sides.patches(axis, side), Rim { axis, side, is_edge: false }, (role, is_own), &mut inflows)
            });
            (lower, upper).all().map(|ends| Some(ends.into()))
        }))?;

        let own_wall = own.and_then(|(_, key)| key.wall.as_ref());
        let edge = match (own_wall.or(common_wall.wall.as_ref()), self.inside) {
            (Some(key), None) => {
                return Err(key
                    .error("`wall` is the edge of a shaped domain, but there is none")
                    .help("give `domain.inside`"));
            }
            (None, inside) => inside.map(|_| [Wall::no_flux(); 3]),
            (Some(key), Some(_)) => {
                let (patches, mut edge) = (patches(key, self.given)?, [Wall::no_flux(); 3]);
                for (axis, side) in
                    (0..self.given.grid().dimensions()).flat_map(|axis| Side::BOTH.map(|side| (axis, side)))
                {
                    edge[axis] = self.wall(
                        &patches,
                        Rim { axis, side, is_edge: true },
                        (role, own_wall.is_some()),
                        &mut inflows,
                    )?;
                }
                Some(edge)
            }
        };
        Ok((Walls { sides: std::array::from_fn(|axis| axes[axis]), edge }, inflows))
    }

    fn wall(
        &mut self,
        patches: &[Patch<'_, Kind>],
        rim: Rim,
        (role, is_own): (Role, bool),
        inflows: &mut Vec<Inflow>,
    ) -> Result<Wall> {
        let (grid, open) = (self.given.grid().clone(), Wall { closed: false.into(), ..Wall::no_flux() });
        let is_centre = self.keys.grid.symmetry.value != Symmetry::None
            && rim == Rim { axis: 0, side: Side::Lower, is_edge: false }
            && grid.lower()[0] == 0.0;
        let walls = Mistakes::collect(patches.iter().zip(exclusive_masks(patches)).map(|(patch, applies)| {
            let wall = match (patch.kind.value, role, is_own) {
                (Kind::NoFlux, ..) | (_, Role::Definition, false) => Wall::no_flux(),
                (_, Role::Material, false) if is_centre => Wall::no_flux(),
                (_, Role::Material, false) => Wall { is_free: true.into(), ..open },
                _ if is_centre => {
                    let error = patch.kind.error("the side at the radius 0 has no area, so it must be `no_flux`");
                    return Err(error.help("write x = [\"no_flux\", …] with the outer side's condition second"));
                }
                (Kind::Value(keys) | Kind::Gradient(keys), ..) => {
                    let fixes_value = matches!(patch.kind.value, Kind::Value(_)).into();
                    Wall { fixes_value, given: rim.on_face(self.given.value(&keys.value)?, &grid), ..open }
                }
                (Kind::Flux(_), Role::Definition, _) => {
                    return Err(patch.kind.error("a `flux` adds to a field's equation, and a definition has none"));
                }
                (Kind::Flux(keys), ..) => {
                    let value =
                        self.scope.scalar(&keys.value, Uses::SPACE | Uses::TIME | Uses::RANDOM | Uses::FIELDS)?;
                    inflows.push(Inflow { rim, mask: rim.on_face(applies, &grid), value });
                    Wall { has_inflow: true.into(), ..Wall::no_flux() }
                }
            };
            Ok::<(Expr, Wall), _>((rim.on_face(patch.mask, &grid), wall))
        }))?;
        let combined = walls.into_iter().rev().reduce(|(_, other), (mask, wall)| (mask, wall.or_else(mask, other)));
        Ok(combined.expect("a side has a patch").1)
    }
}
