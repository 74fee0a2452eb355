//! The syntax of databases, and what is refused or warned of.

use sim_calphad::{Database, Error, ErrorKind, SHIPPED, shipped};

use crate::support::*;

const HEAD: &str =
    "ELEMENT A X 10 0 0 !\nELEMENT B X 30 0 0 !\nELEMENT C X 0 0 0 !\nPHASE P % 1 1 !\nCONST P :A,B,C: !\n";

/// G of pure A, with `text` from line 6 on.
fn energy(text: &str, temperature: f64) -> Result<f64, Error> {
    try_system(&parse(&format!("{HEAD}{text}")), "A", "P")?.gibbs_energy(0, &[1.0], temperature)
}

#[test]
fn formulas_follow_the_rules_of_arithmetic() {
    for (formula, expected) in [
        ("-T**2", -250_000.0),
        ("T**-1*1000+2**3**2", 514.0),
        ("10-4-3+-1", 2.0),
        ("24/4/2*.5E+1", 15.0),
        ("(-2)**3", -8.0),
        ("LN(EXP(2))+log(T/500)", 2.0),
        ("R*P", R * 101_325.0),
        ("2*LATER#\n +later", 21.0),
    ] {
        let text = format!("PARAMETER G(P,A;0) 1 {formula}; 6000 N !\nFUNCTION LATER 1 7; 6000 N !");
        assert_near(energy(&text, 500.0).unwrap(), expected, 1e-9, formula);
    }
}

#[test]
fn ranges_extrapolate_at_both_ends_and_limits_may_be_left_out() {
    let text = "PARA G(P,A) 300 1; 400 Y 2; 500 Y 3; 600 N REF !";
    assert_eq!([100.0, 399.9, 400.0, 550.0, 900.0].map(|t| energy(text, t).unwrap()), [1.0, 1.0, 2.0, 3.0, 3.0]);
    for ranges in [",, +5;,, N", " +5; N", " 5;", " 298.15+5; 6000 N", ",,5;,,,N 91DIN", " 1 5; 6000 REF1"] {
        assert_eq!(energy(&format!("PAR L(P,A){ranges} !"), 500.0), Ok(5.0), "{ranges}");
    }
}

#[test]
fn a_broken_command_is_named_with_its_line_and_cause() {
    for (text, line, cause) in [
        ("PAR G(P,A) 1 1.2.3*T; 6000 N !", 6, "`1.2.3` is no number"),
        ("PAR G(P,A) 1 1O0*T; 6000 N !", 6, "expected an operator"),
        ("PAR G(P,A) 1 1E999; 6000 N !", 6, "is no number"),
        ("PAR G(P,A) 1 SIN(T); 6000 N !", 6, "`SIN` takes no argument"),
        ("PAR G(P,A) 1 5; 9336 Y 6; 2900 N !", 6, "runs backwards"),
        ("PAR G(P,A) 1 5; 933 N 6; 2900 N !", 6, "more follows the last range"),
        ("PAR G(P,A) 1 5; 9O3 Y 6; 2900 N !", 6, "Y or N"),
        ("PAR G(P,A) 5000-3*T; 6000 N !", 6, "may be the lower limit"),
        ("PAR G(P,A;1) 1 5; 6000 N !", 6, "no order 1"),
        ("PAR G(P,A;99999999999999999999) 1 5; 6000 N !", 6, "must be 0 to 20"),
        ("\nPARAMTER G(P,A) 1 5; 6000 N !", 7, "keyword is not known"),
        ("PAR G(P,A) 1 5; 6000 N\nPAR G(P,B) 1 5; 6000 N !", 6, "does not end with `!`"),
        ("PAR G(P,A) 1 5; 60", 6, "the file ends"),
        ("PAR G(P,A) 1 F; 6000 N !", 6, "`F` is not defined"),
        ("PAR G(P,A) 1 F; 6000 N !\nFUN F 1 H; 6000 N !\nFUN H 1 1+F; 6000 N !", 8, "`H` is circular"),
        ("PAR G(P,A) 1 F; 6000 N !\nFUN F 1 (T; 6000 N !", 7, "function `F`: expected `)`"),
        ("PAR G(P,A) 1 LN(-T); 6000 N !", 6, "no finite value at 500"),
        ("TYPE_DEF % GES A_P_D P MAGNETIC -3 O.28 !", 6, "MAGNETIC takes"),
        ("ADD_CONST P :B: !", 6, "not supported"),
    ] {
        let error = energy(text, 500.0).expect_err(text).to_string();
        assert!(error.starts_with(&format!("test.tdb:{line}: ")) && error.contains(cause), "{text}: {error}");
    }
}

#[test]
fn a_broken_command_spoils_only_what_uses_it() {
    for broken in [
        "FUNCTION UNUSED 1 (; 6000 N !",
        "FUNCTION UNUSED 1 5; 6000 N",
        "PAR G(P,A,B) 1 1..2; 6000 N !",
        "PAR G(P,B) 1 2; 6000 N REF",
        "PAR MQ(P&A,A) nonsense !",
        "PHASE Q % 2 1 !\nPAR G(Q A) 1 2; 6000 N !",
        "DEFINE_SYSTEM_DEFAULT ELEMENT 2",
        "TYPE_DEFINITION % SEQ *",
        "a remark without its dollar",
        "LIST_OF_REFERENCES 1 'Phase diagram of 2 alloys, with the parameter G(P,A) changed; function F 1' !",
    ] {
        assert_eq!(energy(&format!("{broken}\nPARAMETER G(P,A) 1 5; 6000 N !"), 500.0), Ok(5.0), "{broken}");
    }
}

