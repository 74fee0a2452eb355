//! A run's folder, from the first frame to the packed result.
//!
//! | file | holds |
//! |---|---|
//! | `frames/000123.r0.h5` | rank 0's part of frame 123, with the state and the diagnostics since frame 122 |
//! | `frames/checkpoint-4500.r0.h5` | the same at step 4500, where no frame was due |
//! | `live.h5` | virtual datasets over the newest frames |
//! | `run.h5` | the frames packed so far, and the state to continue from |
//!
//! The run is `run.h5`, if there is one, followed by the snapshots in `frames/` of the next generation. Packing raises
//! the generation, so the snapshots that a killed packing leaves behind are known to be stale.

mod folder;
mod header;
mod history;
mod listings;
mod live;
mod pack;
mod part;
mod recorder;
mod restart;
mod scan;
mod seal;
mod series;
mod source;
mod vtk;
mod xdmf;

pub use folder::Folder;
pub use header::{Header, Kind, Moment, Row};
pub use history::History;
pub use part::PartWriter;
pub use recorder::Recorder;
pub use restart::Restart;
pub use scan::{Findings, Gaps};

const FRAMES_FOLDER: &str = "frames";
/// The size of a chunk, and of what is held in memory while a field is copied.
const SLAB_BYTES: usize = 4 << 20;
