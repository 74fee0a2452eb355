//! The drawing behind `sim plot` and previews. It knows nothing of outputs, and is internal to `sim`.
//!
//! A figure of panels is drawn on a canvas, which is then encoded. The font, DejaVu Sans, is part of the program.
#![allow(missing_docs, reason = "nothing here is offered to users")]

mod axes;
mod canvas;
mod charts;
#[doc(hidden)]
pub mod colors;
mod contours;
mod diagram;
mod encode;
mod figure;
mod image;

#[doc(hidden)]
pub use {
    axes::{Interval, Legend, Scale},
    canvas::Canvas,
    charts::{Bars, Lines, Series},
    contours::Contours,
    diagram::{Diagram, Tie},
    encode::{Animation, EncodingError, Format},
    figure::{Figure, Panel},
    image::{Image, Key, Mesh},
};
