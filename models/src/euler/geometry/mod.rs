//! The shape of the cells. A uniform grid stores nothing, and a curvilinear one its volumes and area vectors.

mod centres;
mod metrics;

use rayon::prelude::*;
use sim_config::language::AXES;
use sim_config::{At, Config, Formula, Mistakes, Place};
use sim_core::{Action, Boundary, Expr, Field, GhostRule, Grid, ProgramBuilder, Region, Result, Simulation};

use super::keys::GridKeys;
use super::refusal;
use crate::host::HostFunction;
use crate::{Expressions, Setup};
use centres::{Centres, GridFile, Source, folded};
use metrics::{Cell, GHOSTS, Jacobian, Table, Vector};

/// The layers of the last axis whose centres the host holds at a time.
const SLAB_LAYERS: usize = 32;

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
        if let Some(curved @ Curved { origin: Origin::Map(_), .. }) = &geometry.curved {
            geometry.centres(curved)?.check_sample(&curved.place)?;
        }
        Ok(geometry)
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
        }
        simulation.run(&curved.finish)?;
        simulation.take_fault()?.map_or(Ok(()), |fault| Err(refusal(folded(&curved.place, &fault.cell))))
    }

    /// The lowest corners of some cells, as one list for each axis.
    pub fn corners(&self, cells: Region) -> Result<Vec<Vec<f64>>> {
        let Some(curved) = &self.curved else { return Ok(Vec::new()) };
        let (centres, dimensions) = (self.centres(curved).map_err(refusal)?, self.grid.dimensions());
        let mut lists = vec![Vec::with_capacity(cells.len()); dimensions];
        for slab in self.slabs(cells) {
            let mut needed = slab;
            (0..dimensions)
                .for_each(|axis| needed = needed.with_range(axis, slab.lower[axis] - 2..slab.upper[axis] + 1));
            let table = Table::of(needed, |cell| centres.at(cell));
            let corner = |index| metrics::corner(&|cell| table.at(cell), slab.cell(index), dimensions);
            let corners: Vec<Vector> = (0..slab.len()).into_par_iter().map(corner).collect();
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
            Origin::File(file, _) => Source::Table(file.read(&self.grid)?),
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
        Self { origin, place: place.clone(), areas, volume, finish }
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
        let Origin::File(_, position) = self.origin else { return Ok(()) };
        simulation.paint(position, table.region(), |cell, values| values.copy_from_slice(&centre(cell)[..dimensions]))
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
    let mut expressions = Expressions::new(config, setup)?.with_position(stand_ins.clone());
    Mistakes::collect(map.iter().map(|formula| {
        let wrapping = axes.clone().filter(|&axis| periodic[axis]);
        let value =
            wrapping.fold(expressions.steady(formula)?, |value, axis| value.with_index(axis, grid.wrapped_index(axis)));
        Ok(value.substitute(|node| stand_ins.iter().position(|&own| own == node).map(|axis| grid.coordinate(axis))))
    }))
}
