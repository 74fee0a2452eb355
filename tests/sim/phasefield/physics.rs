//! The model against analytic results, and whole runs against a separate implementation.

use std::f64::consts::PI;

use ndarray::{Array, ArrayD, Axis};
use sim::{Case, Scenario};
use sim_store::Reader;

use crate::support::{Result, assert_near, checkout, cpu, finished, max_abs, started};

/// Both phases have one composition, so μ stays zero and φ moves alone.
const PURE_SUBSTANCE: &str = r#"
    model = "phasefield"
    grid = { cells = [1, 64], spacing = 1 }
    boundary = { x = "no_flux", y = "no_flux" }
    time = { dt = 0.1, steps = 1 }
    [phasefield]
    melt = "liquid"
    components = ["c"]
    epsilon = 4
    interface_defaults = { energy = 1, tau = 1 }
    phases = [
      { name = "solid", diffusivity = 0, composition = [0.5], susceptibility = [[0.1]], free_energy_slope = 1 },
      { name = "liquid", diffusivity = 1, composition = [0.5], susceptibility = [[0.1]] },
    ]
"#;
const ALLOY: &str = "phasefield.phases.solid.composition=[0.2]";
const MISCIBILITY_GAP: f64 = 0.3;
const WIDTH: f64 = PI * PI;
const IN_3D: &str = "boundary.z='no_flux'";

fn start(changes: &[&str]) -> Result<Case> {
    Ok(Scenario::parse(PURE_SUBSTANCE, "physics.toml", changes)?.start(cpu())?)
}

fn solid_below(height: f64) -> String {
    format!("initial.shapes=[{{shape='lamellae', phases=['solid'], width=1, height={height}}}]")
}

fn solid_sphere(centre: &[f64], radius: f64) -> String {
    format!("initial.shapes=[{{shape='sphere', phase='solid', center={centre:?}, radius={radius}}}]")
}

/// How fast a function of a phase's volume changes between two steps.
fn rate(case: &mut Case, phase: &str, [first, last]: [u64; 2], measure: impl Fn(f64) -> f64) -> Result<f64> {
    case.advance(first)?;
    let before = measure(case.field(phase)?.sum());
    case.advance(last - first)?;
    Ok((measure(case.field(phase)?.sum()) - before) / (0.1 * (last - first) as f64))
}

#[test]
fn a_flat_interface_has_the_sine_profile_and_its_energy() -> Result {
    let mut case = start(&[&solid_below(32.0)])?;
    case.advance(1000)?;
    let phi = case.field("phi_solid")?.into_flat();
    let exact =
        Array::from_shape_fn(64, |k| 0.5 - 0.5 * (PI * ((k as f64 + 0.5 - phi.sum()) / WIDTH).clamp(-0.5, 0.5)).sin());
    let mixed = phi.mapv(|phi| phi * (1.0 - phi)).sum();
    assert_near("the profile's error", max_abs(&(&phi - exact)), 0.0, 0.01);
    assert_near("the width", 8.0 * mixed, WIDTH, 0.04 * WIDTH);
    assert_near("the energy", 4.0 * phi.diff(1, Axis(0)).pow2().sum() + 4.0 / (PI * PI) * mixed, 1.0, 0.01);
    Ok(())
}

#[test]
fn a_flat_front_moves_at_the_driving_force_times_its_anisotropy() -> Result {
    let speed = |changes: &[&str]| {
        let common = ["grid.cells=[1, 1, 64]", IN_3D, "phasefield.temperature.at_origin=-0.05", &solid_below(16.0)];
        rate(&mut start(&[&common, changes].concat())?, "phi_solid", [500, 2500], |height| height)
    };
    let (isotropic, cubic) = (speed(&[])?, "phasefield.interface_defaults.anisotropy=0.04");
    assert_near("the speed", isotropic, 0.05, 0.03 * 0.05);
    assert_near("the gain along an axis", speed(&[cubic])? / isotropic, 1.04, 0.003);
    let rotated = speed(&[cubic, "phasefield.phases.solid.orientation=[-15, 25, 40]"])?;
    assert_near("the gain of a rotated crystal", rotated / isotropic, 0.97956, 0.003);
    Ok(())
}

