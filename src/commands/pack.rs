//! `sim pack`.

use std::path::PathBuf;

use serde_json::json;
use sim_store::{Findings, Folder, Gaps};

use super::Context;
use crate::units::counted;
use crate::{Error, Result};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The run's folder
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// Leave out, and delete, the frames that are damaged
    #[arg(long)]
    skip_damaged: bool,
    /// The deflate level, from 0 (none, the default) to 9. With it, a packed run is packed again
    #[arg(long, value_name = "LEVEL", value_parser = clap::value_parser!(u8).range(0..=9))]
    compression: Option<u8>,
}

impl Args {
    pub fn execute(self, context: &Context) -> Result<()> {
        let name = self.folder.display();
        if !self.folder.is_dir() {
            return Err(Error::Usage(format!("{name} is not a folder\n  help: give the folder that holds frames/")));
        }
        let _owner = Folder::lock(&self.folder)?;
        let findings = Findings::of(&self.folder, Gaps::Skip)?;
        crate::run::require_unmixed(&self.folder, &findings, context.registry)?;
        let Findings { history, damage, .. } = findings;
        if !damage.is_empty() && (!self.skip_damaged || history.is_none()) {
            let lines: Vec<_> = damage.iter().map(ToString::to_string).collect();
            let remedy =
                "help: `sim run --resume` computes what is lost again; `sim pack --skip-damaged` packs the rest";
            return Err(Error::Failed(lines.join("\n  ")).remark(remedy));
        }
        damage.iter().for_each(|damage| tracing::warn!("{damage}; it is left out"));
        let history = history.ok_or_else(|| Error::Usage(format!("{name} holds no finished frame")))?;
        let frames = history.frame_count();
        let output = match self.compression {
            Some(level) => history.pack_again(level),
            None => history.pack(0),
        }?;
        crate::plot::leave_preview(&self.folder);
        tracing::info!("{} in {}", counted(frames, "frame"), output.display());
        context.print_json(&json!({ "frames": frames, "output": output.to_string_lossy() }))
    }
}
