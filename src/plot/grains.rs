//! The colours of a polycrystal's cells.

use sim_models::orientation_color;
use sim_plot::colors::{Color, MELT, WHITE, category};
use sim_store::Output;

use super::plane::Plane;
use crate::Result;

/// The dataset of ids.
pub(super) const GRAIN: &str = "grain";
/// That of `1 - Σφ²`, which is 1/2 in the middle of a boundary.
pub(super) const BOUNDARY: &str = "boundary";
const QUATERNIONS: &str = "grains/quaternion";

/// A colour for each id, which tells nothing else.
pub(super) fn by_id(plane: &Plane, dataset: &str, frame: usize) -> Result<Vec<Color>> {
    let color = |id: f64| if id > 0.0 { category(id as usize + 6) } else { MELT }.map(f64::from);
    Ok(plane.read_as(dataset, frame, color)?.0.into_iter().map(|color| color.map(|channel| channel as u8)).collect())
}

/// The colours of the inverse pole figure along the grid's last axis, darkened at boundaries if those were written.
pub(super) fn by_orientation(output: &Output, plane: &Plane, frame: usize) -> Result<Vec<Color>> {
    let (layout, quaternions) = (output.layout(), output.file().values::<f64>(QUATERNIONS)?);
    let color = |&quaternion: &[f64; 4]| orientation_color(quaternion, layout.grid.dimensions() - 1).map(|x| 255.0 * x);
    let by_id: Vec<[f64; 3]> = quaternions.as_chunks().0.iter().map(color).collect();
    let color = |id: f64| by_id.get(id as usize).copied().filter(|_| id > 0.0).unwrap_or(WHITE.map(f64::from));
    let colors = plane.read_as(GRAIN, frame, color)?.0;
    let has_boundaries = layout.fields.iter().any(|name| name == BOUNDARY);
    let shades = if has_boundaries { plane.read(BOUNDARY, frame)?.0 } else { vec![0.0; colors.len()] };
    // The square keeps the line thinner than the interface.
    let darkened =
        |(color, shade): ([f64; 3], f64)| color.map(|channel| (channel * (1.0 - 3.0 * shade * shade) + 0.5) as u8);
    Ok(colors.into_iter().zip(shades).map(darkened).collect())
}

/// What the primary colours of [`by_orientation`] mean.
pub(super) fn corners() -> Vec<(String, Color)> {
    vec![("[001]".into(), [255, 0, 0]), ("[101]".into(), [0, 255, 0]), ("[111]".into(), [0, 0, 255])]
}
