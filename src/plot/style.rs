//! How the values of a field become colours, heights and contours.

use sim_plot::colors::{Color, ColorMap, ColorScale, SOLID};
use sim_plot::{Contours, Interval, Scale};
use sim_store::Output;

use super::plane::Plane;
use crate::Result;

/// Rounding noise would otherwise take most of a logarithmic colour bar.
const MOST_DECADES: f64 = 6.0;
/// The dataset by which `euler` marks the cells inside its bodies.
const BODIES: &str = "solid";

/// The range and the levels are places on the scale.
#[derive(Default)]
pub(crate) struct Style {
    pub map: Option<ColorMap>,
    pub scale: Scale,
    /// Replaces the range of every field.
    pub range: Option<Interval>,
    /// How many contours divide the range evenly.
    pub contours: usize,
    /// Where further contours lie.
    pub levels: Vec<f64>,
}

/// A plane of a field.
pub(crate) struct Reading {
    /// Each cell's place on the scale, which in a body is NaN.
    pub places: Vec<f64>,
    pub span: Interval,
    /// It is empty without bodies.
    is_solid: Vec<bool>,
}

impl Style {
    pub fn read(&self, output: &Output, plane: &Plane, dataset: &str, frame: usize) -> Result<Reading> {
        let ((values, span), layout) = (plane.read(dataset, frame)?, output.layout());
        let has_bodies = layout.provenance.model == "euler" && layout.fields.iter().any(|name| name == BODIES);
        let shares = if has_bodies && dataset != BODIES { plane.read(BODIES, frame)?.0 } else { Vec::new() };
        let is_solid: Vec<bool> = shares.into_iter().map(|share| share > 0.5).collect();
        let place = |(cell, value)| if is_solid.get(cell) == Some(&true) { f64::NAN } else { self.scale.place(value) };
        let places: Vec<f64> = values.into_iter().enumerate().map(place).collect();
        let is_plain = self.scale == Scale::Linear && !is_solid.contains(&true);
        Ok(Reading { span: if is_plain { span } else { Interval::around(places.iter().copied()) }, places, is_solid })
    }

    /// `span` is what other frames add to the reading's own.
    pub fn paint(&self, reading: Reading, span: Interval) -> (Vec<Color>, ColorScale, Contours) {
        let mut span = span.union(reading.span);
        if self.scale == Scale::Logarithmic && span != Interval::EMPTY {
            span.low = span.low.max(span.high - MOST_DECADES);
        }
        let key = ColorScale::new(span, self.map, self.range, self.scale);
        let mut colors = key.paint(&reading.places);
        colors.iter_mut().zip(reading.is_solid).filter(|(_, is_solid)| *is_solid).for_each(|(color, _)| *color = SOLID);
        let even =
            (1..=self.contours).map(|n| key.range.low + key.range.length() * n as f64 / (self.contours + 1) as f64);
        // The range of a constant field is made up, and its middle would trace the rounding.
        let is_constant = self.range.is_none() && span.drawable() != span;
        let levels = even.filter(|_| !is_constant).chain(self.levels.iter().copied()).collect();
        (colors, key, Contours { values: reading.places, levels })
    }
}
