//! Pixels, and the few things that are drawn on them. The font is part of the program.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ops::Range;
use std::sync::LazyLock;

use ab_glyph::{Font, FontRef, ScaleFont};

use crate::colors::{Color, WHITE};

/// Pixels from the left and from the top.
pub type Point = [f64; 2];

static FONT: LazyLock<FontRef<'static>> =
    LazyLock::new(|| FontRef::try_from_slice(dejavu::sans::regular()).expect("the built-in font is valid"));

#[derive(Clone, Copy, Debug)]
pub struct Rect {
    pub left: f64,
    pub top: f64,
    pub width: f64,
    pub height: f64,
}

impl Rect {
    pub fn right(&self) -> f64 {
        self.left + self.width
    }

    pub fn bottom(&self) -> f64 {
        self.top + self.height
    }

    pub fn center(&self) -> Point {
        [self.left + 0.5 * self.width, self.top + 0.5 * self.height]
    }

    pub fn inset(&self, [left, top, right, bottom]: [f64; 4]) -> Self {
        let (width, height) = (self.width - left - right, self.height - top - bottom);
        Self { left: self.left + left, top: self.top + top, width: width.max(1.0), height: height.max(1.0) }
    }

    /// The columns and the rows whose centres lie inside.
    pub fn pixels(&self) -> [Range<i64>; 2] {
        [[self.left, self.right()], [self.top, self.bottom()]].map(|[from, to]| from.round() as i64..to.round() as i64)
    }
}

/// Which point of a text is given. Across the line it is always the middle.
#[derive(Clone, Copy, PartialEq)]
pub enum Anchor {
    Start,
    Middle,
    End,
    /// The middle of a text that runs upwards.
    Upright,
}

/// The height of a line of text in pixels.
#[derive(Clone, Copy)]
pub struct TextSize(pub u8);

impl TextSize {
    pub fn width(self, text: &str) -> f64 {
        text.chars().map(|letter| self.advance(letter)).sum()
    }

    /// The text, cut short if it is wider than this.
    pub fn fit(self, text: &str, width: f64) -> String {
        if self.width(text) <= width {
            return text.into();
        }
        let mut left = width - self.advance('…');
        let fits = |&letter: &char| {
            left -= self.advance(letter);
            left >= 0.0
        };
        text.chars().take_while(fits).chain(['…']).collect()
    }

    fn advance(self, letter: char) -> f64 {
        FONT.as_scaled(f32::from(self.0)).h_advance(FONT.glyph_id(letter)).into()
    }
}

/// The pixels of a letter from its place on the baseline, with how much of each it covers.
type Shape = Vec<([i64; 2], f32)>;

/// Letters are placed to a quarter of a pixel.
const PHASES: f64 = 4.0;

thread_local! {
    static SHAPES: RefCell<HashMap<(char, u8, u8), Shape>> = RefCell::default();
}

fn shape(letter: char, size: TextSize, phase: u8) -> Shape {
    let glyph =
        FONT.glyph_id(letter).with_scale_and_position(f32::from(size.0), (f32::from(phase) / PHASES as f32, 0.0));
    let mut pixels = Vec::new();
    if let Some(outline) = FONT.outline_glyph(glyph) {
        let corner = outline.px_bounds().min;
        outline
            .draw(|x, y, cover| pixels.push(([corner.x as i64 + i64::from(x), corner.y as i64 + i64::from(y)], cover)));
    }
    pixels
}

pub struct Canvas {
    pub width: usize,
    pub height: usize,
    pub pixels: Vec<Color>,
}

impl Canvas {
    pub fn new(width: usize, height: usize) -> Self {
        Self { width, height, pixels: vec![WHITE; width * height] }
    }

    fn pixel(&mut self, [x, y]: [i64; 2]) -> Option<&mut Color> {
        let inside = (0..self.width as i64).contains(&x) && (0..self.height as i64).contains(&y);
        inside.then(|| &mut self.pixels[y as usize * self.width + x as usize])
    }

    pub fn set(&mut self, at: [i64; 2], color: Color) {
        if let Some(pixel) = self.pixel(at) {
            *pixel = color;
        }
    }

    fn blend(&mut self, at: [i64; 2], color: Color, cover: f32) {
        if let Some(pixel) = self.pixel(at) {
            let mixed =
                |old: u8, new: u8| (f32::from(old) + cover.min(1.0) * (f32::from(new) - f32::from(old)) + 0.5) as u8;
            *pixel = std::array::from_fn(|channel| mixed(pixel[channel], color[channel]));
        }
    }

    pub fn fill(&mut self, rect: Rect, color: Color) {
        let [columns, rows] = rect.pixels();
        rows.for_each(|y| columns.clone().for_each(|x| self.set([x, y], color)));
    }

