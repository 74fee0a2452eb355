//! Grains against the model without them, in which each grain is a phase of its own.

use std::fs;

use sim::Scenario;
use sim_core::Backend;
use sim_store::Writer;
use toml::{Table, Value};

use super::{distance, grains_of, matrix, misorientation, stacked};
use crate::support::{Result, Sandbox, backends, config, cpu, setting};

/// From a sharp start, the dense model puts every phase into every boundary.
const SETTLING: &str = "time.steps=100";
const FRONT: [&str; 2] = ["phasefield.window={every_steps=9999, trigger_height=1}", "phasefield.anti_trapping=false"];

fn tables<'a>(table: &'a Table, key: &str) -> impl Iterator<Item = &'a Table> + use<'a> {
    table.get(key).and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_table)
}

/// The degrees that a phase's `orientation` takes.
fn angles(quaternion: [f64; 4], dimensions: usize) -> Value {
    let r = matrix(quaternion);
    let all = [r[2][1].atan2(r[2][2]), -r[2][0].asin(), r[1][0].atan2(r[0][0])].map(f64::to_degrees);
    if dimensions == 2 { all[2].into() } else { all.to_vec().into() }
}

/// Rewrites `[phasefield]` with a phase for each grain, given their solids and orientations.
fn make_dense(keys: &mut Table, grains: &[(String, [f64; 4])], dimensions: usize) {
    let has_low_angles = keys.remove("grains").is_some_and(|grains| grains.get("misorientation").is_some());
    let named = |name: &str| tables(keys, "phases").find(|phase| phase["name"].as_str() == Some(name)).cloned();
    let interface = |a: &str, b: &str| {
        let is_it = |entry: &&Table| [[a, b], [b, a]].iter().any(|pair| entry["between"] == pair.to_vec().into());
        tables(keys, "interfaces").find(is_it).expect("every pair is listed").clone()
    };
    let (mut phases, mut interfaces, melt) = (Vec::new(), Vec::new(), named("liquid"));
    // The dense model needs a melt and a solute. The last grain stands in for the one, and the other is inert.
    let inert: Table = "diffusivity = 0\ncomposition = [0]\nsusceptibility = [[1]]".parse().expect("it is TOML");
    for (number, (solid, orientation)) in grains.iter().enumerate() {
        let (mut phase, name) = (named(solid).expect("the output names it"), format!("g{}", number + 1));
        phase.insert("name".into(), name.clone().into());
        let mut add = |mut entry: Table, other: String| {
            entry.insert("between".into(), vec![name.clone(), other].into());
            interfaces.push(entry);
        };
        for (earlier, (other, turned)) in grains[..number].iter().enumerate() {
            let (mut entry, share) = (interface(solid, other), (misorientation(*orientation, *turned) / 15.0).min(1.0));
            if has_low_angles {
                entry["energy"] = (share * (1.0 - share.ln())).into();
            }
            add(entry, format!("g{}", earlier + 1));
        }
        if melt.is_some() {
            phase.insert("orientation".into(), angles(*orientation, dimensions));
            add(interface(solid, "liquid"), "liquid".into());
        } else {
            phase.extend(inert.clone());
        }
        phases.push(phase);
    }
    if melt.is_none() {
        keys.insert("melt".into(), format!("g{}", grains.len()).into());
        keys.insert("components".into(), vec!["inert"].into());
    }
    keys.insert("phases".into(), phases.into_iter().chain(melt).collect::<Vec<_>>().into());
    keys.insert("interfaces".into(), interfaces.into());
}

