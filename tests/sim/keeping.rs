//! `sim` deletes nothing that it cannot make again, and knows runs and inputs by their content.

use std::fs;
use std::os::unix::fs::symlink;

use hdf5::types::VarLenUnicode;
use sim_store::Writer;

use crate::support::cases::{noisy, run_noisy};
use crate::support::{Result, Sandbox, assert_same_output, checkout};

const STOPPING: [&str; 3] = ["--resume", "--max-wall-time", "0"];
const EVERY_STEP: &str = "output.every_steps=1";

/// Takes one more step of the run in `out` for each of `steps`, and leaves it unpacked.
fn stopped(sandbox: &Sandbox, out: &str, overrides: &[&str], steps: usize) {
    (0..steps).for_each(|_| drop(sandbox.sim(&run_noisy(out, overrides, &STOPPING)).succeeds()));
}

fn write_start(sandbox: &Sandbox, name: &str, value: f64) -> Result {
    let file = Writer::create(sandbox.path(name))?;
    ["u", "v"].iter().try_for_each(|name| file.write(name, &[11, 19], &[value; 209]))?;
    Ok(file.finish()?)
}

#[test]
fn the_frames_after_a_lost_one_stay_and_are_of_use_again() -> Result {
    for lost in [0, 1] {
        let sandbox = noisy();
        stopped(&sandbox, "out", &[EVERY_STEP], 5);
        let all = sandbox.list("out/frames");
        fs::remove_file(sandbox.path(&format!("out/frames/{}", all[lost])))?;
        let refused = [
            ("equations.v='u'", "config differs"),
            ("output.every_steps=2", "sim pack --skip-damaged"),
            ("time.steps=3", "sim pack --skip-damaged"),
        ];
        for (change, phrase) in refused {
            sandbox.sim(&run_noisy("out", &[EVERY_STEP, change], &["--resume"])).exits(2, &[phrase]);
            assert_eq!(sandbox.list("out/frames").len(), 5, "{change}");
        }
        sandbox.sim(&run_noisy("out", &[EVERY_STEP], &STOPPING)).exits(0, &[&all[lost], "stay until"]);
        assert_eq!(sandbox.list("out/frames"), all);
        let resumed = sandbox.sim(&run_noisy("out", &[EVERY_STEP], &["--resume", "--json"])).succeeds();
        assert_eq!(resumed.json()["first_step"], 5);
        sandbox.sim(&run_noisy("whole", &[EVERY_STEP], &[])).succeeds();
        assert_same_output(&sandbox.output("out"), &sandbox.output("whole"), "healed");
    }
    Ok(())
}

#[test]
fn a_checkpoint_that_has_lost_every_frame_can_be_rescued() -> Result {
    let sandbox = noisy();
    stopped(&sandbox, "out", &[], 3);
    ["out/frames/000000.r0.h5", "out/live.h5"].into_iter().try_for_each(|name| fs::remove_file(sandbox.path(name)))?;
    sandbox.sim(&["inspect", "out"]).exits(2, &["has frames, but no live.h5", "sim pack"]);
    sandbox.sim(&["pack", "out", "--skip-damaged"]).succeeds();
    assert_eq!(sandbox.sim(&run_noisy("out", &[], &["--resume", "--json"])).succeeds().json()["first_step"], 3);
    sandbox.sim(&run_noisy("whole", &[], &[])).succeeds();
    assert_eq!(sandbox.output("out").steps(), [3, 10, 20, 30]);
    assert_eq!(sandbox.output("out").diagnostic("total")?.last(), sandbox.output("whole").diagnostic("total")?.last());
    Ok(())
}

