//! The library does what the commands do.

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use sim::{BackendChoice, Earlier, Job, RunOptions};

use crate::support::{Result, Sandbox, assert_same_output, checkout, config, setting};

const SMALL_HEAT: [&str; 3] = ["define.cells=6", "time.steps=40", "output.every_steps=16"];
const SMALL_FMM: [&str; 2] = ["particles.sources.count=500", "particles.targets.count=300"];

fn on_reference() -> Result<RunOptions> {
    let mut options = RunOptions::default();
    options.backend = Some(BackendChoice::Reference.open()?);
    Ok(options)
}

#[test]
fn a_job_checks_and_runs_as_the_command_does() -> Result {
    for (name, overrides) in [("heat", &SMALL_HEAT[..]), ("fmm_cost", &SMALL_FMM)] {
        let (sandbox, path, options) = (Sandbox::new(), config(name), on_reference()?);
        let command = |words: &[&str]| {
            sandbox.sim(&[words, &setting(overrides, &[&path, "--backend=reference", "--json"])].concat()).succeeds()
        };
        let job = Job::load(&path, overrides)?;
        let (plan, expected) = (job.check(&options)?, command(&["check"]).json());
        assert_eq!(serde_json::from_str::<serde_json::Value>(plan.json())?, expected);
        assert_eq!(expected["memory_bytes"], plan.memory_bytes);

        let report = job.run(sandbox.path("library"), &options)?;
        let (found, expected): (serde_json::Value, _) =
            (serde_json::from_str(report.json())?, command(&["run", "--out=command"]).json());
        assert!(report.finished && report.output == sandbox.path("library/run.h5"));
        assert_eq!(expected["steps"], report.step);
        assert_eq!([&found["cells"], &found["cost"]], [&expected["cells"], &expected["cost"]]);
        assert_eq!(sandbox.list("library"), sandbox.list("command"));
        if name == "heat" {
            assert_same_output(&sandbox.output("library"), &sandbox.output("command"), name);
        }

        let refusal = Job::load(&path, overrides)?.run(sandbox.path("library"), &options).unwrap_err();
        assert!(refusal.message().starts_with(&format!("{} holds an earlier", sandbox.path("library").display())));
    }
    Ok(())
}

#[test]
fn an_observer_follows_a_run_and_stops_it_so_that_it_resumes() -> Result {
    let (sandbox, job) = (Sandbox::new(), || Job::load(config("heat"), &SMALL_HEAT));
    let (mut options, seen) = (on_reference()?, Arc::new(Mutex::new(Vec::new())));
    job()?.run(sandbox.path("whole"), &options)?;

    let log = seen.clone();
    options.observer = Some(Arc::new(move |progress| {
        log.lock().unwrap().push(*progress);
        if progress.step > 1 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }));
    let stopped = job()?.run(sandbox.path("parts"), &options)?;
    let [first, last] = seen.lock().unwrap()[..] else { panic!("the observer was not called twice") };
    assert_eq!((first.step, first.share), (1, 1.0 / 40.0));
    assert_eq!((stopped.finished, stopped.step, stopped.time), (false, last.step, last.time));

    (options.observer, options.earlier) = (None, Earlier::Resume);
    let resumed = job()?.run(sandbox.path("parts"), &options)?;
    assert_eq!(serde_json::from_str::<serde_json::Value>(resumed.json())?["first_step"], stopped.step);
    assert_same_output(&sandbox.output("parts"), &sandbox.output("whole"), "resumed");
    Ok(())
}

#[test]
fn a_job_runs_on_the_pool_that_it_is_called_in() -> Result {
    let (sandbox, pool) = (Sandbox::new(), rayon::ThreadPoolBuilder::new().num_threads(7).build()?);
    let (folder, options) = (sandbox.path("out"), on_reference()?);
    let report = pool.install(|| Job::load(config("heat"), &SMALL_HEAT)?.run(folder, &options))?;
    assert_eq!(serde_json::from_str::<serde_json::Value>(report.json())?["threads"], 7);
    Ok(())
}

fn sources(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in std::fs::read_dir(folder)? {
        let path = entry?.path();
        files.extend(if path.is_dir() { sources(&path)? } else { vec![path] });
    }
    Ok(files)
}

#[test]
fn the_drivers_modules_import_only_downward() -> Result {
    const LAYERS: [&str; 7] = ["app", "cli", "commands", "job", "plot", "run", "fmm"];
    let (root, mut imports) = (checkout("src"), 0);
    for path in sources(&root)? {
        let module = path.strip_prefix(&root)?.with_extension("");
        // The other modules lie below the commands.
        let own = LAYERS.iter().position(|layer| module.starts_with(layer)).unwrap_or(3);
        let text = std::fs::read_to_string(&path)?;
        for after in text.split("crate::").skip(1) {
            let names = match after.strip_prefix('{') {
                Some(list) => list.split(';').next(),
                None => after.split(|letter: char| !letter.is_alphanumeric()).next(),
            };
            let names: Vec<_> = names.unwrap_or_default().split(|letter: char| !letter.is_alphanumeric()).collect();
            let above = LAYERS[..own].iter().find(|layer| names.contains(layer));
            assert!(above.is_none(), "{} imports {above:?}", path.display());
            imports += 1;
        }
    }
    assert!(imports > 50, "only {imports} imports were found");
    Ok(())
}