#[test]
fn circles_and_spheres_shrink_by_their_curvature() -> Result {
    let mut circle = start(&["grid.cells=[48, 48]", &solid_sphere(&[0.0; 2], 40.0)])?;
    assert_near("dR²/dt of a circle", rate(&mut circle, "phi_solid", [500, 3500], |area| 4.0 * area / PI)?, -2.0, 0.05);
    let mut sphere = start(&["grid.cells=[36, 36, 36]", IN_3D, &solid_sphere(&[0.0; 3], 30.0)])?;
    let squared_radius = |volume: f64| (6.0 * volume / PI).powf(2.0 / 3.0);
    assert_near("dR²/dt of a sphere", rate(&mut sphere, "phi_solid", [200, 1000], squared_radius)?, -4.0, 0.1);
    Ok(())
}

#[test]
fn a_triple_junction_obeys_youngs_law() -> Result {
    let phase = |name| format!("{{name='{name}', diffusivity=1, composition=[0.5], susceptibility=[[0.1]]}}");
    for energy in [0.7, 1.0, 1.4] {
        let mut case = start(&[
            "grid.cells=[96, 96]",
            "phasefield.triple_penalty=12",
            "phasefield.anti_trapping=false",
            &format!("phasefield.phases=[{}]", ["left", "right", "liquid"].map(phase).join(", ")),
            &format!("phasefield.interfaces=[{{between=['left', 'right'], energy={energy}}}]"),
            "initial.shapes=[{shape='lamellae', phases=['left', 'right'], width=48, height=80}]",
        ])?;
        // The junction pulls the surface down at a speed of (π - angle) / 96.
        let angle = PI - rate(&mut case, "phi_liquid", [10_000, 20_000], |area| area)?;
        assert_near("the angle in the liquid", angle.to_degrees(), 2.0 * f64::acos(energy / 2.0).to_degrees(), 3.0);
        assert_eq!(max_abs(&case.field("phi_right")?.slice_axis(Axis(1), (..30).into())), 0.0, "a stray phase");
    }
    Ok(())
}

#[test]
fn solute_is_conserved_and_the_phases_add_up_to_one() -> Result {
    let changes =
        ["grid.cells=[24, 24]", "boundary.y='no_flux'", "initial.shapes=[{shape='voronoi', count=3, height=8}]"];
    for (name, rest) in [
        ("phasefield_lamellae", &["phasefield.window={every_steps=9999, trigger_height=23}"][..]),
        ("phasefield_31", &[]),
    ] {
        let mut case = started(name, &[&changes, rest].concat())?;
        let before = case.diagnostics()?;
        case.advance(1000)?;
        for (series, after) in case.diagnostics()?.into_iter().filter(|(series, _)| series.starts_with("solute_")) {
            assert_near(&series, after / before[&series], 1.0, 1e-12);
            assert_near("the sum of c", case.field(&series.replace("solute_", "c_"))?.sum() / after, 1.0, 1e-12);
        }
        let mut phases = case.field_names().into_iter().filter(|name| name.starts_with("phi_"));
        let rest = phases.try_fold(ArrayD::ones(vec![24, 24]), |rest, name| case.field(&name).map(|phi| rest - phi))?;
        assert_near("1 - Σφ", max_abs(&rest), 0.0, 1e-12);
    }
    Ok(())
}

/// A disc that has come to rest in its melt.
fn settled_disc(changes: &[&str]) -> Result<Case> {
    let disc = solid_sphere(&[40.0; 2], 25.0);
    let common = [
        "grid.cells=[80, 80]",
        ALLOY,
        "phasefield.phases.solid.diffusivity=1",
        "phasefield.anti_trapping=false",
        &disc,
    ];
    let mut case = start(&[&common, changes].concat())?;
    case.advance(20_000)?;
    Ok(case)
}

#[test]
fn a_disc_settles_at_the_gibbs_thomson_potential() -> Result {
    let mut case = settled_disc(&[])?;
    let (radius, mu) = ((case.field("phi_solid")?.sum() / PI).sqrt(), case.field("mu_c")?.sum() / 6400.0);
    assert_near("-μ Δc R / γ", -mu * MISCIBILITY_GAP * radius, 1.0, 0.02);
    Ok(())
}

#[test]
fn an_anisotropic_disc_settles_in_the_wulff_shape() -> Result {
    let phi = settled_disc(&["phasefield.interface_defaults={energy=1, tau=1, anisotropy=0.04, rotation=30}"])?
        .field("phi_solid")?;
    let bilinear = |x: f64, y: f64| {
        let along_x = |j: usize| phi[[j, x as usize]] * (1.0 - x.fract()) + phi[[j, x as usize + 1]] * x.fract();
        along_x(y as usize) * (1.0 - y.fract()) + along_x(y as usize + 1) * y.fract()
    };
    let radius = |degrees: f64| {
        let (sin, cos) = degrees.to_radians().sin_cos();
        (0..38_000)
            .map(|step| f64::from(step) / 1e3)
            .find(|r| bilinear(39.5 + r * cos, 39.5 + r * sin) < 0.5)
            .unwrap_or(f64::NAN)
    };
    assert_near("the ratio of the radii", radius(30.0) / radius(75.0), 1.04 / 0.96, 0.005);
    Ok(())
}

