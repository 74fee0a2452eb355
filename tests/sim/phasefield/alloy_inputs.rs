//! What a config of a real alloy is refused or warned of, and how its runs resume.

use crate::support::{Sandbox, assert_refused, assert_same_output, backends, config, setting};

/// Between them these use every way to get a temperature, with several solids, a window and an uneven grid.
pub const VARIANTS: [(&str, &[&str]); 4] = [
    ("alloy_eutectic", &["grid.cells=[23, 41]", "phasefield.window={every_steps=4, trigger_height=9e-8}"]),
    ("alloy_melt_pool", &["grid={cells=[29, 23], spacing=1.25e-8, lower=[1.2e-6, 1e-6]}", "boundary.x='periodic'"]),
    (
        "alloy_latent_heat",
        &[
            "grid.cells=[37]",
            "phasefield.temperature='liquidus - 5'",
            "phasefield.heat.extraction='1e14 * integral(temperature - 300)'",
        ],
    ),
    (
        "alloy_dendrite",
        &[
            "grid.cells=[23, 29]",
            "phasefield.window={every_steps=4, trigger_height=4e-8}",
            "phasefield.heat={capacity=3e6, conductivity=0.01, extraction='1e20 * t * mean(phi_liquid) + 1e10 * (temperature - mean(temperature))'}",
            "phasefield.white_noise=1e-7",
        ],
    ),
];

#[test]
#[ignore = "takes over ten seconds"]
fn every_kind_of_temperature_resumes_with_the_same_bits() {
    let sandbox = Sandbox::new();
    for (name, changes) in VARIANTS {
        let run = |out: &str, steps| {
            let changes = [changes, &["output={every_steps=8}", steps]].concat();
            sandbox.run(
                &config(name),
                &format!("{name}/{out}"),
                &setting(&changes, &["--resume", "--backend=reference"]),
            )
        };
        // The first part ends between two samples, which the tip's velocity must not notice.
        run("parts", "time.steps=11");
        assert_same_output(&run("parts", "time.steps=24"), &run("whole", "time.steps=24"), name);
    }
}

/// Compiling takes nearly all the time, so only a real GPU runs every variant in both precisions.
#[test]
#[ignore = "takes over ten seconds"]
fn every_kind_of_temperature_gives_the_same_bits_on_the_backends() {
    let sandbox = Sandbox::new();
    for (number, (name, changes)) in VARIANTS.into_iter().enumerate() {
        for (parity, precision) in ["precision='f64'", "precision='f32'"].into_iter().enumerate() {
            let changes = [changes, &["time.steps=12", "output={every_steps=6}", precision]].concat();
            let run =
                |backend| sandbox.run(&config(name), backend, &setting(&changes, &["--force", "--backend", backend]));
            let is_chosen = |backend: &&dyn sim_core::Backend| match backend.device() {
                Some(device) => device.info().is_gpu || (number, parity) == (1, 1),
                None => number % 2 == parity,
            };
            for backend in backends().skip(1).filter(is_chosen).map(|backend| backend.name()) {
                assert_same_output(&run(backend), &run("reference"), &format!("{name}, {precision}, {backend}"));
            }
        }
    }
}

#[test]
fn a_database_may_move_but_not_change_during_a_run() {
    let (sandbox, text) = (Sandbox::new(), sim_calphad::shipped("al-zn").expect("it is shipped"));
    sandbox.write("case.toml", std::fs::read(config("alloy_cooling")).expect("it is shipped"));
    let run = |database: &str, steps: &str| {
        let changes = [&format!("phasefield.alloy.database='{database}'"), steps];
        sandbox.sim(&[&["run", "case.toml"], &setting(&changes, &["--resume", "--backend=reference"])[..]].concat())
    };
    sandbox.write("first.tdb", text);
    run("first.tdb", "time.steps=2").succeeds();
    sandbox.write("moved/second.tdb", text);
    run("moved/second.tdb", "time.steps=4").succeeds();
    assert!(text.contains("10465.5"));
    sandbox.write("moved/second.tdb", text.replace("10465.5", "10565.5"));
    run("moved/second.tdb", "time.steps=6").exits(2, &["cannot resume", "phasefield.alloy.database"]);
}

