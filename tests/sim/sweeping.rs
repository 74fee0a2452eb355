//! Sweeps and comparisons succeed only if they have varied or compared something, and sweeps can be stopped.

use std::fs;

use crate::support::cases::{noisy, run_noisy};
use crate::support::{Finished, Result, Sandbox, config};

const CLOUD: &str = "model = 'fmm'\nparticles.sources = 'p.csv'\nfmm = { max_particles_in_box = 4, order = 4 }";

fn sweep(sandbox: &Sandbox, config: &str, options: &[&str]) -> Finished {
    sandbox.sim(&[&["sweep", config, "--out=out", "--backend=reference"], options].concat())
}

fn statuses(sandbox: &Sandbox) -> Result<Vec<String>> {
    let table = fs::read_to_string(sandbox.path("out/sweep.csv"))?;
    Ok(table.lines().skip(1).filter_map(|row| row.split(',').nth(1).map(String::from)).collect())
}

#[test]
fn a_key_that_changes_nothing_is_refused() {
    let sandbox = noisy();
    let text = crate::support::cases::NOISY.replace("laplace(u)", "diffusivity * laplace(u)");
    sandbox.write("d.toml", text + "[define]\ndiffusivity = 1\nspare = 2");
    for command in ["run", "check", "bench"] {
        sandbox.sim(&[command, "d.toml", "--set", "define.difusivity=2"]).exits(2, &["did you mean `diffusivity`"]);
    }
    sweep(&sandbox, "d.toml", &["--vary=define.difusivity=[1,2]"]).exits(2, &["did you mean `diffusivity`"]);
    sweep(&sandbox, "d.toml", &["--vary=define.spare=[1,2]"]).exits(2, &["nothing uses `define.spare`"]);
    sweep(&sandbox, "d.toml", &["--vary=time.steps=[1,2]", "--vary=time.end=[1]"])
        .exits(2, &["`time.steps` has no effect"]);
    sweep(&sandbox, "d.toml", &["--vary=seed=[1]", "--vary=define.difusivity=[1,2]"]).exits(2, &["did you mean"]);
    sweep(&sandbox, "d.toml", &["--vary=seed=[1]", "--vary=define.spare=[1,2]"]).exits(0, &["warning: nothing uses"]);
    sweep(&sandbox, "d.toml", &["--vary=define.n=[1,2]", "--vary=time.steps=['n','3']"]).succeeds();
}

#[test]
fn finished_rows_stay_when_a_longer_sweep_stops_before_them() -> Result {
    let sandbox = noisy();
    sweep(&sandbox, "noisy.toml", &["--vary=seed=[1,2]"]).succeeds();
    let before = fs::read_to_string(sandbox.path("out/sweep.csv"))?;
    sweep(&sandbox, "noisy.toml", &["--vary=seed=[0,1,2]", "--max-wall-time=0"]).succeeds();
    let after = fs::read_to_string(sandbox.path("out/sweep.csv"))?;
    assert!(before.lines().all(|row| after.contains(row)), "{after}");
    sweep(&sandbox, "noisy.toml", &["--vary=seed=[0,1,2]", "--max-wall-time=0", "--set=time.steps=40"]).succeeds();
    assert_eq!(statuses(&sandbox)?, ["unfinished"; 3]);
    Ok(())
}

#[test]
fn a_sweep_of_particles_heeds_the_clock_and_notices_another_file() -> Result {
    let sandbox = Sandbox::new();
    sandbox.write("cloud.toml", CLOUD);
    sandbox.write("p.csv", "0 0\n1 2\n3 1\n");
    for finished in 1..=2 {
        sweep(&sandbox, "cloud.toml", &["--vary=fmm.order=[4,5,6]", "--max-wall-time=0"]).succeeds();
        assert_eq!(statuses(&sandbox)?.iter().filter(|status| *status == "finished").count(), finished);
    }
    sandbox.write("p.csv", "0 0\n1 2\n3 2\n");
    sweep(&sandbox, "cloud.toml", &["--vary=fmm.order=[4,5,6]"]).exits(1, &["particles.sources: was", "--force"]);
    assert_eq!(statuses(&sandbox)?, ["failed", "failed", "finished"]);
    Ok(())
}

#[test]
fn a_signal_stops_a_sweep_of_runs_that_are_too_short_to_notice_it() {
    let seeds = format!("--vary=seed={:?}", (0..500).collect::<Vec<_>>());
    for first in 1..4 {
        let sandbox = noisy();
        let mut sweep = sandbox.start(&[
            "sweep",
            "noisy.toml",
            "-q",
            "--out=out",
            "--backend=reference",
            "--set=time.steps=1",
            &seeds,
        ]);
        sweep.wait_until(|| sandbox.path(&format!("out/seed={first}")).exists());
        sweep.signal("TERM").exits(143, &[]);
    }
}

#[test]
fn outputs_on_other_grids_or_without_fields_do_not_compare_as_equal() {
    let (sandbox, wavy) = (noisy(), config("euler_free_stream"));
    let flat = ["initial={u=1, v=1}", "time.steps=0"];
    for (out, change) in
        [("a", "seed=1"), ("wide", "grid.spacing=2"), ("moved", "grid.lower=[0,5]"), ("none", "output.fields=[]")]
    {
        sandbox.sim(&run_noisy(out, &[flat[0], flat[1], change], &[])).succeeds();
    }
    sandbox.sim(&["compare", "a", "wide"]).exits(1, &["along x the grids span"]);
    sandbox.sim(&["compare", "a", "moved"]).exits(1, &["along y the grids span"]);
    sandbox.sim(&["compare", "none", "none"]).exits(1, &["neither has a field"]);
    sandbox.run(&wavy, "wavy", &["--backend=reference", "--set=time.steps=0"]);
    sandbox.run(&wavy, "bent", &["--backend=reference", "--set=time.steps=0"]);
    sandbox.sim(&["compare", "wavy", "bent"]).succeeds();
    let mesh = hdf5::File::open_rw(sandbox.path("bent/run.h5")).and_then(|file| file.dataset("mesh/x")).unwrap();
    mesh.write(&(mesh.read_dyn::<f64>().unwrap() + 0.5)).unwrap();
    drop(mesh);
    sandbox.sim(&["compare", "wavy", "bent"]).exits(1, &["the grids differ by 0.5"]);
}

#[test]
fn unpacked_runs_are_compared_in_all_their_frames() {
    let sandbox = noisy();
    // The first step forgets the start, and step 206 fails, which leaves the frames unpacked.
    let forgetful = [
        "time={method='forward_euler', dt=1, steps=300}",
        "output.every_steps=1",
        "equations={u='-u', v='log(205-t)'}",
    ];
    for (out, start) in [("a", "initial={u=1, v=0}"), ("b", "initial={u=2, v=0}")] {
        sandbox.sim(&run_noisy(out, &[&forgetful[..], &[start]].concat(), &[])).exits(1, &[]);
        assert!(sandbox.output(out).first_frame() > 0);
    }
    sandbox.sim(&["compare", "a", "a/live.h5"]).succeeds();
    assert!(sandbox.sim(&["compare", "a", "b"]).exits(1, &["exceeded in `u`"]).stdout.contains("frame 0 "));
}
