//! Latent heat, drawn off evenly or conducted.

use std::f64::consts::{E, PI};

use sim::{Case, Scenario};
use sim_calphad::{Database, System, shipped};

use super::alloy_physics::{advance_to, solid_fraction};
use super::borrowed;
use crate::support::{Result, assert_near, assert_refused, backends, config, finished, started};

const CAPACITY: f64 = 3e6;

/// A scenario at its end, on the backend that compiles nothing.
fn interpreted(name: &str, changes: &[&str]) -> Result<Case> {
    let mut case = Scenario::load(config(name), changes)?.start(backends().next().ok_or("no reference backend")?)?;
    case.finish()?;
    Ok(case)
}

#[test]
fn latent_heat_holds_a_box_up_as_behind_a_sharp_front() -> Result {
    let sharp = [(0.2233, 891.52), (0.4052, 885.31), (0.5785, 875.94), (0.7350, 860.54), (0.8587, 833.64)];
    let mut case = started("alloy_latent_heat", &[])?;
    for (stop, (fraction, temperature)) in (1..).zip(sharp) {
        advance_to(&mut case, f64::from(stop) * 0.007)?;
        assert_near("the solid fraction", solid_fraction(&mut case)?, fraction, 0.01);
        assert_near("the temperature", case.diagnostics()?["mean_temperature"], temperature, 3.0);
    }
    Ok(())
}

#[test]
fn a_wave_of_temperature_in_the_melt_decays_by_conduction_and_sinks_by_extraction() -> Result {
    let changes = [
        "grid.cells=[40]",
        "boundary.x='periodic'",
        "time.end=1e-9",
        "phasefield.temperature='950 + 10 * cos(2 * pi * x / 1e-6)'",
        "phasefield.heat={capacity=3e6, conductivity=90, extraction='6e24 * t'}",
        "initial={phi_fcc=0, phi_liquid=1}",
    ];
    let temperature = finished("alloy_latent_heat", &changes)?.field("temperature")?;
    let amplitude = 10.0 * (-90.0 / CAPACITY * (2.0 * PI / 1e-6).powi(2) * 1e-9).exp();
    assert_near("the mean", temperature.mean().ok_or("no cells")?, 950.0 - 3e24 * 1e-18 / CAPACITY, 1e-10);
    assert_near("the amplitude", (temperature[0] - 949.0) / (PI / 40.0).cos(), amplitude, 0.005 * amplitude);
    Ok(())
}

/// Newton's law of cooling, with the rate 1e8 a second.
#[test]
fn an_extraction_that_reads_a_mean_cools_a_melt_exponentially() -> Result {
    let wave = "phasefield.temperature='1000 + 10 * cos(2 * pi * x / 1e-6)'";
    for (start, heat, amplitude) in [
        ("phasefield.temperature=1000", "extraction='3e14 * (mean(temperature) - 950)'", 0.0),
        (wave, "conductivity=1e-9, extraction='3e14 * integral(temperature - 950) / 1e-6'", 10.0),
        (wave, "conductivity=1e-9, extraction='3e14 * (temperature - 950) * mean(phi_liquid)'", 10.0 / E),
    ] {
        let heat = format!("phasefield.heat={{capacity=3e6, {heat}}}");
        let melt = ["grid.cells=[40]", "boundary.x='periodic'", "initial={phi_fcc=0, phi_liquid=1}"];
        let changes = [&melt[..], &["time={dt=2e-11, end=1e-8}", start, &heat]].concat();
        let temperature = interpreted("alloy_latent_heat", &changes)?.field("temperature")?;
        let mean = temperature.mean().ok_or("no cells")?;
        // 500 steps of first order leave a thousandth.
        assert_near(&heat, mean - 950.0, 50.0 / E, 0.02);
        assert_near(&heat, (temperature[0] - mean) / (PI / 40.0).cos(), amplitude, 0.004);
    }
    Ok(())
}

#[test]
fn the_step_follows_the_parameter_of_a_quick_extraction() -> Result {
    let changes = [
        "grid.cells=[5, 7]",
        "boundary.y='no_flux'",
        "time={cfl=0.8, end=0.1}",
        "parameters.h=500",
        "phasefield.temperature={reference=1000, at_origin=1010}",
        "phasefield.heat={capacity=500, extraction='h * (mean(temperature) - 1005)'}",
        "initial={phi_left=0, phi_right=0, phi_liquid=1, mu_solute=0}",
    ];
    let mut case = interpreted("phasefield_31", &changes)?;
    assert_near("slowly cooled", case.diagnostics()?["mean_temperature"], 1005.0 + 5.0 * (-0.1_f64).exp(), 0.03);
    case.reset(&[("h", 5e5)])?;
    case.finish()?;
    assert_near("quenched", case.diagnostics()?["mean_temperature"], 1005.0, 1e-9);
    let of_real_alloy = ["parameters.h=1", "phasefield.heat.extraction=h"];
    assert_refused("alloy_latent_heat", &of_real_alloy, &["must be known beforehand"]);
    Ok(())
}

