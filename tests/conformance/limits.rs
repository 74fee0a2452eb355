//! The ends of the ranges of indices and of operands.

use sim_backend_cpu::Reference;
use sim_conformance::support::label;
use sim_core::{Action, Error, Expr, Grid, Precision, Program, Reduce, Result, Schedule, Simulation, when};

use crate::support::{all_backends, skip};

#[test]
fn cells_beyond_two_to_the_31_are_reached() -> Result<()> {
    // PoCL would clear all 9 GB. The host grants pages only as they are touched, and a GPU is quick.
    for backend in all_backends().filter(|backend| backend.device().is_none_or(|device| device.info().is_gpu)) {
        let grid = Grid::with_unit_spacing(&[2048, 1024, 1100])?;
        let mut program = Program::builder(grid.clone(), Precision::F32);
        let field = program.field("u", ["u"]);
        let reduction = program.reduction("total", &[Reduce::Sum(field.at(0, [0, 0, 1]) * Expr::index(2))]);
        let mut simulation = match Simulation::new(backend, program.finish()?, &Schedule::default()) {
            Err(error @ Error::OutOfMemory { .. }) => {
                skip(&error, backend.device().is_some());
                continue;
            }
            started => started?,
        };
        let row = |layer| grid.whole().with_range(1, 1023..1024).with_range(2, layer..layer + 1);
        simulation.write(field, 0, row(1099), &[0.5; 2048])?;
        assert_eq!(simulation.reduce_over(reduction, row(1098))?, [1024.0 * 1098.0], "{}", label(backend));
    }
    Ok(())
}

#[test]
fn the_reference_refuses_an_operand_out_of_range_if_its_result_is_used() -> Result<()> {
    let run = |formula: fn(Expr) -> Expr, operand: f64| {
        let mut program = Program::builder(Grid::with_unit_spacing(&[3])?, Precision::F64);
        let field = program.field("a", ["a"]);
        let kernel = program.kernel("careless").store(field, &[formula(field.get(0))]).add();
        let mut simulation = Simulation::new(&Reference, program.finish()?, &Schedule::default())?;
        simulation.write(field, 0, simulation.grid().whole(), &[1.0, operand, 1.0])?;
        simulation.run(&[Action::Launch(kernel)])?;
        simulation.array(field, 0).map(|values| values[[0, 0, 1]])
    };
    for operand in [0.0, 9e-291, 5e-324, 1.1e300, f64::INFINITY] {
        for formula in [|a: Expr| 2.0 - 3.0 * (-a).recip_in_range(), |a: Expr| a.sqrt_in_range() + a] {
            let error = run(formula, operand).unwrap_err().to_string();
            assert!(error.contains("`careless`") && error.contains("1e-290"), "{operand}: {error}");
        }
    }
    assert_eq!(run(|a| when(a.gt(0.5), &[a.recip_in_range()], &[7.0.into()])[0], 0.0)?, 7.0);
    assert!(run(Expr::sqrt_in_range, -1.0)?.is_nan());
    Ok(())
}
