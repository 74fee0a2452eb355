//! Grain maps, earlier runs, and what is refused.

use sim_store::{Reader, Writer};

use super::{INTERPRETED, data};
use crate::support::{Result, Sandbox, assert_refused, config, field, last_field, setting};

/// A map of 5 x 3 cells with two grains, as `map.h5`, after a change to its ids or its angles.
fn with_map(shape: &[usize], change: impl FnOnce(&mut [f64], &mut [f64])) -> Result<Sandbox> {
    let sandbox = Sandbox::new();
    let mut ids: Vec<f64> = (0..15).map(|cell| f64::from(1 + u8::from(cell % 5 > 2))).collect();
    let mut angles = [f64::NAN, 0.0, 0.0, 0.0, 0.0, 0.0, 0.5, 0.0, 0.0];
    change(&mut ids, &mut angles);
    let file = Writer::create(sandbox.path("map.h5"))?;
    file.write("ids", shape, &ids)?;
    file.write("angles", &[3, 3], &angles)?;
    file.write("phases", &[3], &[0, 1, 2])?;
    file.finish()?;
    let text = std::fs::read_to_string(config("grains_map"))?.replace("[256, 192]", "[5, 3]");
    let start = text.split("file =").next().ok_or("no map")?;
    sandbox.write("map.toml", format!("{start}file = 'map.h5'\nids = 'ids'\nbunge = 'angles'\nphases = ['metal']\n"));
    Ok(sandbox)
}

#[test]
fn a_map_keeps_its_ids_and_shapes_paint_over_it() -> Result {
    let sandbox = with_map(&[1, 3, 5, 1], |_, _| ())?;
    let changes = [
        "time.steps=0",
        "initial.shapes=[{shape='box', phase='metal', lower=[0, 2], upper=[2, 3], orientation=[0, 0, 90]}]",
    ];
    let output = sandbox.run("map.toml", "out", &setting(&changes, &[INTERPRETED]));
    assert_eq!(output.file().values::<i32>("grain")?, [1, 1, 1, 2, 2, 1, 1, 1, 2, 2, 3, 3, 1, 2, 2]);
    assert_eq!(output.file().values::<f64>("grains/volume")?, [0.0, 7.0, 6.0, 2.0]);
    let (half, found) = (std::f64::consts::FRAC_1_SQRT_2, output.file().values::<f64>("grains/quaternion")?);
    assert!(super::distance(&found[8..], &[0.25_f64.cos(), 0.0, 0.0, 0.25_f64.sin(), half, 0.0, 0.0, half]) < 1e-15);
    Ok(())
}

#[test]
fn a_bad_map_is_refused_with_its_place() -> Result {
    let refused = |sandbox: Sandbox, changes: &[&str], phrases: &[&str]| {
        for verb in ["check", "run"] {
            sandbox.sim(&[&[verb, "map.toml"], &setting(changes, &[INTERPRETED])[..]].concat()).exits(2, phrases);
        }
    };
    let sound = || with_map(&[3, 5], |_, _| ());
    refused(with_map(&[5, 3], |_, _| ())?, &[], &["map.toml:", "ids = 'ids'", "shape [5, 3], but needs [3, 5]"]);
    for bad in [3.0, -1.0, 1.5] {
        let problem = format!("the id {bad} in cell [2, 1]");
        refused(with_map(&[3, 5], |ids, _| ids[7] = bad)?, &[], &["ids = 'ids'", &problem, "no row"]);
    }
    refused(with_map(&[3, 5], |_, angles| angles[7] = 45.0)?, &[], &["bunge = 'angles'", "45 in row 2", "degrees"]);
    refused(with_map(&[3, 5], |_, angles| angles[3] = f64::NAN)?, &[], &["NaN in row 1"]);
    refused(sound()?, &["initial.grain_map.phase_numbers='phases'"], &["the phase 2 in row 2", "1 to 1"]);
    refused(sound()?, &["initial.grain_map.bunge='ids'"], &["needs [3, 3]"]);
    refused(sound()?, &["initial.grain_map.ids='id'"], &["no dataset `id`"]);
    refused(sound()?, &["initial.grain_map.file='gone.h5'"], &["gone.h5"]);
    with_map(&[3, 5], |ids, _| ids[7] = 0.0)?
        .sim(&["run", "map.toml", INTERPRETED])
        .exits(2, &["no melt", "cell [2, 1]"]);
    Ok(())
}

