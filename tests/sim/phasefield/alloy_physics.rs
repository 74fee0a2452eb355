//! Real alloys against sharp-interface solutions, whose methods docs/alloys-method.md describes.

use ndarray::{ArrayD, Axis};
use sim::Case;

use super::{borrowed, database};
use crate::support::{Result, assert_near, finished, max_abs, started};

/// Runs a case to a time, which should be one of its stops.
pub(super) fn advance_to(case: &mut Case, time: f64) -> Result {
    let before = case.time();
    case.advance(1)?;
    let dt = case.time() - before;
    case.advance(((time - case.time()) / dt) as u64)?;
    while case.time() < time * (1.0 - 1e-9) {
        case.advance(1)?;
    }
    Ok(())
}

/// The mean of `h = φ² / Σφ²` for one solid in its melt.
pub(super) fn solid_fraction(case: &mut Case) -> Result<f64> {
    Ok(case
        .field("phi_fcc")?
        .mapv(|phi| phi * phi / (phi * phi + (1.0 - phi) * (1.0 - phi)))
        .mean()
        .ok_or("no cells")?)
}

#[track_caller]
fn assert_freezes(changes: &[&str], every: f64, sharp: &[f64], tolerance: f64) -> Result {
    let cadence = format!("output.every_time={every}");
    let mut case = started("alloy_cooling", &[changes, &[&cadence]].concat())?;
    let solute = |case: &mut Case| {
        Ok::<_, sim::Error>(case.diagnostics()?.into_iter().filter(|(name, _)| name.starts_with("solute")))
    };
    let before: Vec<_> = solute(&mut case)?.collect();
    for (stop, &expected) in (1..).zip(sharp) {
        advance_to(&mut case, f64::from(stop) * every)?;
        assert_near(
            &format!("the solid fraction at t = {}", case.time()),
            solid_fraction(&mut case)?,
            expected,
            tolerance,
        );
    }
    let drift = if changes.contains(&"precision='f32'") { 2e-3 } else { 1e-10 };
    solute(&mut case)?
        .zip(before)
        .for_each(|((name, after), (_, before))| assert_near(&name, after / before, 1.0, drift));
    Ok(())
}

/// The changes that make `alloy_cooling` an aluminium alloy of one of pycalphad's databases.
fn aluminium(file: &str, solutes: &str) -> Option<Vec<String>> {
    Some(vec![
        format!(
            "phasefield.alloy={{database='{}', solvent='Al', mole_fractions={{{solutes}}}, molar_volume=1e-5}}",
            database(file)?
        ),
        "phasefield.interfaces=[{between=['fcc', 'liquid'], energy=0.16}]".into(),
        "phasefield.phases.liquid.diffusivity=3e-9".into(),
    ])
}

const AL_ZN: [f64; 5] = [0.5682, 0.7645, 0.8520, 0.8991, 0.9267];

#[test]
fn a_cooled_box_of_al_zn_freezes_as_behind_a_sharp_front() -> Result {
    assert_freezes(&[], 0.008, &AL_ZN, 0.018)
}

#[test]
fn so_it_does_in_single_precision() -> Result {
    assert_freezes(&["precision='f32'"], 0.008, &AL_ZN[..2], 0.018)
}

#[test]
#[ignore = "takes over ten seconds"]
fn a_solid_that_never_forms_changes_nothing() -> Result {
    let hcp = [
        "phasefield.phases=[{name='fcc', calphad='FCC_A1', diffusivity=0}, {name='hcp', calphad='hcp_a3', diffusivity=0}, \
         {name='liquid', calphad='LIQUID', diffusivity=2e-9}]",
        "phasefield.interface_defaults.energy=0.1",
        "phasefield.triple_penalty=1.2",
        "time.end=0.004",
    ];
    let (mut with, mut without) = (finished("alloy_cooling", &hcp)?, finished("alloy_cooling", &hcp[3..])?);
    assert_eq!(max_abs(&with.field("phi_hcp")?), 0.0);
    assert_near("the solid fraction", solid_fraction(&mut with)?, solid_fraction(&mut without)?, 1e-3);
    Ok(())
}

