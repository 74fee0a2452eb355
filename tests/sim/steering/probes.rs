//! `probe`, against functions that it must reproduce.

use super::{DIFFUSION, WITH_PARAMETERS, assert_fails, number};
use crate::support::inline::{assert_refused, finished, started};
use crate::support::{Result, assert_near};

const BOX: &str = r#"
    model = "equations"
    grid = { cells = [7, 5, 3], lower = [-1, 0, 2], upper = [1, 3, 2.5] }
    time = { dt = 0.1, steps = 3 }
    boundary = { x = "no_flux", y = "no_flux", z = "no_flux" }
    equations.u = 0
    initial.u = "(1 + x) * (2 - y) * z"
"#;

#[test]
fn a_multilinear_field_is_exact_up_to_the_corners() -> Result {
    for (cells, tolerance) in [("precision=f64", 1e-13), ("precision=f32", 1e-5)] {
        let mut case = started(BOX, &[cells])?;
        for [x, y, z] in [[0.123, 1.7, 2.3], [-1.0, 0.0, 2.0], [1.0, 3.0, 2.5], [0.99, 0.1, 2.25], [0.0, 1.5, 2.25]] {
            let found = number(&mut case, &format!("probe(u, {x}, {y}, {z})"))?;
            assert_near("the probe", found, (1.0 + x) * (2.0 - y) * z, tolerance);
        }
    }
    let mut slab = started(BOX, &["grid.cells=[7, 1, 2]"])?;
    assert_near("on one cell", number(&mut slab, "probe(u, 0.5, 0.1, 2)")?, 1.5 * 0.5 * 2.0, 1e-13);
    Ok(())
}

#[test]
fn a_centre_gives_its_cell_and_a_periodic_side_joins_both_ends() -> Result {
    let mut case = started(DIFFUSION, &["initial.u=exp(x)"])?;
    let u = case.field("u")?;
    assert_eq!(number(&mut case, "probe(u, 2 * pi * 10.5 / 32)")?, u[10]);
    assert_eq!(number(&mut case, "probe(log(x - 2), 2 * pi * 10.5 / 32) > -9")?, 1.0);
    for end in ["0", "2 * pi"] {
        assert_near(end, number(&mut case, &format!("probe(u, {end})"))?, 0.5 * (u[0] + u[31]), 1e-12);
    }
    Ok(())
}

#[test]
fn a_probe_may_move_and_is_not_a_number_outside() -> Result {
    let mut case = finished(BOX, &[])?;
    assert_near("inside", number(&mut case, "probe(u, t, 1, 2)")?, 2.6, 1e-13);
    assert!(number(&mut case, "probe(u, 9 * t, 1, 2)")?.is_nan());
    let mut ring = finished(DIFFUSION, &["time.end=0.02"])?;
    assert_near("a turn later", number(&mut ring, "probe(u, t + 2 * pi)")?, number(&mut ring, "probe(u, t)")?, 1e-14);
    Ok(())
}

#[test]
fn cells_outside_the_domain_do_not_count() -> Result {
    let mut case = started(BOX, &["domain.inside=x > 0.1", "initial.u=7"])?;
    assert_near("at the edge", number(&mut case, "probe(u, 0.15, 0.1, 2.3)")?, 7.0, 1e-14);
    assert!(number(&mut case, "probe(u, -0.5, 1, 2.3)")?.is_nan());
    Ok(())
}

#[test]
fn a_curvilinear_grid_takes_a_physical_point() -> Result {
    let ring = r#"
        model = "euler"
        grid = { cells = [12, 40], lower = [1, 0], upper = [2, "2 * pi"], map = ["x^2 * cos(y + x)", "x^2 * sin(y + x)"] }
        time = { cfl = 0.5, steps = 1 }
        boundary = { x = "slip_wall", y = "periodic" }
        initial = { density = "20 + 2 * x - y", pressure = 1 }
    "#;
    let mut case = started(ring, &[])?;
    for (radius, angle) in [(1.0, 0.3), (2.2, 1.48), (3.1, -2.0), (4.0, 4.0), (1.7, 3.0_f64)] {
        let (x, y) = (radius * angle.cos(), radius * angle.sin());
        assert_near("the probe", number(&mut case, &format!("probe(density, {x}, {y})"))?, 20.0 + 2.0 * x - y, 1e-10);
    }
    for point in ["0, 0", "5, 1"] {
        assert_fails(case.evaluate(&format!("probe(density, {point})")), &["lies outside the grid"]);
    }
    Ok(())
}

#[test]
fn a_probe_stays_where_it_is_while_a_window_moves() -> Result {
    let settings =
        ["phasefield.window = { every_steps = 1, trigger_height = 1 }", "diagnostics.far = 'probe(y, 1, 17.5)'"];
    let mut case = started(WITH_PARAMETERS[4].1, &settings)?;
    assert!(case.diagnostics()?["far"].is_nan());
    case.finish()?;
    assert!(case.window_offset() > 0.0);
    assert_near("the height", case.diagnostics()?["far"], 17.5, 1e-13);
    Ok(())
}

#[test]
fn a_point_that_makes_no_sense_is_refused() {
    let refused = |probe: &str, phrase| assert_refused(BOX, &[&format!("diagnostics.p = '{probe}'")], &[phrase]);
    refused("probe(u, 0, 3.1, 2)", "outside the grid, whose y runs from 0 to 3");
    refused("probe(u, 0, 1)", "write probe(a, x, y, z)");
    refused("probe(u, x, 1, 2)", "only on constants, parameters and `t`");
    refused("probe(u - mean(u), 0, 1, 2)", "one reduction cannot stand inside another");
}
