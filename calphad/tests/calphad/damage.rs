//! Damaged and extreme files: no panic, hang or overflow of the stack, and no term lost in silence.

use proptest::prelude::*;
use sim_calphad::{Database, System, shipped};

use crate::support::*;

const ONE_PHASE: &str = "ELEMENT A X 1 0 0 !\nELEMENT B X 1 0 0 !\nPHASE P % 1 1 !\nCONST P :A,B: !\n";

/// Every command and model.
const RICH: &str = "ELEMENT VA VACUUM 0 0 0 !\nELEMENT A X 10 0 0 !\nELEMENT B X 30 0 0 !\nSPECIES A2B A2B1 !
FUNCTION GA 298.15 -100*T+2*T*LN(T); 700 Y -5E4+GB#*T**(-1); 6000 N !\nFUNCTION GB 298.15 EXP(-T/900); 6000 N !
TYPE_DEF & GES A_P_D A2 MAGNETIC -1 0.4 !\nTYPE_DEF ' GES A_P_D B2 DIS_PART A2,, !
PHASE LIQUID:L % 1 1 !\nCONST LIQUID:L :A,A2B,B: !\nPAR G(LIQUID,A;0) 1 GA+9000-9*T; 6000 N !
PAR G(LIQUID,A,A2B,B;1) 1 -700; 6000 N !\nPHASE A2 %& 2 1 3 !\nCONST A2 :A%,B:B,VA: !\nPAR G(A2,A:*) 1 GA; 6000 N !
PAR TC(A2,A:VA) 1 1043; 6000 N !\nPAR BM(A2,A:VA) 1 2.2; 6000 N !\nPAR L(A2,A,B:B,VA;2) 1 300; 6000 N !
PHASE B2 %' 3 .5 .5 3 !\nCONST B2 :A,B:A,B:B,VA: !\nPAR G(B2,A:B:VA) 1 -9000; 6000 N !\n";

/// The energies of all phases of Al-Zn, or None if there is an error or a warning.
fn quiet_energies(text: &str) -> Option<Vec<f64>> {
    let system = try_system(&Database::parse(text.as_bytes(), "x").ok()?, "AL ZN", "LIQUID FCC_A1 HCP_A3").ok()?;
    let energy = |case: usize| system.gibbs_energy(case % 3, &[0.3, 0.7], [600.0, 1000.0][case / 3]).ok();
    system.warnings().is_empty().then(|| (0..6).map(energy).collect())?
}

#[test]
fn no_slip_outside_a_formula_changes_an_energy_in_silence() {
    let text = shipped("al-zn").unwrap();
    let (text, clean) = (&text[text.find("ELEMENT").unwrap()..], quiet_energies(text).unwrap());
    // Slips in a number, a T or an operator can make another valid formula.
    for (at, _) in text.match_indices(|c: char| (c.is_ascii_alphabetic() && !"ET".contains(c)) || "!;(),:_".contains(c))
    {
        for slip in ["", " ", "!", "Q", ";", "\n"] {
            let damaged = format!("{}{slip}{}", &text[..at], &text[at + 1..]);
            assert!(quiet_energies(&damaged).is_none_or(|found| found == clean), "{damaged}");
        }
    }
}

#[test]
fn a_file_cut_within_a_command_is_noticed() {
    let text = shipped("al-zn").unwrap();
    for cut in (0..text.len()).map(|length| &text[..length]).filter(|cut| !cut.trim_end().ends_with('!')) {
        assert_eq!(quiet_energies(cut), None, "{cut}");
    }
}

fn pure_energy(text: &str) -> sim_calphad::Result<f64> {
    let database = parse(&format!("{ONE_PHASE}{text}"));
    assert_eq!(database.phases()[0].name, "P");
    try_system(&database, "A", "P")?.gibbs_energy(0, &[1.0], 500.0)
}

