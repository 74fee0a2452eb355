//! The layout that `run.h5` and `live.h5` share: all but the values of the fields.

use super::history::Frame;
use super::{Row, vtk};
use crate::layout::AXES;
use crate::{Layout, Result, Writer};

/// Describes fields that `file` already holds, for h5py, xarray and VTK.
pub fn describe(file: &Writer, layout: &Layout, frames: &[Frame], rows: &[Row]) -> Result<()> {
    let column = |value: fn(&Frame) -> f64| frames.iter().map(value).collect::<Vec<_>>();
    let times = column(|frame| frame.moment.time);
    layout.write(file)?;
    file.write_scale("time", &times)?;
    file.write("step", &[frames.len()], &frames.iter().map(|frame| frame.moment.step as i64).collect::<Vec<_>>())?;
    file.attach_scales("step", &["time"])?;
    if layout.moving_window {
        file.write("window_offset", &[frames.len()], &column(|frame| frame.moment.window_offset))?;
        file.attach_scales("window_offset", &["time"])?;
    }

    let mut scales = vec!["time"];
    for axis in (0..layout.grid.dimensions()).rev() {
        let centres: Vec<_> = (0..layout.grid.whole().upper[axis]).map(|cell| layout.grid.centre(axis, cell)).collect();
        file.write_scale(AXES[axis], &centres)?;
        scales.push(AXES[axis]);
    }
    for name in &layout.fields {
        file.attach_scales(name, &scales)?;
        file.set_text(name, "units", layout.units_of(name))?;
    }
    Row::write_all(rows, &layout.diagnostics, file)?;
    if layout.curvilinear { Ok(()) } else { vtk::describe_image(file, layout, &times) }
}
