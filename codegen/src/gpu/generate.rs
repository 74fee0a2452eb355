//! Plans and prints kernels for a GPU, and groups their texts for the compiler.

use sim_core::backend::{PassReport, Request};
use sim_core::device::{DeviceInfo, Dialect};
use sim_core::program::{KernelDefinition, Role};
use sim_core::{Kernel, Placement, Precision, Program, Result, Schedule};

use super::fill::JointFill;
use super::layers::LayerTable;
use super::planner::Planner;
use super::quiet::Tiles;
use super::shape::{Form, Shape};
use super::source::Writer;
use super::{ROW_ALIGNMENT, levels, quiet};
use crate::plan::{Pass, Plan};
use crate::print::{SCALAR_PRELUDE, type_name};

/// A kernel, planned and printed.
pub(super) struct Generated {
    pub plan: Plan,
    pub passes: Vec<Printed>,
    /// The fill that this kernel begins.
    pub fill: Option<JointFill>,
    /// If its last pass spares quiet boxes, what runs there for each state of rest. It is empty if nothing does.
    pub at_rest: Option<Vec<Printed>>,
    ordering: bool,
    is_step: bool,
}

pub(super) struct Printed {
    pub shape: Shape,
    pub tiles: Tiles,
    pub table: Option<LayerTable>,
    /// The function of the pass, and then that of its table or of the fill that it begins.
    pub texts: Vec<String>,
}

impl Generated {
    pub fn new(program: &Program, request: Request, device: &DeviceInfo, dialect: Dialect) -> Result<Self> {
        let Request { kernel, choices, math, .. } = request;
        let layout = &program.kernel_layout(kernel, ROW_ALIGNMENT);
        let (definition, precision) = (program.kernel(kernel), program.precision());
        let rest = quiet::spared(program, kernel, choices, device);
        let (plan, shapes) = Planner { program, kernel, device, choices }.choose(rest.is_some())?;
        let ordering = choices.ordering.unwrap_or(true);
        let (grid, is_step) = (program.grid(), definition.role == Role::Step);
        let fill = JointFill::starting_with(program, kernel);
        let rest = rest.filter(|_| plan.passes[0].sweep.is_none());
        let print = |whole: &KernelDefinition, plan: &Plan, pass: &Pass, shape: Shape, is_copy: bool| {
            // The copies share one text, and a text has one array of constants.
            let is_flat = |axis: usize| shape.block[axis] == 1 && pass.sweep.is_none() && !is_copy;
            let (table, hoisted) =
                LayerTable::hoist(pass, grid, layout, device.compute_units, is_flat).filter(|_| is_step).unzip();
            let definition = pass.kernel(whole);
            let tiles = match rest.filter(|_| !pass.stores_stages()) {
                None => Tiles::All,
                Some(_) if is_copy => Tiles::Quiet,
                Some(_) => Tiles::Busy,
            };
            let pass = hoisted.as_ref().unwrap_or(pass);
            let writer = Writer {
                grid,
                layout,
                kernel: definition,
                plan,
                pass,
                table: table.as_ref(),
                tiles,
                shape,
                ordering,
                spare_layers: 0,
            }
            .with_spare_layers();
            let texts = [writer.function(math)]
                .into_iter()
                .chain(table.as_ref().map(|table| table.function(definition)))
                .chain(fill.as_ref().map(|fill| fill.function(program, layout, dialect)))
                .collect();
            Printed { shape, tiles, table, texts }
        };
        let copy = |copy| {
            let plan = Plan::new(copy, precision, Some(Placement::Inline), |_| false);
            print(
                copy,
                &plan,
                &plan.passes[0],
                Shape { form: Form::March, ..shapes[shapes.len() - 1] }.capped(None),
                true,
            )
        };
        let at_rest = rest.map(|_| definition.at_rest.copies().iter().map(copy).collect());
        let passes = plan
            .passes
            .iter()
            .zip(&shapes)
            .map(|(pass, &shape)| print(definition, &plan, pass, shape, false))
            .collect();
        Ok(Self { plan, passes, fill, at_rest, ordering, is_step })
    }

    /// Its passes, and then its copies for the states of rest.
    pub fn all_printed(&self) -> impl Iterator<Item = &Printed> {
        self.passes.iter().chain(self.at_rest.iter().flatten())
    }