    /// A crisp horizontal or vertical line.
    pub fn rule(&mut self, from: Point, to: Point, color: Color) {
        let [left, top] = [0, 1].map(|axis| from[axis].min(to[axis]).floor());
        let [right, bottom] = [0, 1].map(|axis| from[axis].max(to[axis]).floor());
        self.fill(Rect { left, top, width: right - left + 1.0, height: bottom - top + 1.0 }, color);
    }

    /// A line just outside a rectangle.
    pub fn frame(&mut self, rect: Rect, color: Color) {
        let (left, top, right, bottom) = (rect.left - 0.5, rect.top - 0.5, rect.right() + 0.5, rect.bottom() + 0.5);
        let corners = [[left, top], [right, top], [right, bottom], [left, bottom], [left, top]];
        corners.windows(2).for_each(|side| self.rule(side[0], side[1], color));
    }

    /// A smooth line along the segments, clipped to a rectangle.
    pub fn stroke(&mut self, segments: &[[Point; 2]], thickness: f64, clip: Rect, color: Color) {
        let [columns, rows] = clip.pixels();
        let width = (columns.end - columns.start) as usize;
        // Segments overlap where they join, so each pixel takes the most that any of them covers.
        let mut covers = vec![0.0_f32; width * (rows.end - rows.start) as usize];
        let reach = 0.5 * thickness + 0.5;
        for &[from, to] in segments {
            let span = |axis: usize, limits: &Range<i64>| {
                let (low, high) = (from[axis].min(to[axis]) - reach, from[axis].max(to[axis]) + reach);
                (low as i64).max(limits.start)..(high.ceil() as i64).min(limits.end)
            };
            for y in span(1, &rows) {
                for x in span(0, &columns) {
                    let cover = &mut covers[(y - rows.start) as usize * width + (x - columns.start) as usize];
                    *cover = cover.max((reach - distance([x as f64 + 0.5, y as f64 + 0.5], from, to)) as f32);
                }
            }
        }
        for (index, &cover) in covers.iter().enumerate().filter(|(_, cover)| **cover > 0.0) {
            self.blend([columns.start + (index % width) as i64, rows.start + (index / width) as i64], color, cover);
        }
    }

    /// Fills the pixels whose centres lie in a triangle.
    pub fn triangle(&mut self, corners: [Point; 3], color: Color) {
        let span = |axis: usize, size: usize| {
            let [a, b, c] = corners.map(|corner| corner[axis] - 0.5);
            (a.min(b).min(c).ceil() as i64).max(0)..=(a.max(b).max(c).floor() as i64).min(size as i64)
        };
        for y in span(1, self.height) {
            for x in span(0, self.width) {
                let side = |first: usize| {
                    let (a, b) = (corners[first], corners[(first + 1) % 3]);
                    (b[0] - a[0]) * (y as f64 + 0.5 - a[1]) - (b[1] - a[1]) * (x as f64 + 0.5 - a[0])
                };
                let sides = [0, 1, 2].map(side);
                if sides.iter().all(|&side| side >= -1e-9) || sides.iter().all(|&side| side <= 1e-9) {
                    self.set([x, y], color);
                }
            }
        }
    }

    pub fn text(&mut self, text: &str, at: Point, anchor: Anchor, size: TextSize, color: Color) {
        let upright = anchor == Anchor::Upright;
        let mut along = match anchor {
            Anchor::Start => at[0],
            Anchor::Middle => at[0] - 0.5 * size.width(text),
            Anchor::End => at[0] - size.width(text),
            Anchor::Upright => -at[1] - 0.5 * size.width(text),
        };
        let baseline = (at[usize::from(!upright)] + 0.31 * f64::from(size.0)).round() as i64;
        SHAPES.with_borrow_mut(|shapes| {
            for letter in text.chars() {
                let (start, phase) = (along.floor() as i64, ((along - along.floor()) * PHASES) as u8);
                for &([x, y], cover) in
                    &*shapes.entry((letter, size.0, phase)).or_insert_with(|| shape(letter, size, phase))
                {
                    self.blend(
                        if upright { [baseline + y, -start - x] } else { [start + x, baseline + y] },
                        color,
                        cover,
                    );
                }
                along += size.advance(letter);
            }
        });
    }
}

/// From a point to a segment.
fn distance(point: Point, from: Point, to: Point) -> f64 {
    let ([dx, dy], [px, py]) = ([to[0] - from[0], to[1] - from[1]], [point[0] - from[0], point[1] - from[1]]);
    let share = ((px * dx + py * dy) / (dx * dx + dy * dy).max(1e-12)).clamp(0.0, 1.0);
    ((px - share * dx).powi(2) + (py - share * dy).powi(2)).sqrt()
}
