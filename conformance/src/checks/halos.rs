//! Ghost cells, against a plain recursive definition.

use sim_core::{
    Action, Backend, Boundary, Expr, GhostRule, Grid, Halo, Param, Precision, Program, Result, Schedule, Simulation,
};

use crate::support::{Subjects, assert_same_bits, label, noise, paint_noise, with_reference};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Periodic,
    /// Mirrored with a change of sign below, and the nearest cell above.
    WallAndOutflow,
    /// A function of position and time below, and mirrored above.
    InflowAndWall,
}

const TIME: f64 = 0.25;

pub fn boundary(kinds: [Kind; 3]) -> Boundary {
    let inflow = Expr::index(0) + 32.0 * Expr::index(1) + 1024.0 * Expr::index(2) + Param::TIME;
    let negated = GhostRule::new(|ghost| ghost.mirrored().into_iter().map(|value| -value).collect());
    (0..3).fold(Boundary::periodic(), |boundary, axis| match kinds[axis] {
        Kind::Periodic => boundary,
        Kind::WallAndOutflow => boundary.with(axis, negated.clone(), GhostRule::nearest()),
        Kind::InflowAndWall => boundary.with(axis, GhostRule::given(vec![inflow; 2]), GhostRule::mirrored()),
    })
}

/// The value in any cell: wrapped on the periodic axes, then by the rule of the last axis that it lies beyond.
fn expected(kinds: [Kind; 3], cells: [usize; 3], cell: [i64; 3], component: usize) -> f64 {
    let cells = cells.map(|count| count as i64);
    let cell: [i64; 3] = std::array::from_fn(|axis| {
        if kinds[axis] == Kind::Periodic { cell[axis].rem_euclid(cells[axis]) } else { cell[axis] }
    });
    let Some(axis) = (0..3).rev().find(|&axis| !(0..cells[axis]).contains(&cell[axis])) else {
        return noise(cell, component);
    };
    let at = |index: i64| {
        expected(
            kinds,
            cells.map(|count| count as usize),
            std::array::from_fn(|a| if a == axis { index } else { cell[a] }),
            component,
        )
    };
    match (kinds[axis], cell[axis] < 0) {
        (Kind::WallAndOutflow, true) => -at(-1 - cell[axis]),
        (Kind::WallAndOutflow, false) => at(cells[axis] - 1),
        (_, true) => (cell[0] + 32 * cell[1] + 1024 * cell[2]) as f64 + TIME,
        (_, false) => at(2 * cells[axis] - 1 - cell[axis]),
    }
}

/// Fills three layers with their corners around a grid or a part of one, and compares every cell.
pub fn assert_ghosts(backend: &dyn Backend, grid: Grid, kinds: [Kind; 3], halo: Option<Box<dyn Halo>>) -> Result<()> {
    let (cells, padded) = (grid.cells(), grid.part().grown([3; 3]));
    let context = format!("{} with {kinds:?} in {:?} of {cells:?}", label(backend), grid.part());
    let mut program = Program::builder(grid, Precision::F64);
    let field = program.field("u", ["a", "b"]);
    let twin = program.twin(field);
    program.kernel("reader").store(twin, &field.all_at([3, -3, 3])).add();
    let fill = program.fill(field, &boundary(kinds));
    let mut simulation = Simulation::with_halo(backend, program.finish()?, &Schedule::default(), halo)?;
    paint_noise(&mut simulation, field)?;
    simulation.run(&[Action::Set(Param::TIME, TIME), Action::Fill(fill)])?;

    let mut found = vec![0.0; padded.len()];
    simulation.read(field, 1, padded, &mut found)?;
    let expected = (0..padded.len()).map(|index| expected(kinds, cells, padded.cell(index), 1)).collect();
    assert_same_bits(&[found], &[expected], &context);
    Ok(())
}

pub fn every_ghost_is_right_in_corners_and_on_axes_shorter_than_the_halo(backends: Subjects) -> Result<()> {
    use Kind::*;
    // The long axes take several blocks of a GPU.
    let cases = [
        ([43, 23, 29], [InflowAndWall, Periodic, WallAndOutflow]),
        ([1, 1, 333], [Periodic, WallAndOutflow, InflowAndWall]),
        ([2, 1, 2], [WallAndOutflow, InflowAndWall, Periodic]),
    ];
    cases.into_iter().try_for_each(|(cells, kinds)| {
        with_reference(backends)
            .iter()
            .map(|backend| &**backend)
            .try_for_each(|backend| assert_ghosts(backend, Grid::with_unit_spacing(&cells)?, kinds, None))
    })
}
