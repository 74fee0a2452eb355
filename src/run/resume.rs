//! Deciding whether an earlier run may be continued, and from where.

use std::path::Path;

use sim_config::{Config, Difference, Schema};
use sim_models::Registry;
use sim_store::{Findings, Gaps, Header, History, Layout, Moment, Output, RUN_FILE, Restart};

use crate::clock::{Clock, Span};
use crate::{Error, Result, Scenario, units};

/// The keys, and tables, that may change between the stretches of one run. None of them is physics.
const FREE_KEYS: [&str; 6] = ["time.steps", "time.end", UNTIL, "solver.max_cycles", "output", "schedule"];
const UNTIL: &str = "time.until";
/// Those of `[output]` that do not change which frames and diagnostics there are.
const STORAGE_KEYS: [&str; 2] = ["output.checkpoint_minutes", "output.compression"];
const AFRESH: &str = "help: --force starts afresh and replaces it; --out chooses another folder";

/// The verified history in `folder`, if there is one and it is of the same scenario.
pub(super) fn history(folder: &Path, scenario: &Scenario) -> Result<Option<History>> {
    let Findings { history, damage, later, layouts } =
        Findings::of(folder, Gaps::Stop).map_err(|error| Error::from(error).remark(AFRESH))?;
    require_one_run(folder, &layouts, &scenario.schema)?;
    let Some((_, newest)) = layouts.last() else {
        damage.iter().for_each(|damage| tracing::warn!("{damage}; the run starts afresh"));
        return Ok(None);
    };
    let (free, fixed) = differences(newest, scenario)?;
    if !fixed.is_empty() {
        let error = format!("cannot resume the run in {}, whose config differs:{}", folder.display(), listed(&fixed));
        let onward = "help: to go on with other physics, start a new run with `initial.file` set to this one's run.h5";
        return Err(Error::Usage(error).remark(onward).remark(AFRESH));
    }
    let version = &newest.provenance.version;
    if version != env!("CARGO_PKG_VERSION") {
        tracing::warn!("sim {version} began this run; only the same version is sure to give an unbroken run's bits");
    }
    // An input that is no longer there stays what it was.
    scenario.config.identify_as_in(&newest.provenance.config, &scenario.schema);
    let Some(Header { moment, .. }) = later.last() else {
        damage.iter().for_each(|damage| tracing::warn!("{damage}; the run goes on from an earlier state"));
        return Ok(history);
    };

    let rescue = format!(
        "help: after `sim pack --skip-damaged {}` the run goes on from step {}, without what is lost",
        folder.display(),
        moment.step
    );
    let is_moved = |change: &Difference| is_within(&change.key, "output") && !STORAGE_KEYS.contains(&&*change.key);
    if free.iter().any(is_moved) || !passes_through(scenario, moment) {
        let lines: String = damage.iter().map(|damage| format!("{damage}\n  ")).collect();
        let cause =
            format!("{lines}the states after it are sound, and this run would not make them again:{}", listed(&free));
        return Err(Error::Usage(cause).remark(rescue).remark(AFRESH));
    }
    damage.iter().for_each(|damage| tracing::warn!("{damage}; the run goes on from an earlier state"));
    tracing::warn!(
        "the {} after it stay until they are made again\n  {rescue}",
        units::counted(later.len(), "sound state")
    );
    let mut history = history.unwrap_or_else(|| History::new(folder, newest.clone()));
    history.spare(&later);
    Ok(Some(history))
}

fn passes_through(scenario: &Scenario, moment: &Moment) -> bool {
    match scenario.timing.end {
        Span::Steps(steps) => steps >= moment.step,
        Span::Time(end) => end >= moment.time,
    }
}

/// The last frame, if the scenario ends there.
pub(super) fn final_frame<'a>(history: &'a History, scenario: &Scenario) -> Option<&'a Moment> {
    let is_met = || history.restart().is_some_and(|saved| still_holds(history.layout(), saved, scenario));
    history.last_frame().filter(|frame| scenario.timing.is_reached(frame.step, frame.time) || is_met())
}

