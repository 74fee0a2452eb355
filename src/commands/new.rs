//! `sim new`.

use std::fs::File;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use serde_json::json;

use super::Context;
use crate::{Error, Result, console};

/// The name and text of each file in `configs/`.
const SCENARIOS: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/scenarios.rs"));
/// The name and content of each file that those read.
const DATA: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/data.rs"));

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The scenario; without it, all are listed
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
            let rows: Vec<_> = SCENARIOS.iter().map(|&(name, text)| [name.into(), summary(text)]).collect();
            let scenarios: Vec<_> =
                rows.iter().map(|[name, summary]| json!({ "name": name, "summary": summary })).collect();
            return context.print(&json!({ "scenarios": scenarios }), console::table(&rows));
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

/// The first sentence of the opening comment.
fn summary(text: &str) -> String {
    let comment: Vec<_> = text.lines().map_while(|line| line.strip_prefix('#')).map(str::trim).collect();
    let comment = comment.join(" ");
    comment.split_once(". ").map_or(comment.trim_end_matches('.'), |(first, _)| first).into()
}
