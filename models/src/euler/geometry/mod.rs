//! The shape of the cells. A uniform grid stores nothing, and a curvilinear one its volumes and area vectors.

mod centres;
mod corners;
mod faces;
mod file;
mod metrics;

use rayon::prelude::*;
use sim_config::language::AXES;
use sim_config::{At, Config, Formula, Mistakes, Place};
use sim_core::expr::Type;
use sim_core::{Action, Boundary, Expr, Field, GhostRule, Grid, ProgramBuilder, Region, Result, Side, Simulation};

use super::keys::GridKeys;
use super::refusal;
use crate::host::HostFunction;
use crate::{Expressions, Setup};
use centres::{Centres, Source, folded};
pub(super) use faces::{FaceMetrics, OnSide};
use file::GridFile;
use metrics::{Cell, GHOSTS, Jacobian, Table, Vector};

/// The layers of the last axis whose centres the host holds at a time.
const SLAB_LAYERS: usize = 32;
/// `sim check` reads a grid file of up to this many cells. A larger one is checked when the run starts.
const MOST_CELLS_CHECKED: usize = 1 << 20;

fn ghost_layers(grid: &Grid) -> [usize; 3] {
    std::array::from_fn(|axis| if axis < grid.dimensions() { GHOSTS } else { 0 })
}

pub(super) struct Geometry {
    grid: Grid,
    periodic: [bool; 3],
    /// The current cell's centre.
    pub position: Vec<Expr>,
    curved: Option<Curved>,
}

struct Curved {
    origin: Origin,
    place: Place,
    areas: Vec<Field>,
    volume: Field,
    /// The [`FaceMetrics`] of each axis, if gradients on faces are needed.
    faces: Vec<Field>,
    /// Checks the volumes and fills their ghosts.
    finish: [Action; 2],
}

enum Origin {
    Map(HostFunction),
    /// With the field that holds its centres.
    File(GridFile, Field),
}

impl Geometry {
    pub fn new(
        config: &Config,
        setup: &Setup,
        keys: &GridKeys,
        program: &mut ProgramBuilder,
        periodic: [bool; 3],
    ) -> sim_config::Result<Self> {
        let grid = setup.grid.clone();
        let axes = &AXES[..grid.dimensions()];
        let (position, origin) = match (&keys.map, &keys.file) {
            (Some(map), _) => {
                let position = mapped_position(config, setup, map, program, periodic)?;
                let origin = Origin::Map(HostFunction::new(&position));
                (position, Some((origin, &map.place)))
            }
            (_, Some(path)) => {
                let field = program.field("position", axes.iter().copied());
                (field.all(), Some((Origin::File(GridFile::open(path, &setup.files, &grid)?, field), &path.place)))
            }
            _ => ((0..axes.len()).map(|axis| grid.coordinate(axis)).collect(), None),
        };
        let curved = origin.map(|(origin, place)| Curved::new(origin, place, program, periodic));
        let geometry = Self { grid, periodic, position, curved };
        // A grid takes no parameters, so a reset has nothing new to find here.
        if let Some(curved) = geometry.curved.as_ref().filter(|_| setup.thinning == 1)
            && (matches!(curved.origin, Origin::Map(_)) || geometry.grid.whole().len() <= MOST_CELLS_CHECKED)
        {
            geometry.centres(curved)?.check_sample(&curved.place)?;
        }
        Ok(geometry)
    }

    /// Keeps what [`Geometry::face_metrics`] needs, and what the sides need to fill the ghosts that such gradients read.
    pub fn keep_face_metrics(&mut self, program: &mut ProgramBuilder) {
        let axes = &AXES[..self.grid.dimensions()];
        let names = axes.iter().flat_map(|index| axes.iter().map(move |axis| format!("{index}_by_{axis}")));
        let names: Vec<_> = names.chain(["volume".into()]).collect();
        if let Some(curved) = &mut self.curved {
            curved.faces = axes.iter().map(|axis| program.field(&format!("faces_{axis}"), &names)).collect();
        }
    }

    pub fn face_metrics(&self, axis: usize) -> FaceMetrics {
        match &self.curved {
            Some(curved) => FaceMetrics::stored(curved.faces[axis], axis, self.grid.dimensions()),
            None => FaceMetrics::uniform(&self.grid, axis),
        }
    }

    pub fn on_side(&self, axis: usize, side: Side) -> OnSide {
        OnSide { axis, side, face: if side == Side::Lower { 0.0 } else { self.grid.cells()[axis] as f64 } }
    }

    /// A function of position, which in the ghosts of periodic axes has the value of the cell that each stands for.
    pub fn wrapped(&self, value: Expr) -> Expr {
        let periodic = (0..self.grid.dimensions()).filter(|&axis| self.periodic[axis]);
        periodic.fold(value, |value, axis| value.with_index(axis, self.grid.wrapped_index(axis)))
    }

