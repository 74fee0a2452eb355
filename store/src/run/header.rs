//! What a snapshot says about itself.

use std::collections::BTreeMap;

use sim_core::Region;

use super::part::frame_stem;
use crate::{Reader, Result, Writer};

/// Where a run stands, apart from its fields.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Moment {
    /// The number of steps taken.
    pub step: u64,
    /// The time shown to the user.
    pub time: f64,
    /// The length that the window has moved.
    pub window_offset: f64,
    /// Whatever other numbers a restart needs, kept bit for bit.
    pub scalars: BTreeMap<String, f64>,
}

impl Moment {
    pub(super) fn write(&self, file: &Writer, group: &str) -> Result<()> {
        file.set_number(group, "step", self.step)?;
        file.set_number(group, "time", self.time)?;
        file.set_number(group, "window_offset", self.window_offset)?;
        file.set_list(group, "scalar_names", &self.scalars.keys().cloned().collect::<Vec<_>>())?;
        self.scalars
            .iter()
            .try_for_each(|(name, &value)| file.set_number(group, &format!("scalar_{name}_value"), value))
    }

    pub(super) fn read(file: &Reader, group: &str) -> Result<Self> {
        let scalar = |name: String| file.number(group, &format!("scalar_{name}_value")).map(|value| (name, value));
        Ok(Self {
            step: file.number(group, "step")?,
            time: file.number(group, "time")?,
            window_offset: file.number(group, "window_offset")?,
            scalars: file.list(group, "scalar_names")?.into_iter().map(scalar).collect::<Result<_>>()?,
        })
    }
}

/// The diagnostics at one step.
#[derive(Clone, Debug, PartialEq)]
pub struct Row {
    /// The number of steps taken.
    pub step: u64,
    /// The time.
    pub time: f64,
    /// One value for each of the layout's diagnostics.
    pub values: Vec<f64>,
}

impl Row {
    pub(super) fn write_all(rows: &[Self], names: &[String], file: &Writer) -> Result<()> {
        const TIME: &str = "diagnostics/time";
        if rows.iter().any(|row| row.values.len() != names.len()) {
            return file.edit(|_| Err("its earlier frames have other diagnostics".into()));
        }
        file.write_scale(TIME, &rows.iter().map(|row| row.time).collect::<Vec<_>>())?;
        file.write("diagnostics/step", &[rows.len()], &rows.iter().map(|row| row.step as i64).collect::<Vec<_>>())?;
        file.attach_scales("diagnostics/step", &[TIME])?;
        for (column, name) in names.iter().enumerate() {
            let name = format!("diagnostics/{name}");
            file.write(&name, &[rows.len()], &rows.iter().map(|row| row.values[column]).collect::<Vec<_>>())?;
            file.attach_scales(&name, &[TIME])?;
        }
        Ok(())
    }

    pub(super) fn read_all(names: &[String], file: &Reader) -> Result<Vec<Self>> {
        let steps: Vec<u64> = file.values("diagnostics/step")?;
        let rows = 0..steps.len();
        let column = |name: &str| file.slice::<f64>(&format!("diagnostics/{name}"), std::slice::from_ref(&rows));
        let (times, columns) = (column("time")?, names.iter().map(|name| column(name)).collect::<Result<Vec<_>>>()?);
        let values = |row: usize| columns.iter().map(|column| column[row]).collect();
        Ok(rows.clone().map(|row| Self { step: steps[row], time: times[row], values: values(row) }).collect())
    }
}

/// Why a snapshot was taken. A run continued to a later end drops what it wrote only because it ended, and so
/// equals an unbroken run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A frame that was due.
    Frame,
    /// A frame written only because the run ends there.
    Closing,
    /// A closing frame whose last step was shortened to land on the end. No longer run passes through its state.
    Landing,
    /// A state saved between frames.
    Checkpoint,
}

impl Kind {
    const NAMES: [(Self, &str); 4] = [
        (Self::Frame, "frame"),
        (Self::Closing, "closing"),
        (Self::Landing, "landing"),
        (Self::Checkpoint, "checkpoint"),
    ];
}

/// The description of a snapshot. The file of its first part holds it.
#[derive(Clone, Debug, PartialEq)]
pub struct Header {
    /// Why it was taken.
    pub kind: Kind,
    /// When it was taken.
    pub moment: Moment,
    /// How often the run had been packed before.
    pub(super) generation: u64,
    /// The number of frames before it.
    pub(super) number: usize,
    /// The diagnostics that no earlier frame holds.
    pub(super) rows: Vec<Row>,
    /// Whether the last row was taken only because the run ends here.
    pub(super) closing_row: bool,
    /// Each rank's cells.
    pub(super) parts: Vec<Region>,
}

impl Header {
    /// The name that the files of its parts start with.
    pub(super) fn stem(&self) -> String {
        match self.kind {
            Kind::Checkpoint => format!("checkpoint-{}", self.moment.step),
            _ => frame_stem(self.number),
        }
    }

    pub(super) fn write(&self, file: &Writer, diagnostics: &[String]) -> Result<()> {
        let kind = Kind::NAMES.iter().find(|(kind, _)| *kind == self.kind).map_or("", |(_, name)| name);
        self.moment.write(file, "restart")?;
        file.set_text("restart", "kind", kind)?;
        file.set_number("restart", "generation", self.generation)?;
        file.set_number("restart", "number", self.number)?;
        file.set_number("restart", "closing_row", u8::from(self.closing_row))?;
        let parts: Vec<_> = self.parts.iter().flat_map(|part| [part.lower, part.upper]).flatten().collect();
        file.write("restart/parts", &[self.parts.len(), 2, 3], &parts)?;
        Row::write_all(&self.rows, diagnostics, file)
    }

    pub(super) fn read(file: &Reader, diagnostics: &[String]) -> Result<Self> {
        let name = file.text("restart", "kind")?;
        let kind = Kind::NAMES.iter().find(|(_, known)| *known == name).map(|(kind, _)| *kind);
        let parts = file.values::<i64>("restart/parts")?;
        let part = |&[lower, upper]: &[[i64; 3]; 2]| Region { lower, upper };
        Ok(Self {
            kind: kind.ok_or_else(|| file.problem(format!("no snapshot is of the kind `{name}`")))?,
            moment: Moment::read(file, "restart")?,
            generation: file.number("restart", "generation")?,
            number: file.number("restart", "number")?,
            rows: Row::read_all(diagnostics, file)?,
            closing_row: file.number::<u8>("restart", "closing_row")? != 0,
            parts: parts.as_chunks().0.as_chunks().0.iter().map(part).collect(),
        })
    }
}
