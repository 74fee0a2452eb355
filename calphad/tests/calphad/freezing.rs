//! The liquidus and the Scheil path against closed forms, and on the kinds of diagram that real alloys have.

use sim_calphad::{ErrorKind, Freezing};

use crate::support::*;

#[test]
fn an_ideal_lens_freezes_by_its_closed_form() {
    // B is rejected by the solid, and then preferred.
    for (melting_point, liquidus) in [(600.0, 950.0), (1400.0, 1200.0)] {
        let tie_line = |temperature| lens_tie_line(melting_point, temperature);
        let [nominal, solid] = tie_line(liquidus);
        let freezing = Freezing::new(&lens(melting_point), 0, &[nominal], liquidus - 100.0).unwrap();
        let first = freezing.liquidus();
        assert_near(first.temperature, liquidus, 1e-8, "liquidus");
        assert_near(first.composition[0], solid, 1e-10, "solid");
        assert_near(
            first.slope[0],
            0.002 / (tie_line(liquidus + 0.001)[0] - tie_line(liquidus - 0.001)[0]),
            1e-4,
            "slope",
        );
        assert_near(first.latent_heat, 10.0 * (1000.0 * (1.0 - solid) + melting_point * solid), 1e-3, "latent heat");

        // Scheil's equation, d ln f = dc / (c_s − c), by the midpoint rule in steps of 0.01 K.
        let change = |t: f64| (tie_line(t - 0.005)[0] - tie_line(t + 0.005)[0]) / (tie_line(t)[1] - tie_line(t)[0]);
        let fraction = (0..10_000).map(|k| change(liquidus - 0.01 * (f64::from(k) + 0.5))).sum::<f64>().exp();
        let last = freezing.path().last().unwrap();
        assert_near(last.melt_fraction / fraction, 1.0, 2e-4, "melt fraction");
        assert_near(last.composition[0], tie_line(liquidus - 100.0)[0], 1e-10, "melt");
    }
}

#[test]
fn a_dilute_alloy_follows_the_power_law() {
    for nominal in [1e-6, 1e-4] {
        let freezing = Freezing::new(&lens(600.0), 0, &[nominal], 0.0).unwrap();
        let (partition, last) = (freezing.liquidus().composition[0] / nominal, freezing.path().last().unwrap());
        assert!(last.melt_fraction <= 0.001);
        assert_near(last.composition[0] / nominal / last.melt_fraction.powf(partition - 1.0), 1.0, 0.002, "power law");
    }
}

#[test]
fn every_alloy_of_lead_and_tin_ends_at_the_eutectic() {
    for nominal in [0.05, 0.73733, 0.737332582536, 0.7374, 0.99] {
        let freezing = Freezing::new(&pb_sn(), 0, &[nominal], 300.0).unwrap();
        let last = freezing.path().last().unwrap();
        assert_all_near(&[last.temperature, last.composition[0]], &[454.562, 0.73733], 5e-4, "eutectic");
        let row = freezing.row(440.0).unwrap();
        assert!(row.phases[1..].iter().all(|solid| !solid.held), "both solids form to the end of {nominal}");
        assert_eq!(freezing.warnings(0.0), [""; 0]);
    }
}

#[test]
fn a_congruent_alloy_freezes_at_one_temperature() {
    let system = regular(&[["LIQUID", "10*(1000-T)", "10*(1000-T)", "0"], ["SOLID", "0", "0", "-4000"]]);
    let freezing = Freezing::new(&system, 0, &[0.5], 0.0).unwrap();
    assert_near(freezing.liquidus().temperature, 1100.0, 1e-8, "congruent point");
    assert_eq!(freezing.path().len(), 1);
    assert_near(freezing.row(1090.0).unwrap().phases[1].energy, -100.0, 1e-6, "driving force");
}

#[test]
fn a_second_melt_ends_the_path_or_leaves_no_liquidus() {
    let system = regular(&[["LIQUID", "10*(1000-T)", "10*(500-T)", "20000"], ["SOLID", "0", "0", "60000"]]);
    let error = system.liquidus(0, &[0.5]).unwrap_err();
    assert!(error.kind == ErrorKind::NoLiquidus && error.cause.contains("two melts at 1202.7 K"), "{error}");

    let freezing = Freezing::new(&system, 0, &[0.05], 0.0).unwrap();
    let last = freezing.path().last().unwrap();
    let x = last.composition[0];
    assert_near(last.temperature, 20_000.0 * (1.0 - 2.0 * x) / (R * ((1.0 - x) / x).ln()), 0.01, "binodal");
    assert!(freezing.warnings(last.temperature - 1.0)[0].contains("a second melt"));
    assert_eq!(freezing.warnings(last.temperature + 1.0), [""; 0]);
}

#[test]
fn phases_that_give_no_liquidus_are_an_error() {
    let never = regular(&[["LIQUID", "0", "0", "0"], ["SOLID", "100", "100", "0"]]);
    assert!(never.liquidus(0, &[0.3]).unwrap_err().cause.contains("forms none of the other phases"));
    assert!(never.liquidus(1, &[0.3]).unwrap_err().cause.contains("less stable than LIQUID"));
    assert!(lens(600.0).liquidus(1, &[0.3]).unwrap_err().cause.contains("is it the melt?"));
}

/// Each point of a path is a melt at its own liquidus, which is found by another method.
#[test]
fn paths_of_real_alloys_stay_on_the_liquidus() {
    let Some(published) = Published::find() else { return };
    for (file, elements, phases, nominal) in [
        ("cfe_broshe.tdb", "FE C", "LIQUID BCC_A2 FCC_A1 CEMENTITE_D011", &[0.01][..]),
        ("alni_dupin_2001.tdb", "NI AL", "LIQUID FCC_A1 FCC_L12 BCC_B2", &[0.2]),
        ("AlTe-19Shi.tdb", "AL TE", "LIQUID AL2TE3_BETA AL2TE5 HEXAGONAL_A8", &[0.7]),
        ("COST507.tdb", "AL SI", "LIQUID FCC_A1 DIAMOND_A4", &[0.2]),
        ("COST507.tdb", "AL CU MG SI", "LIQUID FCC_A1 DIAMOND_A4 MG2SI ALCU_THETA", &[0.02, 0.01, 0.05]),
    ] {
        let system = system(&published.database(file), elements, phases);
        let freezing = Freezing::new(&system, 0, nominal, 0.0).unwrap();
        assert_eq!(freezing.warnings(0.0), [""; 0], "{elements}");
        assert_eq!(freezing.table(0.0, f64::INFINITY).unwrap().warnings, [""; 0], "{elements}");
        let path = freezing.path();
        assert!(path.windows(2).all(|pair| pair[1].melt_fraction <= pair[0].melt_fraction), "{elements}");
        for point in path.iter().rev().step_by(path.len() / 4) {
            assert_near(system.liquidus(0, &point.composition).unwrap().temperature, point.temperature, 1e-5, elements);
        }
    }
}

#[test]
fn a_solid_with_two_compositions_is_warned_of() {
    let Some(published) = Published::find() else { return };
    let system = system(&published.database("alni_dupin_2001.tdb"), "NI AL", "LIQUID FCC_L12 BCC_B2");
    let warnings = Freezing::new(&system, 0, &[0.2], 0.0).unwrap().warnings(0.0);
    assert!(warnings[0].contains("FCC_L12 forms with a second composition at 1642.66 K"), "{warnings:?}");
}
