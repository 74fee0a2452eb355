//! Equilibria and phase diagrams against closed forms and against each other.

use proptest::prelude::*;
use sim_calphad::{ErrorKind, common_modes};

use crate::support::*;

#[test]
fn a_regular_solution_splits_along_its_binodal() {
    let system = regular(&[["SOLID", "0", "0", "20000"]]);
    for x in [1e-5_f64, 0.1, 0.45] {
        let temperature = 20_000.0 * (1.0 - 2.0 * x) / (R * ((1.0 - x) / x).ln());
        let phases = system.equilibrium(&[0.48], temperature).unwrap().phases;
        assert_all_near(&phases.iter().map(|p| p.composition[0]).collect::<Vec<_>>(), &[x, 1.0 - x], 1e-9, "binodal");
        let lines = system.phase_diagram(&[temperature]).unwrap();
        assert_eq!(lines.iter().map(|line| line.phases).collect::<Vec<_>>(), [[0, 0]]);
        assert_all_near(&lines[0].compositions, &[x, 1.0 - x], 1e-4, "diagram");
    }
    assert_eq!(system.phase_diagram(&[20_000.0 / (2.0 * R) + 1.0]).unwrap(), []);
}

#[test]
fn compounds_alone_obey_the_lever_rule_within_their_reach() {
    let database = parse(
        "ELEMENT A X 1 0 0 !\nELEMENT B X 1 0 0 !\nPHASE AB % 2 1 1 !\nCONST AB :A:B: !\nPAR G(AB,A:B),, -2000; N !
         PHASE AB3 % 2 1 3 !\nCONST AB3 :A:B: !\nPAR G(AB3,A:B),, -8000; N !",
    );
    let system = system(&database, "A B", "AB AB3");
    let amounts = |c| system.equilibrium(&[c], 500.0).map(|e| e.phases.iter().map(|p| p.amount).collect::<Vec<_>>());
    assert_all_near(&amounts(0.6).unwrap(), &[0.6, 0.4], 1e-12, "between");
    assert_all_near(&amounts(0.75).unwrap(), &[1.0], 1e-12, "at a compound");
    assert_eq!(amounts(0.3).unwrap_err().kind, ErrorKind::Composition);
}

#[test]
fn an_ordered_phase_leaves_its_disordered_states_to_its_disordered_part() {
    // By Bragg and Williams, order sets in below 4 c (1 − c) W/R, where −W is the energy of A:B.
    let database = parse(
        "ELEMENT A X 1 0 0 !\nELEMENT B X 1 0 0 !\nTYPE_DEF & GES A_P_D B2 DIS_PART A2 !\nPHASE A2 % 1 1 !
         CONST A2 :A,B: !\nPAR L(A2,A,B),, -16629; N !\nPHASE B2 %& 2 .5 .5 !\nCONST B2 :A,B:A,B: !
         PAR G(B2,A:B),, -8314.5; N !\nPAR G(B2,B:A),, -8314.5; N !",
    );
    let system = system(&database, "A B", "B2 A2");
    for c in [0.5, 0.3] {
        let critical = 4000.0 * c * (1.0 - c);
        let phases = |t| system.equilibrium(&[c], t).unwrap().phases.iter().map(|p| p.phase).collect::<Vec<_>>();
        assert_eq!([phases(critical - 2.0), phases(critical + 2.0)], [[0], [1]], "at {c}");
    }
}

#[test]
fn the_diagram_of_lead_and_tin_has_its_eutectic() {
    let lines = pb_sn().phase_diagram(&[454.55, 454.57, 610.0]).unwrap();
    assert_eq!(lines.iter().map(|line| line.phases).collect::<Vec<_>>(), [[1, 2], [1, 0], [0, 2]]);
    assert_all_near(&[lines[1].compositions[1], lines[2].compositions[0]], &[0.73733; 2], 2e-4, "eutectic melt");
}

#[test]
fn common_modes_diagonalise_both_matrices() {
    let modes =
        common_modes(&[vec![2.0, 1.0], vec![1.0, 2.0]], &[vec![1.0, 0.0], vec![0.0, 1.0]], &[1.0, 0.0]).unwrap();
    // The unit matrix has the eigenvalues 3 and 1, along the diagonals.
    let mut found: Vec<[f64; 2]> = modes.iter().map(|&(value, component)| [value, component * component]).collect();
    found.sort_by(|a, b| a[0].total_cmp(&b[0]));
    assert_all_near(&found.concat(), &[1.0 / 3.0, 1.0 / 6.0, 1.0, 0.5], 1e-14, "modes");
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn an_equilibrium_keeps_its_atoms_and_has_no_state_below_it(
        decades in -9.0..0.0, rich: bool, temperature in 300.0..1000.0,
    ) {
        let share = 0.999 * 10_f64.powf(decades / if rich { 9.0 } else { 1.0 });
        let system = al_zn();
        let found = system.equilibrium(&[share], temperature).unwrap();
        let total = |weight: fn(f64) -> f64| found.phases.iter().map(|p| p.amount * weight(p.composition[0])).sum();
        assert_all_near(&[total(|_| 1.0), total(|c| c) / share], &[1.0; 2], 1e-9, "balance");
        for (phase, c) in (0..3).flat_map(|phase| (0..=100).map(move |k| (phase, f64::from(k) / 100.0))) {
            let gibbs = system.gibbs_energy(phase, &[1.0 - c, c], temperature).unwrap();
            prop_assert!(gibbs - found.mu[0] * c > found.psi - 1e-5);
        }
    }
}
