//! From `[boundary]` to each field's walls.

use sim_config::{All, Mistakes, Result};
use sim_core::{Expr, Grid, Side};

use super::keys::{Keys, Kind};
use crate::boundary::Patch;
use crate::lowering::{Conditions, Wall, Walls};
use crate::{Expressions, Sides};

/// The conditions of the `fields` and of the `bounded` definitions.
pub(super) fn read(
    keys: &Keys,
    fields: &[String],
    bounded: &[String],
    expressions: &mut Expressions,
) -> Result<Conditions> {
    let mut read_all =
        |names: &[String]| Mistakes::collect(names.iter().map(|name| walls(keys, name, fields, expressions)));
    let (fields, bounded) = (read_all(fields), read_all(bounded)).all()?;
    Ok(Conditions { fields, bounded })
}

fn walls(keys: &Keys, name: &str, fields: &[String], expressions: &mut Expressions) -> Result<Walls> {
    let (common, overrides) = &keys.boundary;
    let own = overrides.fields.get(name);
    let sides = Sides::layered(&own.into_iter().chain([common]).collect::<Vec<_>>(), expressions)?;
    let is_field = fields.iter().any(|field| field == name);
    let axes = Mistakes::collect((0..3).map(|axis| {
        if sides.is_periodic(axis) {
            return Ok(None);
        }
        // The values in [boundary] are meant for fields, so a definition takes only the periodicity from there.
        if !is_field && !own.is_some_and(|own| own.has(axis)) {
            return Ok(Some([Wall::no_flux(); 2]));
        }
        let [lower, upper] = Side::BOTH.map(|side| wall(sides.patches(axis, side), axis, side, expressions));
        (lower, upper).all().map(|ends| Some(ends.into()))
    }))?;
    Ok(Walls(std::array::from_fn(|axis| axes[axis])))
}

fn wall(patches: &[Patch<'_, Kind>], axis: usize, side: Side, expressions: &mut Expressions) -> Result<Wall> {
    let walls = Mistakes::collect(patches.iter().map(|patch| {
        let wall = match patch.kind.value {
            Kind::NoFlux => Wall::no_flux(),
            Kind::Value(keys) | Kind::Gradient(keys) => {
                let given = expressions.value(&keys.value)?;
                let fixes_value = matches!(patch.kind.value, Kind::Value(_)).into();
                Wall { fixes_value, given: on_face(given, axis, side, expressions.grid()), closed: false.into() }
            }
        };
        Ok((on_face(patch.mask, axis, side, expressions.grid()), wall))
    }))?;
    let combined = walls.into_iter().rev().reduce(|(_, other), (mask, wall)| (mask, wall.or_else(mask, other)));
    Ok(combined.expect("a side has a patch").1)
}

fn on_face(value: Expr, axis: usize, side: Side, grid: &Grid) -> Expr {
    value.with_index(axis, if side == Side::Lower { -0.5 } else { grid.cells()[axis] as f64 - 0.5 })
}
