//! HDF5 input and output.
//!
//! - [`Reader`] and [`Writer`] read and write named arrays and attributes.
//! - [`Output`] reads a run's `run.h5` or `live.h5`, and [`FieldFile`] a user's starting state.
//! - The rest keeps a run safe on disk. Each rank writes its part of each snapshot to a sealed file of its own.
//!   A history lists the finished ones, shows them in `live.h5` and packs them into `run.h5`.
//!
//! Every file is written under another name and renamed once it is whole, so none is ever seen half-written.
//! Cells and sizes are given x first, and values lie with x varying fastest.

mod error;
mod file;
mod input;
mod layout;
mod names;
mod output;
mod region;
mod run;

pub use error::{Error, Result};
pub use file::{Number, Reader, Writer, write_whole};
pub use input::FieldFile;
#[doc(hidden)]
pub use input::Survey;
pub use layout::{FORMAT_VERSION, Layout, Provenance};
#[doc(hidden)]
pub use names::{check_diagnostic_names, check_field_names};
pub use output::Output;
#[doc(hidden)]
pub use run::{Findings, Folder, Gaps, Header, History, Kind, Moment, PartWriter, Recorder, Restart, Row};

/// The finished, self-contained result in an output folder.
pub const RUN_FILE: &str = "run.h5";
/// The index of the newest frames in the folder of a run that is not packed yet.
pub const LIVE_FILE: &str = "live.h5";
/// The picture that a run leaves in its folder.
pub const PREVIEW_FILE: &str = "preview.png";
