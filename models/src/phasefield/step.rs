//! The kernels of a step. It has three parts: φ, the diffusion of μ, and the anti-trapping current.
//!
//! Only the last reads the new φ of other cells. So the middle one can share a pass with either of the others.

use sim_core::{Action, Expr, Field, KernelBuilder, ProgramBuilder};

use super::Buffers;
use super::alloy::Alloy;
use super::grains::Grains;
use super::scheme::{Fractions, Scheme};
use super::stability::Step;

/// How the fault begins that a temperature outside [`Step::safe`] raises.
pub(super) const UNSAFE_TEMPERATURE: &str = "the temperature has left";
/// With more values of φ in a cell, the fused kernel would not fit a GPU's registers.
const MOST_FUSED_VALUES: usize = 6;

/// The phases of a cell of the field `phi`.
pub(super) fn fractions(phi: Field, grains: Option<&Grains>) -> Fractions {
    grains.map_or_else(|| Fractions::of(phi), |grains| grains.slots.fractions(phi))
}

struct Parts {
    phi: Buffers,
    mu: Buffers,
    /// The field of φ after the step, and whether it is finite.
    next_phi: (Vec<Expr>, Expr),
    diffused: Vec<Expr>,
    with_current: Option<Vec<Expr>>,
    watch: Option<(Expr, String)>,
}

impl Parts {
    fn phi<'k>(&self, kernel: KernelBuilder<'k>) -> KernelBuilder<'k> {
        let (values, is_sound) = &self.next_phi;
        kernel.store(self.phi.next, values).require(*is_sound, "`phi` is not finite").keeps_rest().then()
    }

    fn diffusion<'k>(&self, kernel: KernelBuilder<'k>) -> KernelBuilder<'k> {
        let kernel = self.watch.iter().fold(kernel, |kernel, (holds, problem)| kernel.require(*holds, problem));
        kernel.store_finite(self.mu.next, &self.diffused).then()
    }

    fn current<'k>(&self, kernel: KernelBuilder<'k>) -> KernelBuilder<'k> {
        self.with_current.iter().fold(kernel, |kernel, values| kernel.store_finite(self.mu.next, values))
    }
}

/// The two halves of a step. If they are to watch the temperature, they
/// need its safe range and its reference. A balance of heat comes between them, and so keeps them from fusing.
pub(super) fn record(
    program: &mut ProgramBuilder,
    scheme: &Scheme,
    [phi, mu]: [Buffers; 2],
    grains: Option<&Grains>,
    watched: Option<(&Step, f64)>,
    has_heat: bool,
) -> [Vec<Action>; 2] {
    let (alloy, melt, after) = (scheme.alloy, scheme.alloy.melt(), &fractions(phi.next, grains));
    // The inside of a grain is no one state, since it holds the grain's id.
    let resting = alloy.has_melt.then_some(melt).into_iter().chain((0..melt).filter(|_| grains.is_none()));
    program.rest_states(phi.now, &resting.map(|phase| Alloy::pure(phase, phi.now)).collect::<Vec<_>>());
    let next_phi = match grains {
        Some(grains) => scheme.next_grains(grains, phi.now),
        None => {
            // The projection bounds every number, so one test of the sum finds all that can go wrong.
            let next_phi = scheme.next_phi();
            let sum: Expr = next_phi.iter().copied().sum();
            (next_phi, sum.equals(sum))
        }
    };
    let watch = watched.map(|(Step { safe, .. }, reference)| {
        let (theta, [least, greatest]) = (scheme.theta.next, [safe.start(), safe.end()].map(|end| end + reference));
        let problem =
            format!("{UNSAFE_TEMPERATURE} the range from {least:.4e} to {greatest:.4e}, in which steps are stable,");
        (theta.gt(*safe.start()) & theta.lt(*safe.end()), problem)
    });
    let has_solute = !alloy.components.is_empty();
    let diffused = if has_solute { scheme.diffused_mu(after) } else { Vec::new() };
    let with_current = (has_solute && alloy.anti_trapping).then(|| scheme.next_mu(after, &mu.next.all()));
    let parts = Parts { phi, mu, next_phi, diffused, with_current, watch };
    // One fill serves both twins: φ is swapped for it, and back for the second kernel, which reads both.
    let swap_phi = Action::Swap(phi.now, phi.next);
    let halves = |first, second: Option<_>| {
        let second = second.map(Action::Launch).into_iter().chain([swap_phi]).chain(mu.advance());
        [[&[Action::Launch(first)], &phi.advance()[..], &[swap_phi]].concat(), second.collect()]
    };
    let first = parts.phi(program.kernel("phi")).add();
    let apart = halves(first, has_solute.then(|| parts.current(parts.diffusion(program.kernel("mu"))).add()));
    if has_solute && phi.now.components() <= MOST_FUSED_VALUES && !has_heat {
        let first = parts.diffusion(parts.phi(program.kernel("phi_mu"))).add();
        let second = parts.with_current.is_some().then(|| parts.current(program.kernel("front")).sparse().add());
        program.fusion(&apart.concat(), &halves(first, second).concat());
    }
    apart
}
