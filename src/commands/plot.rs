//! `sim plot`.

use std::num::NonZero;
use std::path::PathBuf;

use serde_json::json;
use sim_plot::colors::ColorMap;
use sim_plot::{Animation, Format, Interval, Scale};
use sim_store::Output;

use super::Context;
use crate::plot::grid::{Scene, history};
use crate::plot::plane::{Plane, Slice};
use crate::plot::style::Style;
use crate::plot::subjects::Subject;
use crate::units::number;
use crate::{Error, Result, plot};

/// The most fields, and the most diagnostics, that are drawn without being named.
const DEFAULT_PANELS: usize = 12;
const MAX_PANELS: usize = 60;
/// An animation skips frames to stay this short, unless `--every` says otherwise.
const DEFAULT_FRAMES: usize = 200;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// An output file, or a run's folder
    #[arg(value_name = "FILE")]
    path: PathBuf,
    /// The picture to write, as .png or .gif [default: plot.png or plot.gif beside FILE]
    #[arg(long, short, value_name = "PICTURE")]
    out: Option<PathBuf>,
    /// The fields to draw; `phases` draws all phases in one panel [default: all]
    #[arg(long, visible_alias = "fields", value_name = "NAME", value_delimiter = ',')]
    field: Vec<String>,
    /// Draw diagnostics over time, all or the named ones, and only the fields that --field names
    #[arg(long, value_name = "NAME", num_args = 0..=1, value_delimiter = ',')]
    diagnostics: Option<Vec<String>>,
    /// The frame, counted from 0, or from the end if negative [default: -1]
    #[arg(long, value_name = "N", allow_negative_numbers = true, conflicts_with_all = ["time", "animate"])]
    frame: Option<i64>,
    /// The frame nearest to this time
    #[arg(long, value_name = "T", allow_negative_numbers = true, conflicts_with = "animate")]
    time: Option<f64>,
    /// Where to cut a 3D grid, as in z or z=12.5; may be repeated [default: the middle of y]
    #[arg(long, value_name = "AXIS[=POSITION]", value_parser = Slice::parse)]
    slice: Vec<Slice>,
    /// The values at the ends of the colour bar or the vertical axis [default: the least and greatest drawn]
    #[arg(long, value_name = "LOW,HIGH", allow_hyphen_values = true, value_parser = parse_range)]
    range: Option<Interval>,
    /// The colour map [default: viridis, or diverging for values on both sides of zero]
    #[arg(long, visible_alias = "colourmap", value_enum, ignore_case = true)]
    colormap: Option<ColorMap>,
    /// Draw the fields, and the diagnostics that --diagnostics asks for, on a logarithmic scale
    #[arg(long)]
    log: bool,
    /// Draw this many contour lines, evenly spaced on the colour bar [default without N: 20]
    #[arg(long, value_name = "N", num_args = 0..=1, default_missing_value = "20")]
    #[arg(value_parser = clap::value_parser!(u8).range(1..=200))]
    contours: Option<u8>,
    /// Draw contour lines at these values
    #[arg(long, value_name = "VALUE", allow_hyphen_values = true, value_delimiter = ',')]
    levels: Vec<f64>,
    /// The picture's width in pixels [default: by its panels]
    #[arg(long, value_name = "PIXELS", value_parser = clap::value_parser!(u16).range(300..=8000))]
    width: Option<u16>,
    /// Draw the frames as an animation, on one scale. A picture named .gif implies it
    #[arg(long)]
    animate: bool,
    /// Animate every N-th frame, and the last [default: at most 200 frames]
    #[arg(long, value_name = "N")]
    every: Option<NonZero<usize>>,
    /// Frames per second of an animation
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = clap::value_parser!(u8).range(1..=50))]
    fps: u8,
}

fn parse_range(text: &str) -> Result<Interval, String> {
    let ends =
        text.split_once([',', ':']).and_then(|(low, high)| low.trim().parse().ok().zip(high.trim().parse().ok()));
    let range = ends.map(|(low, high)| Interval { low, high }).filter(|range| range.drawable() == *range);
    range.ok_or_else(|| "give two finite numbers, the lower first: -1,2.5".into())
}

impl Args {
    pub fn execute(self, context: &Context) -> Result<()> {
        let animates = self.animate || self.every.is_some();
        let default_name = if animates { "plot.gif" } else { "plot.png" };
        let path = match self.out.clone() {
            Some(folder) if folder.is_dir() => folder.join(default_name),
            out => out.unwrap_or_else(|| Output::locate(&self.path).with_file_name(default_name)),
        };
        let (format, width) = (plot::format_of(&path)?, self.width.map(usize::from));
        let (bytes, frames) = if let Some(figure) = plot::fmm_figure(&self.path)? {
            self.refuse_options_of_grids(animates)?;
            (format.encode(&figure.draw(width))?, 1)
        } else {
            let output = Output::open(&self.path)?;
            let names_one = self.frame.is_some() || self.time.is_some();
            let frames = self.frames(&output, !names_one && (animates || format == Format::Gif))?;
            let scene = self.scene(&output, &frames)?;
            let mut bytes = Vec::new();
            let first = scene.figure(frames[0])?.draw(width);
            let mut animation = Animation::start(format, &mut bytes, &first, frames.len(), self.fps.into())?;
            for &frame in &frames[1..] {
                animation.add(&scene.figure(frame)?.draw(width))?;
            }
            animation.finish()?;
            (bytes, frames.len())
        };
        sim_store::write_whole(&path, &bytes)?;
        tracing::info!("wrote {}", path.display());
        context.print_json(&json!({ "output": path.to_string_lossy(), "frames": frames }))
    }

