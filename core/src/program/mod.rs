//! A model as data: its fields, kernels, halo fills and reductions.

mod boundary;
mod field;
mod footprint;
mod fusion;
mod handles;
mod kernel;
mod level;
mod reduction;
mod rest;
mod reuse;
mod stage;

use std::array::from_fn;

pub use boundary::{Boundary, Ghost, GhostRule};
pub use field::Field;
#[doc(hidden)]
pub use footprint::{Footprint, Reach};
pub use kernel::{Kernel, KernelBuilder, KernelDefinition, Role, Store};
#[doc(hidden)]
pub use level::Level;
use level::LevelDefinition;
pub use level::Transfer;
pub(crate) use reduction::ReductionDefinition;
pub use reduction::{Reduce, Reduction};
pub use rest::{AtRest, BUSY, Rest, Vicinity};
pub(crate) use stage::STAGES;
pub use stage::Stage;
#[doc(hidden)]
pub use stage::{Inliner, staged_values, stages_read};

use crate::backend::Fold;
use crate::{Error, Expr, Grid, Layout, Param, Precision, Region, Result};

/// A handle to the filling of one field's ghost cells.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fill(pub(crate) usize);

/// One thing that a [`Simulation`](crate::Simulation) does. A step is a list of these.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Action {
    /// Runs a kernel on every cell.
    Launch(Kernel),
    /// Fills a field's ghosts, from its boundary conditions and from other ranks.
    Fill(Fill),
    /// Exchanges the memory of a field and its twin, ghosts included.
    Swap(Field, Field),
    /// Gives a parameter a new value.
    Set(Param, f64),
}

#[derive(Clone)]
struct FieldDefinition {
    field: Field,
    level: Level,
    name: String,
    component_names: Vec<String>,
}

#[derive(Clone)]
pub(crate) struct FillDefinition {
    pub field: Field,
    pub width: [usize; 3],
    pub corners: bool,
    pub periodic: [bool; 3],
    pub kernels: Vec<Kernel>,
    /// The fields that its rules read on any rank. It is empty if there is only one.
    pub inputs: Vec<Field>,
}

/// Everything that a model can ask of a backend. It holds no values, so it is cheap on any size of grid.
#[derive(Clone)]
pub struct Program {
    /// The finest comes first.
    levels: Vec<LevelDefinition>,
    precision: Precision,
    fields: Vec<FieldDefinition>,
    kernels: Vec<KernelDefinition>,
    pub(crate) params: usize,
    pub(crate) fills: Vec<FillDefinition>,
    pub(crate) reductions: Vec<Vec<ReductionDefinition>>,
    rest: Option<Rest>,
    pub(crate) fusion: Option<fusion::Fusion>,
}

impl Program {
    /// The most ghost layers that a program may need.
    pub const MAX_HALO: usize = 64;

    /// Starts a program on a grid, or on this process's part of one.
    pub fn builder(grid: Grid, precision: Precision) -> ProgramBuilder {
        let (fields, kernels, fills, reductions, rest, fusion) = Default::default();
        let program = Self {
            levels: vec![LevelDefinition { grid, halo: [0; 3], source: None }],
            precision,
            fields,
            kernels,
            params: Param::BUILT_IN,
            fills,
            reductions,
            rest,
            fusion,
        };
        ProgramBuilder { program, fills: Vec::new(), rest: None }
    }

    /// The grid.
    pub fn grid(&self) -> &Grid {
        self.grid_of(Level::FINEST)
    }

    /// The format of every field.
    pub fn precision(&self) -> Precision {
        self.precision
    }

    /// The ghost layers that every field of the finest level has room for.
    pub fn halo(&self) -> [usize; 3] {
        self.levels[0].halo
    }

