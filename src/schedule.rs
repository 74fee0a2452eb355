//! The table `[schedule]`, which says how kernels run and never changes what they compute.

use std::num::NonZero;

use sim_config::{All, At, Entries, Mistakes, Result, choice, section};
use sim_core::program::Role;
use sim_core::{KernelSchedule, Placement, Program, Schedule};

choice! {
    /// Where the values that several cells share, such as face fluxes, live.
    pub(crate) enum Where {
        /// The backend tiles those for which that pays, and recomputes the others.
        Auto = "auto",
        /// Each cell recomputes them.
        Inline = "inline",
        /// A kernel of their own writes them to memory.
        Stored = "stored",
        /// They are computed once and kept in buffers, registers or shared memory.
        Tiled = "tiled",
    }
}

section! {
    /// How kernels run. The backend makes the choices that are left out.
    #[derive(Debug, Clone)]
    pub(crate) struct Choices {
        /// Where the values that several cells share, such as face fluxes, live.
        pub placement: Option<Where>,
        /// Whether statements are ordered to keep few values live, with cheap values recomputed.
        pub ordering: Option<bool>,
        /// The threads of a GPU block, or the cells of a CPU tile, x first. Axes that are left out get 1.
        pub block: Option<At<Vec<NonZero<usize>>>>,
        /// The cells that a GPU thread computes one after the other.
        pub march: Option<NonZero<usize>>,
        /// The most registers that a thread of an NVIDIA GPU may use.
        pub registers: Option<NonZero<usize>>,
        /// Whether cells at rest, such as a pure phase or dry land, are spared. They are unless the grid is small.
        pub quiet_cells: Option<bool>,
        /// Whether a GPU makes one pass for each axis, which streams whole lines through shared memory.
        pub streaming: Option<bool>,
        /// Whether a GPU queues the faces that a guard lets through, so that full warps compute them.
        pub queue: Option<bool>,
    }
}

section! {
    /// Which kernels run, and choices for single ones.
    #[derive(Debug, Clone)]
    pub(crate) struct ByKernel {
        /// Whether a step that has a fused form takes it. By default the faster form runs on a large grid.
        pub fusion: Option<bool>,
        /// Choices by the kernel's name in `sim bench`. They take precedence over those for all kernels.
        pub kernels: Entries<Choices> = {},
    }
}

impl Choices {
    fn resolve(&self) -> Result<KernelSchedule> {
        let mut choices = KernelSchedule::default();
        choices.placement = Placement::ALL
            .into_iter()
            .find(|placement| self.placement.is_some_and(|chosen| chosen.name() == placement.name()));
        (choices.ordering, choices.march, choices.registers) =
            (self.ordering, self.march.map(NonZero::get), self.registers.map(NonZero::get));
        (choices.quiet_cells, choices.streaming, choices.queue) = (self.quiet_cells, self.streaming, self.queue);
        if let Some(block) = &self.block {
            if !(1..=3).contains(&block.len()) {
                return Err(block.error(format!("a block has one to three sizes, not {}", block.len())));
            }
            choices.block = Some(std::array::from_fn(|axis| block.get(axis).map_or(1, |size| size.get())));
        }
        Ok(choices)
    }
}

/// The names of the kernels that a schedule applies to.
pub(crate) fn kernel_names(program: &Program) -> Vec<&str> {
    program.kernels().filter(|(_, kernel)| kernel.role == Role::Step).map(|(_, kernel)| kernel.name.as_str()).collect()
}

pub(crate) fn resolve((all, by_kernel): &(Choices, ByKernel), program: &Program) -> Result<Schedule> {
    let (names, mut schedule) = (kernel_names(program), Schedule::default());
    let entry = |(name, choices): &(At<String>, Choices)| {
        if !names.contains(&name.as_str()) {
            let cause = format!("the time step has no kernel `{}`, only {}", name.value, names.join(", "));
            return Err(name.error(cause).suggest(name, names.iter().copied()));
        }
        Ok((name.value.clone(), choices.resolve()?))
    };
    let (all, kernels): (_, Vec<_>) =
        (all.resolve(), Mistakes::collect(by_kernel.kernels.0.iter().map(entry))).all()?;
    // Choices for a kernel would be lost on a step that does not launch it.
    schedule.fusion =
        by_kernel.fusion.or(kernels.iter().any(|(name, _)| program.is_replaced_by_fusion(name)).then_some(false));
    (schedule.all, schedule.kernels) = (all, kernels.into_iter().collect());
    Ok(schedule)
}

/// The choices that are made, as an inline table of `[schedule.kernels]`.
pub(crate) fn in_toml(choices: &KernelSchedule) -> String {
    let entries = [
        Some(format!("placement = {:?}", choices.placement.map_or("auto", Placement::name))),
        choices.ordering.map(|ordering| format!("ordering = {ordering}")),
        choices.block.map(|block| format!("block = {block:?}")),
        choices.march.map(|march| format!("march = {march}")),
        choices.registers.map(|registers| format!("registers = {registers}")),
        choices.quiet_cells.map(|spares| format!("quiet_cells = {spares}")),
        choices.streaming.map(|streams| format!("streaming = {streams}")),
        choices.queue.map(|queues| format!("queue = {queues}")),
    ];
    format!("{{ {} }}", entries.into_iter().flatten().collect::<Vec<_>>().join(", "))
}

/// Gives every kernel this placement, if there is one.
pub(crate) fn force(schedule: &mut Schedule, placement: Option<Placement>) {
    if placement.is_some() {
        schedule.all.placement = placement;
        schedule.kernels.values_mut().for_each(|choices| choices.placement = None);
    }
}
