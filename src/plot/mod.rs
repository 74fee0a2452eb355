//! Pictures of outputs: `sim plot`, and the preview that every run leaves. No display or system font is needed.
//!
//! This module chooses and reads what is shown, and `sim_plot` draws it.

pub(crate) mod alloy;
mod grains;
pub(crate) mod grid;
pub(crate) mod plane;
pub(crate) mod style;
pub(crate) mod subjects;

use std::path::Path;

use sim_fmm::Stage;
use sim_plot::colors::category;
use sim_plot::{Bars, EncodingError, Figure, Format, Interval, Lines, Panel, Scale, Series};
use sim_store::{Output, PREVIEW_FILE, Provenance};

use self::grid::Scene;
use self::plane::Plane;
use self::subjects::Subject;
use crate::fmm::output::Totals;
use crate::{Error, Result, fmm};

/// A preview has at most this many panels, of which diagnostics get at least a third if there are enough.
const PREVIEW_PANELS: usize = 6;

/// Draws the newest frame in a run's folder. The run has succeeded whether or not this does.
pub(crate) fn leave_preview(folder: &Path) {
    if sim_store::Folder::has_foreign_preview(folder) {
        return tracing::warn!("{} was not drawn by a run, so it is left alone", folder.join(PREVIEW_FILE).display());
    }
    let write = || -> Result<()> {
        let bytes = Format::QuickPng.encode(&preview(folder)?.draw(None))?;
        Ok(sim_store::write_whole(&folder.join(PREVIEW_FILE), &bytes)?)
    };
    if let Err(error) = write() {
        tracing::warn!("there is no {PREVIEW_FILE}: {}", error.message());
    }
}

/// Only a picture's name is accepted, so that a slip cannot overwrite data.
pub(crate) fn format_of(path: &Path) -> Result<Format> {
    Format::of(path).ok_or_else(|| Error::Usage(format!("the picture {} must be named .png or .gif", path.display())))
}

/// Draws one line through some points, on a scale that includes zero.
pub(crate) fn write_line(path: &Path, heading: &str, [across, up]: [&str; 2], points: &[(f64, f64)]) -> Result<()> {
    let (positions, values): (_, Vec<_>) = points.iter().copied().unzip();
    let range = Interval::around(values.iter().copied().chain([0.0])).padded();
    let series = vec![Series { name: up.into(), color: category(0), values }];
    let line = Lines {
        title: up.into(),
        axis_name: across.into(),
        positions,
        series,
        range,
        scale: Scale::Linear,
        cursor: None,
    };
    let figure = Figure { heading: heading.into(), panels: vec![Box::new(line)] };
    Ok(sim_store::write_whole(path, &format_of(path)?.encode(&figure.draw(None))?)?)
}

impl From<EncodingError> for Error {
    fn from(error: EncodingError) -> Self {
        Self::Failed(format!("cannot encode the picture: {error}"))
    }
}

fn preview(path: &Path) -> Result<Figure> {
    if let Some(figure) = fmm_figure(path)? {
        return Ok(figure);
    }
    let output = Output::open(path)?;
    let (layout, frame) = (output.layout(), output.times().len() - 1);
    let (mut fields, mut diagnostics) = (Subject::fields(layout, &[])?, Subject::diagnostics(layout, &[])?);
    fields.truncate(PREVIEW_PANELS - diagnostics.len().min(PREVIEW_PANELS / 3));
    diagnostics.truncate(PREVIEW_PANELS - fields.len());
    let diagnostics =
        diagnostics.iter().map(|subject| grid::history(&output, subject, Scale::Linear)).collect::<Result<_>>()?;
    let planes = vec![Plane::new(&output, None, frame)?];
    Scene { output: &output, planes, fields, diagnostics, style: Default::default(), spans: Vec::new() }.figure(frame)
}

/// The costs and seconds of each stage, if the output is an FMM's.
pub(crate) fn fmm_figure(path: &Path) -> Result<Option<Figure>> {
    let file = Output::open_file(path)?;
    if Provenance::read(&file)?.model != fmm::NAME {
        return Ok(None);
    }
    let Totals { translation, costs, predicted, measured } = Totals::read(&file)?;
    let series = |index, name: &str, values| Series { name: name.into(), color: category(index), values };
    let bars = |title: String, axis_name: &str, series| -> Box<dyn Panel> {
        Box::new(Bars { title, axis_name: axis_name.into(), groups: Stage::ALL.map(Stage::name).into(), series })
    };
    let mut panels =
        vec![bars(format!("{translation} cost of each stage"), "operations", vec![series(0, "cost", costs)])];
    let seconds =
        [predicted.map(|values| series(1, "predicted", values)), measured.map(|values| series(2, "measured", values))];
    let seconds: Vec<_> = seconds.into_iter().flatten().collect();
    if !seconds.is_empty() {
        let kinds: Vec<_> = seconds.iter().map(|series| series.name.as_str()).collect();
        panels.push(bars(format!("{} time", kinds.join(" and ")), "seconds", seconds));
    }
    let (boxes, leaf_size) =
        (file.shape("boxes/level")?.iter().product::<usize>(), file.number::<u64>("/", "max_particles_in_box")?);
    Ok(Some(Figure { heading: format!("fmm,  boxes: {boxes},  max_particles_in_box = {leaf_size}"), panels }))
}