#[test]
fn force_spares_an_input_by_whatever_path() -> Result {
    let sandbox = noisy();
    sandbox.sim(&run_noisy("out/seed=1", &[], &[])).succeeds();
    symlink("out/seed=1", sandbox.path("link"))?;
    let kept = fs::read(sandbox.path("link/run.h5"))?;
    for input in
        ["initial.file='out/seed=1/run.h5'", "initial.file='link/run.vtkhdf'", "initial.u={file='link/run.h5'}"]
    {
        for options in [&["--force"][..], &[]] {
            sandbox.sim(&run_noisy("out/seed=1", &[input], options)).exits(2, &["is an input", "initial."]);
        }
    }
    let inputs = "initial.file='link/run.h5'";
    sandbox
        .sim(&["sweep", "noisy.toml", "--out=out", "--vary=seed=[2,1]", "--set", inputs, "--force"])
        .exits(2, &["is an input"]);
    assert!(fs::read(sandbox.path("link/run.h5"))? == kept);
    Ok(())
}

#[test]
fn files_of_others_with_our_names_are_left_alone() -> Result {
    let sandbox = noisy();
    let picture = fs::read(checkout("docs/images/mixture.png"))?;
    sandbox.write("out/preview.png", &picture);
    for _ in 0..2 {
        sandbox.sim(&run_noisy("out", &[], &["--force"])).exits(0, &["preview.png", "left alone"]);
    }
    assert!(fs::read(sandbox.path("out/preview.png"))? == picture);
    sandbox.write("table/sweep.csv", "mine");
    sandbox
        .sim(&["sweep", "noisy.toml", "--out=table", "--vary=seed=[1]"])
        .exits(2, &["sweep.csv was not written by sim"]);

    write_start(&sandbox, "theirs.h5", 1.0)?;
    let theirs = fs::read(sandbox.path("theirs.h5"))?;
    sandbox.write("cut/run.h5", &theirs[..theirs.len() - 8]);
    sandbox.sim(&run_noisy("cut", &[], &["--force"])).exits(2, &["does not open", "left alone"]);
    // Our own files are replaced, damaged or not.
    sandbox.sim(&run_noisy("ours", &[], &[])).succeeds();
    let (run, preview) = (fs::read(sandbox.path("ours/run.h5"))?, fs::read(sandbox.path("ours/preview.png"))?);
    sandbox.write("ours/run.h5", &run[..2000]);
    sandbox.sim(&run_noisy("ours", &["seed=1"], &["--force"])).succeeds();
    assert!(fs::read(sandbox.path("ours/preview.png"))? != preview);
    Ok(())
}

#[test]
fn what_a_user_adds_to_an_output_outlasts_resuming_and_packing_again() -> Result {
    let (sandbox, large) = (noisy(), "grid.cells=[64,64]");
    sandbox.sim(&run_noisy("out", &[large], &[])).succeeds();
    let (path, note) = (sandbox.path("out/run.h5"), "mine".parse::<VarLenUnicode>()?);
    {
        let file = hdf5::File::open_rw(&path)?;
        for name in ["analysis/fit", "diagnostics/own"] {
            file.new_dataset_builder()
                .with_data(&[1, 2])
                .create(name)?
                .new_attr::<i32>()
                .create("n")?
                .write_scalar(&7)?;
        }
        file.new_attr::<VarLenUnicode>().create("note")?.write_scalar(&note)?;
        file.dataset("u")?.new_attr::<VarLenUnicode>().create("note")?.write_scalar(&note)?;
        file.link_soft("/u", "alias")?;
        file.link_external("elsewhere.h5", "/data", "far")?;
        file.link_hard("/analysis", "analysis/cycle")?;
    }
    sandbox.sim(&run_noisy("out", &[large, "time.steps=40"], &["--resume"])).succeeds();
    let plain = fs::metadata(&path)?.len();
    sandbox.sim(&["pack", "out", "--compression", "9"]).succeeds();
    assert!(fs::metadata(&path)?.len() < plain);
    assert_eq!(
        sandbox.sim(&run_noisy("out", &[large, "time.steps=50"], &["--resume", "--json"])).succeeds().json()["first_step"],
        40
    );

    let output = sandbox.output("out");
    let file = output.file();
    for name in ["analysis/fit", "analysis/cycle/fit", "diagnostics/own"] {
        assert_eq!((file.values::<i32>(name)?, file.number::<i32>(name, "n")?), (vec![1, 2], 7));
    }
    assert_eq!([file.text("/", "note")?, file.text("u", "note")?], ["mine"; 2]);
    assert_eq!(file.shape("alias")?, [6, 64, 64]);
    assert!(file.contains("far"));
    Ok(())
}

