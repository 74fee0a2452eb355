//! How the angle between two cubic crystals weakens and slows their boundary.
//!
//! Read & Shockley, Phys. Rev. 78 (1950) 275; Humphreys, Acta Mater. 45 (1997) 4231.

use std::f64::consts::FRAC_1_SQRT_2;

use sim_core::{Expr, Param, when};

use crate::phasefield::grains::orientation::difference;
use crate::phasefield::grains::{Misorientation, Slots};

/// The least angle that counts, as a share of the high one. A boundary without energy would have no profile.
const LEAST_SHARE: f64 = 1.0 / 15.0;

impl Misorientation {
    /// The factors of the energy and the mobility of the boundary between two grains.
    pub(super) fn factors(&self, ids: [Expr; 2], slots: &Slots) -> [Expr; 2] {
        let [first, second] = ids.map(|id| self.quaternions.of(id));
        let [w, x, y, z] = difference(first, second).map(Expr::abs);
        // The nearest of the cube's 24 rotations turns about an edge, a face's diagonal or the cube's.
        let (greater, lesser) = ([w.max(x), y.max(z)], w.min(x).max(y.min(z)));
        let (largest, next) = (greater[0].max(greater[1]), greater[0].min(greater[1]).max(lesser));
        let cosine = largest.max((largest + next) * FRAC_1_SQRT_2).max((w + x + (y + z)) * 0.5);

        let share = (cosine.min(1.0).acos() * (2.0 / self.high_angle)).max(LEAST_SHARE).min(1.0);
        let sigmoid = |share: Expr| 1.0 - (share.square().square() * -5.0).exp();
        let mobility = if self.changes_mobility { sigmoid(share) * (1.0 / sigmoid(1.0.into())) } else { 1.0.into() };
        let low = [share * (1.0 - share.ln()), mobility].map(|factor| factor.cast(ids[0].ty()));

        let is_low = cosine.gt(Expr::from(0.5 * self.high_angle).cos())
            & slots.phase(ids[0]).equals(slots.phase(ids[1]))
            & Param::STEP.expr().ge(self.settle_steps);
        let factors = when(is_low, &low, &[1.0.into(); 2]);
        [factors[0], factors[1]]
    }
}