/// Settles the grains of a shipped scenario with changes, and runs both models on from there.
fn assert_equal(name: &str, changes: &[&str], steps: u64, backend: &dyn Backend) -> Result {
    let (sandbox, changes) = (Sandbox::new(), [changes, &[SETTLING]].concat());
    let settled = sandbox.run(&config(name), "settled", &setting(&changes, &["--backend", backend.name()]));
    let (file, layout) = (settled.file(), settled.layout());
    let mut keys: Table = layout.provenance.config.parse()?;
    keys.insert("initial".into(), "file = 'settled/run.h5'".parse::<Table>()?.into());
    let mut sparse = Scenario::parse(&keys.to_string(), sandbox.path("sparse.toml"), &[])?.start(backend)?;

    let (solids, quaternions) = (file.texts("grains/phase", "labels")?, file.values::<f64>("grains/quaternion")?);
    let phases = file.values::<usize>("grains/phase")?.into_iter().map(|phase| solids[phase].clone());
    let grains: Vec<_> = phases.zip(quaternions.as_chunks().0.iter().copied()).skip(1).collect();
    make_dense(keys["phasefield"].as_table_mut().ok_or("no table")?, &grains, layout.grid.dimensions());
    let (start, shape) = (Writer::create(sandbox.path("dense.h5"))?, sparse.field("grain")?.shape().to_vec());
    let (first, nothing) = (grains_of(&mut sparse)?, vec![0.0; layout.grid.whole().len()]);
    (1..=grains.len())
        .try_for_each(|id| start.write(&format!("phi_g{id}"), &shape, first.get(&id).unwrap_or(&nothing)))?;
    start.write("mu_inert", &shape, &nothing)?;
    for name in layout.state.iter().filter(|name| !name.starts_with("slot_")) {
        start.write_array(name, sparse.field(name)?.view())?;
    }
    start.finish()?;
    keys["initial"]["file"] = "dense.h5".into();
    fs::write(sandbox.path("dense.toml"), keys.to_string())?;
    let mut dense = Scenario::load(sandbox.path("dense.toml"), &[])?.start(backend)?;

    sparse.advance(steps)?;
    dense.advance(steps)?;
    let (last, mut moved) = (grains_of(&mut sparse)?, 0.0_f64);
    for id in 1..=grains.len() {
        let phi = last.get(&id).unwrap_or(&nothing);
        let error = distance(phi, &dense.field(&format!("phi_g{id}"))?.into_iter().collect::<Vec<_>>());
        assert!(error <= 1e-11, "{name} {changes:?}: the grain {id} is off by {error:e}");
        moved = moved.max(distance(phi, first.get(&id).unwrap_or(&nothing)));
    }
    assert!(moved > 0.05, "{name} {changes:?}: the grains have moved by only {moved}");
    let mu = stacked(&mut sparse, "mu_")?;
    if !mu.is_empty() {
        // A real alloy's μ is some 1e7 J/m³.
        let error = distance(&mu, &stacked(&mut dense, "mu_")?) / mu.iter().fold(1.0, |most, mu| mu.abs().max(most));
        assert!(error <= 1e-10, "{name} {changes:?}: mu is off by {error:e}");
    }
    Ok(())
}

fn interpreter() -> &'static dyn Backend {
    backends().next().expect("there is an interpreter")
}

/// Two pairs of these differ by low angles, and no three do.
const DISCS: [&str; 4] = [
    "grid.cells=[45, 37]",
    "phasefield.grains={slots=4, misorientation={mobility=false, settle_steps=0}}",
    "initial.shapes=[{shape='box', phase='metal', lower=[0, 0], upper=[99, 99]}, \
     {shape='sphere', phase='metal', center=[12, 12], radius=11, orientation=7}, \
     {shape='sphere', phase='metal', center=[28, 14], radius=12, orientation={bunge=[30, 40, 10]}}, \
     {shape='sphere', phase='metal', center=[20, 26], radius=11, orientation={bunge=[122, 90, 0]}}, \
     {shape='sphere', phase='metal', center=[36, 27], radius=9, orientation={bunge=[32, 45, 101]}}]",
    "output={}",
];