/// `√π λ exp(λ²) erfc(λ)` by its series: the undercooling or supersaturation that drives a front at `2 λ √(D t)`.
fn driving(lambda: f64) -> f64 {
    let terms = (0..30)
        .scan(1.0, |term, n| Some(std::mem::replace(term, *term * 2.0 * lambda * lambda / f64::from(2 * n + 3))));
    PI.sqrt() * lambda * (lambda * lambda).exp() - 2.0 * lambda * lambda * terms.sum::<f64>()
}

#[test]
#[ignore = "takes over ten seconds"]
fn a_front_that_sheds_heat_and_solute_follows_the_similarity_solution() -> Result {
    let (diffusivity, lewis, far) = (2e-9_f64, 10.0_f64, 860.0);
    let database = Database::parse(shipped("al-zn").ok_or("no database")?.as_bytes(), "al-zn")?;
    let system = System::new(&database, "Al", &["Zn"], &["LIQUID", "FCC_A1"])?;
    // The melt at the front is on the liquidus, and both balances must give one λ.
    let (mut melt, mut lambda, mut front, mut solid) = (0.11, 0.1, 0.0, 0.0);
    for _ in 0..60 {
        let tie = system.liquidus(0, &[melt])?;
        let warmed = far + tie.latent_heat / 1e-5 / CAPACITY * driving(lambda / lewis.sqrt());
        lambda *= ((tie.temperature - far) / (warmed - far)).sqrt();
        (front, solid) = (tie.temperature, tie.composition[0]);
        melt = 0.1 + driving(lambda) * (melt - solid);
    }
    // It starts from the solution at 3 ms. This tanh is within 4e-4 of erf.
    let (length, erfc) =
        (2.0 * (diffusivity * 3e-3).sqrt(), |z: &str| format!("(1 - tanh(1.1284 * {z} + 0.1028 * {z}^3))"));
    let decay = |slower: f64| {
        let [here, at_front] = [format!("(max(x / {length}, {lambda}) / {slower})"), format!("({lambda} / {slower})")];
        format!("{} / {}", erfc(&here), erfc(&at_front))
    };
    let changes = [
        "grid={cells=[700], spacing=5e-8}".into(),
        "time.end=4e-3".into(),
        "phasefield.epsilon=2e-7".into(),
        format!("phasefield.temperature='{far} + {} * {}'", front - far, decay(lewis.sqrt())),
        "phasefield.heat={capacity=3e6, conductivity=0.06}".into(),
        format!("define.p='0.5 - 0.5 * sin(max(-pi/2, min(pi/2, (x - {}) / (pi * 5e-8))))'", lambda * length),
        "define.h='p^2 / (p^2 + (1 - p)^2)'".into(),
        format!(
            "initial={{phi_fcc='p', phi_liquid='1 - p', c_Zn='h * {solid} + (1 - h) * (0.1 + {} * {})'}}",
            melt - 0.1,
            decay(1.0)
        ),
    ];
    let last = finished("alloy_latent_heat", &borrowed(&changes))?.diagnostics()?;
    let exact = lambda * length * ((7.0_f64 / 3.0).sqrt() - 1.0);
    assert_near("the advance over the exact one", (last["tip_height"] - lambda * length) / exact, 1.0, 0.02);
    assert_near("the front's temperature", last["tip_temperature"], front, 0.01 * (front - far));
    Ok(())
}

#[test]
fn an_insulated_model_alloy_warms_by_its_latent_heat() -> Result {
    for heat in ["phasefield.heat={capacity=500}", "phasefield.heat={capacity=500, conductivity=700}"] {
        let changes = [
            "grid.cells=[23, 21]",
            "boundary.y='no_flux'",
            "time={cfl=0.8, steps=100}",
            "phasefield.temperature={reference=1000, at_origin=998}",
            "initial.shapes=[{shape='sphere', phase='left', center=[5, 0], radius=8}]",
            "diagnostics.solid='mean((phi_left^2 + phi_right^2) / (phi_left^2 + phi_right^2 + phi_liquid^2))'",
            heat,
        ];
        let mut case = started("phasefield_31", &changes)?;
        let before = case.diagnostics()?["solid"];
        case.finish()?;
        let after = case.diagnostics()?;
        // The entropy of melting is 1, so the latent heat is the temperature.
        let warming = 998.0 * (after["solid"] - before) / 500.0;
        assert!(warming > 0.01, "nothing froze");
        assert_near(heat, after["mean_temperature"] - 998.0, warming, 2e-3 * warming);
    }
    Ok(())
}
