//! Arrays in files other than HDF5, for fields and particles alike. An error is a phrase without the file's name.
//!
//! This crate is shared among those of `sim` only, and may change in any release.
#![doc(hidden)]

mod npy;
mod plot3d;
mod raster;
mod unread;

pub use npy::Npy;
pub use plot3d::Plot3d;
pub use raster::Raster;
pub use unread::unread_format;