    pub fn grid(&self) -> &Grid {
        &self.grid
    }

    /// The current cell's area vector of an axis, unless the grid is uniform.
    pub fn area(&self, axis: usize) -> Option<Vec<Expr>> {
        self.curved.as_ref().map(|curved| curved.areas[axis].all())
    }

    /// The current cell's volume, unless the grid is uniform.
    pub fn volume(&self) -> Option<Expr> {
        self.curved.as_ref().map(|curved| curved.volume.get(0))
    }

    /// The current cell's volume on any grid.
    pub fn volume_in_f64(&self) -> Expr {
        self.volume().unwrap_or(self.grid.cell_volume().into()).cast(Type::F64)
    }

    /// What turns a difference of an axis's fluxes into a rate. On a uniform grid those are per area.
    pub fn inverse_volume(&self, axis: usize) -> Expr {
        1.0 / self.volume().unwrap_or(self.grid.spacing()[axis].into())
    }

    /// The gradient of each index in a cell, if that needs no file.
    pub fn index_gradients(&self, cell: Cell) -> Option<Vec<Vector>> {
        let axes = 0..self.grid.dimensions();
        let Some(curved) = &self.curved else {
            return Some(axes.map(|a| std::array::from_fn(|b| f64::from(a == b) / self.grid.spacing()[a])).collect());
        };
        let jacobian = matches!(curved.origin, Origin::Map(_)).then(|| self.centres(curved))?.ok()?.jacobian(cell);
        Some(axes.map(|axis| jacobian.cofactor(axis).map(|entry| entry / jacobian.volume())).collect())
    }

    /// Computes the metrics, and refuses a folded grid.
    pub fn set_up(&self, simulation: &mut Simulation) -> Result<()> {
        let Some(curved) = &self.curved else { return Ok(()) };
        let centres = self.centres(curved).map_err(refusal)?;
        if matches!(curved.origin, Origin::File(..)) {
            centres.check_sample(&curved.place).map_err(refusal)?;
        }
        for slab in self.slabs(self.grid.part()) {
            let table = Table::of(slab.grown(ghost_layers(&self.grid)), |cell| centres.at(cell));
            curved.paint(simulation, slab, &table)?;
            if let Origin::File(_, position) = curved.origin {
                simulation.paint(position, table.region(), |cell, values| {
                    let wrapped = centres.inside(cell, |axis| centres.periodic[axis]);
                    let centre = if wrapped == cell { table.at(cell) } else { centres.at(wrapped) };
                    values.copy_from_slice(&centre[..values.len()]);
                })?;
            }
        }
        if !curved.faces.is_empty() {
            self.paint_edges(simulation, curved, &centres)?;
        }
        simulation.run(&curved.finish)?;
        simulation.take_fault()?.map_or(Ok(()), |fault| Err(refusal(folded(&curved.place, &fault.cell))))
    }

    /// Continues the area vectors at each side into the ghosts of the other axes, where its rule runs too.
    fn paint_edges(&self, simulation: &mut Simulation, curved: &Curved, centres: &Centres) -> Result<()> {
        let (dimensions, part, ghosts) = (self.grid.dimensions(), self.grid.part(), GHOSTS as i64);
        let padded = part.grown(ghost_layers(&self.grid));
        let pairs = (0..dimensions).flat_map(|axis| (0..dimensions).map(move |other| (axis, other)));
        for (axis, other) in pairs.filter(|&(axis, other)| axis != other && !self.periodic[axis]) {
            let end = self.grid.whole().upper[axis];
            for layers in [-1..ghosts, end - ghosts..end + 1] {
                for beside in [padded.lower[other]..part.lower[other], part.upper[other]..padded.upper[other]] {
                    let edge = padded.intersection(&padded.with_range(axis, layers.clone())).with_range(other, beside);
                    simulation.paint(curved.areas[axis], edge, |cell, area| {
                        let row = centres.inside(cell, |b| b != axis);
                        area.copy_from_slice(&metrics::area(&|at| centres.at(at), row, axis, dimensions)[..dimensions]);
                    })?;
                }
            }
        }
        Ok(())
    }

    /// The lowest corners of some cells, as one list for each axis.
    pub fn corners(&self, cells: Region) -> Result<Vec<Vec<f64>>> {
        let Some(curved) = &self.curved else { return Ok(Vec::new()) };
        let (centres, dimensions) = (self.centres(curved).map_err(refusal)?, self.grid.dimensions());
        let mut lists = vec![Vec::with_capacity(cells.len()); dimensions];
        for slab in self.slabs(cells) {
            let corners: Vec<Vector> = if let Source::Corners(corners) = &centres.source {
                (0..slab.len()).map(|index| corners.at(slab.cell(index))).collect()
            } else {
                let grow = |needed: Region, axis| needed.with_range(axis, slab.lower[axis] - 2..slab.upper[axis] + 1);
                let table = Table::of((0..dimensions).fold(slab, grow), |cell| centres.at(cell));
                let corner = |index| metrics::corner(&|cell| table.at(cell), slab.cell(index), dimensions);
                (0..slab.len()).into_par_iter().map(corner).collect()
            };
            lists
                .iter_mut()
                .enumerate()
                .for_each(|(axis, list)| list.extend(corners.iter().map(|corner| corner[axis])));
        }
        Ok(lists)
    }

