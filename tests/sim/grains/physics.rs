//! Polycrystals against theory. `bench/run grains-physics` has the long checks.

use sim::{Case, Scenario};
use sim_store::Writer;

use super::{INTERPRETED, data, distance, grains_of, misorientation, stacked};
use crate::support::{Result, Sandbox, assert_near, backends, config, setting, started};

fn interpreted(path: &str, changes: &[&str]) -> Result<Case> {
    Ok(Scenario::load(path, changes)?.start(backends().next().ok_or("no interpreter")?)?)
}

#[test]
fn a_disc_shrinks_by_the_energy_and_the_mobility_of_its_angle() -> Result {
    for angle in [30.0_f64, 10.0] {
        let shapes = format!(
            "initial.shapes=[{{shape='box', phase='metal', lower=[0, 0], upper=[48, 48]}}, \
             {{shape='sphere', phase='metal', center=[0, 0], radius=40, orientation={angle}}}]"
        );
        let walls = "boundary={x='no_flux', y='no_flux'}";
        let changes = [
            "grid.cells=[48, 48]",
            "phasefield.epsilon=4",
            "phasefield.grains={slots=2, misorientation={}}",
            walls,
            &shapes,
        ];
        let mut case = started("grains_growth", &changes)?;
        let mut squared_radius = |steps| -> Result<f64> {
            case.advance(steps)?;
            Ok(grains_of(&mut case)?[&2].iter().sum::<f64>() * 4.0 / std::f64::consts::PI)
        };
        let (rate, x) = ((squared_radius(500)? - squared_radius(1500)?) / 300.0, (angle / 15.0).min(1.0));
        let expected = 2.0 * x * (1.0 - x.ln()) * (-5.0 * x.powi(4)).exp_m1() / (-5.0_f64).exp_m1();
        assert_near(&format!("-dR²/dt at {angle} degrees"), rate, expected, 0.025 * expected);
    }
    Ok(())
}

/// Mackenzie, Biometrika 45 (1958) 229.
#[test]
fn random_orientations_are_uniform() -> Result {
    let changes = [
        "grid.cells=[4, 4]",
        "time.steps=0",
        "initial.shapes=[{shape='grains', phase='metal', count=100000, orientation='random'}]",
    ];
    let sandbox = Sandbox::new();
    let output = sandbox.run(&config("grains_growth"), "out", &setting(&changes, &[INTERPRETED]));
    let quaternions = output.file().values::<f64>("grains/quaternion")?;
    let pairs = quaternions.as_chunks().0[1..].windows(2);
    let (low, angle) = (pairs.filter(|pair| misorientation(pair[0], pair[1]) < 15.0).count(), 15_f64.to_radians());
    assert_near(
        "the share of low angles",
        low as f64 / 1e5,
        24.0 * (angle - angle.sin()) / std::f64::consts::PI,
        0.002,
    );
    Ok(())
}

#[test]
fn seeds_start_grains_in_a_cooling_melt_and_solute_is_conserved() -> Result {
    let mut case = started("grains_equiaxed", &[])?;
    let first = case.diagnostics()?;
    case.finish()?;
    let last = case.diagnostics()?;
    assert_eq!((first["grain_count"], last["grain_count"]), (0.0, 12.0));
    assert_near("the solid's fraction", last["fraction_crystal"], 0.5265, 0.002);
    assert_near("the solute", last["solute_solute"] / first["solute_solute"], 1.0, 1e-12);
    assert!(case.simulation().busy_share()?.is_some(), "no quiet cells were spared");
    Ok(())
}

#[test]
fn other_ids_for_the_same_grains_give_the_same_bits() -> Result {
    let (sandbox, input) = (Sandbox::new(), sim_store::Reader::open(data("map_3d_input.h5"))?);
    let (file, other) =
        (Writer::create(sandbox.path("other.h5"))?, |id: usize| if id == 0 { 0 } else { 1000 - 97 * id });
    file.write_array("CellData/FeatureIds", input.read::<usize>("CellData/FeatureIds")?.mapv(other).view())?;
    for (name, width) in [("CellFeatureData/AvgEulerAngles", 3), ("CellFeatureData/Phases", 1)] {
        let mut rows = vec![1.0; 1000 * width];
        for (id, row) in input.values::<f64>(name)?.chunks(width).enumerate() {
            rows[other(id) * width..][..width].copy_from_slice(row);
        }
        file.write(name, &[1000, width], &rows)?;
    }
    file.finish()?;
    let (few, moved) = (
        "phasefield.grains={slots=4, misorientation={settle_steps=2}}",
        format!("initial.grain_map.file='{}'", sandbox.path("other.h5").display()),
    );
    let [mut first, mut second] =
        [interpreted(&data("map_3d.toml"), &[few])?, interpreted(&data("map_3d.toml"), &[few, &moved])?];
    first.advance(8)?;
    second.advance(8)?;
    let renamed: Vec<f64> = stacked(&mut first, "slot_id")?.into_iter().map(|id| other(id as usize) as f64).collect();
    assert!(
        renamed == stacked(&mut second, "slot_id")?
            && stacked(&mut first, "slot_phi")? == stacked(&mut second, "slot_phi")?
    );
    Ok(())
}

