//! Signals, kills, full disks, damage and rivals: nothing that was finished is lost.

use std::fs;
use std::os::unix::fs::symlink;
use std::time::Duration;

use crate::support::cases::{noisy, run_noisy};
use crate::support::{Result, Running, Sandbox, assert_same_output, backends, binary, field, send_signal};

const ENDLESS: &str = "time.steps=1e12";

/// Starts or resumes an endless run in `out`, and waits until it has written the frame with this number.
fn running(sandbox: &Sandbox, frame: usize) -> Running {
    let mut run = sandbox.start(&run_noisy("out", &[ENDLESS], &["--resume", "--json"]));
    run.wait_until(|| {
        sandbox.path(&format!("out/frames/{frame:06}.r0.h5")).exists() && sandbox.path("out/live.h5").exists()
    });
    run
}

fn frames(sandbox: &Sandbox) -> Vec<String> {
    sandbox.list("out/frames").into_iter().filter(|name| name.starts_with('0') && name.ends_with(".h5")).collect()
}

/// Resumes `out` to a little beyond the `step` that it has reached, and compares it with an unbroken run.
/// Returns the step that it went on from, and what it said.
#[track_caller]
fn assert_resumes(sandbox: &Sandbox, overrides: &[&str], step: u64) -> (u64, String) {
    let end = format!("time.steps={}", step + 25);
    let overrides = [overrides, &[&end]].concat();
    let resumed = sandbox.sim(&run_noisy("out", &overrides, &["--resume", "--json"])).succeeds();
    sandbox.sim(&run_noisy("whole", &overrides, &["--force"])).succeeds();
    assert_same_output(&sandbox.output("out"), &sandbox.output("whole"), "resumed");
    assert_eq!(sandbox.list("out"), sandbox.list("whole"));
    (resumed.json()["first_step"].as_u64().unwrap_or(0), resumed.stderr)
}

#[test]
fn a_signal_or_the_wall_clock_stops_a_run_at_a_saved_step() {
    let (sandbox, mut step) = (noisy(), 0);
    for (signal, status) in [("INT", 130), ("TERM", 143), ("USR1", 138), ("HUP", 129), ("", 0)] {
        let stopped = match signal {
            "" => sandbox.sim(&run_noisy("out", &[ENDLESS], &["--resume", "--json", "--max-wall-time", "0.1"])),
            _ => running(&sandbox, frames(&sandbox).len() + 1).signal(signal),
        };
        let report = stopped.exits(status, &["stopped by", "--resume"]).json();
        assert_eq!((report["first_step"].as_u64(), report["finished"].as_bool()), (Some(step), Some(false)));
        step += report["steps"].as_u64().unwrap_or(0);
        assert_eq!(sandbox.output("out/live.h5").steps().last(), Some(&(step / 10 * 10)));
    }
    assert_eq!(assert_resumes(&sandbox, &[], step).0, step);
}

#[test]
fn no_backend_keeps_a_signal_from_the_run() {
    for backend in backends().map(|backend| backend.name()).chain(["auto"]) {
        let sandbox = noisy();
        let mut run = sandbox.start(&["run", "noisy.toml", "--out=out", "--backend", backend, "--set", ENDLESS]);
        run.wait_until(|| sandbox.path("out/frames/000001.r0.h5").exists());
        run.signal("USR1").exits(138, &["the state is saved"]);
    }
}

#[test]
fn a_run_under_nohup_outlives_its_terminal() {
    let sandbox = noisy();
    let mut run = Running::of(sandbox.command("nohup").arg(binary()).args(run_noisy("out", &[ENDLESS], &[])));
    run.wait_until(|| !frames(&sandbox).is_empty());
    send_signal(run.id(), "HUP");
    let ahead = frames(&sandbox).len() + 200;
    run.wait_until(|| frames(&sandbox).len() > ahead);
    run.signal("TERM").exits(143, &[]);
}

#[test]
fn a_kill_at_any_moment_loses_no_finished_frame() {
    let sandbox = noisy();
    for delay in (0..12).map(|round| Duration::from_micros(700 * round)) {
        let run = running(&sandbox, frames(&sandbox).len() + 1);
        std::thread::sleep(delay);
        run.signal("KILL").exits(-9, &[]);
        assert!(field(&sandbox.output("out/live.h5"), "u").iter().all(|value| value.is_finite()));
    }
    let finished = frames(&sandbox).len();
    assert_eq!(sandbox.sim(&["pack", "out", "--json"]).succeeds().json()["frames"], finished);
    let last = 10 * (finished as u64 - 1);
    assert_eq!(assert_resumes(&sandbox, &[], last).0, last);
}

