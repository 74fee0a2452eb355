//! The commands around a run: compare, inspect, sweep, new and completions.

use std::fs;

use serde_json::json;

use crate::support::cases::{noisy, run_noisy};
use crate::support::{Finished, Result, Sandbox, config, field, last_field};

/// A copy of `out/run.h5` with a change.
fn edited(sandbox: &Sandbox, name: &str, change: impl Fn(&hdf5::File) -> hdf5::Result<()>) -> Result {
    fs::copy(sandbox.path("out/run.h5"), sandbox.path(name))?;
    Ok(change(&hdf5::File::open_rw(sandbox.path(name))?)?)
}

#[test]
fn compare_finds_the_largest_difference_and_every_mismatch() -> Result {
    let sandbox = noisy();
    sandbox.sim(&run_noisy("out", &[], &[])).succeeds();
    sandbox.sim(&["compare", "out", "out/run.h5"]).succeeds();

    let value = field(&sandbox.output("out"), "v")[[2, 7, 4]];
    edited(&sandbox, "moved.h5", |file| file.dataset("v")?.write_slice(&[value + 0.5], (2, 7, 4..5)))?;
    let report = sandbox.sim(&["compare", "out", "moved.h5"]).exits(1, &["exceeded in `v`"]);
    assert!(report.stdout.contains("frame 2 (t = 2), cell [4, 7]"), "{}", report.stdout);
    let fields =
        sandbox.sim(&["compare", "out", "moved.h5", "--tolerance", "0.6", "--json"]).succeeds().json()["fields"].take();
    assert_eq!(fields["v"], json!({ "difference": (value + 0.5) - value, "index": [2, 7, 4] }));
    assert_eq!(fields["u"]["difference"], 0.0);

    edited(&sandbox, "holed.h5", |file| file.dataset("u")?.write_slice(&[f64::NAN], (0, 0, 0..1)))?;
    sandbox.sim(&["compare", "holed.h5", "holed.h5", "--tolerance", "inf"]).exits(1, &["NaN in `u`"]);
    edited(&sandbox, "lacking.h5", |file| file.unlink("u"))?;
    sandbox.sim(&["compare", "lacking.h5", "out"]).exits(1, &["only out/run.h5 has `u`"]);
    for (change, complaint) in
        [("time.steps=20", "4 and 3 frames"), ("time.steps=29", "frame 3"), ("grid.cells=[11,19]", "19x11 and 11x19")]
    {
        sandbox.sim(&run_noisy("other", &[change], &["--force"])).succeeds();
        sandbox.sim(&["compare", "out", "other", "--tolerance", "1e9"]).exits(1, &[complaint]);
    }
    sandbox.sim(&["compare", "out", "noisy.toml"]).exits(2, &["not an HDF5 file"]);
    sandbox.sim(&["compare", "out", "out", "--tolerance", "nan"]).exits(2, &["at least 0"]);
    Ok(())
}

#[test]
fn inspect_gives_each_fields_range_and_mean() {
    let sandbox = noisy();
    sandbox.sim(&run_noisy("out", &["initial.u='x - 2*y'"], &[])).succeeds();
    let first = sandbox.sim(&["inspect", "out", "--frame", "0", "--json"]).succeeds().json();
    assert_eq!(first["fields"]["u"], json!({ "min": -20.5, "mean": -1.5, "max": 17.5, "not_finite": 0 }));
    assert_eq!((&first["model"], &first["steps"]), (&json!("equations"), &json!([0, 10, 20, 30])));
    let text = sandbox.sim(&["inspect", "out/run.h5"]).succeeds().stdout;
    assert!(["19x11 cells", "4 frames", "frame 3, t = 3", "total"].iter().all(|fact| text.contains(fact)), "{text}");
    sandbox.sim(&["inspect", "out", "--frame", "4"]).exits(2, &["frames 0 to 3"]);
    sandbox.sim(&["inspect", "absent.h5"]).exits(2, &["absent.h5", "No such file"]);
}