#[test]
fn the_files_of_two_runs_are_not_joined() -> Result {
    for other in ["seed=8", "output.every_steps=2"] {
        let sandbox = noisy();
        stopped(&sandbox, "out", &[EVERY_STEP], 4);
        stopped(&sandbox, "other", &[EVERY_STEP, other], 4);
        fs::copy(sandbox.path("other/frames/000002.r0.h5"), sandbox.path("out/frames/000002.r0.h5"))?;
        sandbox.sim(&["pack", "out", "--skip-damaged"]).exits(2, &["files of two runs"]);
        assert_eq!(sandbox.list("out/frames").len(), 5);
    }
    Ok(())
}

#[test]
fn an_input_is_known_by_its_values_and_not_by_its_path() -> Result {
    let sandbox = noisy();
    write_start(&sandbox, "a.h5", 1.0)?;
    for (out, from_a, from_b) in [
        ("whole", "initial.file='a.h5'", "initial.file='b.h5'"),
        ("one", "initial.v={file='a.h5'}", "initial.v={file='b.h5'}"),
    ] {
        stopped(&sandbox, out, &[from_a], 1);
        write_start(&sandbox, "b.h5", 1.0)?;
        hdf5::File::open_rw(sandbox.path("b.h5"))?.create_group("remarks")?;
        stopped(&sandbox, out, &[from_b], 1);
        // Once the file is gone, the output still says what it was.
        fs::remove_file(sandbox.path("b.h5"))?;
        stopped(&sandbox, out, &[from_b], 1);
        assert!(sandbox.sim(&["inspect", "--config", out]).stdout.contains("# content of initial."));
        write_start(&sandbox, "b.h5", 2.0)?;
        sandbox.sim(&run_noisy(out, &[from_b], &["--resume"])).exits(2, &["file: was", "b.h5 with the content"]);
    }
    Ok(())
}

#[test]
fn no_flipped_bit_in_the_heap_makes_a_command_hang_or_panic() -> Result {
    let sandbox = noisy();
    sandbox.sim(&run_noisy("out", &[], &[])).succeeds();
    let sound = fs::read(sandbox.path("out/run.h5"))?;
    let heap = sound.windows(4).position(|bytes| bytes == b"GCOL").ok_or("no heap")?;
    // The sizes of the collection and of its first objects, and then names of attributes.
    let names =
        ["diagnostic_names", "state_names"].map(|name| sound.windows(name.len()).position(|at| at == name.as_bytes()));
    for at in (8..104).step_by(8).flat_map(|at| [heap + at, heap + at + 1]).chain(names.into_iter().flatten()) {
        let mut bytes = sound.clone();
        bytes[at] ^= 1 << (at % 7);
        sandbox.write("out/run.h5", &bytes);
        let resumed = sandbox.limited("-t 20", &run_noisy("out", &["time.steps=31"], &["--resume"]));
        assert!((0..=2).contains(&resumed.status), "byte {at}: {resumed:?}");
    }
    Ok(())
}

#[test]
fn the_estimate_of_the_disk_covers_small_frames() -> Result {
    let (sandbox, frames) = (noisy(), 200.0);
    let checked =
        sandbox.sim(&["check", "noisy.toml", "--json", "--set", EVERY_STEP, "--set", "time.steps=199"]).succeeds();
    let estimate = checked.json()["disk_bytes"].as_f64().ok_or("no estimate")?;
    stopped(&sandbox, "out", &[EVERY_STEP], 1);
    sandbox.sim(&run_noisy("packed", &[EVERY_STEP, "time.steps=199"], &[])).succeeds();
    let size = |name| fs::metadata(sandbox.path(name)).map(|facts| facts.len().next_multiple_of(4096) as f64);
    let taken = frames * size("out/frames/000001.r0.h5")? + size("packed/run.h5")?;
    assert!((taken..1.5 * taken).contains(&estimate), "{estimate} bytes are estimated, and {taken} taken");
    Ok(())
}