#[test]
fn a_kill_while_packing_loses_nothing() {
    let sandbox = noisy();
    for moment in ["out/run.h5.sim-tmp", "out/run.h5"] {
        _ = fs::remove_dir_all(sandbox.path("out"));
        running(&sandbox, 100).signal("KILL");
        let (finished, mut packing) = (frames(&sandbox).len(), sandbox.start(&["pack", "out"]));
        packing.wait_until(|| sandbox.path(moment).exists() || sandbox.path("out/run.h5").exists());
        drop(packing);
        let last = 10 * (finished as u64 - 1);
        assert_eq!(assert_resumes(&sandbox, &[], last).0, last, "killed at {moment}");
    }
}

#[test]
fn checkpoints_come_by_the_wall_clock_when_frames_are_rare() {
    let (sandbox, rare) = (noisy(), ["output.every_steps=1e9", "output.diagnostics_every_steps=3"]);
    let mut run =
        sandbox.start(&run_noisy("out", &[rare[0], rare[1], ENDLESS, "output.checkpoint_minutes=0.001"], &[]));
    let newest = || {
        sandbox
            .list("out/frames")
            .iter()
            .filter_map(|name| name.strip_prefix("checkpoint-")?.strip_suffix(".r0.h5")?.parse().ok())
            .max()
    };
    run.wait_until(|| newest().is_some());
    run.signal("KILL");
    let saved: u64 = newest().unwrap_or(0);
    assert_eq!(assert_resumes(&sandbox, &rare, saved).0, saved);
    assert_eq!(sandbox.output("out").steps(), [0, saved + 25]);
}

#[test]
fn a_damaged_frame_is_named_and_the_run_goes_on_from_the_one_before() -> Result {
    let sandbox = noisy();
    running(&sandbox, 4).signal("KILL");
    let (path, finished) = (sandbox.path("out/frames/000003.r0.h5"), frames(&sandbox).len() as u64);
    let mut bytes = fs::read(&path)?;
    let middle = bytes.len() / 2;
    bytes[middle] ^= 1;
    fs::write(&path, bytes)?;

    sandbox.sim(&["pack", "out"]).exits(1, &["000003.r0.h5 is damaged", "--skip-damaged"]);
    let (first_step, said) = assert_resumes(&sandbox, &[], 10 * finished);
    assert!(first_step == 20 && said.contains("000003.r0.h5 is damaged"), "from step {first_step}: {said}");
    Ok(())
}

#[test]
fn a_full_disk_is_named_and_leaves_earlier_frames_whole() -> Result {
    let sandbox = noisy();
    let mut run = running(&sandbox, 1);
    let ahead = frames(&sandbox).len() + 30;
    // Whichever of these frames comes first is written to a device that is always full.
    for frame in (ahead..ahead + 2000).step_by(20) {
        _ = symlink("/dev/full", sandbox.path(&format!("out/frames/{frame:06}.r0.h5.sim-tmp")));
    }
    run.wait().exits(1, &["cannot write out/frames/", "No space left", "finished frames kept"]);
    let last = 10 * (frames(&sandbox).len() as u64 - 1);
    assert_eq!(sandbox.output("out/live.h5").steps().last(), Some(&last));

    // These limits strike within a frame's file, and within run.h5.
    sandbox.limited("-f 8", &run_noisy("out", &[ENDLESS], &["--resume"])).exits(1, &["File too large"]);
    sandbox.limited("-f 100", &["pack", "out"]).exits(1, &["cannot write out/run.h5", "File too large"]);
    assert!(!sandbox.list("out").iter().any(|name| name.starts_with("run.h5")));
    assert_eq!(assert_resumes(&sandbox, &[], last).0, last);
    Ok(())
}

#[test]
fn a_second_run_cannot_write_to_the_folder() {
    let sandbox = noisy();
    let first = running(&sandbox, 1);
    for rival in [run_noisy("out", &[], &["--force"]), run_noisy("out", &[], &["--resume"]), vec!["pack", "out"]] {
        sandbox.sim(&rival).exits(2, &["another run is writing to out"]);
    }
    let step = first.signal("TERM").exits(143, &[]).json()["steps"].as_u64().unwrap_or(0);
    assert_eq!(assert_resumes(&sandbox, &[], step).0, step);
}
