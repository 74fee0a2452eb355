//! Against values from pycalphad, with the tolerances that they were made for.

use std::collections::BTreeMap;

use serde_json::Value;
use sim_calphad::{ErrorKind, Freezing, System};

use crate::support::*;

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn names(value: &Value) -> Vec<&str> {
    list(value).iter().map(|name| name.as_str().unwrap()).collect()
}

fn numbers(value: &Value) -> Vec<f64> {
    value.as_f64().map_or_else(|| list(value).iter().flat_map(numbers).collect(), |number| vec![number])
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

/// Each system of `equilibria.json` with its expected values.
fn systems() -> Vec<(System, Value)> {
    let Some(published) = Published::find() else { return Vec::new() };
    let build = |entry: &Value| {
        let database = published.database(entry["database"].as_str().unwrap());
        (system(&database, &names(&entry["elements"]).join(" "), &names(&entry["phases"]).join(" ")), entry.clone())
    };
    list(&reference("equilibria.json")).iter().map(build).collect()
}

#[test]
fn gibbs_energies_are_those_of_pycalphad() {
    let Some(published) = Published::find() else { return };
    let (reference, mut databases) = (reference("gibbs.json"), BTreeMap::new());
    assert_eq!(list(&reference["energies"]).len(), 500);
    for entry in list(&reference["energies"]) {
        let file = entry["database"].as_str().unwrap();
        let database = databases.entry(file).or_insert_with(|| published.database(file));
        let system = system(database, &names(&entry["elements"]).join(" "), entry["phase"].as_str().unwrap());
        let mut y = Vec::new();
        for (constituents, given) in system.constituents(0).into_iter().zip(list(&entry["y"])) {
            assert_eq!(constituents.len(), given.as_object().unwrap().len(), "{entry}");
            y.extend(constituents.iter().map(|name| number(&given[name])));
        }
        let found = system.gibbs_energy(0, &y, number(&entry["T"])).unwrap();
        assert_near(found, number(&entry["G"]), 1e-4, &entry.to_string());
    }
}

#[test]
fn phases_of_other_models_are_refused_with_file_and_line() {
    let Some(published) = Published::find() else { return };
    let reference = reference("gibbs.json");
    assert_eq!(list(&reference["refused"]).len(), 91);
    for entry in list(&reference["refused"]) {
        let [file, phase] = ["database", "phase"].map(|key| entry[key].as_str().unwrap());
        let database = published.database(file);
        let error = try_system(&database, &names(&entry["elements"]).join(" "), phase).expect_err(phase);
        assert_eq!(error.kind, ErrorKind::RefusedPhase { index: 0 }, "{error}");
        let text = error.to_string();
        assert!(text.starts_with(&format!("{file}:{}: ", error.line.unwrap())) && text.contains(phase), "{text}");
        assert!(text.ends_with("not supported"), "{text}");
        assert!(database.phases().iter().any(|listed| listed.name == phase && listed.refusal.is_some()), "{text}");
    }
}

/// `tolerances` are those of compositions and amounts.
fn check_equilibrium(
    system: &System,
    entry: &Value,
    expected: &Value,
    tolerances: [f64; 2],
) -> sim_calphad::Equilibrium {
    let what = format!("{} {expected}", entry["name"]);
    let found = system.equilibrium(&numbers(&expected["c"]), number(&expected["T"])).unwrap();
    assert_eq!(found.phases.len(), expected["phases"].as_object().unwrap().len(), "{what}: {found:?}");
    for phase in &found.phases {
        let expected = &expected["phases"][names(&entry["phases"])[phase.phase]];
        assert_all_near(&phase.composition, &numbers(&expected["c"]), tolerances[0], &what);
        assert_near(phase.amount, number(&expected["amount"]), tolerances[1], &what);
    }
    found
}

#[test]
fn equilibria_are_those_of_pycalphad() {
    for (system, entry) in systems() {
        for expected in list(&entry["equilibria"]) {
            let found = check_equilibrium(&system, &entry, expected, [1e-6; 2]);
            assert_all_near(&found.mu, &numbers(&expected["mu"]), 1e-3, &expected.to_string());
            assert_near(found.psi, number(&expected["psi"]), 1e-3, &expected.to_string());
        }
    }
}

fn check_liquidus(system: &System, entry: &Value) {
    for expected in list(&entry["liquidus"]) {
        let what = format!("{} {expected}", entry["name"]);
        let found = system.liquidus(0, &numbers(&expected["c"])).unwrap();
        assert_near(found.temperature, number(&expected["T"]), 1e-4, &what);
        assert_eq!(names(&entry["phases"])[found.phase], expected["phase"], "{what}");
        for (key, values) in [
            ("c_solid", found.composition),
            ("slope", found.slope),
            ("latent_heat", vec![found.latent_heat]),
            ("chi_melt", found.melt_susceptibility.concat()),
            ("chi_solid", found.solid_susceptibility.concat()),
        ] {
            let expected = numbers(&expected[key]);
            let largest = expected.iter().fold(0.0, |largest, value| value.abs().max(largest));
            assert_all_near(&values, &expected, 1e-4 * largest, &format!("{key} of {what}"));
        }
    }
}

fn check_scheil(system: &System, entry: &Value) {
    for expected in list(&entry["scheil"]) {
        let (what, nominal) = (entry["name"].to_string(), numbers(&expected["c"]));
        let (end, points) = list(&expected["path"]).split_last().unwrap();
        let whole = Freezing::new(system, 0, &nominal, 300.0).unwrap();
        let last = whole.path().last().unwrap();
        assert_near(last.temperature, number(&end["T"]), 0.01, &what);
        assert_near(last.melt_fraction, number(&end["melt"]), 5e-4, &what);
        for point in points {
            let what = format!("{what} {point}");
            let partial = Freezing::new(system, 0, &nominal, number(&point["T"])).unwrap();
            let found = partial.path().last().unwrap();
            assert_near(found.melt_fraction, number(&point["melt"]), 5e-4, &what);
            assert_all_near(&found.composition, &numbers(&point["c"]), 1e-5, &what);
        }
    }
}

#[test]
fn liquidus_and_its_properties_match_the_reference() {
    systems().iter().for_each(|(system, entry)| check_liquidus(system, entry));
}

#[test]
fn scheil_paths_match_the_reference() {
    systems().iter().for_each(|(system, entry)| check_scheil(system, entry));
}

#[test]
fn shipped_databases_agree_with_the_published_files() {
    for (system, entry) in [al_zn(), pb_sn()].iter().zip(list(&reference("equilibria.json"))) {
        assert_eq!(system.warnings(), [""; 0]);
        for expected in list(&entry["equilibria"]) {
            // Measuring energies from the stable solids rounds the coefficients, which the amounts magnify.
            check_equilibrium(system, entry, expected, [1e-6, 5e-6]);
        }
        check_liquidus(system, entry);
        check_scheil(system, entry);
    }
}
