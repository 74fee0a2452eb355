//! The fields that hold the unknowns, and their ghosts.

use sim_core::{Action, Boundary, Expr, Field, Ghost, GhostRule, Grid, ProgramBuilder, Side};

use crate::lowering::{Conditions, Wall};

/// The fields for the first unknowns, which have these `names`, and the actions that fill their ghosts.
///
/// Unknowns that wrap around on the same axes, which is nearly always all of them, are components of one field and
/// have their ghosts filled together.
pub(super) fn allocate(
    program: &mut ProgramBuilder,
    names: &[String],
    conditions: &Conditions,
) -> (Vec<Field>, Vec<Action>) {
    let walls = &conditions.fields;
    let walled = |unknown: usize| walls[unknown].sides.map(|ends| ends.is_some());
    let mut unknowns: Vec<usize> = (0..names.len()).collect();
    unknowns.sort_by_key(|&unknown| walled(unknown));
    let (mut fields, mut fills) = (Vec::new(), Vec::new());
    for (position, group) in unknowns.chunk_by(|&a, &b| walled(a) == walled(b)).enumerate() {
        let field = program.field(&format!("state{position}"), group.iter().map(|&unknown| &names[unknown]));
        let boundary = boundary(group, conditions, program.grid());
        fills.push(Action::Fill(program.fill(field, &boundary)));
        fields.push(field);
    }
    // No rank's part may be thinner than what a rule reads.
    let depth = |axis| walls.iter().filter_map(|walls| walls.ends(axis)).flatten().map(Wall::depth_read).max();
    program.reserve_halo([0, 1, 2].map(|axis| depth(axis).unwrap_or(0)));
    (fields, fills)
}

/// The ghosts of a field whose components are these `unknowns`.
pub(super) fn boundary(unknowns: &[usize], conditions: &Conditions, grid: &Grid) -> Boundary {
    let (components, inside) = (unknowns.iter().map(|&unknown| &conditions.fields[unknown]), conditions.inside);
    (0..3).fold(Boundary::periodic(), |boundary, axis| {
        let ends: Option<Vec<[Wall; 2]>> = components.clone().map(|walls| walls.ends(axis).copied()).collect();
        let Some(ends) = ends else { return boundary };
        let (cells, spacing) = (grid.cells()[axis], grid.spacing()[axis]);
        let [lower, upper] = Side::BOTH.map(|side| {
            let walls: Vec<Wall> = ends.iter().map(|ends| ends[side as usize]).collect();
            GhostRule::new(move |ghost| {
                let value = |(component, (wall, mirrored)): (usize, (&Wall, Expr))| {
                    wall.ghost(mirrored, first_cells(ghost, component, cells, inside), ghost.layer, spacing)
                };
                walls.iter().zip(ghost.mirrored()).enumerate().map(value).collect()
            })
        });
        boundary.with(axis, lower, upper)
    })
}

/// A component in the first cells inward, as far as the axis and the domain go.
fn first_cells(ghost: &Ghost, component: usize, cells: usize, inside: Option<Field>) -> [Expr; 3] {
    let offsets = [1, 2, 3].map(|depth: usize| ghost.interior(depth.min(cells) as i32));
    let [first, second, third] = offsets.map(|offset| ghost.field.at(component, offset));
    let [_, lacks_second, lacks_third] =
        offsets.map(|offset| inside.map_or(false.into(), |inside| inside.at(0, offset).equals(0.0)));
    let second = lacks_second.select(first, second);
    [first, second, (lacks_second | lacks_third).select(second, third)]
}
