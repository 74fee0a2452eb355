//! Panels that show a plane of cells in colour.

use std::ops::Range;

use crate::axes::{ABOVE, Axes, BELOW, Interval, LABEL, Legend, Scale, TICK};
use crate::canvas::{Anchor, Canvas, Rect};
use crate::colors::{Color, ColorScale, INK};
use crate::contours::Contours;
use crate::figure::Panel;

/// Lengths keep their proportions, unless the picture would be thinner than this.
const MAX_ASPECT: f64 = 8.0;
const BAR_WIDTH: f64 = 16.0;
const BAR_GAP: f64 = 14.0;

/// Where the cells lie.
#[derive(Clone)]
pub enum Mesh {
    Uniform([Interval; 2]),
    /// Their corners, row after row.
    Curved(Vec<[f64; 2]>),
}

impl Mesh {
    fn ranges(&self) -> [Interval; 2] {
        match self {
            Self::Uniform(ranges) => ranges.map(Interval::drawable),
            Self::Curved(nodes) => [0, 1].map(|axis| Interval::around(nodes.iter().map(|node| node[axis])).drawable()),
        }
    }
}

/// What the colours mean.
pub enum Key {
    Scale(ColorScale),
    Legend(Legend),
}

pub struct Image {
    pub title: String,
    pub axis_names: [&'static str; 2],
    pub mesh: Mesh,
    pub cells: [usize; 2],
    /// Row after row, from the bottom.
    pub colors: Vec<Color>,
    pub key: Key,
    /// They need a key that is a scale.
    pub contours: Contours,
}

impl Panel for Image {
    fn aspect(&self) -> Option<f64> {
        let [across, up] = self.mesh.ranges();
        Some((across.length() / up.length()).clamp(1.0 / MAX_ASPECT, MAX_ASPECT))
    }

    fn draw(&self, canvas: &mut Canvas, rect: Rect) {
        let (ranges, aspect) = (self.mesh.ranges(), self.aspect().unwrap_or(1.0));
        let tallest = rect.height - ABOVE - BELOW;
        // The same margins for most panels make their pictures equally large, and keep an animation still.
        let left = ranges[1].label_width(Scale::Linear, tallest).max(30.0) + 36.0;
        let right = match &self.key {
            Key::Scale(scale) => BAR_GAP + BAR_WIDTH + TICK + 12.0 + scale.range.label_width(scale.scale, tallest),
            Key::Legend(legend) => legend.width() + 4.0,
        };
        let room = rect.inset([left, ABOVE, right.max(104.0), BELOW]);
        let (width, height) =
            (room.width.min(room.height * aspect).round(), room.height.min(room.width / aspect).round());
        let [left, top] = [room.center()[0] - 0.5 * width, room.center()[1] - 0.5 * height].map(f64::round);
        let axes = Axes { area: Rect { left, top, width, height }, ranges, scale: Scale::Linear };

        match &self.mesh {
            Mesh::Uniform(_) => self.draw_uniform(canvas, axes.area),
            Mesh::Curved(nodes) => self.draw_curved(canvas, &axes, nodes),
        }
        if let Key::Scale(scale) = &self.key {
            for &level in &self.contours.levels {
                let segments = self.contours.segments(level, self.cells[0], |cell| axes.place(self.centre(cell)));
                canvas.stroke(&segments, 0.8, axes.area, scale.contrast(level));
            }
        }
        axes.draw(canvas, self.axis_names);
        axes.draw_title(canvas, &self.title, rect.width);
        match &self.key {
            Key::Scale(scale) => draw_color_bar(canvas, scale, axes.area),
            Key::Legend(legend) => legend.draw(canvas, [axes.area.right(), top], rect.bottom() - top - 4.0),
        }
    }
}

impl Image {
    /// The numbers of a cell's corners in a curved mesh, going round it.
    fn corners(&self, cell: usize) -> [usize; 4] {
        let (first, row) = (cell + cell / self.cells[0], self.cells[0] + 1);
        [first, first + 1, first + row + 1, first + row]
    }

    fn centre(&self, cell: usize) -> [f64; 2] {
        let index = [cell % self.cells[0], cell / self.cells[0]];
        [0, 1].map(|axis| match &self.mesh {
            Mesh::Uniform(ranges) => {
                ranges[axis].low + ranges[axis].length() * (index[axis] as f64 + 0.5) / self.cells[axis] as f64
            }
            Mesh::Curved(nodes) => self.corners(cell).iter().map(|&node| 0.25 * nodes[node][axis]).sum(),
        })
    }

    /// Each pixel shows the mean of the cells whose centres it holds, or else the cell that it lies in.
    fn draw_uniform(&self, canvas: &mut Canvas, area: Rect) {
        let cells_of = |pixels: f64, cells: usize| -> Vec<Range<usize>> {
            let cell = |pixel: f64| (pixel * cells as f64 / pixels).max(0.0);
            let covered = |pixel: f64| match cell(pixel).round() as usize..cell(pixel + 1.0).round() as usize {
                several if cells as f64 > pixels && !several.is_empty() => several,
                _ => cell(pixel + 0.5) as usize..cell(pixel + 0.5) as usize + 1,
            };
            (0..pixels as usize).map(|pixel| covered(pixel as f64)).collect()
        };
        let columns = cells_of(area.width, self.cells[0]);
        for (y, rows) in (area.top as i64..).zip(cells_of(area.height, self.cells[1]).into_iter().rev()) {
            for (x, columns) in (area.left as i64..).zip(&columns) {
                let mut sum = [0; 3];
                for color in rows.clone().flat_map(|row| &self.colors[row * self.cells[0]..][columns.clone()]) {
                    (0..3).for_each(|channel| sum[channel] += u32::from(color[channel]));
                }
                canvas.set([x, y], sum.map(|sum| (sum / (rows.len() * columns.len()) as u32) as u8));
            }
        }
    }

    fn draw_curved(&self, canvas: &mut Canvas, axes: &Axes, nodes: &[[f64; 2]]) {
        let placed: Vec<_> = nodes.iter().map(|&node| axes.place(node)).collect();
        for (cell, &color) in self.colors.iter().enumerate() {
            let [a, b, c, d] = self.corners(cell).map(|node| placed[node]);
            canvas.triangle([a, b, c], color);
            canvas.triangle([a, c, d], color);
        }
    }
}

fn draw_color_bar(canvas: &mut Canvas, scale: &ColorScale, beside: Rect) {
    let bar = Rect { left: beside.right() + BAR_GAP, width: BAR_WIDTH, ..beside };
    for row in 0..bar.height as usize {
        let color = scale.at(1.0 - (row as f64 + 0.5) / bar.height);
        canvas.fill(Rect { top: bar.top + row as f64, height: 1.0, ..bar }, color);
    }
    canvas.frame(bar, INK);
    for (value, label) in scale.range.upright_ticks(scale.scale, bar.height) {
        let y = bar.bottom() - bar.height * scale.range.share(value);
        canvas.rule([bar.right(), y], [bar.right() + TICK, y], INK);
        canvas.text(&label, [bar.right() + TICK + 4.0, y], Anchor::Start, LABEL, INK);
    }
}
