//! Grains of Al-Zn that start from seeds.

use sim::Scenario;

use crate::support::{Result, Sandbox, assert_near, backends, config, started};

const EQUIAXED: &str = "grains_alloy_equiaxed";

/// Changes that leave a line of cells with one seed.
fn line(cells: usize, undercooling: f64) -> [String; 3] {
    let density = 1.0 / (2.5e-8 * cells as f64);
    [
        format!("grid.cells=[{cells}]"),
        "boundary={x='periodic'}".into(),
        format!(
            "phasefield.grains={{slots=2, nucleation=[{{phase='fcc', density={density}, undercooling={undercooling}}}]}}"
        ),
    ]
}

/// The richer melt's liquidus is some 7 K below the nominal one's.
#[test]
fn a_seed_fires_at_its_undercooling_below_the_liquidus_of_the_melt_around_it() -> Result {
    let sandbox = Sandbox::new();
    for (zinc, undercooling) in [(0.1, 25.0), (0.1229, 2.0)] {
        let line = line(32, undercooling);
        let composition = format!("--set=phasefield.alloy.mole_fractions={{Zn={zinc}}}");
        let report = sandbox.sim(&["alloy", &config(EQUIAXED), &composition, "--json"]).succeeds().json();
        let liquidus = report["liquidus"].as_f64().ok_or("no liquidus")?;
        for below in [0.995 * undercooling, 1.005 * undercooling] {
            let changes = [format!("phasefield.temperature='{}'", liquidus - below), format!("initial.c_Zn={zinc}")];
            let changes: Vec<&str> = line.iter().chain(&changes).map(String::as_str).collect();
            let mut case =
                Scenario::load(config(EQUIAXED), &changes)?.start(backends().next().ok_or("no interpreter")?)?;
            case.advance(50)?;
            assert_eq!(case.diagnostics()?["grain_count"], f64::from(below > undercooling), "{changes:?}");
        }
    }
    Ok(())
}

/// Scheil's melt is mixed and its solid keeps all that it took, so no melt of the same amount can be richer.
#[test]
#[ignore = "takes half a million steps"]
fn the_melt_around_a_nucleus_stays_just_within_scheils_bound() -> Result {
    let report = Sandbox::new().sim(&["alloy", &config(EQUIAXED), "--json"]).succeeds().json();
    let column = |name: &str| -> Vec<f64> {
        let rows = report["scheil"][name].as_array().into_iter().flatten();
        rows.filter_map(|row| row.as_f64().or(row[0].as_f64())).collect()
    };
    let (amounts, zinc, line) = (column("melt_fraction"), column("mole_fractions"), line(256, 2.0));
    let changes = [&line[0], &line[1], &line[2], "phasefield.temperature='liquidus - 1500 * t'", "time.end=0.03"];
    let mut case = started(EQUIAXED, &changes)?;
    let first = case.diagnostics()?["solute_Zn"];
    case.finish()?;
    let (last, melt) = (case.diagnostics()?, case.field("phi_liquid")?);
    let in_melt: Vec<f64> =
        case.field("c_Zn")?.into_iter().zip(melt).filter(|&(_, phi)| phi == 1.0).map(|(c, _)| c).collect();
    let after = amounts.iter().position(|&amount| amount < last["fraction_liquid"]).ok_or("the path is too short")?;
    let share = (last["fraction_liquid"] - amounts[after]) / (amounts[after - 1] - amounts[after]);
    let bound = zinc[after] + share * (zinc[after - 1] - zinc[after]);
    // The solid within the wide interface still trades zinc with the melt.
    let ratio = in_melt.iter().sum::<f64>() / in_melt.len() as f64 / bound;
    assert!(last["fraction_liquid"] < 0.3 && (0.95..1.0).contains(&ratio), "{ratio} of Scheil's zinc, with {last:?}");
    assert_near("the zinc", last["solute_Zn"] / first, 1.0, 1e-12);
    Ok(())
}

#[test]
fn a_new_nucleus_is_no_fast_tip() {
    let (line, sandbox) = (line(64, 0.5), Sandbox::new());
    let changes = [
        &line[0],
        &line[1],
        &line[2],
        "phasefield.temperature='liquidus - 0.52'",
        "time.steps=60",
        "output.every_steps=50",
    ];
    let output = sandbox.run(&config(EQUIAXED), "out", &crate::support::setting(&changes, &[super::INTERPRETED]));
    let series = |name: &str| output.diagnostic(name).expect("it is recorded");
    assert!(series("tip_height")[1] > 0.0 && series("tip_velocity")[1] == 0.0 && series("tip_velocity")[2] != 0.0);
}
