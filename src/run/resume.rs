//! Deciding whether an earlier run may be continued, and from where.

use std::path::Path;

use sim_config::{Config, Difference};
use sim_store::{Gaps, History};

use crate::{Error, Result, Scenario};

/// The keys, and tables, that may change between the stretches of one run. None of them is physics.
const FREE_KEYS: [&str; 4] = ["time.steps", "time.end", "output", "schedule"];

/// The verified history in `folder`, if there is one and it is of the same scenario.
pub(super) fn history(folder: &Path, scenario: &Scenario) -> Result<Option<History>> {
    let afresh = "help: --force starts afresh and replaces it; --out chooses another folder";
    let (history, damage) = History::scan(folder, Gaps::Stop).map_err(|error| Error::from(error).remark(afresh))?;
    if let Some(history) = &history {
        let differences = differences(history, scenario)?;
        if !differences.is_empty() {
            let lines: String = differences.iter().map(|difference| format!("\n    {difference}")).collect();
            let error = format!("cannot resume the run in {}, whose config differs:{lines}", folder.display());
            let onward =
                "help: to go on with other physics, start a new run with `initial.file` set to this one's run.h5";
            return Err(Error::Usage(error).remark(onward).remark(afresh));
        }
        let version = &history.layout().provenance.version;
        if version != env!("CARGO_PKG_VERSION") {
            tracing::warn!(
                "sim {version} began this run; only the same version is sure to give an unbroken run's bits"
            );
        }
    }
    damage.iter().for_each(|damage| tracing::warn!("{damage}; the run goes on from an earlier state"));
    Ok(history)
}

fn differences(history: &History, scenario: &Scenario) -> Result<Vec<Difference>> {
    let earlier = Config::parse(&history.layout().provenance.config, scenario.config.path(), &[])?;
    let is_free = |key: &str| {
        FREE_KEYS.iter().any(|free| key.strip_prefix(free).is_some_and(|rest| rest.is_empty() || rest.starts_with('.')))
    };
    let mut differences = scenario.config.differences(&earlier, &scenario.schema);
    differences.retain(|difference| !is_free(&difference.key));
    if differences.is_empty() && history.layout().fields != scenario.shown() {
        let [before, after] = [&history.layout().fields[..], scenario.shown()].map(|names| Some(format!("{names:?}")));
        differences.push(Difference { key: "output.fields".into(), before, after });
    }
    Ok(differences)
}
