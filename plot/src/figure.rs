//! Panels laid out in rows under one heading.

use crate::axes::{ABOVE, BELOW, TITLE};
use crate::canvas::{Anchor, Canvas, Rect};
use crate::colors::MUTED;

const HEADING_HEIGHT: f64 = 34.0;
/// About what an image leaves for its axis and its key.
const BESIDE: f64 = 170.0;

pub trait Panel {
    /// The width of its data over their height, if that is fixed.
    fn aspect(&self) -> Option<f64> {
        None
    }

    fn draw(&self, canvas: &mut Canvas, rect: Rect);
}

pub struct Figure {
    pub heading: String,
    pub panels: Vec<Box<dyn Panel>>,
}

impl Figure {
    /// Draws it `width` pixels wide, or as wide as suits its panels.
    pub fn draw(&self, width: Option<usize>) -> Canvas {
        let count = self.panels.len().max(1);
        // Images of one output have one shape, and the other panels follow them.
        let aspect = self.panels.iter().find_map(|panel| panel.aspect());
        let (most_columns, natural_width) = match aspect {
            _ if count == 1 => (1, if aspect.is_some_and(|aspect| aspect > 2.0) { 1100.0 } else { 800.0 }),
            Some(wide) if wide > 2.0 => (if count > 3 { 2 } else { 1 }, 860.0),
            Some(tall) if tall < 0.6 => (4, 440.0),
            _ => (if count == 4 { 2 } else { 3 }, 560.0),
        };
        let columns = count.div_ceil(count.div_ceil(most_columns));
        let panel_width = width.map_or(natural_width, |width| (width as f64 / columns as f64).floor());
        let height_of = |panel: &dyn Panel| match panel.aspect() {
            Some(aspect) => ((panel_width - BESIDE).max(40.0) / aspect).min(panel_width * 1.1) + ABOVE + BELOW,
            None => (0.6 * panel_width).min(230.0 + 0.25 * panel_width).max(ABOVE + BELOW + 150.0),
        };
        let rows = || self.panels.chunks(columns);
        let heights: Vec<_> =
            rows().map(|row| row.iter().map(|panel| height_of(&**panel)).fold(0.0, f64::max).ceil()).collect();

        let width = width.unwrap_or(columns * panel_width as usize);
        let mut canvas = Canvas::new(width, (HEADING_HEIGHT + heights.iter().sum::<f64>()) as usize);
        canvas.text(&TITLE.fit(&self.heading, width as f64 - 24.0), [12.0, 18.0], Anchor::Start, TITLE, MUTED);
        let mut top = HEADING_HEIGHT;
        for (row, height) in rows().zip(heights) {
            for (column, panel) in row.iter().enumerate() {
                panel.draw(&mut canvas, Rect { left: column as f64 * panel_width, top, width: panel_width, height });
            }
            top += height;
        }
        canvas
    }
}
