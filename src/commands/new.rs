//! `sim new`.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::json;

use super::Context;
use crate::{Error, Result, console};

/// The name and text of each file in `configs/`.
const SCENARIOS: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/scenarios.rs"));
/// The name and content of each file that those read.
const DATA: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/data.rs"));

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The scenario; without it, all are listed, with what each shows and how long it takes
    name: Option<String>,
    /// The file to write [default: <NAME>.toml]
    #[arg(long, value_name = "FILE", requires = "name")]
    out: Option<PathBuf>,
    /// Replace the file if it exists
    #[arg(long)]
    force: bool,
}

impl Args {
    pub fn execute(self, context: &Context) -> Result<()> {
        let Some(asked) = &self.name else {
            let scenarios: Vec<_> = SCENARIOS.iter().map(|(name, text)| Description::of(name, text)).collect();
            return context.print(&json!({ "scenarios": scenarios }), by_model(&scenarios));
        };
        let asked = asked.strip_suffix(".toml").unwrap_or(asked);
        let Some((name, text)) = SCENARIOS.iter().find(|(name, _)| name.eq_ignore_ascii_case(asked)) else {
            let unknown = sim_config::Error::new(format!("no shipped scenario is named `{asked}`"));
            return Err(unknown.suggest(asked, SCENARIOS.iter().map(|(name, _)| name)).into());
        };

        let path = match self.out {
            Some(path) if !path.is_dir() => path,
            folder => folder.unwrap_or_default().join(format!("{name}.toml")),
        };
        write(&path, text.as_bytes(), self.force)?;
        for (name, content) in DATA.iter().filter(|(name, _)| text.contains(&format!("\"{name}\""))) {
            let beside = path.with_file_name(name);
            if !std::fs::read(&beside).is_ok_and(|present| present == *content) {
                write(&beside, content, self.force)?;
                tracing::info!("wrote {}", beside.display());
            }
        }
        tracing::info!("wrote {0}; run it with `sim run {0}`", path.display());
        context.print_json(&json!({ "output": path.to_string_lossy() }))
    }
}

fn write(path: &Path, content: &[u8], may_replace: bool) -> Result<()> {
    let file = if may_replace { File::create(path) } else { File::create_new(path) };
    file.and_then(|mut file| file.write_all(content)).map_err(|error| {
        Error::Usage(match error.kind() {
            ErrorKind::AlreadyExists => {
                format!("{} exists\n  help: --force replaces it, --out names another file", path.display())
            }
            _ => format!("cannot write {}: {error}", path.display()),
        })
    })
}

/// What a scenario says of itself.
#[derive(Serialize)]
struct Description {
    name: &'static str,
    model: &'static str,
    /// The first sentence of the opening comment.
    summary: String,
    /// The rest of that comment's line `Run time on two cores: about …`.
    run_time: &'static str,
}

impl Description {
    fn of(name: &'static str, text: &'static str) -> Self {
        let after = |start| text.lines().find_map(|line| line.strip_prefix(start)).unwrap_or_default();
        let comment: Vec<_> = text.lines().map_while(|line| line.strip_prefix('#')).map(str::trim).collect();
        let comment = comment.join(" ");
        Self {
            name,
            model: after("model = ").trim_matches('"'),
            summary: comment.split_once(". ").map_or(comment.trim_end_matches('.'), |(first, _)| first).into(),
            run_time: after("# Run time on two cores: about ").trim_end_matches('.'),
        }
    }
}

fn by_model(scenarios: &[Description]) -> String {
    let mut rows = Vec::new();
    for model in scenarios.iter().map(|scenario| scenario.model).collect::<BTreeSet<_>>() {
        rows.push([format!("model {model}"), "takes".into(), "shows".into()]);
        for scenario in scenarios.iter().filter(|scenario| scenario.model == model) {
            rows.push([format!("  {}", scenario.name), scenario.run_time.into(), scenario.summary.clone()]);
        }
        rows.push(Default::default());
    }
    console::table(&rows) + "\nThe times are rough, and for two CPU cores. `sim new NAME` writes NAME.toml."
}
