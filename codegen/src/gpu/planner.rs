//! Chooses a kernel's plan, and the shape of each pass, within what the schedule asks for and the device allows.

use sim_core::device::DeviceInfo;
use sim_core::{Error, Kernel, KernelSchedule, Placement, Program, Result};

use super::shape::{Shape, march_axis, tiling_pays};
use super::stream;
use crate::plan::{Candidate, Pass, Plan};
use crate::work::cost;

/// With fewer instructions in each sweep, going through memory once for each axis costs more than streaming saves.
const LEAST_SWEEP_COST: usize = 400;
/// With fewer cells for each compute unit, too few blocks share it to hide their waits at barriers.
const LEAST_UNIT_CELLS: usize = 8192;
/// Fewer instructions than this are not worth the barriers of a queue, or of shared memory beside one.
const LEAST_QUEUED_COST: usize = 100;

pub(super) struct Planner<'a> {
    pub program: &'a Program,
    pub kernel: Kernel,
    pub device: &'a DeviceInfo,
    pub choices: KernelSchedule,
}

impl Planner<'_> {
    /// `could_spare` tells whether the kernel would spare quiet cells, which sweeps do not.
    pub fn choose(&self, could_spare: bool) -> Result<(Plan, Vec<Shape>)> {
        let KernelSchedule { placement, block, march, streaming, queue, .. } = self.choices;
        let is_large = self.program.region(self.kernel).len() >= LEAST_UNIT_CELLS * self.device.compute_units;
        // The other choices were made with marching threads in mind.
        let is_open = (placement, block, march, queue) == (None, None, None, None);
        // Sweeps save work on faces, which rare guards save anyway.
        let is_spared = could_spare || self.program.kernel(self.kernel).has_rare_guards;
        let may_stream = streaming.unwrap_or(is_open && is_large && !is_spared);
        let swept = (may_stream && placement.is_none_or(|placement| placement == Placement::Tiled))
            .then(|| Plan::swept(self.program.kernel(self.kernel), self.program.precision()));
        let swept = swept.flatten().filter(|plan| streaming.is_some() || self.streaming_pays(plan));
        // Unless a block is forced, what does not fit shared memory is done another way.
        if let Some(outcome) = swept.map(|plan| self.shaped(plan)).filter(|outcome| outcome.is_ok() || block.is_some())
        {
            return outcome;
        }
        let may_retreat = placement.is_none() || (placement == Some(Placement::Tiled) && block.is_none());
        let (retreat, queue) =
            (self.queueing(None), queue.or((placement.is_none() && is_large).then(|| self.queue_pays())));
        let preferred = self.queueing(queue);
        preferred
            .shaped(preferred.marching(placement, false))
            .or_else(|error| if may_retreat { retreat.shaped(retreat.marching(None, true)) } else { Err(error) })
    }

    fn queueing(&self, queue: Option<bool>) -> Self {
        let mut choices = self.choices;
        choices.queue = queue;
        Self { choices, ..*self }
    }

    /// A queue saves lanes only among the places that a guard of the cell's would not have skipped anyway.
    fn queue_pays(&self) -> bool {
        let pays = |stage: &Candidate| stage.is_guarded && !stage.is_optional && stage.cost >= LEAST_QUEUED_COST;
        let plan = Plan::new(self.program.kernel(self.kernel), self.program.precision(), None, pays);
        !plan.passes[0].tiles().is_empty()
    }

    /// Sweeps must be long, and must not repeat much of what the stages of one pass would share among the axes.
    fn streaming_pays(&self, plan: &Plan) -> bool {
        let total = |plan: &Plan| plan.passes.iter().map(|pass| pass.cost(cost)).sum::<usize>();
        plan.passes.iter().all(|pass| pass.cost(cost) >= LEAST_SWEEP_COST)
            && 3 * total(plan) <= 4 * total(&self.marching(Some(Placement::Tiled), false))
    }

    fn axis(&self) -> usize {
        march_axis(self.program.kernel(self.kernel), self.program.grid().dimensions())
    }

    fn marching(&self, placement: Option<Placement>, only_registers: bool) -> Plan {
        let axis = self.axis();
        let pays = |stage: &Candidate| match self.choices.queue {
            // Beside a queue every tiled stage is in shared memory.
            Some(true) if stage.is_guarded => true,
            Some(true) => stage.unguarded_cost > LEAST_QUEUED_COST,
            _ => {
                tiling_pays(stage, axis)
                    && !(only_registers && stage.reach.spread()[0] + stage.reach.spread()[3 - axis] > 0)
            }
        };
        Plan::new(self.program.kernel(self.kernel), self.program.precision(), placement, pays)
    }

    fn shaped(&self, plan: Plan) -> Result<(Plan, Vec<Shape>)> {
        let Self { program, kernel, device, choices } = *self;
        let (definition, cells, precision) = (program.kernel(kernel), program.region(kernel), program.precision());
        let shape = |pass: &Pass| {
            let shape = match &pass.sweep {
                Some(sweep) => stream::shape(pass, sweep.axis, cells, precision, choices, device),
                None => Shape::new(definition, pass, cells, self.axis(), choices, device),
            };
            let objection = shape.objection(pass, precision, device);
            objection.map_or(Ok(shape), |reason| Err(Error::Schedule { kernel: definition.name.clone(), reason }))
        };
        let shapes = plan.passes.iter().map(shape).collect::<Result<_>>()?;
        Ok((plan, shapes))
    }
}