#[test]
fn a_sweep_carries_on_past_a_failure_and_skips_what_is_finished() -> Result {
    let sandbox = noisy();
    let sweep = |vary: &[&str]| {
        sandbox.sim(&[&["sweep", "noisy.toml", "--out", "study", "--backend", "reference"], vary].concat())
    };
    let rates = r#"equations.v=["-min(v, 1)", "1/(x - x)"]"#;
    sweep(&["--vary", "seed=[1,2]", "--vary", rates]).exits(1, &["2 of 4 runs failed"]);
    let table = fs::read_to_string(sandbox.path("study/sweep.csv"))?;
    let lines: Vec<_> = table.lines().collect();
    assert_eq!(lines[0], "seed,equations.v,run.status,step,time,total,peak,run.folder,run.error");
    assert!(
        lines.len() == 5 && lines[2].starts_with("1,1/(x - x),failed,,,,,") && lines[2].contains("finite"),
        "{table}"
    );

    sandbox.sim(&run_noisy("alone", &["seed=2", "equations.v='-min(v, 1)'"], &[])).succeeds();
    let (total, peak) = (
        sandbox.output("alone").diagnostic("total")?[3],
        last_field(&sandbox.output("alone"), "v").fold(0.0, |a, &b| b.max(a)),
    );
    assert!(lines[3].starts_with(&format!("2,\"'-min(v, 1)\",finished,30,3,{total},{peak},")), "{table}");

    sweep(&["--vary", "seed=[3]"]).succeeds();
    let written = || fs::metadata(sandbox.path("study/seed=3/run.h5"))?.modified();
    let before = written()?;
    sweep(&["--vary", "seed=[3,4]"]).succeeds();
    assert_eq!((written()?, fs::read_to_string(sandbox.path("study/sweep.csv"))?.lines().count()), (before, 3));
    sweep(&["--vary", "sede=[1,2]"]).exits(2, &["did you mean `seed`"]);
    sweep(&["--vary", "seed=1,2"]).exits(2, &["TOML list"]);
    Ok(())
}

#[test]
fn new_writes_a_shipped_scenario_and_replaces_no_file() -> Result {
    let sandbox = Sandbox::new();
    let listed = sandbox.sim(&["new", "--json"]).succeeds().json();
    let scenarios = listed["scenarios"].as_array().ok_or("no list")?;
    assert!(scenarios.len() > 10 && scenarios.iter().all(|scenario| scenario["summary"] != ""), "{listed}");
    for name in scenarios.iter().filter_map(|scenario| scenario["name"].as_str()) {
        sandbox.sim(&["new", name]).succeeds();
        assert_eq!(fs::read(sandbox.path(&format!("{name}.toml")))?, fs::read(config(name))?);
    }
    sandbox.write("spinodal.toml", "mine");
    sandbox.sim(&["new", "spinodal"]).exits(2, &["exists"]);
    assert_eq!(fs::read_to_string(sandbox.path("spinodal.toml"))?, "mine");
    sandbox.sim(&["new", "spinodel"]).exits(2, &["did you mean `spinodal`"]);
    Ok(())
}

#[test]
fn new_lists_each_scenario_under_its_model_with_its_run_time() -> Result {
    let sandbox = Sandbox::new();
    let (listed, text) = (sandbox.sim(&["new", "--json"]).succeeds().json(), sandbox.sim(&["new"]).succeeds().stdout);
    for scenario in listed["scenarios"].as_array().ok_or("no list")? {
        let [name, model, time, summary] =
            ["name", "model", "run_time", "summary"].map(|key| scenario[key].as_str().unwrap_or_default());
        let keys: toml::Table = fs::read_to_string(config(name))?.parse()?;
        assert_eq!(keys["model"].as_str(), Some(model), "{name}");
        let is_duration =
            |(count, unit): (&str, &str)| count.parse::<u32>().is_ok() && ["s", "min", "h"].contains(&unit);
        assert!(time.split_once(' ').is_some_and(is_duration), "{name} lacks `# Run time on two cores: about 5 s.`");
        assert!(summary.chars().count() <= 80, "the first sentence of {name} does not fit a line of the list");

        let group = text.split("\n\n").find(|group| group.starts_with(&format!("model {model} "))).ok_or(model)?;
        let row = group.lines().find(|row| row.starts_with(&format!("  {name} "))).ok_or(name)?;
        assert!(row.contains(&format!(" {time} ")) && row.ends_with(summary), "{row}");
    }
    Ok(())
}

#[test]
fn bash_completes_commands_and_options() {
    let sandbox = Sandbox::new();
    sandbox.write("completions", sandbox.sim(&["completions", "bash"]).succeeds().stdout);
    let ask =
        "source ./completions; COMP_WORDS=(sim run --res); COMP_CWORD=2; _sim sim --res run; echo ${COMPREPLY[@]}";
    assert_eq!(Finished::of(sandbox.command("bash").args(["-c", ask])).succeeds().stdout, "--resume\n");
}