    fn slabs(&self, region: Region) -> impl Iterator<Item = Region> + use<> {
        let layer = region.len() / region.size()[self.grid.dimensions() - 1];
        region.slabs((layer * SLAB_LAYERS).max(1 << 16))
    }

    fn centres<'a>(&'a self, curved: &'a Curved) -> sim_config::Result<Centres<'a>> {
        let source = match &curved.origin {
            Origin::Map(map) => Source::Map(map),
            Origin::File(file, _) => file.read(&self.grid, self.periodic)?,
        };
        Ok(Centres { grid: &self.grid, periodic: self.periodic, source })
    }
}

impl Curved {
    fn new(origin: Origin, place: &Place, program: &mut ProgramBuilder, periodic: [bool; 3]) -> Self {
        let axes = &AXES[..program.grid().dimensions()];
        let areas = axes.iter().map(|axis| program.field(&format!("area_{axis}"), axes.iter().copied())).collect();
        let volume = program.field("volume", ["volume"]);
        let walled = (0..3).filter(|&axis| !periodic[axis]);
        let boundary =
            walled.fold(Boundary::periodic(), |all, axis| all.with(axis, GhostRule::nearest(), GhostRule::nearest()));
        let is_valid = volume.get(0).gt(0.0) & volume.get(0).is_finite();
        let check = program.kernel("check_volume").require(is_valid, "the grid is folded").auxiliary().add();
        let finish = [Action::Launch(check), Action::Fill(program.fill(volume, &boundary))];
        Self { origin, place: place.clone(), areas, volume, faces: Vec::new(), finish }
    }

    fn paint(&self, simulation: &mut Simulation, slab: Region, table: &Table) -> Result<()> {
        let (dimensions, centre) = (self.areas.len(), |cell| table.at(cell));
        simulation
            .paint(self.volume, slab, |cell, volume| volume[0] = Jacobian::new(&centre, cell, dimensions).volume())?;
        for (axis, &field) in self.areas.iter().enumerate() {
            let with_ghosts = slab.grown(std::array::from_fn(|other| if other == axis { GHOSTS } else { 0 }));
            simulation.paint(field, with_ghosts, |cell, area| {
                area.copy_from_slice(&metrics::area(&centre, cell, axis, dimensions)[..dimensions]);
            })?;
        }
        for (axis, &field) in self.faces.iter().enumerate() {
            // A cell's flux reads one more face below its own two, and one above.
            let faces = slab.with_range(axis, slab.lower[axis] - 1..slab.upper[axis] + 2);
            simulation.paint(field, faces, |cell, values| {
                let jacobian = Jacobian::on_face(&centre, cell, axis, dimensions);
                let volume = jacobian.volume();
                let gradients = (0..dimensions).flat_map(|index| jacobian.cofactor(index).into_iter().take(dimensions));
                values
                    .iter_mut()
                    .zip(gradients.map(|entry| entry / volume).chain([volume]))
                    .for_each(|(to, value)| *to = value);
            })?;
        }
        Ok(())
    }
}

/// The map at the uniform grid's centres. Its random numbers repeat along periodic axes, as a jittered grid must.
fn mapped_position(
    config: &Config,
    setup: &Setup,
    map: &At<Vec<Formula>>,
    program: &mut ProgramBuilder,
    periodic: [bool; 3],
) -> sim_config::Result<Vec<Expr>> {
    let (grid, axes) = (&setup.grid, 0..setup.grid.dimensions());
    map.expect_length(grid.dimensions(), "one for each axis")?;
    // Stand-ins keep the coordinates from being wrapped too.
    let stand_ins: Vec<Expr> = axes.clone().map(|_| program.param().expr()).collect();
    let mut expressions = Expressions::new(config, setup)?.without_parameters().with_position(stand_ins.clone());
    Mistakes::collect(map.iter().map(|formula| {
        let wrapping = axes.clone().filter(|&axis| periodic[axis]);
        let value =
            wrapping.fold(expressions.steady(formula)?, |value, axis| value.with_index(axis, grid.wrapped_index(axis)));
        Ok(value.substitute(|node| stand_ins.iter().position(|&own| own == node).map(|axis| grid.coordinate(axis))))
    }))
}
