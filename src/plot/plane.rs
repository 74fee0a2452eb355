//! The cells that are drawn: a whole grid of one or two dimensions, or one layer of a 3D grid.

use sim_core::Region;
use sim_plot::{Interval, Mesh};
use sim_store::Output;

use crate::units::number;
use crate::{Error, Result};

pub(crate) const AXES: [&str; 3] = ["x", "y", "z"];

/// Larger planes are averaged down to this many cells along an axis while they are read.
const MAX_CELLS: usize = 2048;
const SLAB_CELLS: usize = 1 << 20;

/// The value of `--slice`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Slice {
    axis: usize,
    position: Option<f64>,
}

impl Slice {
    pub fn parse(text: &str) -> Result<Self, String> {
        let (name, position) = text.split_once('=').map_or((text, None), |(name, position)| (name, Some(position)));
        let axis = AXES.iter().position(|axis| axis.eq_ignore_ascii_case(name.trim()));
        match (axis, position.map(|position| position.trim().parse()).transpose()) {
            (Some(axis), Ok(position)) => Ok(Self { axis, position }),
            _ => Err("give an axis, or an axis and a position on it: z, or z=12.5".into()),
        }
    }
}

pub(crate) struct Plane<'a> {
    output: &'a Output,
    region: Region,
    /// The grid's axes that run across and up the picture, and the one that is cut in 3D.
    axes: [usize; 2],
    normal: Option<usize>,
    /// How many cells are averaged along each of the two.
    blocks: [usize; 2],
    window_offsets: Vec<f64>,
}

impl<'a> Plane<'a> {
    /// By default a 3D grid is cut across the middle of y, so that z points up. A position holds in `frame`.
    pub fn new(output: &'a Output, slice: Option<Slice>, frame: usize) -> Result<Self> {
        let grid = &output.layout().grid;
        let window_offsets = output.window_offsets()?;
        let mut plane =
            Self { output, region: grid.whole(), axes: [0, 1], normal: None, blocks: [1; 2], window_offsets };
        if grid.dimensions() == 3 {
            let flat = [2, 1, 0].into_iter().find(|&axis| grid.cells()[axis] == 1);
            let Slice { axis, position } = slice.unwrap_or(Slice { axis: flat.unwrap_or(1), position: None });
            let layer =
                position.map_or(Ok(grid.cells()[axis] / 2), |position| plane.layer(axis, position, frame))? as i64;
            plane.region = plane.region.with_range(axis, layer..layer + 1);
            (plane.axes, plane.normal) = ([[1, 2], [0, 2], [0, 1]][axis], Some(axis));
        } else if slice.is_some() {
            return Err(Error::Usage(format!("--slice cuts a 3D output, but this one is {}D", grid.dimensions())));
        }
        if grid.dimensions() > 1 {
            plane.blocks = plane.axes.map(|axis| grid.cells()[axis].div_ceil(MAX_CELLS));
        }
        Ok(plane)
    }

    fn layer(&self, axis: usize, position: f64, frame: usize) -> Result<usize> {
        let (extent, cells) = (self.extent(axis, frame), self.output.layout().grid.cells()[axis]);
        if !(extent.low..=extent.high).contains(&position) {
            let (name, low, high) = (AXES[axis], number(extent.low), number(extent.high));
            return Err(Error::Usage(format!(
                "--slice {name}={position} is outside the grid, which spans {low} to {high}"
            )));
        }
        Ok(((extent.share(position) * cells as f64) as usize).min(cells - 1))
    }

    /// Where the grid lies along an axis, which moves with the window.
    fn extent(&self, axis: usize, frame: usize) -> Interval {
        let grid = &self.output.layout().grid;
        let offset = self.window_offsets.get(frame).filter(|_| axis + 1 == grid.dimensions());
        let low = grid.lower()[axis] + offset.unwrap_or(&0.0);
        Interval { low, high: low + grid.cells()[axis] as f64 * grid.spacing()[axis] }
    }

    fn center(&self, axis: usize, cell: usize, frame: usize) -> f64 {
        self.extent(axis, frame).low + (cell as f64 + 0.5) * self.output.layout().grid.spacing()[axis]
    }

