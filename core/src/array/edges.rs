//! Filling the halo of an array.

use super::{DeviceArray, Runner, x_first};
use crate::backend::Access;
use crate::{Boundary, GhostRule, Kernel, Real, Result};

/// What [`DeviceArray::fill_halo`] puts in the halo.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Edge {
    /// The cells at the other end.
    Periodic,
    /// The mirror image of the interior, so that nothing flows across.
    Mirrored,
    /// The nearest interior cell.
    Nearest,
    /// The mirror image with the opposite sign, so that the value is zero on the edge, as a velocity into a wall is.
    Negated,
}

impl Edge {
    fn rule(self) -> Option<GhostRule> {
        match self {
            Self::Periodic => None,
            Self::Mirrored => Some(GhostRule::mirrored()),
            Self::Nearest => Some(GhostRule::nearest()),
            Self::Negated => Some(GhostRule::new(|ghost| vec![-ghost.mirrored()[0]])),
        }
    }
}

impl<T: Real, const N: usize> DeviceArray<T, N> {
    /// Fills the whole halo, corners included, on the device.
    pub fn fill_halo(&mut self, edge: Edge) -> Result<()> {
        self.fill_halo_by_axis([edge; N])
    }

    /// The same with an edge for each axis.
    pub fn fill_halo_by_axis(&mut self, edges: [Edge; N]) -> Result<()> {
        let (runner, kernels) = match self.fill.take() {
            Some((compiled_for, runner, kernels)) if compiled_for == edges => (runner, kernels),
            _ => self.compile_fill(edges)?,
        };
        let (_, runner, kernels) = self.fill.insert((edges, runner, kernels));
        runner.run(kernels, vec![Access::Exclusive(&mut *self.storage)])
    }

    fn compile_fill(&self, edges: [Edge; N]) -> Result<(Runner, Vec<Kernel>)> {
        let mut program = self.program();
        let field = program.field("array", ["array"]);
        let rules = x_first(edges, Edge::Periodic).into_iter().enumerate();
        let rules = rules.filter_map(|(axis, edge)| Some((axis, edge.rule()?)));
        let boundary = rules.fold(Boundary::periodic(), |all, (axis, rule)| all.with(axis, rule.clone(), rule));
        let kernels = program.fill_kernels(field, &boundary, self.layout.halo(), true);
        Ok((Runner::new(&*self.backend, program.finish()?)?, kernels))
    }
}