#[test]
fn the_anti_trapping_current_cancels_the_jump_in_mu() -> Result {
    let speed = 0.02;
    let trapped = -(0.5_f64.sqrt() - 0.5) * WIDTH * speed * MISCIBILITY_GAP / 0.1;
    for (anti_trapping, expected) in [(true, 0.0), (false, trapped)] {
        let mut case = start(&[
            "grid.cells=[400]",
            "boundary={x=['no_flux', 'melt']}",
            ALLOY,
            &format!("phasefield.anti_trapping={anti_trapping}"),
            "phasefield.temperature={at_origin=-1.05, gradient=0.005, velocity=0.02}",
            &solid_below(30.0),
            "initial.mu_c='3 * exp(-0.02 * max(x - 30, 0))'",
        ])?;
        case.advance(40_000)?;
        let (front, mu) = (case.field("phi_solid")?.sum(), case.field("mu_c")?);
        let between = |from: f64, to: f64| {
            let cells = mu.iter().enumerate().map(|(k, &mu)| (k as f64 + 0.5 - front, mu));
            let (decay, mu): (Vec<_>, Vec<_>) =
                cells.filter(|(z, _)| (from..to).contains(z)).map(|(z, mu)| ((-speed * z).exp(), mu)).unzip();
            (Array::from(decay), Array::from(mu))
        };
        // The least-squares line of μ against the decay, followed to the front, where the decay is 1.
        let (mean, (decay, in_melt)) =
            (|values: &Array<f64, _>| values.sum() / values.len() as f64, between(7.0, 27.0));
        let spread = &decay - mean(&decay);
        let at_front = mean(&in_melt) + spread.dot(&in_melt) / spread.dot(&spread) * (1.0 - mean(&decay));
        assert_near("the jump in μ", at_front - mean(&between(-11.0, -7.0).1), expected, 0.02);
    }
    Ok(())
}

fn check_whole_run(name: &str, height: f64, offset: f64, fractions: &[(&str, f64)]) -> Result<Case> {
    let mut case = finished(name, &[])?;
    let series = case.diagnostics()?;
    assert_near("the height", series["front_height"], height, 0.05);
    assert_near("the window's offset", case.window_offset(), offset, 1.0);
    fractions
        .iter()
        .for_each(|(phase, fraction)| assert_near(phase, series[&format!("fraction_{phase}")], *fraction, 0.002));
    Ok(case)
}

#[test]
#[ignore = "takes half a minute"]
fn the_default_run_ends_in_the_reference_state() -> Result {
    let mut case = check_whole_run("phasefield_42", 42.46, 12.0, &[("alpha", 0.179), ("beta", 0.240), ("eta", 0.215)])?;
    let cuts = Reader::open(checkout("tests/data/phasefield/default42_slices.h5"))?;
    for (field, parts) in [("phi", &["alpha", "beta", "eta", "liquid"][..]), ("mu", &["a", "b"])] {
        for (cut, axis, index) in [("z28", 0, 28), ("y24", 1, 24)] {
            for (part, stored) in parts.iter().zip(cuts.read::<f64>(&format!("{field}_{cut}"))?.outer_iter()) {
                let found = case.field(&format!("{field}_{part}"))?.index_axis_move(Axis(axis), index);
                assert_near(&format!("the error of {field}_{part} at {cut}"), max_abs(&(found - stored)), 0.0, 1e-8);
            }
        }
    }
    // The isotherm at the front: θ = -0.18 + 0.002 (42.46 - 0.025 t).
    assert_near("the undercooling", case.diagnostics()?["front_undercooling"], 0.15133, 1e-4);
    Ok(())
}

#[test]
#[ignore = "takes a minute"]
fn the_other_shipped_runs_end_where_they_should() -> Result {
    check_whole_run("phasefield_lamellae", 145.49, 46.0, &[("alpha", 0.251), ("beta", 0.261), ("eta", 0.265)])?;
    check_whole_run("phasefield_31", 103.60, 0.0, &[("left", 0.197), ("right", 0.207)])?;
    check_whole_run("phasefield_dendrite", 7.36, 0.0, &[("left", 0.092), ("right", 0.0)]).map(drop)
}
