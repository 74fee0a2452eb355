//! Coarser grids beside a program's own, and the kernels that move values between them.

use std::array::from_fn;

use super::footprint::Reach;
use super::{FillDefinition, KernelDefinition, Program, ProgramBuilder, Role};
use crate::{Field, Fill, Grid, Kernel, Layout, Region};

/// For grids of one, two and three axes, the cells along each up to which levels share their strides, and so their code.
const SHARED_ROOM: [usize; 3] = [4096, 64, 16];

/// A handle to one of a program's grids. A field lies on one, and a kernel, fill or reduction touches only one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Level(pub(crate) usize);

impl Level {
    /// The program's own grid.
    pub const FINEST: Level = Level(0);
}

#[derive(Clone)]
pub(super) struct LevelDefinition {
    pub grid: Grid,
    pub halo: [usize; 3],
    /// The level that it was made from, and the axes on which it joins pairs of that one's cells.
    pub source: Option<(Level, [bool; 3])>,
}

/// A restriction or a prolongation. Its kernel's fields are the fine one and then the coarse one, and it is launched on
/// cells of the one that it writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Transfer {
    /// Whether it sets each coarse cell to the sum of its children, in pairs along x, then y, then z. If not, it adds its
    /// parent to each fine cell.
    pub is_restriction: bool,
    /// 1 on the axes where cells are paired, and else 0.
    pub halvings: [i64; 3],
    /// The first child of the coarse part's first cell, counted from the fine part's first.
    pub first_child: [i64; 3],
    /// The end of the whole fine grid, counted likewise.
    pub end: [i64; 3],
    /// The cells that it writes, counted from their part's first.
    pub(crate) region: Region,
    /// Fetches the children or parents that other ranks hold.
    pub(crate) fill: Fill,
}

impl Transfer {
    /// The fine cells that make up a coarse one.
    pub fn children(&self, coarse: [i64; 3]) -> Region {
        let lower = from_fn(|axis| (coarse[axis] << self.halvings[axis]) + self.first_child[axis]);
        Region { lower, upper: from_fn(|axis| self.end[axis].min(lower[axis] + 1 + self.halvings[axis])) }
    }

    /// The coarse cell that a fine one lies in.
    pub fn parent(&self, fine: [i64; 3]) -> [i64; 3] {
        from_fn(|axis| (fine[axis] - self.first_child[axis]) >> self.halvings[axis])
    }
}

impl Program {
    /// The grid of a level, as this rank holds it.
    #[doc(hidden)]
    pub fn grid_of(&self, level: Level) -> &Grid {
        &self.levels[level.0].grid
    }

    /// The level on which a field lies.
    #[doc(hidden)]
    pub fn level_of(&self, field: Field) -> Level {
        self.fields.get(field.index).map_or(Level::FINEST, |definition| definition.level)
    }

    /// The level whose cells a kernel sweeps.
    pub(crate) fn level_swept(&self, kernel: &KernelDefinition) -> Level {
        let is_restriction = matches!(kernel.role, Role::Transfer(Transfer { is_restriction: true, .. }));
        kernel.fields().nth(is_restriction.into()).map_or(Level::FINEST, |field| self.level_of(field))
    }

    pub(crate) fn grid_swept(&self, kernel: Kernel) -> &Grid {
        self.grid_of(self.level_swept(self.kernel(kernel)))
    }

    /// The layout that a field is allocated with, on a backend with this [alignment](crate::Backend::row_alignment).
    pub fn field_layout(&self, field: Field, alignment: usize) -> Layout {
        self.level_layout(self.level_of(field), alignment)
    }

    /// That of each field in turn.
    #[doc(hidden)]
    pub fn field_layouts(&self, alignment: usize) -> Vec<Layout> {
        self.fields().map(|field| self.field_layout(field, alignment)).collect()
    }

    /// That of the fields that a kernel sweeps.
    pub fn kernel_layout(&self, kernel: Kernel, alignment: usize) -> Layout {
        self.level_layout(self.level_swept(self.kernel(kernel)), alignment)
    }