    /// The report of one pass, without its registers.
    pub fn report(&self, program: &Program, kernel: Kernel, pass: usize, dialect: Dialect) -> PassReport {
        let (mut report, shape) = (
            crate::work::report(program.kernel(kernel), &self.plan.passes[pass], program.precision()),
            self.passes[pass].shape,
        );
        let schedule = &mut report.schedule;
        (schedule.placement, schedule.ordering) = (self.plan.placement, Some(self.ordering));
        (schedule.block, schedule.march, schedule.registers) = (Some(shape.block), Some(shape.march), shape.registers);
        schedule.streaming = matches!(shape.form, Form::Stream { .. }).then_some(true);
        schedule.queue = (shape.form == Form::Queue).then_some(true);
        let unit = Unit::of(&self.passes[pass], false);
        let source = dialect.words.to_owned() + &unit.text(dialect, program.precision());
        report.source = Some((source, dialect.extension));
        report
    }
}

/// Functions that are compiled together, as `k0`, `k1` and so on.
pub struct Unit {
    pub(super) functions: Vec<String>,
    pub registers: Option<usize>,
    /// The pairs of numbers in constant memory.
    constants: usize,
    is_open: bool,
}

impl Unit {
    fn of(Printed { shape, table, texts, .. }: &Printed, is_open: bool) -> Self {
        let constants = table.as_ref().map_or(0, LayerTable::constants);
        Self { functions: texts.clone(), registers: shape.registers, constants, is_open }
    }

    /// Each pass of the time step goes alone, so that they compile side by side. The small rest shares one start-up.
    pub(super) fn group(kernels: &[Generated]) -> Vec<Self> {
        let mut units = Vec::<Self>::new();
        for kernel in kernels {
            for printed @ Printed { shape, texts, .. } in &kernel.passes {
                if texts.iter().all(|text| units.iter().any(|unit| unit.position(text, shape).is_some())) {
                    continue;
                }
                match units.iter_mut().find(|unit| unit.is_open && !kernel.is_step && unit.registers == shape.registers)
                {
                    Some(unit) => unit.functions.extend(texts.clone()),
                    None => units.push(Self::of(printed, !kernel.is_step)),
                }
            }
            if let Some(copies @ [first, ..]) = kernel.at_rest.as_deref() {
                let functions = copies.iter().flat_map(|copy| copy.texts.clone()).collect();
                units.push(Self { functions, ..Self::of(first, false) });
            }
        }
        units
    }

    /// Everything that a device would be asked to compile for a program.
    pub fn all(program: &Program, schedule: &Schedule, device: &DeviceInfo, dialect: Dialect) -> Result<Vec<Self>> {
        let requests = Request::all(program, schedule).into_iter();
        let generated = requests.map(|request| Generated::new(program, request, device, dialect));
        let mut units = Self::group(&generated.collect::<Result<Vec<_>>>()?);
        let unit = |both: [String; 2]| Self { functions: both.into(), registers: None, constants: 0, is_open: false };
        units.extend(levels::functions(program).map(unit));
        Ok(units)
    }

    pub(super) fn position(&self, text: &str, shape: &Shape) -> Option<usize> {
        self.functions.iter().position(|function| self.registers == shape.registers && function == text)
    }

    /// The text, in the language of [`sim_core::device`].
    pub fn text(&self, dialect: Dialect, precision: Precision) -> String {
        let functions: String =
            self.functions.iter().enumerate().map(|(number, text)| format!("\nKERNEL void k{number}{text}")).collect();
        let constants = (self.constants > 0).then(|| format!("DECLARE_CONSTANTS(real_pair, {})\n", self.constants));
        float_prelude(dialect, precision) + &constants.unwrap_or_default() + &functions
    }
}

/// The operations on numbers, and `real` for the program's precision.
pub(super) fn float_prelude(dialect: Dialect, precision: Precision) -> String {
    format!(
        "{}{SCALAR_PRELUDE}{}typedef {} real;\ntypedef {}2 real_pair;\n",
        dialect.numbers,
        include_str!("../dialects/gpu.h"),
        type_name(precision.into()),
        if precision == Precision::F64 { "double" } else { "float" }
    )
}