#[test]
fn whatever_is_skipped_replaced_or_missing_is_warned_of() {
    let whole = format!("{HEAD}PAR G(P,A) 1 F; 6000 N !\nFUN F 1 5; 6000 N !\nPAR G(P,B) 1 5; 6000 N !\n");
    let warnings = |text: &str| system(&parse(text), "A B", "P").warnings().join("\n");
    assert_eq!(warnings(&whole), "");
    assert!(warnings(HEAD).contains("no G for the end member `A` and 1 more"));
    for (text, warning) in [
        ("PAR L(P,A;0) 1 6; 6000 N !", "replaces that of line 6"),
        ("FUN F 1 6; 6000 N !", "replaces that of line 7"),
        ("PAR G(P,A,BB) 1 6; 6000 N !", "no species `BB`"),
        ("PAR G(PP,A,B) 1 6; 6000 N !", "no such phase"),
        ("PAR GG(P,A,B) 1 6; 6000 N !", "kind `GG`"),
        ("PAR G(P,A,B:VA) 1 6; 6000 N !", "names 2 sublattices"),
        ("PAR TC(P,A) 1 600; 6000 N !", "it is magnetic"),
        ("TYPE_DEF % GES A_P_D P EXCESS_MODEL LEGENDRE !", "`EXCESS_MODEL`"),
        ("TEMP_LIM 1 2 ! PAR G(P,A,B) 1 6; 6000 N !", "after `!`"),
        ("900 Y 6; 6000 N !", "the rest of the command before it"),
        ("FUN OTHER 1 5", "cut short"),
    ] {
        let found = warnings(&format!("{whole}{text}"));
        assert!(found.starts_with("test.tdb:9: ") && found.contains(warning), "{text}: {found}");
    }
}

#[test]
fn constituents_are_sorted_with_no_change_of_sign() {
    let gibbs = |pair: &str| {
        let database = parse(&format!("{HEAD}PAR L(P,{pair};1) 1 1000; 6000 N !"));
        system(&database, "B A", "P").gibbs_energy(0, &[0.75, 0.25], 1e-12).unwrap()
    };
    assert_all_near(&[gibbs("A,B"), gibbs("B,A")], &[1000.0 * 0.75 * 0.25 * 0.5; 2], 1e-9, "L1");
}

#[test]
fn files_as_editors_save_them_give_the_same_result() {
    let clean = shipped("Al-Zn").unwrap();
    let liquidus = |bytes: &[u8]| {
        let system = system(&Database::parse(bytes, "saved.tdb").unwrap(), "al ZN", "liquid Fcc_A1");
        (system.liquidus(0, &[0.1]).unwrap(), system.warnings().to_vec())
    };
    let commands = &clean[clean.find("ELEMENT").unwrap()..];
    let utf16 = || "\u{feff}".encode_utf16().chain(commands.encode_utf16());
    for bytes in [
        format!("\u{feff}{commands}").into_bytes(),
        clean.replace('\n', "\r\n").into_bytes(),
        clean.replace('\n', "\r").into_bytes(),
        clean.replace(' ', "\t").to_lowercase().into_bytes(),
        format!("{}\u{1a}", clean.replace(' ', "\u{a0}")).into_bytes(),
        [b"$ M\xfcller, 660 \xb0\n", commands.as_bytes()].concat(),
        utf16().flat_map(u16::to_le_bytes).collect(),
        utf16().flat_map(u16::to_be_bytes).collect(),
    ] {
        assert_eq!(liquidus(&bytes), liquidus(clean.as_bytes()));
    }
}

#[test]
fn errors_tell_which_input_is_at_fault() {
    let database = parse(shipped(SHIPPED[0]).unwrap());
    let kind = |elements, phases| try_system(&database, elements, phases).unwrap_err().kind;
    assert_eq!(kind("Al Cu", "LIQUID"), ErrorKind::UnknownElement { index: 1, known: vec!["AL".into(), "ZN".into()] });
    assert!(matches!(kind("Al Zn", "LIQUID FCC"), ErrorKind::UnknownPhase { index: 1, known } if known.len() == 3));
    assert_eq!([kind("Al al", "LIQUID"), kind("Al Zn", "LIQUID liquid")], [ErrorKind::Selection, ErrorKind::Selection]);
    assert_eq!(Database::parse(b"model = 1", "x").unwrap_err().kind, ErrorKind::Broken);
    for c in [&[0.0][..], &[-0.1], &[1.0], &[f64::NAN], &[f64::INFINITY], &[0.1, 0.1]] {
        assert_eq!(al_zn().equilibrium(c, 800.0).unwrap_err().kind, ErrorKind::Composition);
    }
    for temperature in [0.0, -1.0, f64::NAN, f64::INFINITY] {
        assert_eq!(al_zn().equilibrium(&[0.1], temperature).unwrap_err().kind, ErrorKind::Temperature);
    }
}

#[test]
fn weight_percent_becomes_mole_fractions() {
    let database = parse(HEAD);
    assert_all_near(&system(&database, "A B", "P").mole_fractions(&[75.0]).unwrap(), &[0.5], 1e-15, "equal moles");
    let cause = |weights: &[f64]| system(&database, "A B C", "P").mole_fractions(weights).unwrap_err().cause;
    assert!(cause(&[60.0, 50.0]).contains("add up to 110 %"));
    assert!(cause(&[1.0, 1.0]).contains("C has no mass"));
}
