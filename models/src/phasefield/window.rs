//! Moves the grid along its last axis, so that the front stays inside it.

use sim_core::{Action, Expr, Grid, Param, ProgramBuilder, Reduce, Reduction, Region, Result, Simulation, along};

use super::Buffers;
use super::alloy::Alloy;
use super::keys::WindowKeys;
use super::scheme::Scheme;
use super::shapes::in_cells;

pub(super) struct Window {
    /// How many layers it has moved.
    pub offset: u64,
    offset_param: Param,
    every_steps: u64,
    trigger_layer: Region,
    least_melt: Reduction,
    shift: Vec<Action>,
}

impl Window {
    pub fn new(
        keys: &sim_config::At<WindowKeys>,
        program: &mut ProgramBuilder,
        scheme: &Scheme,
        [phi, mu]: [Buffers; 2],
        heat: Option<Buffers>,
    ) -> sim_config::Result<Self> {
        let (grid, alloy, axis) = (&scheme.grid, scheme.alloy, scheme.grid.dimensions() - 1);
        let is_top = Expr::index(axis).equals(grid.cells()[axis] as f64 - 1.0);
        let lowered = |buffers: Buffers, at_top: &[f64]| -> Vec<Expr> {
            at_top
                .iter()
                .zip(buffers.now.all_at(along(axis, 1)))
                .map(|(&top, above)| is_top.select(top, above))
                .collect()
        };
        let kernel = program.kernel("window").store(phi.next, &lowered(phi, &Alloy::pure(alloy.melt(), phi.now)));
        let kernel = kernel.store(mu.next, &lowered(mu, &alloy.mu_far));
        // The top is insulated, so the new layer gets the temperature of the last.
        let kernel = heat.iter().fold(kernel, |kernel, heat| kernel.store(heat.next, &heat.now.all_at(along(axis, 1))));
        let (kernel, advances) =
            (kernel.auxiliary().add(), [phi, mu].into_iter().chain(heat).flat_map(Buffers::advance));
        Ok(Self {
            offset: 0,
            offset_param: scheme.offset,
            every_steps: keys.every_steps.get(),
            trigger_layer: trigger_layer(keys, grid)?,
            least_melt: program.reduction("least_melt", &[Reduce::Min(phi.now.get(alloy.melt()))]),
            shift: [Action::Launch(kernel)].into_iter().chain(advances).collect(),
        })
    }

    /// Tells the kernels where the window is.
    pub fn publish(&self, simulation: &mut Simulation) {
        simulation.set(self.offset_param, self.offset as f64);
    }

    /// After a step, drops the lowest layer if a check is due and solid has reached the trigger.
    pub fn follow(&mut self, simulation: &mut Simulation) -> Result<()> {
        let is_due = (simulation.get(Param::STEP) as u64 + 1).is_multiple_of(self.every_steps);
        if is_due && simulation.reduce_over(self.least_melt, self.trigger_layer)?[0] < 0.5 {
            simulation.run(&self.shift)?;
            self.offset += 1;
            self.publish(simulation);
        }
        Ok(())
    }
}

fn trigger_layer(keys: &WindowKeys, grid: &Grid) -> sim_config::Result<Region> {
    let axis = grid.dimensions() - 1;
    let (bottom, layers) = (grid.lower()[axis], grid.cells()[axis] as f64);
    let layer = in_cells(keys.trigger_height.value - bottom, grid).floor();
    if (0.0..layers).contains(&layer) {
        return Ok(grid.whole().with_range(axis, layer as i64..layer as i64 + 1));
    }
    let top = bottom + layers * grid.spacing()[axis];
    Err(keys
        .trigger_height
        .error(format!("`trigger_height` lies outside the grid, whose last axis runs from {bottom} to {top}"))
        .help("it is a length; about two thirds of the way up suits most runs"))
}
