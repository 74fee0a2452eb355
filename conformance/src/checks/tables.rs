//! Look-ups in constant tables.

use sim_core::{Action, Expr, Grid, Param, Program, Reduce, Result, Stage, Table, when};

use crate::support::{PRECISIONS, Subjects, compare_with_reference, values};

const NO_ROWS: [f64; 8] = [-1.0, 0.5, 2.25, 7.0, 1e30, f64::INFINITY, f64::NEG_INFINITY, f64::NAN];

fn squares_and_cubes() -> Table {
    Table::new(&[2, 3].map(|power| (1..=7).map(|n| f64::from(n).powi(power)).collect()))
}

pub fn a_number_that_is_no_row_reads_the_first(backends: Subjects) -> Result<()> {
    let rows: Vec<f64> = (0..7).map(f64::from).chain([-0.0]).chain(NO_ROWS).chain([6.0]).collect();
    for precision in PRECISIONS {
        let mut program = Program::builder(Grid::with_unit_spacing(&[rows.len()])?, precision);
        let (input, output) = (program.field("input", ["row"]), program.field("output", ["square", "cube"]));
        let found = [0, 1].map(|column| squares_and_cubes().look_up(input.get(0), column));
        let kernel = program.kernel("look_up").store(output, &found).add();
        let found = compare_with_reference(backends, program.finish()?, |simulation| {
            simulation.write(input, 0, simulation.grid().whole(), &rows)?;
            simulation.run(&[Action::Launch(kernel)])?;
            values(simulation, output)
        })?;
        let bases = (1..=7).chain([1; 1 + NO_ROWS.len()]).chain([7]).map(f64::from);
        assert_eq!(found, [2, 3].map(|power| bases.clone().map(|base| base.powi(power)).collect::<Vec<_>>()));
    }
    Ok(())
}

/// The grid is large enough for a GPU to compute the values of each layer ahead.
pub fn several_tables_are_read_by_the_step_the_layer_and_the_cell(backends: Subjects) -> Result<()> {
    let (first, second) = (squares_and_cubes(), Table::new(&[(0..300).map(|n| f64::from(n).sqrt()).collect()]));
    for precision in PRECISIONS {
        let mut program = Program::builder(Grid::with_unit_spacing(&[67, 9, 251])?, precision);
        let output = program.field("output", ["sum"]);
        let by_layer = second.look_up(Expr::index(2), 0) * first.look_up(Param::STEP.expr(), 1);
        let by_cell = Stage::on_faces(0, &[second.look_up(Expr::index(0) + Expr::index(1), 0) * by_layer]);
        let guarded = when(Expr::index(0).lt(30.0), &[first.look_up(Expr::index(1), 0)], &[0.0.into()])[0];
        let sum = output.get(0) + by_cell.difference(0) + by_layer + guarded;
        let kernel = program.kernel("look_up").store(output, &[sum]).add();
        let total = program.reduction("total", &[Reduce::Sum(first.look_up(Expr::index(1), 0))]);
        let found = compare_with_reference(backends, program.finish()?, |simulation| {
            simulation.run(&[Action::Set(Param::STEP, 1.0), Action::Launch(kernel)])?;
            Ok([values(simulation, output)?, vec![simulation.reduce(total)?]].concat())
        })?;
        // In the cell [0, 1, 4] the face terms are (√2 − 1) 16, the layer's is 16, and the guard's 4.
        let cell = found[0][67 * (1 + 9 * 4)];
        assert!((cell - (16.0 * 2f64.sqrt() + 4.0)).abs() < 1e-5, "{cell}");
        assert_eq!(found[1], [67.0 * 251.0 * (140.0 + 2.0)]);
    }
    Ok(())
}
