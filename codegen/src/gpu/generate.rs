//! Plans and prints kernels for a GPU, and groups their texts for the compiler.

use sim_core::backend::PassReport;
use sim_core::device::{DeviceInfo, Language};
use sim_core::program::{KernelDefinition, Role};
use sim_core::{Error, Kernel, KernelSchedule, Layout, Math, Placement, Precision, Program, Result, Schedule};

use super::fill::JointFill;
use super::layers::LayerTable;
use super::shape::{Shape, march_axis, tiling_pays};
use super::source::Writer;
use super::{ROW_ALIGNMENT, prelude, quiet};
use crate::choices::choices_for;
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
    pub table: Option<LayerTable>,
    /// The function of the pass, and then that of its table or of the fill that it begins.
    pub texts: Vec<String>,
}

impl Generated {
    pub fn new(
        program: &Program,
        kernel: Kernel,
        layout: &Layout,
        device: &DeviceInfo,
        choices: KernelSchedule,
        math: Math,
    ) -> Result<Self> {
        let (definition, precision) = (program.kernel(kernel), program.precision());
        let axis = march_axis(definition, program.grid().dimensions());
        let attempt = |plan: Plan| {
            let shape = |pass: &Pass| {
                let shape = Shape::new(definition, pass, program.region(kernel), axis, choices, device);
                shape
                    .objection(pass, precision, device)
                    .map_or(Ok(shape), |reason| Err(Error::Schedule { kernel: definition.name.clone(), reason }))
            };
            Ok((plan.passes.iter().map(shape).collect::<Result<Vec<_>>>()?, plan))
        };
        let plan = |placement, only_registers: bool| {
            Plan::new(definition, precision, placement, |stage| {
                tiling_pays(stage, axis)
                    && !(only_registers && stage.reach.spread()[0] + stage.reach.spread()[3 - axis] > 0)
            })
        };
        // Unless a block is forced, stages that do not fit shared memory are recomputed instead.
        let may_retreat =
            choices.placement.is_none() || (choices.placement == Some(Placement::Tiled) && choices.block.is_none());
        let (shapes, plan) = attempt(plan(choices.placement, false))
            .or_else(|error: Error| if may_retreat { attempt(plan(None, true)) } else { Err(error) })?;
        let ordering = choices.ordering.unwrap_or(true);
        let (grid, is_step) = (program.grid(), definition.role == Role::Step);
        let fill = JointFill::starting_with(program, kernel);
        let rest = quiet::spared(program, kernel, choices, device);
        let print = |definition: &KernelDefinition, plan: &Plan, pass: &Pass, shape: Shape| {
            let (table, hoisted) =
                LayerTable::hoist(pass, grid, layout, device.compute_units).filter(|_| is_step).unzip();
            let pass = hoisted.as_ref().unwrap_or(pass);
            let writer = Writer {
                grid,
                layout,
                kernel: definition,
                plan,
                pass,
                table: table.as_ref(),
                rest: rest.filter(|_| !pass.stores_stages()),
                shape,
                ordering,
                spare_layers: 0,
            }
            .with_spare_layers();
            let texts = [writer.function(math)]
                .into_iter()
                .chain(table.as_ref().map(|table| table.function(definition)))
                .chain(fill.as_ref().map(|fill| fill.function(program, layout, device.language)))
                .collect();
            Printed { shape, table, texts }
        };
        let copy = |copy| {
            let plan = Plan::new(copy, precision, Some(Placement::Inline), |_| false);
            print(copy, &plan, &plan.passes[0], shapes[shapes.len() - 1].capped_only_to_fit())
        };
        let at_rest = rest.map(|_| definition.at_rest.copies().iter().map(copy).collect());
        let passes =
            plan.passes.iter().zip(&shapes).map(|(pass, &shape)| print(definition, &plan, pass, shape)).collect();
        Ok(Self { plan, passes, fill, at_rest, ordering, is_step })
    }