    /// As in `y = 24.5`, in 3D.
    pub fn place(&self, frame: usize) -> Option<String> {
        let name = |axis: usize| {
            format!("{} = {}", AXES[axis], number(self.center(axis, self.region.lower[axis] as usize, frame)))
        };
        self.normal.map(name)
    }

    pub fn axis_names(&self) -> [&'static str; 2] {
        self.axes.map(|axis| AXES[axis])
    }

    /// The values that [`Self::read`] gives along each of the two axes.
    pub fn cells(&self) -> [usize; 2] {
        [0, 1].map(|side| self.region.size()[self.axes[side]].div_ceil(self.blocks[side]))
    }

    /// A field, row after row, and the range of its values before any averaging.
    pub fn read(&self, field: &str, frame: usize) -> Result<(Vec<f64>, Interval)> {
        let (means, range) = self.read_as(field, frame, |value| [value])?;
        Ok((means.into_flattened(), range))
    }

    /// The same, but what is averaged is what each value stands for, such as a colour.
    pub fn read_as<const N: usize>(
        &self,
        field: &str,
        frame: usize,
        meaning: impl Fn(f64) -> [f64; N],
    ) -> Result<(Vec<[f64; N]>, Interval)> {
        let ([width, height], [columns, rows]) = (self.axes.map(|axis| self.region.size()[axis]), self.cells());
        let (mut means, mut range) = (vec![[0.0; N]; columns * rows], Interval::EMPTY);
        let share = |side: usize, cell: usize, cells: usize| {
            1.0 / self.blocks[side].min(cells - cell / self.blocks[side] * self.blocks[side]) as f64
        };
        let across: Vec<_> = (0..width).map(|x| (x / self.blocks[0], share(0, x, width))).collect();
        let rows_at_once = SLAB_CELLS.div_ceil(width);
        for first in (0..height).step_by(rows_at_once) {
            let slab = self.region.with_range(self.axes[1], first as i64..height.min(first + rows_at_once) as i64);
            let values: Vec<f64> = self.output.read(field, frame, &slab)?;
            range = range.union(Interval::around(values.iter().copied()));
            for (y, row) in (first..).zip(values.chunks(width)) {
                let (means, weight) = (&mut means[y / self.blocks[1] * columns..][..columns], share(1, y, height));
                for (&value, &(column, share)) in row.iter().zip(&across) {
                    means[column]
                        .iter_mut()
                        .zip(meaning(value))
                        .for_each(|(mean, value)| *mean += weight * share * value);
                }
            }
        }
        Ok((means, range))
    }

    /// The centres of the cells of a 1D grid.
    pub fn positions(&self, frame: usize) -> Result<Vec<f64>> {
        if self.output.layout().curvilinear {
            let nodes = self.output.nodes(0, &self.output.layout().nodes(&self.region))?;
            return Ok(nodes.windows(2).map(|ends| 0.5 * (ends[0] + ends[1])).collect());
        }
        Ok((0..self.cells()[0]).map(|cell| self.center(0, cell, frame)).collect())
    }

    /// A layer of a curved 3D grid is seen along the axis that is cut.
    pub fn mesh(&self, frame: usize) -> Result<Mesh> {
        if !self.output.layout().curvilinear {
            return Ok(Mesh::Uniform(self.axes.map(|axis| self.extent(axis, frame))));
        }
        let [across, up] = [0, 1].map(|side| {
            let cells = self.region.size()[self.axes[side]];
            (0..=self.cells()[side]).map(move |block| (block * self.blocks[side]).min(cells)).collect::<Vec<_>>()
        });
        let width = self.region.size()[self.axes[0]] as i64 + 1;
        let mut nodes = Vec::new();
        for y in up {
            let row = self.region.with_range(self.axes[0], 0..width).with_range(self.axes[1], y as i64..y as i64 + 1);
            let (first, second) = (self.output.nodes(self.axes[0], &row)?, self.output.nodes(self.axes[1], &row)?);
            nodes.extend(across.iter().map(|&x| [first[x], second[x]]));
        }
        Ok(Mesh::Curved(nodes))
    }
}
