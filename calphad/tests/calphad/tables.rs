//! The coefficients of the phase-field model, used as its kernel uses them.

use sim_calphad::{Freezing, PhaseRow, Table, common_modes};

use crate::support::*;

/// How far `solid` is above its melting point beside the binary melt `c`, and its composition, by interpolation.
fn look_up(table: &Table, solid: usize, temperature: f64, c: f64) -> [f64; 2] {
    let position = (temperature - table.first) / table.spacing;
    let (rows, share) = (&table.rows[position as usize..], position.fract());
    let value = |phase: usize, of: fn(&PhaseRow) -> f64| {
        (1.0 - share) * of(&rows[0].phases[phase]) + share * of(&rows[1].phases[phase])
    };
    let [offset, chi] = [|p: &PhaseRow| p.offset[0], |p: &PhaseRow| p.susceptibility[0][0]];
    let mu = (c - value(0, offset)) / value(0, chi);
    let psi = |phase| value(phase, |p| p.energy) - value(phase, offset) * mu - 0.5 * value(phase, chi) * mu * mu;
    [(psi(solid) - psi(0)) / value(solid, |p| p.entropy), value(solid, offset) + value(solid, chi) * mu]
}

#[test]
fn interpolated_tables_have_the_liquidus_and_tie_lines_of_an_ideal_lens() {
    for (melting_point, liquidus, lowest) in [(600.0, 950.0, 750.0), (1400.0, 1200.0, 1040.0), (600.0, 999.9, 999.0)] {
        let nominal = lens_tie_line(melting_point, liquidus)[0];
        let table =
            Freezing::new(&lens(melting_point), 0, &[nominal], lowest).unwrap().table(lowest, liquidus).unwrap();
        assert_eq!(table.warnings, [""; 0]);
        for temperature in (1..997).map(|k| lowest + (liquidus - lowest) * f64::from(k) / 997.0) {
            let [melt, solid] = lens_tie_line(melting_point, temperature);
            let [superheat, composition] = look_up(&table, 1, temperature, melt);
            assert_near(superheat, 0.0, 0.01, "melting point");
            assert_near(composition / solid, 1.0, 1e-3, "solid");
        }
    }
}

#[test]
fn interpolated_tables_have_the_tie_lines_of_aluminium_and_zinc() {
    let system = al_zn();
    let table = Freezing::new(&system, 0, &[0.1], 600.0).unwrap().table(600.0, 900.0).unwrap();
    for line in system.phase_diagram(&(0..80).map(|k| 654.1 + 3.03 * f64::from(k)).collect::<Vec<_>>()).unwrap() {
        if line.phases == [1, 0] {
            let [superheat, solid] = look_up(&table, 1, line.temperature, line.compositions[1]);
            assert_near(superheat, 0.0, 0.01, "melting point");
            assert_near(solid, line.compositions[0], 3e-4, "solid");
        }
    }
}

#[test]
fn rows_do_not_depend_on_the_range() {
    let table = |lowest, highest| Freezing::new(&al_zn(), 0, &[0.1], lowest).unwrap().table(lowest, highest).unwrap();
    let (short, long) = (table(880.3, 890.1), table(0.0, f64::INFINITY));
    assert_eq!(short.spacing, long.spacing);
    assert_eq!(
        short.rows,
        long.rows[((short.first - long.first) / long.spacing).round() as usize..][..short.rows.len()]
    );

    let last = |table: &Table| table.first + table.spacing * (table.rows.len() - 1) as f64;
    assert!(short.first <= 880.3 && last(&short) >= 890.1);
    assert_all_near(&[long.first, last(&long)], &[654.009 - 49.75, 896.784 + 50.0], 0.25, "reach");
    assert_eq!((table(885.1, 885.1).first, table(2000.0, 3000.0).rows.len()), (885.1, 2));
}