#[test]
fn keys_that_do_not_go_together_are_refused() {
    let shape = |text: &str| format!("initial.shapes=[{{{text}}}]");
    let grains = |rest: &str| shape(&format!("shape='grains', phase='metal', {rest}"));
    for (change, phrase) in [
        (grains("count=16777216"), "16777216 grains in all, but the ids end at 16777215"),
        (grains("count=3, upper=[0.1, 0.1]"), "paints nothing"),
        (grains("count=3, upper=[1e300, 9]"), "cells from the grid"),
        (grains("count=3, orientation=[1, 2]"), "needs 3 entries"),
        (grains("count=3, orientation={quaternion=[0, 0, 0, 0]}"), "all zeros"),
        (grains("count=3, orientation={fibre=[1, 0, 0]}"), "`fibre` and `along`"),
        (grains("count=3, orientation='randm'"), "`random`"),
        (shape("shape='voronoi', count=3, height=9"), "shape = \"grains\""),
        (shape("shape='lamellae', phases=['metal'], width=3, height=9"), "`box`"),
        ("initial.phi_metal=1".into(), "unknown key"),
        ("phasefield.grains.slots=13".into(), "2 to 12"),
        ("phasefield.grains.misorientation.high_angle=90".into(), "62.8"),
        ("phasefield.phases.metal.orientation=5".into(), "give `orientation` to the shapes"),
        ("phasefield.phases.metal.diffusivity=5".into(), "without `components`"),
        ("phasefield.interfaces=[]".into(), "missing between `metal` and `metal`"),
        ("phasefield.interfaces=[{between=['metal', 'metal'], energy=1}]".into(), "has no `tau`"),
        (
            "phasefield.interfaces=[{between=['metal', 'metal'], energy=1, tau=1, anisotropy=0.01}]".into(),
            "with the melt",
        ),
        ("phasefield.grains.nucleation=[{phase='metal', density=1, undercooling=1}]".into(), "needs a melt"),
        ("phasefield.window={every_steps=1, trigger_height=1}".into(), "needs a melt"),
        ("boundary.y=['no_flux', 'melt']".into(), "needs `phasefield.melt`"),
        ("time.dt=0.26".into(), "stability bound"),
    ] {
        assert_refused("grains_growth", &[&change], &[phrase]);
    }
    let seeds = |rest: &str| format!("phasefield.grains.nucleation=[{{undercooling=1, {rest}}}]");
    assert_refused("grains_equiaxed", &[&seeds("phase='crystal', density=1e12")], &["the ids end at"]);
    assert_refused("grains_equiaxed", &[&seeds("phase='liquid', density=1")], &["is the melt"]);
    assert_refused("grains_equiaxed", &[&seeds("phase='crystal', density=1, lower=[0, 160]")], &["is empty"]);
    assert_refused("phasefield_31", &[&shape("shape='grains', phase='left', count=3")], &["[phasefield.grains]"]);
    assert_refused("alloy_dendrite", &["phasefield.grains={}"], &["grains need `phasefield.triple_penalty`"]);
}

#[test]
fn doubtful_numbers_are_warned_of() {
    for (change, phrase) in [
        ("phasefield.triple_penalty=0", "stray grains"),
        ("initial.shapes=[{shape='grains', phase='crystal', count=40, upper=[768, 9]}]", "about 10 of its 40"),
        ("phasefield.triple_penalty=48", "stick to the grid"),
        ("phasefield.grains.nucleation=[{phase='crystal', density=1e-9, undercooling=1}]", "has no seeds"),
        ("phasefield.phases.crystal.free_energy_slope=0", "may never fire"),
    ] {
        Sandbox::new().sim(&["check", &config("grains_equiaxed"), "--set", change, INTERPRETED]).exits(0, &[phrase]);
    }
}

#[test]
fn a_run_starts_from_the_grains_of_an_earlier_one() -> Result {
    let (sandbox, map) = (Sandbox::new(), data("map_3d.toml"));
    let run = |out: &str, changes: &[&str]| {
        let always = ["phasefield.grains={slots=4, misorientation={settle_steps=0}}"];
        sandbox.run(&map, out, &setting(&[&always, changes].concat(), &[INTERPRETED]))
    };
    run("first", &["time.steps=5"]);
    let start = format!("initial={{file='{}'}}", sandbox.path("first/run.h5").display());
    // The solids are known by their names, and not by their order.
    let swapped = "phasefield.phases=[{name='austenite', free_energy=0.1}, {name='ferrite'}]";
    let (second, whole) = (run("second", &["time.steps=4", &start, swapped]), run("whole", &["time.steps=9"]));
    assert_eq!(field(&second, "grains/quaternion"), field(&whole, "grains/quaternion"));
    assert!(crate::support::max_abs(&(last_field(&second, "phi_ferrite") - last_field(&whole, "phi_ferrite"))) < 1e-14);

    let fewer = setting(&[&start, "phasefield.grains.slots=3"], &[INTERPRETED]);
    sandbox.sim(&[&["check", &map], &fewer[..]].concat()).exits(2, &["has 4 slots, but this run has 3"]);

    // The step relies on slots that are sorted, and on ids that are known.
    let (earlier, growth) =
        (Reader::open(sandbox.path("first/run.h5"))?, ["phasefield.grains.slots=4", "initial={file='edited.h5'}"]);
    sandbox.write("map.toml", std::fs::read(&map)?);
    for (target, source, factor, phrase) in [
        ("slot_id_0", "slot_id_0", 9.0, "not the id of a grain"),
        ("slot_id_1", "slot_id_0", 1.0, "repeats"),
        ("slot_phi_1", "slot_phi_1", 2.0, "do not add up"),
    ] {
        std::fs::copy(earlier.path(), sandbox.path("edited.h5"))?;
        let values = earlier.read::<f64>(&format!("restart/{source}"))? * factor;
        hdf5::File::open_rw(sandbox.path("edited.h5"))?.dataset(&format!("restart/{target}"))?.write(&values)?;
        sandbox.sim(&[&["run", "map.toml"], &setting(&growth, &[INTERPRETED])[..]].concat()).exits(2, &[phrase]);
    }
    Ok(())
}

#[test]
fn a_new_scenario_comes_with_its_map() {
    let sandbox = Sandbox::new();
    sandbox.sim(&["new", "grains_map"]).succeeds();
    assert_eq!(sandbox.list("."), ["grains_map.h5", "grains_map.toml"]);
    sandbox.sim(&["check", "grains_map.toml", INTERPRETED]).succeeds();
}