/// Grains far thinner than their boundaries, of two solids and with noise, for any seed.
#[test]
fn crowding_is_reported_and_loses_neither_solute_nor_volume() -> Result {
    let crowded = [
        "boundary.y='no_flux'",
        "phasefield.window={every_steps=9999, trigger_height=1}",
        "phasefield.grains.slots=2",
        "initial.shapes=[{shape='grains', phase='alpha', count=30, upper=[21.5, 7]}, {shape='grains', phase='beta', count=9, upper=[8, 5]}]",
    ];
    for seed in 0..2 {
        let mut case = interpreted(&data("alloy_2d.toml"), &[&crowded[..], &[&format!("seed={seed}")]].concat())?;
        let first = case.diagnostics()?;
        case.advance(20)?;
        let (last, mut sums) = (case.diagnostics()?, stacked(&mut case, "phi_liquid")?);
        assert!(last["crowded_fraction"] > 0.01, "seed {seed}: {last:?}");
        ["solute_a", "solute_b"].iter().for_each(|&name| assert_near(name, last[name] / first[name], 1.0, 1e-12));
        grains_of(&mut case)?.values().for_each(|phi| sums.iter_mut().zip(phi).for_each(|(sum, phi)| *sum += phi));
        assert!(distance(&sums, &vec![1.0; sums.len()]) < 1e-14, "seed {seed}: the fractions do not add up");
    }
    let changes = [&crowded[..], &["time.steps=120", "output.every_steps=10"]].concat();
    let run = Sandbox::new().sim(&[&["run", &data("alloy_2d.toml")], &setting(&changes, &[INTERPRETED])[..]].concat());
    let run = run.exits(0, &["at step 110", "phasefield.grains.slots"]);
    assert_eq!(run.stderr.matches("more grains around them").count(), 1, "{}", run.stderr);
    Ok(())
}

/// A melt without solute freezes until its latent heat has warmed it to the melting point.
#[test]
fn grains_of_a_pure_substance_nucleate_and_release_their_heat() -> Result {
    let pure = r#"
        model = "phasefield"
        grid = { cells = [48], spacing = 1 }
        boundary.x = "periodic"
        time = { cfl = 0.5, end = 700 }
        [phasefield]
        melt = "liquid"
        epsilon = 4
        triple_penalty = 12
        temperature = { at_origin = 99.9, reference = 100 }
        heat.capacity = 500
        interface_defaults = { energy = 1, tau = 1 }
        phases = [{ name = "ice", free_energy_slope = 1 }, { name = "liquid" }]
        grains = { slots = 2, nucleation = [{ phase = "ice", density = 0.021, undercooling = 0.09, radius = 5 }] }
    "#;
    for changes in [&[][..], &["phasefield.heat.conductivity=500"]] {
        let last = crate::support::inline::finished(pure, changes)?.diagnostics()?;
        assert_near("the last temperature", last["mean_temperature"], 100.0, 2e-3);
        // The heat that warms the box by 0.1 K is that of freezing half of it, the nucleus included.
        assert_near("the frozen share", last["fraction_ice"], 0.5, 0.015);
    }
    Ok(())
}

/// Between two solids that differ only in their solute, a boundary comes to rest where the lever rule puts it.
#[test]
fn solute_diffuses_between_grains_without_a_melt() -> Result {
    let couple = r#"
        model = "phasefield"
        grid = { cells = [48], spacing = 1 }
        boundary.x = "no_flux"
        time = { cfl = 0.8, end = 2500 }
        [phasefield]
        components = ["c"]
        epsilon = 4
        triple_penalty = 12
        mu_far = [0.5]
        grains.slots = 2
        interface_defaults = { energy = 1, tau = 1 }
        phases = [
          { name = "poor", diffusivity = 1, composition = [0.2], susceptibility = [[0.1]] },
          { name = "rich", diffusivity = 1, composition = [0.6], susceptibility = [[0.1]] },
        ]
        [initial]
        shapes = [{ shape = "box", phase = "poor", lower = [0], upper = [48] }, { shape = "box", phase = "rich", lower = [0], upper = [18] }]
    "#;
    let last = crate::support::inline::finished(couple, &[])?.diagnostics()?;
    assert_near("the rich share", last["fraction_rich"], 18.0 / 48.0 + 0.05 / 0.4, 0.002);
    Ok(())
}