#[test]
fn a_cooled_box_of_al_cu_nears_the_sharp_front_as_the_interface_narrows() -> Result {
    let Some(alloy) = aluminium("Al-Cu-Y.tdb", "Cu=0.0174") else { return Ok(()) };
    let sharp = [0.5293, 0.7079, 0.7882, 0.8343, 0.8640, 0.8845, 0.8995];
    let wide = ["grid={cells=[64], spacing=5e-8}", "phasefield.epsilon=2e-7"];
    assert_freezes(&[&borrowed(&alloy)[..], &wide].concat(), 0.004, &sharp, 0.012)?;
    assert_freezes(&borrowed(&alloy), 0.004, &sharp, 0.006)
}

#[test]
fn a_cooled_box_of_al_mg_si_freezes_as_behind_a_sharp_front() -> Result {
    let Some(alloy) = aluminium("COST507.tdb", "Si=0.02, Mg=0.01") else { return Ok(()) };
    assert_freezes(&borrowed(&alloy), 0.004, &[0.4221, 0.6165, 0.7118, 0.7696], 0.005)
}

#[test]
fn a_flat_ternary_front_follows_the_similarity_solution() -> Result {
    let Some(alloy) = aluminium("COST507.tdb", "Mg=0.01, Si=0.02") else { return Ok(()) };
    let front = [
        "grid.cells=[1280]",
        "time.end=0.01",
        "phasefield.temperature=905",
        "initial.shapes=[{shape='box', phase='fcc', lower=[0], upper=[1e-6]}]",
    ];
    let mut case = finished("alloy_cooling", &[&borrowed(&alloy)[..], &front].concat())?;
    let advance = case.diagnostics()?["tip_height"] - 1e-6;
    assert_near("the advance over the exact one", advance / (0.82690 * (3e-9 * 0.01_f64).sqrt()), 1.0, 0.01);
    let behind = ((1e-6 + 0.9 * advance) / 2.5e-8) as usize;
    for (name, exact) in [("c_Mg", 0.0040664), ("c_Si", 0.0034945)] {
        assert_near(name, case.field(name)?[behind] / exact, 1.0, 1e-3);
    }
    Ok(())
}

/// With the flux `M ∂μ`, a quarter to a half of the solute ahead of it would drift away along the gradient.
#[test]
#[ignore = "takes half a minute"]
fn a_steady_flat_front_stands_at_the_solidus_behind_an_exponential() -> Result {
    let Some(alloy) = aluminium("Al-Cu-Y.tdb", "Cu=0.004") else { return Ok(()) };
    let (length, excess, solidus) = (3e-9 / 6e-3, 0.035201, 909.842);
    let front = [
        "grid={cells=[420], spacing=1e-8, lower=[-4e-7]}",
        "boundary.x=['no_flux', 'melt']",
        "time.end=1.5e-3",
        "phasefield.epsilon=4e-8",
        "phasefield.temperature={at_origin=909.842, gradient=1.27e7, velocity=6e-3}",
        "phasefield.window={every_steps=20, trigger_height=0}",
        "define={p='0.5 - 0.5 * sin(max(-pi/2, min(pi/2, x / (pi * 1e-8))))', h='p^2 / (p^2 + (1 - p)^2)'}",
        "initial={phi_fcc='p', phi_liquid='1 - p', c_Cu='0.004 + (1 - h) * 0.035201 * exp(-max(x, 0) / 5e-7)'}",
    ];
    let mut case = finished("alloy_cooling", &[&borrowed(&alloy)[..], &front].concat())?;
    let (values, c) = (case.diagnostics()?, case.field("c_Cu")?);
    assert_near("the front's temperature", values["tip_temperature"], solidus, 0.1);
    for lengths in [1.0, 2.0] {
        let place = (values["tip_height"] + lengths * length - case.window_offset() + 4e-7) / 1e-8 - 0.5;
        let found = c[place as usize] + place.fract() * (c[place as usize + 1] - c[place as usize]);
        assert_near("the excess over the exact one", (found - 0.004) / (excess * (-lengths).exp()), 1.0, 0.01);
    }
    Ok(())
}