    /// Its passes, and then its copies for the states of rest.
    pub fn all_printed(&self) -> impl Iterator<Item = &Printed> {
        self.passes.iter().chain(self.at_rest.iter().flatten())
    }

    /// The report of one pass, without its registers.
    pub fn report(&self, program: &Program, kernel: Kernel, pass: usize, language: Language) -> PassReport {
        let (mut report, shape) = (
            crate::work::report(program.kernel(kernel), &self.plan.passes[pass], program.precision()),
            self.passes[pass].shape,
        );
        let schedule = &mut report.schedule;
        (schedule.placement, schedule.ordering) = (self.plan.placement, Some(self.ordering));
        (schedule.block, schedule.march, schedule.registers) = (Some(shape.block), Some(shape.march), shape.registers);
        let unit = Unit { functions: self.passes[pass].texts.clone(), registers: shape.registers, is_open: false };
        let source = prelude(language).to_owned() + &unit.text(language, program.precision());
        report.source = Some((source, if language == Language::Cuda { "cu" } else { "cl" }));
        report
    }
}

/// Functions that are compiled together, as `k0`, `k1` and so on.
pub struct Unit {
    pub(super) functions: Vec<String>,
    pub registers: Option<usize>,
    is_open: bool,
}

impl Unit {
    /// Each pass of the time step goes alone, so that they compile side by side. The small rest shares one start-up.
    pub(super) fn group(kernels: &[Generated]) -> Vec<Self> {
        let mut units = Vec::<Self>::new();
        for kernel in kernels {
            for Printed { shape, texts, .. } in &kernel.passes {
                if texts.iter().all(|text| units.iter().any(|unit| unit.position(text, shape).is_some())) {
                    continue;
                }
                match units.iter_mut().find(|unit| unit.is_open && !kernel.is_step && unit.registers == shape.registers)
                {
                    Some(unit) => unit.functions.extend(texts.clone()),
                    None => units.push(Self {
                        functions: texts.clone(),
                        registers: shape.registers,
                        is_open: !kernel.is_step,
                    }),
                }
            }
            if let Some(copies @ [first, ..]) = kernel.at_rest.as_deref() {
                let functions = copies.iter().flat_map(|copy| copy.texts.clone()).collect();
                units.push(Self { functions, registers: first.shape.registers, is_open: false });
            }
        }
        units
    }

    /// Everything that a device would be asked to compile for a program.
    pub fn all(program: &Program, schedule: &Schedule, device: &DeviceInfo) -> Result<Vec<Self>> {
        let layout = program.layout(ROW_ALIGNMENT);
        let generate = |(kernel, definition)| {
            let (choices, math) = choices_for(definition, schedule);
            Generated::new(program, kernel, &layout, device, choices, math)
        };
        Ok(Self::group(&program.kernels().map(generate).collect::<Result<Vec<_>>>()?))
    }

    pub(super) fn position(&self, text: &str, shape: &Shape) -> Option<usize> {
        self.functions.iter().position(|function| self.registers == shape.registers && function == text)
    }

    /// The text, in the language of [`sim_core::device`].
    pub fn text(&self, language: Language, precision: Precision) -> String {
        let functions: String =
            self.functions.iter().enumerate().map(|(number, text)| format!("\nKERNEL void k{number}{text}")).collect();
        float_prelude(language, precision) + &functions
    }
}

/// The operations on numbers, and `real` for the program's precision.
pub(super) fn float_prelude(language: Language, precision: Precision) -> String {
    let floats = if language == Language::Cuda {
        include_str!("../dialects/cuda_floats.h")
    } else {
        include_str!("../dialects/opencl_floats.h")
    };
    format!(
        "{floats}{SCALAR_PRELUDE}{}typedef {} real;\ntypedef {}2 real_pair;\n",
        include_str!("../dialects/gpu.h"),
        type_name(precision.into()),
        if precision == Precision::F64 { "double" } else { "float" }
    )
}
