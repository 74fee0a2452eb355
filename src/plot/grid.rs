//! Figures of a grid model's frames.

use sim_plot::colors::{Color, WHITE};
use sim_plot::{Contours, Figure, Image, Interval, Key, Legend, Lines, Panel, Scale, Series};
use sim_store::Output;

use super::grains;
use super::plane::Plane;
use super::style::Style;
use super::subjects::{Kind, Subject};
use crate::Result;
use crate::units::number;

/// What is drawn of each frame.
pub(crate) struct Scene<'a> {
    pub output: &'a Output,
    pub planes: Vec<Plane<'a>>,
    pub fields: Vec<Subject>,
    pub diagnostics: Vec<Lines>,
    pub style: Style,
    /// What the values of each field span in all frames of an animation; empty for a single picture.
    pub spans: Vec<Interval>,
}

impl Scene<'_> {
    /// Gives the fields one scale for all these frames.
    pub fn hold_scales(&mut self, frames: &[usize]) -> Result<()> {
        self.spans = vec![Interval::EMPTY; self.fields.len()];
        let is_scaled = |subject: &Subject| self.style.range.is_none() && subject.kind == Kind::Scale;
        for (subject, span) in self.fields.iter().zip(&mut self.spans).filter(|(subject, _)| is_scaled(subject)) {
            for (plane, &frame) in self.planes.iter().flat_map(|plane| frames.iter().map(move |frame| (plane, frame))) {
                *span = span.union(self.style.read(self.output, plane, &subject.members[0].dataset, frame)?.span);
            }
        }
        Ok(())
    }

    pub fn figure(&self, frame: usize) -> Result<Figure> {
        let mut panels: Vec<Box<dyn Panel>> = Vec::new();
        for plane in &self.planes {
            for (index, subject) in self.fields.iter().enumerate() {
                let span = self.spans.get(index).copied().unwrap_or(Interval::EMPTY);
                panels.push(match self.output.layout().grid.dimensions() {
                    1 => Box::new(self.profile(plane, subject, frame, span)?),
                    _ => Box::new(self.image(plane, subject, frame, span)?),
                });
            }
        }
        let (times, model) = (self.output.times(), &self.output.layout().provenance.model);
        let cursor =
            (!self.fields.is_empty() && (!self.spans.is_empty() || frame + 1 < times.len())).then(|| times[frame]);
        panels
            .extend(self.diagnostics.iter().map(|lines| Box::new(Lines { cursor, ..lines.clone() }) as Box<dyn Panel>));
        let moment = format!(",  t = {},  step {}", number(times[frame]), self.output.steps()[frame]);
        Ok(Figure { heading: format!("{model}{}", if self.fields.is_empty() { "" } else { &moment }), panels })
    }

    fn profile(&self, plane: &Plane, subject: &Subject, frame: usize, span: Interval) -> Result<Lines> {
        let series = series(subject, |dataset| Ok(self.style.read(self.output, plane, dataset, frame)?.places))?;
        let span = if subject.kind == Kind::Mixture && self.style.scale == Scale::Linear {
            Interval { low: 0.0, high: 1.0 }
        } else {
            span.union(span_of(&series))
        };
        Ok(Lines {
            title: subject.name.clone(),
            axis_name: "x".into(),
            positions: plane.positions(frame)?,
            range: self.style.range.unwrap_or(span.padded()),
            scale: self.style.scale,
            series,
            cursor: None,
        })
    }

    fn image(&self, plane: &Plane, subject: &Subject, frame: usize, span: Interval) -> Result<Image> {
        let (dataset, legend) = (&subject.members[0].dataset, |entries| Key::Legend(Legend(entries)));
        let mut contours = Contours::default();
        let (colors, key) = match subject.kind {
            Kind::Scale => {
                let (colors, scale, lines) =
                    self.style.paint(self.style.read(self.output, plane, dataset, frame)?, span);
                contours = lines;
                (colors, Key::Scale(scale))
            }
            Kind::Mixture => {
                let entries = subject.members.iter().map(|member| (member.label.clone(), member.area_color()));
                (mixture(plane, subject, frame)?, legend(entries.collect()))
            }
            Kind::Ids => (grains::by_id(plane, dataset, frame)?, legend(Vec::new())),
            Kind::Orientations => (grains::by_orientation(self.output, plane, frame)?, legend(grains::corners())),
        };
        let title = plane.place(frame).map_or(subject.name.clone(), |place| format!("{} at {place}", subject.name));
        Ok(Image {
            title,
            axis_names: plane.axis_names(),
            mesh: plane.mesh(frame)?,
            cells: plane.cells(),
            colors,
            key,
            contours,
        })
    }
}

/// Some diagnostics over time.
pub(crate) fn history(output: &Output, subject: &Subject, scale: Scale) -> Result<Lines> {
    let series = series(subject, |dataset| {
        Ok(output.diagnostic(dataset)?.into_iter().map(|value| scale.place(value)).collect())
    })?;
    let names_a_field = output.layout().fields.contains(&subject.name);
    Ok(Lines {
        title: format!("{}{}", subject.name, if names_a_field { " over time" } else { "" }),
        axis_name: "t".into(),
        positions: output.diagnostic("time")?,
        range: span_of(&series).padded(),
        scale,
        series,
        cursor: None,
    })
}

fn series(subject: &Subject, read: impl Fn(&str) -> Result<Vec<f64>>) -> Result<Vec<Series>> {
    let members = subject.members.iter();
    members
        .map(|member| Ok(Series { name: member.label.clone(), color: member.color, values: read(&member.dataset)? }))
        .collect()
}

fn span_of(series: &[Series]) -> Interval {
    Interval::around(series.iter().flat_map(|series| series.values.iter().copied()))
}

/// Each cell in the colours of its phases. Phases that were not written leave it white.
fn mixture(plane: &Plane, subject: &Subject, frame: usize) -> Result<Vec<Color>> {
    let mut mixed = vec![WHITE.map(f32::from); plane.cells().iter().product()];
    for member in &subject.members {
        let tint = member.area_color().map(|channel| f32::from(channel) - 255.0);
        for (mixed, share) in mixed.iter_mut().zip(plane.read(&member.dataset, frame)?.0) {
            (0..3).for_each(|channel| mixed[channel] += share as f32 * tint[channel]);
        }
    }
    Ok(mixed.into_iter().map(|color| color.map(|channel| (channel + 0.5) as u8)).collect())
}