/// Two solids with a grain each, for the noise and the anti-trapping current, which are those of a phase.
fn two_solids(cells: &str, steps: u64, backend: &dyn Backend) -> Result {
    let changes = [
        cells,
        "phasefield.grains.slots=3",
        "phasefield.noise=0.2",
        "phasefield.phases=[\
         {name='left', diffusivity=0.001, composition=[0.2], susceptibility=[[0.03]], free_energy_slope=1}, \
         {name='right', diffusivity=0.002, composition=[0.25], susceptibility=[[0.04]], free_energy_slope=1.1}, \
         {name='liquid', diffusivity=1, composition=[0.5], susceptibility=[[0.036]]}]",
        "phasefield.interfaces=[{between=['left', 'left'], energy=1, tau=2}, {between=['right', 'right'], energy=1, tau=2}, \
         {between=['left', 'right'], energy=1.5, tau=6}, {between=['left', 'liquid'], energy=1, tau=1.7, anisotropy=0.04}, \
         {between=['right', 'liquid'], energy=1.1, tau=1.9}]",
        "initial.shapes=[{shape='sphere', phase='left', center=[9, 0], radius=9, orientation=10}, \
         {shape='sphere', phase='right', center=[25, 0], radius=9}]",
    ];
    assert_equal("phasefield_31", &changes, steps, backend)
}

#[test]
fn boundaries_of_low_angles_move_as_those_between_phases_of_their_energies() -> Result {
    assert_equal("grains_growth", &DISCS, 30, interpreter())
}

#[test]
fn grains_of_one_solid_freeze_as_phases_do() -> Result {
    let shapes =
        "initial.shapes=[{shape='grains', phase='crystal', count=3, upper=[37, 8], orientation='random_in_plane'}]";
    assert_equal("grains_columnar", &[FRONT[0], FRONT[1], "grid.cells=[37, 15]", shapes], 50, interpreter())
}

/// The derived τ, which goes with the anisotropy, and the tables.
#[test]
fn a_grain_of_a_real_alloy_grows_as_a_phase_does() -> Result {
    let changes = [
        "grid.cells=[21, 21]",
        "time.dt=1.4e-9",
        "phasefield.window.trigger_height=1e-7",
        "output={}",
        "phasefield.grains.slots=2",
        "phasefield.triple_penalty=1.2",
        "phasefield.temperature='liquidus - 20 + 1e7 * y'",
        "phasefield.interfaces=[{between=['fcc', 'liquid'], energy=0.1, anisotropy=0.02}, {between=['fcc', 'fcc'], energy=0.1}]",
        "initial.shapes=[{shape='sphere', phase='fcc', center=[0, 0], radius=6e-8, orientation=25}]",
    ];
    assert_equal("alloy_dendrite", &changes, 80, interpreter())
}

#[test]
#[ignore = "compiles the dense model with up to 11 phases"]
fn larger_and_longer_cases_agree_too() -> Result {
    let grains = |phase: &str, count: u32, rest: &str| {
        format!("initial.shapes=[{{shape='grains', phase='{phase}', count={count}{rest}}}]")
    };
    let cube = ["grid.cells=[40, 40, 40]", "boundary.z='periodic'", "time.dt=0.125", "phasefield.grains.slots=8"];
    assert_equal("grains_growth", &["grid.cells=[96, 80]", &grains("metal", 11, "")], 1000, cpu())?;
    assert_equal("grains_growth", &[&cube[..], &[&grains("metal", 9, "")]].concat(), 300, cpu())?;
    assert_equal("grains_growth", &DISCS, 600, cpu())?;
    // Where a grain is squeezed out, three solids meet, and the dense model lets melt appear there from nowhere.
    let disc = |x: u32| {
        format!("{{shape='sphere', phase='crystal', center=[{x}, 0], radius=10, orientation='random_in_plane'}}")
    };
    let row = format!("initial.shapes=[{}]", [10, 29, 48, 67, 86].map(disc).join(", "));
    assert_equal("grains_columnar", &[FRONT[0], FRONT[1], "grid.cells=[96, 48]", &row], 1500, cpu())?;
    let (layer, sides) = (
        grains("crystal", 4, ", upper=[24, 24, 7], orientation='random'"),
        "boundary={x='periodic', y='periodic', z=['no_flux', 'melt']}",
    );
    let changes = [FRONT[0], FRONT[1], "grid.cells=[24, 24, 20]", "phasefield.grains.slots=4", sides, &layer];
    assert_equal("grains_columnar", &changes, 300, cpu())?;
    two_solids("grid.cells=[64, 40]", 400, cpu())
}
