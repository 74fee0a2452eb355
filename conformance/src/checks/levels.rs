//! Restriction and prolongation, against their definitions, on whole grids and on parts.

use sim_core::{
    Action, Backend, Expr, Grid, Halo, Level, Precision, Program, Reduce, Region, Result, Schedule, Simulation,
};

use crate::support::{PRECISIONS, Subjects, label, with_reference};

pub const CELLS: [usize; 3] = [37, 19, 5];
const PAIRED: [[bool; 3]; 4] = [[true, false, false], [true; 3], [true, true, false], [true; 3]];

/// Whole numbers, whose sums are exact in either precision.
fn value([x, y, z]: [i64; 3], component: usize) -> f64 {
    ((7 * x + 13 * y * y + 5 * z + 3 * component as i64) % 23) as f64
}

fn parent(cell: [i64; 3], levels: usize) -> [i64; 3] {
    PAIRED[..levels].iter().fold(cell, |cell, paired| std::array::from_fn(|axis| cell[axis] >> u8::from(paired[axis])))
}

/// Restricts down all levels, adds the index along x on the last, and prolongs back up.
pub fn assert_down_and_up(
    backend: &dyn Backend,
    grid: Grid,
    precision: Precision,
    halo: Option<Box<dyn Halo>>,
) -> Result<()> {
    let (mut program, mut level) = (Program::builder(grid, precision), Level::FINEST);
    let (mut fields, mut down, mut up) = (vec![program.field("u", ["a", "b"])], Vec::new(), Vec::new());
    for paired in PAIRED {
        level = program.coarsen(level, paired);
        let (fine, coarse) = (fields[fields.len() - 1], program.field_on(level, "u", ["a", "b"]));
        down.push(Action::Launch(program.restriction(fine, coarse)));
        up.insert(0, Action::Launch(program.prolongation(coarse, fine)));
        fields.push(coarse);
    }
    let last = fields[PAIRED.len()];
    let mark = program.kernel("mark").store_component(last, 1, last.get(1) + Expr::index(0)).auxiliary().add();
    let totals: Vec<_> = fields.iter().map(|field| program.reduction("total", &[Reduce::Sum(field.get(0))])).collect();
    let mut simulation = Simulation::with_halo(backend, program.finish()?, &Schedule::default(), halo)?;
    let (whole, part) = (Region::of_size(CELLS), simulation.grid().part());
    simulation.paint(fields[0], part, |cell, values| values.copy_from_slice(&[value(cell, 0), value(cell, 1)]))?;
    simulation.run(&down)?;
    for total in totals {
        let expected: f64 = (0..whole.len()).map(|number| value(whole.cell(number), 0)).sum();
        assert_eq!(simulation.reduce(total)?, [expected], "{}", label(backend));
    }
    simulation.run(&[&[Action::Launch(mark)], &up[..]].concat())?;

    let mut sums = std::collections::HashMap::new();
    for (cell, levels) in
        (0..whole.len()).flat_map(|number| (0..=PAIRED.len()).map(move |levels| (whole.cell(number), levels)))
    {
        *sums.entry((levels, parent(cell, levels))).or_insert(0.0) += value(cell, 1);
    }
    for (number, &found) in simulation.array(fields[0], 1)?.iter().enumerate() {
        let cell = part.cell(number);
        let expected: f64 = (0..=PAIRED.len()).map(|levels| sums[&(levels, parent(cell, levels))]).sum();
        assert_eq!(found, expected + parent(cell, PAIRED.len())[0] as f64, "{}, cell {cell:?}", label(backend));
    }
    Ok(())
}

pub fn each_coarse_cell_sums_its_children_and_adds_to_them(backends: Subjects) -> Result<()> {
    for (backend, precision) in with_reference(backends).iter().flat_map(|backend| PRECISIONS.map(|own| (backend, own)))
    {
        assert_down_and_up(&**backend, Grid::with_unit_spacing(&CELLS)?, precision, None)?;
    }
    Ok(())
}
