//! Reading a run's result.

use std::path::{Path, PathBuf};

use sim_core::Region;

use crate::{Error, Folder, LIVE_FILE, Layout, Number, RUN_FILE, Reader, Result};

/// A grid model's `run.h5` or `live.h5`. Values are read from the disk only as they are asked for.
pub struct Output {
    file: Reader,
    layout: Layout,
    times: Vec<f64>,
    steps: Vec<u64>,
}

impl Output {
    /// The file that `path` stands for: itself, or for a run's folder the file with its newest frames.
    pub fn locate(path: impl AsRef<Path>) -> PathBuf {
        let path = path.as_ref();
        if !path.is_dir() {
            path.into()
        } else if path.join(LIVE_FILE).exists() {
            path.join(LIVE_FILE)
        } else {
            path.join(RUN_FILE)
        }
    }

    /// Opens the file that `path` stands for, of any model.
    #[doc(hidden)]
    pub fn open_file(path: &Path) -> Result<Reader> {
        let file = Self::locate(path);
        if file != path && !file.exists() && Folder::has_frames(path)? {
            let problem = format!("it has frames, but no {LIVE_FILE}\n  help: `sim pack` makes {RUN_FILE} of them");
            return Err(Error::content(path, problem));
        }
        Reader::open(file)
    }

    /// Opens a file, or a run's folder.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let file = Self::open_file(path.as_ref())?;
        let mut layout = Layout::read(&file)?;
        // Users trim their files, and add what they derive.
        layout.fields.retain(|name| file.contains(name));
        layout.diagnostics.retain(|name| file.contains(&format!("diagnostics/{name}")));
        let (times, steps) = (file.values("time")?, file.values("step")?);
        if times.is_empty() || times.len() != steps.len() {
            return Err(file.problem(format!("it has {} times and {} steps", times.len(), steps.len())));
        }
        let field_shape = layout.shape(&layout.grid.whole(), Some(times.len()));
        for name in file.datasets("/")? {
            let is_field = file.shape(&name)? == field_shape;
            match (layout.fields.contains(&name), is_field) {
                (false, true) => layout.fields.push(name),
                (true, false) => return Err(file.problem(format!("`{name}` lacks the shape {field_shape:?}"))),
                _ => {}
            }
        }
        Ok(Self { file, layout, times, steps })
    }

    /// The grid, and the names of the fields and diagnostics.
    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// The file as named arrays.
    pub fn file(&self) -> &Reader {
        &self.file
    }

    /// The time of each frame. There is at least one.
    pub fn times(&self) -> &[f64] {
        &self.times
    }

    /// The number of steps taken before each frame.
    pub fn steps(&self) -> &[u64] {
        &self.steps
    }

    /// How many earlier frames of the run this file leaves out; only `live.h5` does.
    pub fn first_frame(&self) -> usize {
        self.file.number("/", "first_frame").unwrap_or(0)
    }

    /// The length that the window has moved along the last axis, for each frame.
    pub fn window_offsets(&self) -> Result<Vec<f64>> {
        if self.layout.moving_window { self.file.values("window_offset") } else { Ok(vec![0.0; self.times.len()]) }
    }

    /// A box of one field in one of this file's frames.
    pub fn read<T: Number>(&self, field: &str, frame: usize, region: &Region) -> Result<Vec<T>> {
        self.file.slice(field, &self.layout.ranges(region, Some(frame)))
    }

    /// One coordinate of a box of a curvilinear grid's nodes, of which each axis has one more than it has cells.
    pub fn nodes(&self, axis: usize, region: &Region) -> Result<Vec<f64>> {
        let datasets = self.layout.mesh_datasets();
        let name = datasets.get(axis).ok_or_else(|| self.file.problem(format!("it has no mesh along axis {axis}")))?;
        self.file.slice(name, &self.layout.ranges(region, None))
    }

    /// A series of diagnostics; `"time"` and `"step"` say when they were taken.
    pub fn diagnostic(&self, name: &str) -> Result<Vec<f64>> {
        self.file.values(&format!("diagnostics/{name}"))
    }
}