#[test]
fn deep_nesting_is_refused() {
    for opening in ["(", "-", "LN(", "2**"] {
        let error = pure_energy(&format!("PAR G(P,A) 1 {}1; 6000 N !", opening.repeat(100_000))).unwrap_err();
        assert!(error.cause.contains("nests more than 100 deep"), "{error}");
    }
}

#[test]
fn long_formulas_and_chains_of_reused_functions_take_linear_time() {
    assert_eq!(pure_energy(&format!("PAR G(P,A) 1 {}; 6000 N !", "+1".repeat(200_000))), Ok(200_000.0));
    // Written out, this would have 2^50000 terms.
    let chain: String = (0..50_000).map(|k| format!("FUN F{k} 1 (F{0}+F{0})/2+1; 6000 N !\n", k + 1)).collect();
    let ending_in = |last| pure_energy(&format!("PAR G(P,A) 1 F0; 6000 N !\n{chain}FUN F50000 1 {last}; 6000 N !"));
    assert_eq!(ending_in("0"), Ok(50_000.0));
    assert!(ending_in("F0").unwrap_err().cause.contains("circular"));
}

#[test]
fn huge_counts_are_refused_or_cheap() {
    let with = |text: String| try_system(&parse(&format!("{ONE_PHASE}{text}")), "A B", "Q");
    assert!(with("PHASE Q % 99999999999 1 !".into()).unwrap_err().cause.contains("1 to 20 sublattices"));
    let million_members = with(format!("PHASE Q % 20 {} !\nCONST Q :{} !", "1 ".repeat(20), "A,B:".repeat(20)));
    assert_near(million_members.unwrap().equilibrium(&[0.5], 1000.0).unwrap().mu[0], 0.0, 1e-6, "ideal mixing");
    let species: String = (0..500).map(|k| format!("SPECIES S{k} A1 !\n")).collect();
    let list: String = (0..500).map(|k| format!("S{k},")).collect();
    assert!(with(format!("{species}PHASE Q % 1 1 !\nCONST Q :{list}: !")).unwrap_err().cause.contains("limit is 100"));
}

/// Any answer must be finite, and any error printable.
fn exercise(bytes: &[u8]) {
    let Ok(database) = Database::parse(bytes, "x") else { return };
    for phase in database.phases() {
        let found = System::new(&database, "A", &["B"], &[&phase.name]).and_then(|s| s.equilibrium(&[0.3], 800.0));
        match found {
            Ok(found) => assert!(found.psi.is_finite() && found.mu[0].is_finite(), "{found:?}"),
            Err(error) => assert!(error.to_string().starts_with("x:")),
        }
    }
}

#[test]
fn the_text_that_is_fuzzed_is_sound() {
    assert_eq!(system(&parse(RICH), "A B", "LIQUID A2 B2").equilibrium(&[0.3], 800.0).err(), None);
}

proptest! {
    #![proptest_config(seeded(1500))]

    #[test]
    fn mutated_databases_do_not_panic(
        edits in prop::collection::vec((0..RICH.len(), 0..RICH.len(), 0..12_usize, any::<u8>(), 0..4), 1..5),
    ) {
        let mut bytes = RICH.as_bytes().to_vec();
        for (at, from, length, byte, kind) in edits {
            let at = at.min(bytes.len());
            let (removed, inserted) = match kind {
                0 => (length, vec![]),
                1 => (1, vec![byte]),
                2 => (length % 3, RICH.bytes().skip(from).take(length).collect()),
                _ => (0, ["1E300", "1E-300", "0", "-", "*", "é", ":", "VA", "@", "/+", ",", "9"][length].into()),
            };
            bytes.splice(at..(at + removed).min(bytes.len()), inserted);
        }
        exercise(&bytes);
    }

    #[test]
    fn shuffled_words_do_not_panic(picks in prop::collection::vec(any::<prop::sample::Index>(), 0..60)) {
        let words: Vec<&str> = RICH.split_inclusive([' ', ':', '(', ';']).collect();
        exercise(format!("{ONE_PHASE}{}", picks.iter().map(|pick| *pick.get(&words)).collect::<String>()).as_bytes());
    }
}