    pub(super) fn level_layout(&self, level: Level, alignment: usize) -> Layout {
        let LevelDefinition { grid, halo, source } = &self.levels[level.0];
        let (cells, room) = (grid.part().size(), SHARED_ROOM[grid.dimensions() - 1]);
        let layout = Layout::new(cells, *halo, self.precision, alignment);
        if source.is_some() && cells.iter().all(|&count| count <= room) {
            layout.with_room(from_fn(|axis| if axis < grid.dimensions() { room } else { 1 }))
        } else {
            layout
        }
    }
}

impl ProgramBuilder {
    /// Adds a level on which cells 2I and 2I + 1 of `finer` become cell I, along the axes that are `paired`. An odd last
    /// cell stays alone.
    ///
    /// A coarse cell belongs to the rank that has its first child. Where that would leave a part thinner than 4 cells,
    /// every rank holds the whole level. Its kernels must be auxiliary, and have no checks.
    #[doc(hidden)]
    pub fn coarsen(&mut self, finer: Level, paired: [bool; 3]) -> Level {
        let grid = self.program.grid_of(finer).coarsened(paired);
        self.program.levels.push(LevelDefinition { grid, halo: [0; 3], source: Some((finer, paired)) });
        Level(self.program.levels.len() - 1)
    }

    /// The grid of a level, as this rank holds it.
    #[doc(hidden)]
    pub fn grid_of(&self, level: Level) -> &Grid {
        self.program.grid_of(level)
    }

    /// Adds a kernel that sets each cell of `coarse` to the sum of its children in `fine`: in pairs along x, then y, then z.
    ///
    /// # Panics
    ///
    /// Unless the fields have as many components, and the level of `coarse` was made from that of `fine`.
    #[doc(hidden)]
    pub fn restriction(&mut self, fine: Field, coarse: Field) -> Kernel {
        self.transfer(fine, coarse, true)
    }

    /// Adds a kernel that adds to each cell of `fine` the value of its parent in `coarse`.
    ///
    /// # Panics
    ///
    /// As [`ProgramBuilder::restriction`] does.
    #[doc(hidden)]
    pub fn prolongation(&mut self, coarse: Field, fine: Field) -> Kernel {
        self.transfer(fine, coarse, false)
    }

    fn transfer(&mut self, fine: Field, coarse: Field, is_restriction: bool) -> Kernel {
        let [fine_level, coarse_level] = [fine, coarse].map(|field| self.program.level_of(field));
        let source = self.program.levels[coarse_level.0].source;
        let Some((_, paired)) =
            source.filter(|&(finer, _)| finer == fine_level && fine.components == coarse.components)
        else {
            panic!("a transfer needs like fields on adjacent levels")
        };
        let (fine_grid, coarse_grid) = (self.grid_of(fine_level), self.grid_of(coarse_level));
        let (halvings, part, origin) = (paired.map(i64::from), fine_grid.part(), coarse_grid.part().lower);
        let parents = |cell: [i64; 3]| from_fn(|axis| (cell[axis] + halvings[axis]) >> halvings[axis]);
        let owned = Region { lower: parents(part.lower), upper: parents(part.upper) };
        let is_at_hand = !is_restriction && coarse_grid.parts() == [1; 3];
        let width = from_fn(|axis| usize::from(paired[axis] && !is_at_hand && fine_grid.has_odd_cut(axis)));
        let transfer = Transfer {
            is_restriction,
            halvings,
            first_child: from_fn(|axis| (origin[axis] << halvings[axis]) - part.lower[axis]),
            end: fine_grid.whole().relative_to(part.lower).upper,
            region: if is_restriction { owned.relative_to(origin) } else { part.relative_to(part.lower) },
            fill: Fill(self.fills.len()),
        };
        let (field, level) = if is_restriction { (fine, fine_level) } else { (coarse, coarse_level) };
        self.widen_halo(level, width);
        let (kernels, inputs) = Default::default();
        let messages = FillDefinition { field, width, corners: true, periodic: [false; 3], kernels, inputs };
        self.fills.push(super::Planned::Messages(messages));

        let name = if is_restriction { "restrict" } else { "prolong" };
        let mut kernel = KernelDefinition::new(name, Role::Transfer(transfer), Vec::new(), Vec::new());
        [fine, coarse].into_iter().for_each(|field| kernel.footprint.add_field(field, Reach::CENTRE));
        self.add_kernel(kernel)
    }
}
