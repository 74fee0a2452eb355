use std::io::Write;
use std::path::{Path, PathBuf};

use serde_json::Value;
use sim_calphad::{Database, System, shipped};

/// Reads the databases of the pycalphad package.
pub struct Published(PathBuf);

impl Published {
    /// None, with a skip reported, if they are not installed.
    pub fn find() -> Option<Self> {
        let folder = std::env::var_os("SIM_TEST_DATABASES");
        if folder.is_none() {
            let reason = "SIM_TEST_DATABASES is not set; scripts/test sets it";
            assert!(!std::env::var("CI").is_ok_and(|value| value == "true"), "CI may not skip this: {reason}");
            _ = writeln!(std::io::stderr(), "skipped: {reason}");
        }
        folder.map(|folder| Self(folder.into()))
    }

    pub fn database(&self, name: &str) -> Database {
        Database::parse(&std::fs::read(self.0.join(name)).unwrap(), name).unwrap()
    }
}

/// Names are separated by spaces, and the solvent comes first.
pub fn try_system(database: &Database, elements: &str, phases: &str) -> sim_calphad::Result<System> {
    let (elements, phases): (Vec<_>, Vec<_>) = (elements.split(' ').collect(), phases.split(' ').collect());
    System::new(database, elements[0], &elements[1..], &phases)
}

pub fn system(database: &Database, elements: &str, phases: &str) -> System {
    try_system(database, elements, phases).unwrap_or_else(|error| panic!("{error}"))
}

pub fn parse(text: &str) -> Database {
    Database::parse(text.as_bytes(), "test.tdb").unwrap()
}

pub fn al_zn() -> System {
    system(&parse(shipped("al-zn").unwrap()), "Al Zn", "LIQUID FCC_A1 HCP_A3")
}

pub fn pb_sn() -> System {
    system(&parse(shipped("pb-sn").unwrap()), "Pb Sn", "LIQUID FCC_A1 BCT_A5")
}

pub fn reference(name: &str) -> Value {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/data/alloys").join(name);
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
}

#[track_caller]
pub fn assert_near(found: f64, expected: f64, tolerance: f64, what: &str) {
    assert!((found - expected).abs() <= tolerance, "{what}: {found} is not {expected} within {tolerance:e}");
}

#[track_caller]
pub fn assert_all_near(found: &[f64], expected: &[f64], tolerance: f64, what: &str) {
    assert_eq!(found.len(), expected.len(), "{what}");
    found.iter().zip(expected).for_each(|(&found, &expected)| assert_near(found, expected, tolerance, what));
}

pub const R: f64 = 8.3145;

/// A database of A and B with one-sublattice phases. Each is its name, the energies of A and B, and their interaction.
pub fn regular(phases: &[[&str; 4]]) -> System {
    let mut text = "ELEMENT A X 10 0 0 !\nELEMENT B X 30 0 0 !\n".to_owned();
    for [name, a, b, interaction] in phases {
        text += &format!("PHASE {name} % 1 1 !\nCONST {name} :A,B: !\n");
        for (constituents, value) in [("A", a), ("B", b), ("A,B", interaction)] {
            text += &format!("PAR G({name},{constituents}),, {value};,, N !\n");
        }
    }
    system(&parse(&text), "A B", &phases.iter().map(|phase| phase[0]).collect::<Vec<_>>().join(" "))
}

/// Ideal solutions, where A melts at 1000 K and B at `melting_point`, both with an entropy of 10 J/(mol K).
pub fn lens(melting_point: f64) -> System {
    regular(&[["LIQUID", "10*(1000-T)", &format!("10*({melting_point}-T)"), "0"], ["SOLID", "0", "0", "0"]])
}

/// The compositions of the melt and the solid of [`lens`].
pub fn lens_tie_line(melting_point: f64, temperature: f64) -> [f64; 2] {
    let [a, b] = [1000.0, melting_point].map(|point| (10.0 * (point - temperature) / (R * temperature)).exp());
    [(1.0 - a) / (b - a), b * (1.0 - a) / (b - a)]
}

pub fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(12);
    proptest::test_runner::Config { cases, rng_seed, failure_persistence: None, ..Default::default() }
}
