//! Pictures of outputs: `sim plot`, and the preview that every run leaves. No display or system font is needed.
//!
//! An output becomes a [`Figure`] of panels, which is drawn on a canvas and then encoded.

mod axes;
mod canvas;
mod charts;
mod colors;
mod command;
mod encode;
mod figure;
mod grid;
mod image;
mod plane;
mod subjects;

use std::path::Path;

use sim_fmm::Stage;
use sim_store::{Output, PREVIEW_FILE, Provenance, Reader};

use self::charts::{Bars, Series};
pub(crate) use self::command::Args;
use self::figure::{Figure, Panel};
use self::grid::Scene;
use self::plane::Plane;
use self::subjects::Subject;
use crate::fmm::output::Totals;
use crate::{Result, fmm};

/// A preview has at most this many panels, of which diagnostics get at least a third if there are enough.
const PREVIEW_PANELS: usize = 6;

/// Draws the newest frame in a run's folder. The run has succeeded whether or not this does.
pub(crate) fn leave_preview(folder: &Path) {
    let write = || -> Result<()> {
        let bytes = encode::quick_png(&preview(folder)?.draw(None))?;
        Ok(sim_store::write_whole(&folder.join(PREVIEW_FILE), &bytes)?)
    };
    if let Err(error) = write() {
        tracing::warn!("there is no {PREVIEW_FILE}\n{error}");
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
    let diagnostics = diagnostics.iter().map(|subject| grid::history(&output, subject)).collect::<Result<_>>()?;
    let planes = vec![Plane::new(&output, None, frame)?];
    Scene { output: &output, planes, fields, diagnostics, map: None, range: None, spans: Vec::new() }.figure(frame)
}

/// The costs and seconds of each stage, if the output is an FMM's.
fn fmm_figure(path: &Path) -> Result<Option<Figure>> {
    let file = Reader::open(Output::locate(path))?;
    if Provenance::read(&file)?.model != fmm::NAME {
        return Ok(None);
    }
    let Totals { translation, costs, predicted, measured } = Totals::read(&file)?;
    let series = |index, name: &str, values| Series { name: name.into(), color: colors::category(index), values };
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
