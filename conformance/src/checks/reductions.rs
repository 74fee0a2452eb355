//! Sums, extremes and failed checks.

use sim_core::{Action, Expr, Grid, Param, Precision, Program, Reduce, Result, Schedule, Simulation};

use crate::support::{PRECISIONS, Subjects, compare_with_reference, label, noise, paint_noise, with_reference};

pub fn sums_are_correctly_rounded_and_extremes_are_exact(backends: Subjects) -> Result<()> {
    for precision in PRECISIONS {
        let grid = Grid::with_unit_spacing(&[13, 17, 19])?;
        let mut program = Program::builder(grid.clone(), precision);
        let field = program.field("u", ["u"]);
        let (u, in_one_cell) = (field.get(0), Expr::all((0..3).map(|axis| Expr::index(axis).equals(12.0))));
        let poisoned = in_one_cell.select(f64::NAN, u);
        let items = [
            Reduce::Sum(u),
            Reduce::Min(u),
            Reduce::Max(-u.abs()),
            Reduce::Sum(0.0.into()),
            Reduce::Sum(poisoned),
            Reduce::Min(poisoned),
        ];
        let reduction = program.reduction("totals", &items);
        let layer = grid.whole().with_range(2, 3..4);
        let results = compare_with_reference(backends, program.finish()?, |simulation| {
            paint_noise(simulation, field)?;
            Ok(vec![simulation.reduce(reduction)?, simulation.reduce_over(reduction, layer)?])
        })?;

        for (region, results) in [grid.whole(), layer].into_iter().zip(&results) {
            let rounded = |value: f64| if precision == Precision::F32 { f64::from(value as f32) } else { value };
            let terms: Vec<_> = (0..region.len()).map(|index| rounded(noise(region.cell(index), 0))).collect();
            // Every term is a whole multiple of 2^-100, so integers add them exactly.
            let sum = terms.iter().map(|term| (term * 2f64.powi(100)) as i128).sum::<i128>() as f64 / 2f64.powi(100);
            let least = |of: fn(f64) -> f64| terms.iter().copied().map(of).fold(f64::INFINITY, f64::min);
            assert_eq!(results[..4], [sum, least(|term| term), -least(f64::abs), 0.0]);
            assert_eq!([results[4].is_nan(), results[5].is_nan()], [region == grid.whole(); 2]);
        }
    }
    Ok(())
}

pub fn a_fault_names_the_first_step_cell_and_component(backends: Subjects) -> Result<()> {
    for backend in with_reference(backends).iter().map(|backend| &**backend) {
        let mut program = Program::builder(Grid::with_unit_spacing(&[37, 5, 3])?, Precision::F64);
        let field = program.field("u", ["good", "bad"]);
        // From step 2100 on, beyond the launches that one key can number, ever more cells fail.
        let distance = (Expr::index(0) - 35.0).abs() + (Expr::index(1) - 3.0).abs() + (Expr::index(2) - 2.0).abs();
        let root = (distance - 1.5 + 2100.0 - Param::STEP.expr()).sqrt();
        let kernel = program
            .kernel("fail")
            .store_finite(field, &[distance, Param::STEP.expr().lt(2100.0).select(1.0, root)])
            .add();
        let mut simulation = Simulation::new(backend, program.finish()?, &Schedule::default())?;
        for step in 0..2110 {
            simulation.run(&[Action::Set(Param::STEP, step.into()), Action::Launch(kernel)])?;
            if step == 10 {
                assert_eq!(simulation.take_fault()?, None);
            }
        }
        let fault = simulation.take_fault()?.map(|fault| fault.to_string());
        assert_eq!(
            fault.as_deref(),
            Some("`bad` is not finite in cell [35, 3, 1] at step 2100 (t = 0)"),
            "{}",
            label(backend)
        );
        assert_eq!(simulation.take_fault()?, None);
    }
    Ok(())
}

pub fn a_reduction_that_takes_several_kernels_keeps_its_order(backends: Subjects) -> Result<()> {
    let mut program = Program::builder(Grid::with_unit_spacing(&[5])?, Precision::F64);
    let item = |k: u32| [Reduce::Sum, Reduce::Min, Reduce::Max][k as usize % 3](Expr::index(0) + f64::from(k));
    let reduction = program.reduction("many", &(0..54).map(item).collect::<Vec<_>>());
    let program = program.finish()?;
    assert!(program.kernels().all(|(_, kernel)| kernel.folds.len() <= 48) && program.kernels().count() > 4);
    let found = compare_with_reference(backends, program, |simulation| Ok(vec![simulation.reduce(reduction)?]))?;
    let expected = (0..54).map(|k: u32| f64::from([10 + 5 * k, k, 4 + k][k as usize % 3]));
    assert_eq!(found[0], expected.collect::<Vec<_>>());
    Ok(())
}
