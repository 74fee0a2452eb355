//! A binary phase diagram, drawn from its tie lines.

use crate::axes::{ABOVE, Axes, BELOW, Interval, Legend, Scale};
use crate::canvas::{Canvas, Rect};
use crate::colors::{Color, INK, MELT, MUTED};
use crate::figure::Panel;

/// Two phases in equilibrium.
pub struct Tie {
    pub temperature: f64,
    /// Each phase's place in the legend, and its composition.
    pub ends: [(usize, f64); 2],
}

pub struct Diagram {
    pub title: String,
    pub axis_names: [String; 2],
    pub ranges: [Interval; 2],
    pub phases: Vec<(String, Color)>,
    /// At temperatures this far apart.
    pub spacing: f64,
    pub ties: Vec<Tie>,
    /// Marks one composition.
    pub cursor: f64,
}

impl Diagram {
    /// The nearest tie of the same two phases, so many temperatures higher.
    fn continuation(&self, tie: &Tie, rows: f64) -> Option<&Tie> {
        let is_next = |next: &&Tie| {
            ((next.temperature - tie.temperature) / self.spacing - rows).abs() < 0.5
                && next.ends.map(|(phase, _)| phase) == tie.ends.map(|(phase, _)| phase)
        };
        let distance = |next: &Tie| (0..2).map(|end| (next.ends[end].1 - tie.ends[end].1).abs()).sum::<f64>();
        self.ties.iter().filter(is_next).min_by(|a, b| distance(a).total_cmp(&distance(b)))
    }
}

impl Panel for Diagram {
    fn draw(&self, canvas: &mut Canvas, rect: Rect) {
        let legend = Legend(self.phases.clone());
        let left = self.ranges[1].label_width(Scale::Linear, rect.height - ABOVE - BELOW) + 42.0;
        let axes = Axes {
            area: rect.inset([left, ABOVE, legend.width() + 12.0, BELOW]),
            ranges: self.ranges,
            scale: Scale::Linear,
        };
        let place = |tie: &Tie, end: usize| axes.place([tie.ends[end].1, tie.temperature]);
        let thickness = 1.0 + axes.area.height * self.spacing / self.ranges[1].length();
        let spans: Vec<_> = self.ties.iter().map(|tie| [place(tie, 0), place(tie, 1)]).collect();
        canvas.stroke(&spans, thickness, axes.area, MELT);
        for tie in &self.ties {
            let [below, above] = [-1.0, 1.0].map(|rows| self.continuation(tie, rows));
            let is_inside = (self.ranges[1].share(tie.temperature) - 0.5).abs() < 0.49;
            // Where a field ends with some width, three phases meet.
            if is_inside
                && (below.is_none() || above.is_none())
                && self.ranges[0].share(tie.ends[1].1 - tie.ends[0].1) > 0.1
            {
                canvas.stroke(&[[place(tie, 0), place(tie, 1)]], 1.5, axes.area, MUTED);
            }
            for (end, &(phase, _)) in tie.ends.iter().enumerate() {
                canvas.stroke(
                    &[[place(tie, end), place(above.unwrap_or(tie), end)]],
                    2.0,
                    axes.area,
                    self.phases[phase].1,
                );
            }
        }
        let [x, _] = axes.place([self.cursor, 0.0]);
        canvas.rule([x, axes.area.top], [x, axes.area.bottom()], INK);
        axes.draw(canvas, self.axis_names.each_ref().map(String::as_str));
        axes.draw_title(canvas, &self.title, rect.width);
        legend.draw(canvas, [axes.area.right(), axes.area.top], axes.area.height);
    }
}
