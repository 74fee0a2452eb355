//! `sim alloy`.

use serde_json::Value;

use super::database;
use crate::support::{Result, Sandbox, assert_near, checkout, config};

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is no number"))
}

#[test]
fn the_report_on_the_dendrite_has_its_supersaturation_and_capillary_length() -> Result {
    let sandbox = Sandbox::new();
    let arguments = ["alloy", &config("alloy_dendrite"), "--temperature=870", "--plot=alloy.png", "--json"];
    let report = sandbox.sim(&arguments).succeeds().json();
    assert_eq!(report["primary_phase"], "FCC_A1");
    assert_near("the supersaturation", number(&report["equilibrium"]["FCC_A1"]["amount"]), 0.55, 1e-3);
    assert_near("d₀ at 870 K", number(&report["fastest_front"]) * 2e-8_f64.powi(2) / 2e-9, 2.499e-9, 1e-12);

    let [liquidus, latent_heat, gibbs_thomson] =
        ["liquidus", "latent_heat", "gibbs_thomson"].map(|key| number(&report[key]));
    let freezing_range = -number(&report["liquidus_slope"][0]) * (1.0 - number(&report["partition"][0])) * 0.1229;
    assert_near("γ", gibbs_thomson * latent_heat / liquidus, 0.1, 1e-12);
    assert_near("d₀ |m| Δc / Γ", number(&report["capillary_length"]) * freezing_range / gibbs_thomson, 1.0, 1e-9);
    let checked = sandbox.sim(&["check", &config("alloy_dendrite"), "--json", "--backend=reference"]).succeeds().json();
    assert_eq!(
        [number(&report["time_step"]), 0.8 * number(&report["time_step"])],
        ["stable_dt", "dt"].map(|key| number(&checked[key]))
    );

    let picture =
        png::Decoder::new(std::io::BufReader::new(std::fs::File::open(sandbox.path("alloy.png"))?)).read_info()?;
    assert_eq!(picture.info().width, 1400, "a binary has two panels");
    Ok(())
}

#[test]
fn a_ternary_in_weight_percent_is_reported_in_the_order_of_its_components() -> Result {
    let Some(path) = database("COST507.tdb") else { return Ok(()) };
    // Mole fractions of 0.01 Mg and 0.02 Si, by the database's atomic masses.
    let total = 0.97 * 26.982 + 0.01 * 24.305 + 0.02 * 28.085;
    let shares = format!("{{si={}, Mg={}}}", 2.0 * 28.085 / total, 24.305 / total);
    let alloy =
        format!("phasefield.alloy={{database='{path}', solvent='al', weight_percent={shares}, molar_volume=1e-5}}");
    let report = Sandbox::new().sim(&["alloy", &config("alloy_cooling"), "--set", &alloy, "--json"]).succeeds().json();
    assert_eq!(report["components"], serde_json::json!(["Mg", "si"]));
    let reference: Value =
        serde_json::from_str(&std::fs::read_to_string(checkout("tests/data/alloys/equilibria.json"))?)?;
    let systems = reference.as_array().ok_or("no systems")?;
    let system = systems
        .iter()
        .find(|system| system["elements"] == serde_json::json!(["AL", "MG", "SI"]))
        .ok_or("no Al-Mg-Si")?;
    let is_ours = |entry: &&Value| entry["c"] == serde_json::json!([0.01, 0.02]);
    let expected = system["liquidus"].as_array().and_then(|all| all.iter().find(is_ours)).ok_or("no such alloy")?;
    assert_near("the liquidus", number(&report["liquidus"]), number(&expected["T"]), 1e-2);
    assert_near("the latent heat", number(&report["latent_heat"]) * 1e-5 / number(&expected["latent_heat"]), 1.0, 1e-4);
    for (solute, nominal) in [0.01, 0.02].into_iter().enumerate() {
        assert_near("the slope", number(&report["liquidus_slope"][solute]), number(&expected["slope"][solute]), 0.1);
        assert_near(
            "the solid",
            number(&report["partition"][solute]) * nominal,
            number(&expected["c_solid"][solute]),
            1e-6,
        );
    }
    Ok(())
}

#[test]
fn a_miscibility_gap_gives_two_sets_of_one_phase() {
    let arguments = [
        "alloy",
        &config("alloy_cooling"),
        "--set=phasefield.alloy.mole_fractions.Zn=0.35",
        "--temperature=580",
        "--json",
    ];
    let phases = &Sandbox::new().sim(&arguments).succeeds().json()["equilibrium"];
    let held = |name: &str| number(&phases[name]["amount"]) * number(&phases[name]["mole_fractions"][0]);
    assert_near("the zinc", held("FCC_A1") + held("FCC_A1#2"), 0.35, 1e-9);
}

#[test]
fn a_database_is_listed_with_the_reason_for_each_refusal() {
    let sandbox = Sandbox::new();
    let text = sim_calphad::shipped("al-zn").expect("it is shipped").to_owned();
    let line = text.lines().count() + 1;
    sandbox.write("My Alloys.TDB", text + "PHASE GAS:G % 1 1 !\nCONSTITUENT GAS:G :AL,ZN: !\n");
    let listed = sandbox.sim(&["alloy", "My Alloys.TDB"]).succeeds().stdout;
    assert!(listed.contains("AL ZN") && listed.contains(&format!("refused: My Alloys.TDB:{line}")), "{listed}");
    assert_eq!(listed.matches("refused").count(), 1, "{listed}");

    sandbox.sim(&["alloy", "pb-sn", "--temperature=400"]).exits(2, &["need a config"]);
    sandbox.sim(&["alloy", "missing.tdb"]).exits(2, &["cannot read the database missing.tdb"]);
    sandbox.sim(&["alloy", &config("phasefield_42")]).exits(2, &["has no [phasefield.alloy]"]);
    sandbox.sim(&["alloy", &config("alloy_dendrite"), "--temperature=-5"]).exits(2, &["must be positive"]);
    sandbox.sim(&["alloy", &config("alloy_dendrite"), "--plot=run.h5"]).exits(2, &[".png"]);
}
