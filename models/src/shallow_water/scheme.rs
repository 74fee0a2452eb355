//! The central-upwind scheme, written once for both axes. A state is the depth and then the discharge along each axis.
//!
//! The flux is that of Kurganov & Petrova, Commun. Math. Sci. 5 (2007) 133. Their reconstruction tilts the surface at a
//! shore, so the depths on a face come from Audusse et al., SIAM J. Sci. Comput. 25 (2004) 2050.

use sim_core::{Expr, Field, Grid, Stage, along, when};

/// The water on one side of a face.
struct Water {
    depth: Expr,
    surface: Expr,
    velocity: Vec<Expr>,
}

pub struct Scheme {
    pub gravity: f64,
    pub theta: f64,
    pub dry_depth: f64,
    pub bed: Field,
    pub grid: Grid,
}

impl Scheme {
    /// The state after a forward Euler step.
    pub fn advanced(&self, state: Field, dt: Expr) -> Vec<Expr> {
        let mut next = state.all();
        for axis in 0..self.grid.dimensions() {
            let (faces, factor) = (self.faces(state, axis), dt * (1.0 / self.grid.spacing()[axis]));
            for (variable, value) in next.iter_mut().enumerate() {
                let inflow = faces.get(if variable == 1 + axis { state.components() } else { variable });
                *value += factor * (inflow - faces.upper(variable));
            }
        }
        next
    }

    /// The state with no discharge where it is dry, so that none builds up there.
    pub fn stilled(&self, state: &[Expr]) -> Vec<Expr> {
        let discharge = state[1..].iter().map(|&discharge| state[0].le(self.dry_depth).select(0.0, discharge));
        [state[0]].into_iter().chain(discharge).collect()
    }

    pub fn velocity(&self, state: &[Expr]) -> Vec<Expr> {
        let inverse = state[0].le(self.dry_depth).select(0.0, 1.0 / state[0]);
        state[1..].iter().map(|&discharge| discharge * inverse).collect()
    }

    /// A bound on the wave speeds on the cell's faces of one axis, in cells per time. It sees the ghosts too.
    pub fn wave_rate(&self, state: Field, axis: usize) -> Expr {
        let greatest = |value: Expr| value.shifted(along(axis, -1)).max(value.shifted(along(axis, 1))).max(value);
        let speed = greatest(self.velocity(&state.all())[axis].abs()) + (greatest(state.get(0)) * self.gravity).sqrt();
        speed * (1.0 / self.grid.spacing()[axis])
    }

    /// The flux of each variable as the cell below a face feels it, and then that of the normal discharge as the cell
    /// above does. The two differ by the push of the bed.
    fn faces(&self, state: Field, axis: usize) -> Stage {
        let values = [vec![state.get(0), state.get(0) + self.bed.get(0)], self.velocity(&state.all())].concat();
        let rises: Vec<Expr> = values.iter().map(|&value| self.half_rise(value, axis)).collect();
        let cells = Stage::on_cells(&[values.clone(), rises].concat());
        let (value, rise) =
            (|k, cell| cells.at(k, along(axis, cell)), |k, cell| cells.at(values.len() + k, along(axis, cell)));
        let [mut below, mut above] = [(-1, 1.0), (0, -1.0)].map(|(cell, toward_face)| {
            let edge: Vec<Expr> = (0..values.len()).map(|k| value(k, cell) + rise(k, cell) * toward_face).collect();
            Water { depth: edge[0], surface: edge[1], velocity: edge[2..].to_vec() }
        });

        // Only what stands above the higher bed can cross. At rest, that is the same depth on both sides.
        let step = (above.surface - above.depth) - (below.surface - below.depth);
        for (water, obstacle) in [(&mut below, step), (&mut above, -step)] {
            let depth = water.depth - obstacle.max(0.0);
            water.depth = depth.le(self.dry_depth).select(0.0, depth);
        }

        let mut flux = self.flux_central_upwind(&below, &above, axis);
        let downhill = value(0, 0) * rise(1, 0) * (2.0 * self.gravity);
        flux.push(flux[1 + axis] - self.pressure(&above) - downhill);
        flux[1 + axis] -= self.pressure(&below);
        Stage::on_faces(axis, &flux)
    }

    /// How much a value rises from the cell's centre to its upper face, by the generalised minmod limiter.
    fn half_rise(&self, value: Expr, axis: usize) -> Expr {
        let (before, after) = (value - value.shifted(along(axis, -1)), value.shifted(along(axis, 1)) - value);
        let [a, b, c] = [before * (0.5 * self.theta), (before + after) * 0.25, after * (0.5 * self.theta)];
        a.min(b).min(c).max(0.0) + a.max(b).max(c).min(0.0)
    }

    fn pressure(&self, water: &Water) -> Expr {
        water.depth.square() * (0.5 * self.gravity)
    }

    fn flux_central_upwind(&self, below: &Water, above: &Water, axis: usize) -> Vec<Expr> {
        let (u_below, u_above) = (below.velocity[axis], above.velocity[axis]);
        let [c_below, c_above] = [below, above].map(|water| (water.depth * self.gravity).sqrt());
        let slow = (u_below - c_below).min(u_above - c_above).min(0.0);
        let fast = (u_below + c_below).max(u_above + c_above).max(0.0);
        let inverse_width = 1.0 / (fast - slow);
        let (share_below, share_above) = (fast * inverse_width, -slow * inverse_width);

        // In this form each side gives in proportion to its own depth, so rounding cannot overdraw it.
        let (rising, sinking) =
            (share_below * (u_below - slow) * below.depth, share_above * (fast - u_above) * above.depth);
        let carried =
            below.velocity.iter().zip(&above.velocity).map(|(&below, &above)| rising * below - sinking * above);
        let mut flux: Vec<Expr> = [rising - sinking].into_iter().chain(carried).collect();
        flux[1 + axis] += share_below * self.pressure(below) + share_above * self.pressure(above);
        when(!(below.depth + above.depth).equals(0.0), &flux, &vec![0.0.into(); flux.len()])
    }
}