#[test]
fn mistakes_are_refused_with_their_place() {
    let refused = |change: &str, phrases: &[&str]| assert_refused("alloy_cooling", &[change], phrases);
    refused("phasefield.alloy.mole_fractions={Zm=0.1}", &["al-zn", "Zm", "`ZN`"]);
    refused("phasefield.alloy.solvent='Fe'", &["al-zn", "Fe"]);
    refused("phasefield.alloy.mole_fractions={Zn=10}", &["add up to 10"]);
    refused("phasefield.alloy.weight_percent={Zn=100.5}", &["add up to 100.5 %"]);
    refused("phasefield.alloy.mole_fractions={Zn=0.1, zn=0.1}", &["twice"]);
    refused("phasefield.alloy.mole_fractions={}", &["1 to 8 solutes"]);
    refused("phasefield.alloy.molar_volume=10", &["m³ per mole"]);
    refused("phasefield.alloy.database='alzn'", &["did you mean `al-zn`"]);
    refused("phasefield.alloy.database='al-zn.tdb'", &["cannot read the database"]);
    refused("phasefield.phases.fcc.calphad='FCC'", &["FCC_A1"]);
    refused("phasefield.phases.fcc.calphad='liquid'", &["is the melt"]);
    refused("phasefield.phases.fcc.composition=[0.1]", &["cannot stand beside"]);
    refused("phasefield.phases.fcc.free_energy=1", &["cannot stand beside"]);
    refused("phasefield.components=['Zn']", &["cannot stand beside"]);
    refused("phasefield.mu_far=[0]", &["cannot stand beside"]);
    refused("phasefield.phases.liquid.diffusivity=0", &["cannot be derived"]);
    refused("phasefield.temperature='900 + sqrt(1e-6 - x)'", &["NaN in cell [40]"]);
    refused("phasefield.temperature='900 + uniform()'", &["uniform"]);
    refused("phasefield.heat={capacity=3e6}", &["only the start"]);
    refused("time.end=1", &["falls to -1603"]);
    refused("time.cfl=1.2", &["fraction"]);
    refused("time.dt=1.55e-7", &["above the stability bound", "cfl = 0.8"]);
    assert_refused("alloy_cooling", &["initial.c_Zn=0.1", "initial.mu_Zn=0"], &["not both"]);
    assert_refused("alloy_latent_heat", &["phasefield.temperature='890 + 1e6 * x'"], &["one temperature"]);
    assert_refused("alloy_latent_heat", &["precision='f32'", "phasefield.heat.conductivity=90"], &["f32"]);
    assert_refused("phasefield_31", &["phasefield.phases.left.calphad='FCC_A1'"], &["needs a database"]);
    assert_refused("phasefield_31", &["phasefield.temperature='liquidus - 1'"], &["liquidus"]);
    let alike = [
        "phasefield.interfaces=[]",
        "phasefield.interface_defaults={energy=1}",
        "phasefield.phases.left.composition=[0.5]",
    ];
    assert_refused("phasefield_31", &alike, &["the derived `tau` of `left` is 0"]);
}

#[test]
fn a_broken_command_spoils_only_its_phase_and_is_named_by_its_line() {
    let (sandbox, text) = (Sandbox::new(), sim_calphad::shipped("al-zn").expect("it is shipped"));
    sandbox.write("broken.tdb", format!("{text}PARAMETER L(HCP_A3,AL,ZN;1) 298 +12*GONE; 6000 N !\n"));
    let database = format!("phasefield.alloy.database='{}'", sandbox.path("broken.tdb").display());
    let check = |phase| {
        sandbox.sim(
            &[&["check", &config("alloy_cooling")], &setting(&[&database, phase], &["--backend=reference"])[..]]
                .concat(),
        )
    };
    check("phasefield.phases.fcc.calphad='FCC_A1'").succeeds();
    check("phasefield.phases.fcc.calphad='HCP_A3'")
        .exits(2, &[&format!("broken.tdb:{}", text.lines().count() + 1), "GONE"]);
}

#[test]
fn doubtful_choices_are_warned_of_and_the_shipped_ones_are_not() {
    let sandbox = Sandbox::new();
    let check = |name: &str, changes: &[&str]| {
        sandbox.sim(&[&["check", &config(name)], &setting(changes, &["--backend=reference"])[..]].concat()).succeeds()
    };
    for name in
        ["alloy_cooling", "alloy_latent_heat", "alloy_eutectic", "alloy_melt_pool", "phasefield_42", "phasefield_31"]
    {
        assert_eq!(check(name, &[]).stderr, "", "{name}");
    }
    check("alloy_dendrite", &["phasefield.phases.fcc.diffusivity=1e-10"]).exits(0, &["nothing diffuses in a solid"]);
    check("alloy_dendrite", &["phasefield.epsilon=1e-8"]).exits(0, &["2.00 spacings"]);
    check("alloy_eutectic", &["phasefield.temperature=180"]).exits(0, &["temperatures are in K"]);
    check("phasefield_31", &["phasefield.phases.liquid.composition_slope=[0.01]"]).exits(0, &["solute drifts"]);
}

#[test]
fn a_run_warns_once_of_a_wide_interface_and_of_negative_fractions() {
    let run = |changes: &[&str]| {
        let changes = [&["grid.cells=[37]", "time.steps=200", "output.every_steps=20"], changes].concat();
        let options = setting(&changes, &["--backend=reference"]);
        Sandbox::new().sim(&[&["run", &config("alloy_cooling")], &options[..]].concat()).succeeds().stderr
    };
    assert_eq!(run(&["phasefield.temperature=850"]).matches("lower phasefield.epsilon to").count(), 1);
    assert_eq!(run(&["initial.c_Zn='if(x < 5e-8, -0.02, 0.1)'"]).matches("a mole fraction is -0.02").count(), 1);
    assert!(!run(&[]).contains("warning"));
}

#[test]
fn a_temperature_that_the_samples_missed_stops_the_run() {
    // Only the cell that holds 1.3e-6 is NaN, and only after the first step.
    let changes = [
        "time={dt=1e-7, end=0.04}",
        "phasefield.temperature='890 + sqrt(abs(x - 1.31e-6) / 1e-8 + abs(t - 1e-7) / 1e-8 - 1)'",
    ];
    let options = setting(&changes, &["--backend=reference"]);
    let run = Sandbox::new().sim(&[&["run", &config("alloy_cooling")], &options[..]].concat());
    run.exits(1, &["the temperature has left", "cell [52] at step 0"]);
}