/// Whether an earlier run ended by the very `time.until` that the scenario has.
fn still_holds(earlier: &Layout, saved: &Restart, scenario: &Scenario) -> bool {
    let is_same = |earlier: Config| {
        scenario.config.differences(&earlier, &scenario.schema).iter().all(|difference| difference.key != UNTIL)
    };
    Clock::had_met_condition(&saved.moment.scalars)
        && Config::parse(&earlier.provenance.config, scenario.config.path(), &[]).is_ok_and(is_same)
}

/// Whether `folder` holds this scenario, finished and packed. Nothing is verified.
pub(crate) fn is_finished(folder: &Path, scenario: &Scenario) -> Result<bool> {
    let output = Output::open(folder.join(RUN_FILE))?;
    let last = output.steps().last().zip(output.times().last());
    let is_met = || Restart::open(folder, RUN_FILE).is_ok_and(|saved| still_holds(output.layout(), &saved, scenario));
    if !last.is_some_and(|(&step, &time)| scenario.timing.is_reached(step, time) || is_met()) {
        return Ok(false);
    }
    _ = scenario.identify_inputs();
    Ok(differences(output.layout(), scenario)?.1.is_empty())
}

/// Refuses a folder into which the files of another run have been copied.
pub(crate) fn require_unmixed(folder: &Path, findings: &Findings, registry: &Registry) -> Result<()> {
    let model = findings.layouts.first().and_then(|(_, layout)| registry.get(&layout.provenance.model));
    let schemas = model.map(|model| model.schema()).into_iter().chain([crate::scenario::driver_schema()]);
    require_one_run(folder, &findings.layouts, &Schema::merge(schemas))
}

fn require_one_run(folder: &Path, layouts: &[(String, Layout)], schema: &Schema) -> Result<()> {
    for ((first, before), (second, after)) in layouts.iter().zip(layouts.iter().skip(1)) {
        let config = Config::parse(&after.provenance.config, folder.join(second), &[])?;
        config.identify_as_in(&after.provenance.config, schema);
        let (_, fixed) = compare(before, &config, schema, &after.fields)?;
        if !fixed.is_empty() {
            let cause =
                format!("{} holds files of two runs, {first} and {second}:{}", folder.display(), listed(&fixed));
            return Err(Error::Usage(cause).remark("help: move those of one away"));
        }
    }
    Ok(())
}

fn differences(earlier: &Layout, scenario: &Scenario) -> Result<(Vec<Difference>, Vec<Difference>)> {
    // A file that no longer gives a first state is known by all its bytes, and so differs.
    scenario.config.identify_files(&scenario.schema);
    compare(earlier, &scenario.config, &scenario.schema, scenario.shown())
}

/// The differences that a resumed run may have, and the others.
fn compare(
    earlier: &Layout,
    config: &Config,
    schema: &Schema,
    shown: &[String],
) -> Result<(Vec<Difference>, Vec<Difference>)> {
    let differences = config.differences(&Config::parse(&earlier.provenance.config, config.path(), &[])?, schema);
    let (free, mut fixed): (_, Vec<_>) =
        differences.into_iter().partition(|difference| FREE_KEYS.iter().any(|free| is_within(&difference.key, free)));
    if fixed.is_empty() && earlier.fields != shown {
        let [before, after] = [&earlier.fields[..], shown].map(|names| Some(format!("{names:?}")));
        fixed.push(Difference { key: "output.fields".into(), before, after });
    }
    Ok((free, fixed))
}

fn is_within(key: &str, table: &str) -> bool {
    key.strip_prefix(table).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

fn listed(differences: &[Difference]) -> String {
    differences.iter().map(|difference| format!("\n    {difference}")).collect()
}