    /// Every field, twins included.
    pub fn fields(&self) -> impl Iterator<Item = Field> + '_ {
        self.fields.iter().map(|definition| definition.field)
    }

    /// The names of a field's components.
    pub fn component_names(&self, field: Field) -> &[String] {
        &self.fields[field.index].component_names
    }

    #[doc(hidden)]
    pub fn layout(&self, alignment: usize) -> Layout {
        self.level_layout(Level::FINEST, alignment)
    }

    /// Every kernel, with those that fill ghosts and reduce.
    pub fn kernels(&self) -> impl Iterator<Item = (Kernel, &KernelDefinition)> {
        self.kernels.iter().enumerate().map(|(index, definition)| (Kernel(index), definition))
    }

    /// One of those.
    ///
    /// # Panics
    ///
    /// If the program has no such kernel.
    pub fn kernel(&self, kernel: Kernel) -> &KernelDefinition {
        &self.kernels[kernel.0]
    }

    /// Its states of rest, if it has any.
    pub fn rest(&self) -> Option<&Rest> {
        self.rest.as_ref()
    }

    /// A program on the same memory, whose one kernel counts the cells in which each mask holds.
    pub(crate) fn counting(&self, masks: &[Expr]) -> Result<Self> {
        let mut builder = self.beside();
        let ones = masks.iter().map(|mask| mask.select(Expr::u64(1), Expr::u64(0))).collect();
        let kernel = KernelDefinition::new("count", Role::Auxiliary, Vec::new(), ones);
        builder.add_kernel(KernelDefinition { folds: vec![Fold::Add; masks.len()], ..kernel });
        builder.finish()
    }

    /// The cells, counted from the part's first, on which a kernel runs.
    #[doc(hidden)]
    pub fn region(&self, kernel: Kernel) -> Region {
        let definition = self.kernel(kernel);
        let region = Region::of_size(self.grid_swept(kernel).part().size()).grown(definition.margin);
        match definition.role {
            Role::Ghosts { axis } => region.with_range(axis, 0..1),
            Role::Transfer(transfer) => transfer.region,
            _ => region,
        }
    }
}

/// A fill, before it is known how deep kernels read.
enum Planned {
    Ghosts(Field, Boundary),
    /// One that a transfer needs.
    Messages(FillDefinition),
}

/// Records a [`Program`].
pub struct ProgramBuilder {
    program: Program,
    fills: Vec<Planned>,
    /// The field that rests, and its states.
    rest: Option<(Field, Vec<Vec<Expr>>)>,
}

impl ProgramBuilder {
    /// The grid.
    pub fn grid(&self) -> &Grid {
        self.program.grid()
    }

    /// The format of every field.
    pub fn precision(&self) -> Precision {
        self.program.precision
    }

    /// The names of a field's components.
    pub fn component_names(&self, field: Field) -> &[String] {
        self.program.component_names(field)
    }

    /// Adds a field of zeros, with one component for each name. Messages use those names.
    pub fn field(&mut self, name: &str, components: impl IntoIterator<Item = impl Into<String>>) -> Field {
        self.field_on(Level::FINEST, name, components)
    }

    /// The same on any level.
    ///
    /// # Panics
    ///
    /// If the level belongs to another program.
    #[doc(hidden)]
    pub fn field_on(
        &mut self,
        level: Level,
        name: &str,
        components: impl IntoIterator<Item = impl Into<String>>,
    ) -> Field {
        assert!(level.0 < self.program.levels.len(), "the level belongs to another program");
        let component_names: Vec<String> = components.into_iter().map(Into::into).collect();
        let index = self.program.fields.len();
        let field = Field { index, family: index, components: component_names.len(), precision: self.precision() };
        self.program.fields.push(FieldDefinition { field, level, name: name.into(), component_names });
        field
    }

    /// Adds a field like another, with which it can be swapped.
    ///
    /// # Panics
    ///
    /// If the field belongs to another program.
    pub fn twin(&mut self, field: Field) -> Field {
        assert!(self.program.has_field(field), "the field belongs to another program");
        let twin = Field { index: self.program.fields.len(), ..field };
        self.program.fields.push(FieldDefinition { field: twin, ..self.program.fields[field.index].clone() });
        twin
    }

    /// Adds a parameter, which is zero until it is set.
    pub fn param(&mut self) -> Param {
        self.program.params += 1;
        Param(self.program.params - 1)
    }

