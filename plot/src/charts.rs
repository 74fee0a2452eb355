//! Panels of lines and of bars.

use crate::axes::{ABOVE, Axes, BELOW, Interval, LABEL, Legend, Scale};
use crate::canvas::{Anchor, Canvas, Point, Rect};
use crate::colors::{Color, INK, MUTED};
use crate::figure::Panel;

/// One line, or one bar of each group.
#[derive(Clone)]
pub struct Series {
    pub name: String,
    pub color: Color,
    pub values: Vec<f64>,
}

/// A single series is named by the panel's title.
fn legend(series: &[Series]) -> Legend {
    Legend(series.iter().filter(|_| series.len() > 1).map(|series| (series.name.clone(), series.color)).collect())
}

#[derive(Clone)]
pub struct Lines {
    pub title: String,
    pub axis_name: String,
    pub positions: Vec<f64>,
    pub series: Vec<Series>,
    pub range: Interval,
    pub scale: Scale,
    /// Marks one position.
    pub cursor: Option<f64>,
}

impl Panel for Lines {
    fn draw(&self, canvas: &mut Canvas, rect: Rect) {
        let legend = legend(&self.series);
        let left = self.range.label_width(self.scale, rect.height - ABOVE - BELOW) + 26.0;
        let area = rect.inset([left, ABOVE, legend.width().max(14.0) + 12.0, BELOW]);
        let axes = Axes {
            area,
            ranges: [Interval::around(self.positions.iter().copied()).drawable(), self.range],
            scale: self.scale,
        };
        axes.draw_grid(canvas);
        if let Some([x, _]) = self.cursor.map(|cursor| axes.place([cursor, 0.0])) {
            canvas.rule([x, area.top], [x, area.bottom()], MUTED);
        }
        for (index, Series { color, values, .. }) in self.series.iter().enumerate() {
            let points: Vec<_> = self.positions.iter().zip(values).map(|(&x, &y)| axes.place([x, y])).collect();
            let runs = points.split(|point| !point.iter().all(|coordinate| coordinate.is_finite()));
            let segments: Vec<_> = runs.flat_map(segments).collect();
            // A line that later ones would hide is drawn wider, so that its edges show.
            let is_close = |(a, b): (&f64, &f64)| (a - b).abs() * area.height < self.range.length();
            let hiding = self.series[index + 1..].iter().filter(|later| later.values.iter().zip(values).all(is_close));
            let thickness = if points.len() == 1 { 7.0 } else { 2.0 } + 3.0 * hiding.count().min(3) as f64;
            canvas.stroke(&segments, thickness, area, *color);
        }
        axes.draw(canvas, [&self.axis_name, ""]);
        axes.draw_title(canvas, &self.title, rect.width);
        legend.draw(canvas, [area.right(), area.top], area.height);
    }
}

/// Joins the points. Of those in one column of pixels only the ends and the extremes count, so no spike is lost.
fn segments(points: &[Point]) -> Vec<[Point; 2]> {
    let mut segments = Vec::new();
    let mut previous = None;
    for column in points.chunk_by(|a, b| a[0].floor() == b[0].floor()) {
        let (first, last) = (column[0], column[column.len() - 1]);
        let heights = Interval::around(column.iter().map(|point| point[1]));
        let middle = 0.5 * (first[0] + last[0]);
        segments.push([previous.replace(last).unwrap_or(first), first]);
        segments.push(if column.len() > 2 { [[middle, heights.low], [middle, heights.high]] } else { [first, last] });
    }
    segments
}

/// Groups of horizontal bars, each labelled with its share of its series.
pub struct Bars {
    pub title: String,
    pub axis_name: String,
    pub groups: Vec<&'static str>,
    pub series: Vec<Series>,
}

impl Panel for Bars {
    fn draw(&self, canvas: &mut Canvas, rect: Rect) {
        let legend = legend(&self.series);
        let left = self.groups.iter().map(|name| LABEL.width(name)).fold(0.0, f64::max).ceil() + 24.0;
        let area = rect.inset([left, ABOVE, 26.0, BELOW]);
        let longest = Interval::around(self.series.iter().flat_map(|series| series.values.iter().copied())).high;
        let across = Interval { low: 0.0, high: if longest > 0.0 { 1.22 * longest } else { 1.0 } }.drawable();
        let axes = Axes { area, ranges: [across, Interval::EMPTY], scale: Scale::Linear };
        let pitch = area.height / self.groups.len() as f64;
        let height = 0.8 * pitch / self.series.len() as f64;
        axes.draw_grid(canvas);
        for (group, name) in self.groups.iter().enumerate() {
            canvas.text(name, [area.left - 9.0, area.top + (group as f64 + 0.5) * pitch], Anchor::End, LABEL, INK);
        }
        for (index, Series { color, values, .. }) in self.series.iter().enumerate() {
            let total: f64 = values.iter().sum();
            for (group, &value) in values.iter().take(self.groups.len()).enumerate() {
                let top = area.top + (group as f64 + 0.1) * pitch + index as f64 * height;
                let bar =
                    Rect { left: area.left, top, width: area.width * across.share(value).clamp(0.0, 1.0), height };
                canvas.fill(bar, *color);
                let share = format!("{:.1}%", if total > 0.0 { 100.0 * value / total } else { 0.0 });
                canvas.text(&share, [bar.right() + 5.0, bar.center()[1]], Anchor::Start, LABEL, INK);
            }
        }
        axes.draw(canvas, [&self.axis_name, ""]);
        axes.draw_title(canvas, &self.title, rect.width);
        legend.draw(canvas, [area.right() - legend.width() - 10.0, area.bottom() - 52.0], 50.0);
    }
}