    fn refuse_options_of_grids(&self, animates: bool) -> Result<()> {
        let chooses = !(self.field.is_empty() && self.slice.is_empty()) || self.diagnostics.is_some();
        if animates || chooses || self.log || self.has_contours() || self.frame.is_some() || self.time.is_some() {
            return Err(Error::Usage(
                "an FMM's output has no fields or frames; its picture shows the stages' costs".into(),
            ));
        }
        Ok(())
    }

    fn has_contours(&self) -> bool {
        self.contours.is_some() || !self.levels.is_empty()
    }

    fn style(&self) -> Result<Style> {
        let scale = if self.log { Scale::Logarithmic } else { Scale::Linear };
        let place = |value: f64| match scale.place(value) {
            place if place.is_finite() => Ok(place),
            _ => Err(Error::Usage(format!(
                "{value} cannot be drawn: --range and --levels must be finite, and with --log above zero"
            ))),
        };
        let range =
            self.range.map(|range| Ok::<_, Error>(Interval { low: place(range.low)?, high: place(range.high)? }));
        Ok(Style {
            map: self.colormap,
            scale,
            range: range.transpose()?,
            contours: self.contours.map_or(0, usize::from),
            levels: self.levels.iter().map(|&level| place(level)).collect::<Result<_>>()?,
        })
    }

    /// Positions in the file, which for `live.h5` are not the frames' numbers.
    fn frames(&self, output: &Output, animates: bool) -> Result<Vec<usize>> {
        let (times, first) = (output.times(), output.first_frame());
        let last = times.len() - 1;
        if animates {
            let every = self.every.map_or(times.len().div_ceil(DEFAULT_FRAMES - 1), NonZero::get);
            return Ok((0..last).step_by(every).chain([last]).collect());
        }
        if let Some(time) = self.time {
            let slack = 1e-6 * (times[last] - times[0]).max(times[last].abs());
            if !(times[0] - slack..=times[last] + slack).contains(&time) {
                let (start, end) = (number(times[0]), number(times[last]));
                return Err(Error::Usage(format!(
                    "--time {time} is outside the frames, which run from {start} to {end}"
                )));
            }
            let distance = |frame: &usize| (times[*frame] - time).abs();
            return Ok((0..=last).min_by(|a, b| distance(a).total_cmp(&distance(b))).into_iter().collect());
        }
        let asked = self.frame.unwrap_or(-1);
        match usize::try_from(if asked < 0 { times.len() as i64 + asked } else { asked - first as i64 }) {
            Ok(frame) if frame <= last => Ok(vec![frame]),
            _ => {
                Err(Error::Usage(format!("there is no frame {asked}: the file has frames {first} to {}", first + last)))
            }
        }
    }

    fn scene<'a>(&self, output: &'a Output, frames: &[usize]) -> Result<Scene<'a>> {
        let layout = output.layout();
        let fields = match (&self.field[..], &self.diagnostics) {
            ([], Some(_)) => Vec::new(),
            (names, _) => first_few(Subject::fields(layout, names)?, names, "--field"),
        };
        let diagnostics = match (&self.field[..], &self.diagnostics) {
            (_, Some(names)) => first_few(Subject::diagnostics(layout, names)?, names, "--diagnostics"),
            ([], None) if frames.len() == 1 => first_few(Subject::diagnostics(layout, &[])?, &[], "--diagnostics"),
            (_, None) => Vec::new(),
        };
        if self.has_contours() && (fields.is_empty() || layout.grid.dimensions() == 1) {
            return Err(Error::Usage("contours need a field of two or three dimensions".into()));
        }
        let slices: Vec<_> =
            if self.slice.is_empty() { vec![None] } else { self.slice.iter().copied().map(Some).collect() };
        match fields.len() * slices.len() + diagnostics.len() {
            0 if self.diagnostics.is_some() => return Err(Error::Usage("the output has no diagnostics".into())),
            0 => return Err(Error::Usage("the output has no fields".into())),
            1..=MAX_PANELS => {}
            panels => {
                return Err(Error::Usage(format!("{panels} panels are more than the {MAX_PANELS} of one picture")));
            }
        }
        let planes = slices
            .into_iter()
            .map(|slice| Plane::new(output, slice, frames[frames.len() - 1]))
            .collect::<Result<_>>()?;
        let style = self.style()?;
        let scale = if self.diagnostics.is_some() { style.scale } else { Scale::Linear };
        let diagnostics = diagnostics.iter().map(|subject| history(output, subject, scale)).collect::<Result<_>>()?;
        let mut scene = Scene { output, planes, fields, diagnostics, style, spans: Vec::new() };
        if frames.len() > 1 {
            scene.hold_scales(frames)?;
        }
        Ok(scene)
    }
}

fn first_few(mut subjects: Vec<Subject>, names: &[String], option: &str) -> Vec<Subject> {
    if names.is_empty() && subjects.len() > DEFAULT_PANELS {
        tracing::warn!("only {DEFAULT_PANELS} of {} panels are drawn; {option} chooses others", subjects.len());
        subjects.truncate(DEFAULT_PANELS);
    }
    subjects
}