    /// Starts a kernel. Reports and schedules know it by its name, which never reaches generated source.
    pub fn kernel(&mut self, name: &str) -> KernelBuilder<'_> {
        KernelBuilder::new(self, name)
    }

    /// Adds a way to fill a field's ghosts, as deep as any kernel reads it or its twins.
    pub fn fill(&mut self, field: Field, boundary: &Boundary) -> Fill {
        self.fills.push(Planned::Ghosts(field, boundary.clone()));
        Fill(self.fills.len() - 1)
    }

    /// Adds reductions that are computed together.
    pub fn reduction(&mut self, name: &str, items: &[Reduce]) -> Reduction {
        let groups = ReductionDefinition::groups(self, name, items);
        self.program.reductions.push(groups);
        Reduction(self.program.reductions.len() - 1)
    }

    /// Gives every field room for at least these ghost layers, for values that the host writes there.
    pub fn reserve_halo(&mut self, layers: [usize; 3]) {
        self.widen_halo(Level::FINEST, layers);
    }

    fn widen_halo(&mut self, level: Level, layers: [usize; 3]) {
        let halo = &mut self.program.levels[level.0].halo;
        *halo = from_fn(|axis| halo[axis].max(layers[axis]));
    }

    fn add_kernel(&mut self, definition: KernelDefinition) -> Kernel {
        if !matches!(definition.role, Role::Ghosts { .. }) {
            let width = definition.footprint.reach().width();
            let level = self.program.level_swept(&definition);
            self.widen_halo(level, from_fn(|axis| width[axis].saturating_add(definition.margin[axis])));
        }
        self.program.kernels.push(definition);
        Kernel(self.program.kernels.len() - 1)
    }

    /// Infers the halos and makes the kernels that fill them.
    ///
    /// It fails if the halo exceeds [`Program::MAX_HALO`], or is thicker than a rank's part, and if a field or a
    /// parameter belongs to another program, and if a kernel mixes levels.
    ///
    /// # Panics
    ///
    /// If a [`GhostRule`] reads beyond the halo, or reads its own field other than inward.
    pub fn finish(mut self) -> Result<Program> {
        self.program.levels.iter().try_for_each(check_halo)?;
        self.boundaries().try_for_each(|(field, _)| self.program.check_field(field))?;
        if let Some((field, states)) = self.rest.take().filter(|(_, states)| !states.is_empty()) {
            self.program.check_field(field)?;
            self.program.rest = Some(self.add_rest(field, &states, self.ghosts_read(field).0));
        }
        let mut demands = self.boundaries().map(|(field, _)| self.ghosts_read(field)).collect::<Vec<_>>().into_iter();
        for fill in std::mem::take(&mut self.fills) {
            let definition = match fill {
                Planned::Messages(definition) => definition,
                Planned::Ghosts(field, boundary) => {
                    let (width, corners) = demands.next().expect("each boundary has its demand");
                    let kernels = self.fill_kernels(field, &boundary, width, corners);
                    let inputs = self.fill_inputs(field, &boundary, width)?;
                    FillDefinition { field, width, corners, periodic: boundary.periodic_axes(), kernels, inputs }
                }
            };
            self.program.fills.push(definition);
        }
        let program = self.program;
        for (kernel, definition) in program.kernels() {
            // Generated code has no bounds checks, so this is what keeps it inside its arrays.
            program.check_kernel(definition)?;
            let padded = program.kernel_layout(kernel, 1).padded();
            let touched = definition.footprint.reach().around(program.region(kernel));
            assert!(padded.contains(&touched), "kernel `{}` reads beyond the halo", definition.name);
        }
        Ok(program)
    }

    pub(crate) fn fill_kernels(
        &mut self,
        field: Field,
        boundary: &Boundary,
        width: [usize; 3],
        corners: bool,
    ) -> Vec<Kernel> {
        let FieldDefinition { name, level, .. } = &self.program.fields[field.index];
        let kernels = boundary.kernels(name, self.grid_of(*level), field, width, corners);
        kernels.into_iter().map(|kernel| self.add_kernel(kernel)).collect()
    }

    /// A rank has kernels only for the sides that it touches, so this asks those of the uncut grid.
    fn fill_inputs(&self, field: Field, boundary: &Boundary, width: [usize; 3]) -> Result<Vec<Field>> {
        let grid = self.grid_of(self.program.level_of(field));
        if grid.parts() == [1; 3] {
            return Ok(Vec::new());
        }
        let kernels = boundary.kernels("", &grid.split([1; 3], 0)?, field, width, false);
        Ok(kernels.iter().flat_map(KernelDefinition::fields).collect())
    }

    /// How deep kernels read the ghosts of a field or its twins, and whether they read edges and corners.
    fn ghosts_read(&self, field: Field) -> ([usize; 3], bool) {
        let (mut width, mut corners) = ([0; 3], false);
        for kernel in &self.program.kernels {
            for (_, reach) in kernel.footprint.fields.iter().filter(|(read, _)| read.family == field.family) {
                width = from_fn(|axis| width[axis].max(reach.width()[axis] + kernel.margin[axis]));
                corners |= reach.diagonal || kernel.margin != [0; 3];
            }
        }
        (width, corners)
    }
}

fn check_halo(LevelDefinition { grid, halo, .. }: &LevelDefinition) -> Result<()> {
    for (axis, name) in ["x", "y", "z"].into_iter().enumerate() {
        let (parts, thinnest) = (grid.parts()[axis], grid.thinnest_part(axis));
        if halo[axis] > Program::MAX_HALO {
            let reason =
                format!("the stencils reach {} cells along {name}, and the limit is {}", halo[axis], Program::MAX_HALO);
            return Err(Error::Invalid(reason));
        }
        if parts > 1 && thinnest < halo[axis] {
            return Err(Error::Invalid(format!(
                "{parts} ranks along {name} leave a part of {thinnest} cells, which is thinner than its halo of {}",
                halo[axis]
            )));
        }
    }
    Ok(())
}
