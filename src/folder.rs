//! Taking a folder for a run, without harm to what it holds.

use std::path::Path;

use sim_config::Input;
use sim_store::Folder;

use crate::{Error, Result};

/// What to do with an earlier output in a run's folder.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Earlier {
    /// Fail, and leave it alone.
    #[default]
    Refuse,
    /// Continue it from its newest saved state, as `--resume` does.
    Resume,
    /// Delete it, as `--force` does.
    Replace,
}

/// Takes a folder for a run, unless an earlier output forbids it.
pub(crate) fn claim(path: &Path, earlier: Earlier, inputs: &[Input]) -> Result<Folder> {
    let folder = Folder::lock(path).map_err(|error| Error::Usage(error.to_string()))?;
    spare_inputs(path, inputs)?;
    if folder.has_output()? && earlier == Earlier::Refuse {
        return Err(Error::Usage(format!(
            "{} holds an earlier output\n  help: --resume continues it, --force replaces it, --out chooses another folder",
            path.display()
        )));
    }
    Ok(folder)
}

/// Refuses a folder in which a run would replace one of these files.
pub(crate) fn spare_inputs(folder: &Path, inputs: &[Input]) -> Result<()> {
    let mut files = inputs.iter().filter_map(|input| Some((&input.key, input.path.as_ref()?)));
    let Some((key, file)) = files.find(|(_, file)| Folder::would_replace(folder, file)) else { return Ok(()) };
    Err(Error::Usage(format!(
        "{} is an input (`{key}`), and a run in {} would replace it\n  \
         help: choose another folder with --out, or move the file",
        file.display(),
        folder.display()
    )))
}