/// A long interface relaxes as `dx/dt = k (T_liquidus - T)` before any solute has piled up, and a dilute alloy has little.
#[test]
fn a_kinetic_coefficient_gives_the_speed_for_each_kelvin() -> Result {
    let changes = [
        "phasefield.alloy.mole_fractions.Zn=1e-6",
        "phasefield.temperature='liquidus - 0.2'",
        "phasefield.interfaces=[{between=['fcc', 'liquid'], energy=0.1, kinetic_coefficient=1e-3}]",
        "initial.shapes=[{shape='box', phase='fcc', lower=[0], upper=[5e-7]}]",
    ];
    let mut case = started("alloy_cooling", &changes)?;
    for time in [1e-3, 4e-3] {
        advance_to(&mut case, time)?;
        case.diagnostics()?;
    }
    assert_near("the speed over k ΔT", case.diagnostics()?["tip_velocity"] / 2e-4, 1.0, 0.03);
    Ok(())
}

/// A gradient along x takes other paths through the kernels than one along the last axis, as a melt pool does.
#[test]
fn a_front_in_a_moving_gradient_is_the_same_along_every_axis_in_one_two_or_three_dimensions() -> Result {
    let profile = |dimensions: usize, axis: usize| -> Result<ArrayD<f64>> {
        let along = |own: &'static str, other: &'static str| {
            (0..dimensions).map(|each| if each == axis { own } else { other }).collect::<Vec<_>>().join(", ")
        };
        let sides = (0..dimensions).map(|each| format!("{}='no_flux'", ["x", "y", "z"][each])).collect::<Vec<_>>();
        let changes = [
            format!("grid.cells=[{}]", along("37", "3")),
            format!("boundary={{{}}}", sides.join(", ")),
            "time={dt=2e-8, steps=300}".into(),
            format!("phasefield.temperature='liquidus - 30 + 4e7 * ({} - 0.01 * t)'", ["x", "y", "z"][axis]),
            format!(
                "initial.shapes=[{{shape='box', phase='fcc', lower=[{}], upper=[{}]}}]",
                along("0", "0"),
                along("3e-7", "1")
            ),
        ];
        let c = finished("alloy_cooling", &borrowed(&changes))?.field("c_Zn")?;
        Ok(c.lanes(Axis(dimensions - 1 - axis)).into_iter().last().ok_or("no cells")?.to_owned().into_dyn())
    };
    let line = profile(1, 0)?;
    assert!(max_abs(&line) > 0.101, "nothing froze: {line}");
    for (dimensions, axis) in [(2, 0), (3, 1), (3, 2)] {
        assert_near("the difference in c", max_abs(&(profile(dimensions, axis)? - &line)), 0.0, 1e-12);
    }
    Ok(())
}

#[test]
fn a_moving_hot_spot_conserves_solute_and_leaves_a_uniform_melt_alone() -> Result {
    let small =
        ["grid={cells=[45, 23], spacing=1.25e-8, lower=[1.2e-6, 0.9e-6]}", "define.speed=0.1", "time.steps=200"];
    for sides in ["boundary.x='no_flux'", "boundary.x='periodic'"] {
        let mut case = started("alloy_melt_pool", &[&small[..], &[sides]].concat())?;
        let before = case.diagnostics()?;
        case.finish()?;
        let after = case.diagnostics()?;
        assert_near("the solute", after["solute_Zn"] / before["solute_Zn"], 1.0, 1e-12);
        assert!((after["fraction_fcc"] - before["fraction_fcc"]).abs() > 1e-3, "the front stood still");
    }
    let mut melt = finished("alloy_melt_pool", &[&small[..], &["initial={phi_fcc=0, phi_liquid=1}"]].concat())?;
    assert_near("the melt's drift", max_abs(&(melt.field("c_Zn")? - 0.05)), 0.0, 1e-16);
    Ok(())
}

#[test]
fn a_cold_seed_starts_on_its_tie_line_in_a_melt_of_the_nominal_composition() -> Result {
    let mut case = started("alloy_dendrite", &["grid.cells=[41, 45]"])?;
    let (c, values) = (case.field("c_Zn")?, case.diagnostics()?);
    // The supersaturation is 0.55, and pycalphad puts the solidus of 870 K at 0.07358.
    assert_near("the solid", c[[0, 0]], 0.07358, 1e-5);
    assert_near("the melt", c[[44, 40]], 0.1229, 1e-15);
    assert_near("the tip", values["tip_height"], 6.25e-8, 1e-9);
    assert_eq!(["tip_temperature", "tip_velocity"].map(|name| (values[name] * 1e6).round()), [870e6, 0.0]);
    Ok(())
}
