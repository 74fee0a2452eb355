//! The pictures of `sim alloy`.

use std::path::Path;

use sim_calphad::ScheilPoint;
use sim_models::RealAlloy;
use sim_plot::colors::category;
use sim_plot::{Diagram, Figure, Interval, Lines, Panel, Scale, Series, Tie};

use super::format_of;
use crate::{Error, Result};

/// The temperatures at which the phase diagram is worked out: about one for each row of pixels.
const ISOTHERMS: u32 = 300;

/// Draws the Scheil curve, and for a binary the phase diagram.
pub(crate) fn write(path: &Path, heading: &str, alloy: &RealAlloy, scheil: &[ScheilPoint]) -> Result<()> {
    let mut points: Vec<_> = scheil.iter().map(|point| (1.0 - point.melt_fraction, point.temperature)).collect();
    let range = Interval::around(points.iter().map(|&(_, temperature)| temperature));
    // A path that ends by itself does so at a eutectic, where the rest freezes.
    points.extend((range.low > alloy.lowest_temperature() + 1.0).then_some((1.0, range.low)));
    let (positions, values) = points.into_iter().unzip();
    let mut panels: Vec<Box<dyn Panel>> = vec![Box::new(Lines {
        title: "Scheil curve: temperature in K".into(),
        axis_name: "solid fraction".into(),
        positions,
        series: vec![Series { name: String::new(), color: category(0), values }],
        range: Interval { low: range.low - 1.0, high: range.high + 1.0 }.padded(),
        scale: Scale::Linear,
        cursor: None,
    })];
    if let [solute] = &alloy.components[..] {
        panels.push(Box::new(diagram(alloy, solute, range).map_err(|error| Error::Failed(error.to_string()))?));
    }
    let figure = Figure { heading: heading.into(), panels };
    Ok(sim_store::write_whole(path, &format_of(path)?.encode(&figure.draw(Some(700 * figure.panels.len())))?)?)
}

/// It spans the `freezing` range with room around it, and the melting points of both sides if they can be found.
fn diagram(alloy: &RealAlloy, solute: &str, freezing: Interval) -> sim_calphad::Result<Diagram> {
    let melting = [1e-6, 1.0 - 1e-6].map(|c| alloy.system.liquidus(alloy.phases.len() - 1, &[c]));
    let known = freezing.union(Interval::around(melting.iter().flatten().map(|liquidus| liquidus.temperature)));
    let range = Interval { low: 0.8 * known.low, high: 1.04 * known.high };
    let spacing = range.length() / f64::from(ISOTHERMS);
    let temperatures: Vec<f64> = (0..=ISOTHERMS).map(|row| range.low + f64::from(row) * spacing).collect();
    let ties = alloy.system.phase_diagram(&temperatures)?.into_iter();
    let ties = ties.map(|tie| Tie {
        temperature: tie.temperature,
        ends: [0, 1].map(|end| (tie.phases[end], tie.compositions[end])),
    });
    Ok(Diagram {
        title: "phase diagram".into(),
        axis_names: [format!("mole fraction of {solute}"), "temperature in K".into()],
        ranges: [Interval { low: 0.0, high: 1.0 }, range],
        phases: alloy.phases.iter().enumerate().map(|(number, name)| (name.clone(), category(number))).collect(),
        spacing,
        ties: ties.collect(),
        cursor: alloy.nominal[0],
    })
}
