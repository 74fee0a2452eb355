//! How ParaView sees an output on a uniform grid.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use sim_core::Precision;

use crate::file::selection;
use crate::{Layout, Result, Writer};

pub const VTK: &str = "VTKHDF";

/// ParaView picks its reader by the extension.
pub fn link_to(data: &Path) -> PathBuf {
    data.with_extension("vtkhdf")
}

pub fn is_linked(data: &Path) -> bool {
    fs::read_link(link_to(data)).is_ok_and(|target| Some(target.as_os_str()) == data.file_name())
}

/// Makes that link, unless something has its name.
pub fn link(data: &Path, layout: &Layout) {
    let link = link_to(data);
    if !layout.curvilinear
        && fs::symlink_metadata(&link).is_err()
        && let Err(error) = symlink(data.file_name().unwrap_or_default(), &link)
        && data.ends_with(crate::RUN_FILE)
    {
        tracing::warn!("cannot link {}: {error}", link.display());
    }
}

/// The VTKHDF format's view of a uniform grid.
pub fn describe_image(file: &Writer, layout: &Layout, times: &[f64]) -> Result<()> {
    let extent =
        [0, 1, 2].map(|axis| [0, if axis < layout.grid.dimensions() { layout.grid.whole().upper[axis] } else { 0 }]);
    file.set_keyword(VTK, "Type", "ImageData")?;
    file.set_numbers(VTK, "Version", &[2_i64, 0])?;
    file.set_numbers(VTK, "WholeExtent", extent.as_flattened())?;
    file.set_numbers(VTK, "Origin", &layout.grid.lower())?;
    file.set_numbers(VTK, "Spacing", &layout.grid.spacing())?;
    file.set_numbers(VTK, "Direction", &[1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0])?;
    if times.len() == 1 {
        return show_only_frame(file, layout);
    }
    file.write("VTKHDF/Steps/Values", &[times.len()], times)?;
    file.set_number("VTKHDF/Steps", "NSteps", times.len() as i64)?;
    file.edit(|file| {
        let cell_data = file.create_group("VTKHDF/CellData")?;
        layout.fields.iter().try_for_each(|name| cell_data.link_hard(&format!("/{name}"), name))
    })
}

/// With a single step VTK takes the time axis for one of space, so it gets views that lack it.
fn show_only_frame(file: &Writer, layout: &Layout) -> Result<()> {
    let whole = layout.grid.whole();
    let (shape, stored) = (layout.shape(&whole, None), layout.shape(&whole, Some(1)));
    let (all, frame) = (selection(&layout.ranges(&whole, None)), selection(&layout.ranges(&whole, Some(0))));
    file.edit(|file| {
        let cell_data = file.create_group("VTKHDF/CellData")?;
        layout.fields.iter().try_for_each(|name| {
            let view = match layout.precision {
                _ if layout.holds_ids(name) => cell_data.new_dataset::<i32>(),
                Precision::F32 => cell_data.new_dataset::<f32>(),
                Precision::F64 => cell_data.new_dataset::<f64>(),
            };
            // HDF5 reads the name of a source as a printf format.
            let source = format!("/{}", name.replace('%', "%%"));
            let view = view.virtual_map(".", source, &stored[..], frame.clone(), &shape[..], all.clone());
            view.shape(&shape[..]).create(name.as_str()).map(drop)
        })
    })
}