#[test]
fn an_absent_solid_is_held_ten_kelvin_above_where_it_forms() {
    let freezing = Freezing::new(&al_zn(), 0, &[0.1], 600.0).unwrap();
    let zinc = |temperature| freezing.row(temperature).unwrap().phases.remove(2);
    let [near, just_held, far] = [664.008, 664.010, 890.0].map(zinc);
    assert_eq!([near.held, just_held.held, far.held, zinc(610.0).held], [false, true, true, false]);
    assert_near(near.composition[0], just_held.composition[0], 1e-5, "continuity");
    assert_eq!(
        (&far.composition, &far.susceptibility, &far.front),
        (&just_held.composition, &just_held.susceptibility, &just_held.front)
    );

    // Its driving force is still the database's for that composition.
    let (row, c) = (freezing.row(890.0).unwrap(), far.composition[0]);
    let melt = al_zn().equilibrium(&[0.1], 890.0).unwrap();
    let excess = al_zn().gibbs_energy(2, &[1.0 - c, c], 890.0).unwrap() - melt.mu[0] * c - melt.psi;
    let table = freezing.table(890.0, 890.0).unwrap();
    assert_near(look_up(&table, 2, 890.0, row.melt_composition[0])[0] * far.entropy, excess, 1e-6, "excess");
}

#[test]
fn a_solute_that_is_used_up_stays_at_a_trace() {
    let freezing = Freezing::new(&lens(3000.0), 0, &[0.001], 0.0).unwrap();
    assert!(freezing.path().last().unwrap().composition[0] < 1e-7);
    let row = freezing.row(990.0).unwrap();
    assert!((3e-5..5e-5).contains(&row.phases[1].composition[0]), "{row:?}");
    // Pure A still melts within 0.05 K of where it should.
    assert_near(look_up(&freezing.table(999.0, 999.0).unwrap(), 1, 999.0, 0.0)[0], -1.0, 0.05, "undercooling");
}

#[test]
fn a_jump_in_the_database_is_warned_of_and_not_refined() {
    let system = regular(&[
        ["LIQUID", "10*(1000-T); 930.2 Y 10*(1000-T)+3", "10*(600-T)", "0"],
        ["SOLID", "0", "0", "0"],
        ["OTHER", "5; 940.2 Y 8", "5", "0"],
    ]);
    let table =
        Freezing::new(&system, 0, &[lens_tie_line(600.0, 945.0)[0]], 900.0).unwrap().table(900.0, 945.0).unwrap();
    assert!(table.warnings[0].contains("change too abruptly near"), "{:?}", table.warnings);
    assert_eq!(table.warnings_between(900.0, 920.0), [""; 0]);
}

#[test]
fn a_ternary_has_floored_compounds_and_exact_tie_lines() {
    let Some(published) = Published::find() else { return };
    let system = system(&published.database("COST507.tdb"), "AL MG SI", "LIQUID FCC_A1 MG2SI DIAMOND_A4");
    let freezing = Freezing::new(&system, 0, &[0.01, 0.02], 800.0).unwrap();
    let row = freezing.row(880.3).unwrap();
    let modes =
        common_modes(&row.phases[2].front.melt_susceptibility, &row.phases[2].susceptibility, &[0.0; 2]).unwrap();
    assert_all_near(&[modes[0].0, modes[1].0], &[0.02; 2], 1e-12, "floor");
    let first = system.liquidus(0, &row.melt_composition).unwrap();
    assert_near(first.temperature, 880.3, 1e-6, "liquidus");
    for (k, &expected) in first.composition.iter().enumerate() {
        let solid = &row.phases[1];
        let c = solid.offset[k] + solid.susceptibility[k].iter().zip(&row.shift).map(|(chi, s)| chi * s).sum::<f64>();
        assert_near(c, expected, 1e-9, "solid");
    }
}

#[test]
fn the_fit_error_is_that_of_a_parabola_against_an_ideal_solution() {
    let freezing = Freezing::new(&lens(600.0), 0, &[lens_tie_line(600.0, 990.0)[0]], 900.0).unwrap();
    let (t, c) = (985.0, lens_tie_line(600.0, 986.0)[0]);
    let [a, b] = [1000.0, 600.0].map(|point| (10.0 * (point - t) / (R * t)).exp());
    let exact = -R * t * ((1.0 - c) * a + c * b).ln() / freezing.row(t).unwrap().phases[1].entropy;
    let table = freezing.table(t, t).unwrap();
    assert!(table.fit_error > 1e-3);
    assert_near(table.fit_error, (look_up(&table, 1, t, c)[0] - exact).abs(), 1e-8, "fit error");
}
