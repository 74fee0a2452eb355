//! The central-upwind scheme, written once for both axes. A state is the depth and then the discharge along each axis.
//!
//! The flux is that of Kurganov & Petrova, Commun. Math. Sci. 5 (2007) 133. Their reconstruction tilts the surface at a
//! shore, so the depths on a face come from Audusse et al., SIAM J. Sci. Comput. 25 (2004) 2050.

use sim_core::{Expr, Field, Grid, Stage, Vector, along, when};

/// A cell is pushed toward a face as if it held at most this many times the depth that can cross there.
const PUSHED_DEPTHS: f64 = 8.0;

/// The water on one side of a face.
struct Water {
    depth: Expr,
    surface: Expr,
    velocity: Vector,
}

/// Boundary faces with a given discharge.
#[derive(Clone)]
pub struct Inlet {
    pub axis: usize,
    pub faces: Expr,
    /// The discharge along the axis.
    pub flux: Expr,
}

#[derive(Clone)]
pub struct Scheme {
    pub gravity: f64,
    pub theta: f64,
    pub dry_depth: f64,
    pub manning: Expr,
    pub rain: Expr,
    pub bed: Field,
    pub inlets: Vec<Inlet>,
    pub grid: Grid,
}

/// The value of the two that is nearer to zero, or zero if their signs differ.
pub fn minmod(a: Expr, b: Expr) -> Expr {
    a.min(b).max(0.0) + a.max(b).min(0.0)
}

/// A value in the cells before and after the current one.
fn around(value: Expr, axis: usize) -> [Expr; 2] {
    [-1, 1].map(|cell| value.shifted(along(axis, cell)))
}

/// How much a value rises from the cell's centre to its upper face, by the generalised minmod limiter.
fn half_rise(value: Expr, axis: usize, theta: f64) -> Expr {
    let (before, after) = (value - value.shifted(along(axis, -1)), value.shifted(along(axis, 1)) - value);
    let [a, b, c] = [before * (0.5 * theta), (before + after) * 0.25, after * (0.5 * theta)];
    a.min(b).min(c).max(0.0) + a.max(b).max(c).min(0.0)
}

impl Scheme {
    /// The state after a forward Euler step.
    pub fn advanced(&self, state: Field, dt: Expr) -> Vector {
        let mut next = Vector::from(state.all());
        for axis in 0..self.grid.dimensions() {
            let (faces, factor) = (self.faces(state, axis), dt * (1.0 / self.grid.spacing()[axis]));
            for (variable, value) in next.iter_mut().enumerate() {
                let inflow = faces.get(if variable == 1 + axis { state.components() } else { variable });
                *value += factor * (inflow - faces.upper(variable));
            }
            next[1 + axis] -= factor * self.pit_drag(state, axis);
        }
        next[0] += dt * self.rain;
        self.slowed(next, dt)
    }

    /// The state with no discharge where it is dry, so that none builds up there.
    pub fn stilled(&self, state: &[Expr]) -> Vec<Expr> {
        let discharge = state[1..].iter().map(|&discharge| state[0].le(self.dry_depth).select(0.0, discharge));
        [state[0]].into_iter().chain(discharge).collect()
    }

    pub fn velocity(&self, state: &[Expr]) -> Vector {
        Vector::of(&state[1..]) * state[0].le(self.dry_depth).select(0.0, 1.0 / state[0])
    }

    /// A bound on the wave speeds on the cell's faces of one axis, in cells per time. It sees the ghosts too.
    pub fn wave_rate(&self, state: Field, axis: usize) -> Expr {
        let greatest = |value: Expr| value.shifted(along(axis, -1)).max(value.shifted(along(axis, 1))).max(value);
        let speed = greatest(self.velocity(&state.all())[axis].abs()) + (greatest(state.get(0)) * self.gravity).sqrt();
        speed * (1.0 / self.grid.spacing()[axis])
    }

    /// Manning's friction by a backward Euler step, so that thin films are stable and no steady state depends on `dt`.
    fn slowed(&self, state: Vector, dt: Expr) -> Vector {
        if self.manning.as_constant() == Some(0.0) {
            return state;
        }
        let (depth, discharge) = (state[0].max(self.dry_depth), Vector::of(&state[1..]));
        let velocity = &discharge * (1.0 / depth);
        let drag = (dt * (4.0 * self.gravity) * self.manning.square()) * velocity.dot(&velocity).sqrt();
        let slowed = &discharge * (2.0 / (1.0 + (1.0 + drag / depth.powf(4.0 / 3.0)).sqrt()));
        [state[0]].into_iter().chain(when(state[0].gt(0.0), &slowed, &discharge)).collect()
    }

    /// Brings the water in a pit of one cell to rest: no flux reaches it, so nothing else would.
    fn pit_drag(&self, state: Field, axis: usize) -> Expr {
        let (depth, [before, after]) = (state.get(0), around(self.bed.get(0), axis));
        let rim = before.min(after) - self.bed.get(0);
        let drag = (rim / depth).min(1.0).square() * state.get(1 + axis) * (depth * self.gravity).sqrt();
        when(rim.gt(0.0) & depth.gt(0.0), &[drag], &[0.0.into()])[0]
    }

    /// The half rises of the depth, the surface and the velocity.
    fn rises(&self, values: &Vector, axis: usize) -> Vector {
        let (depth, bed) = (values[0], self.bed.get(0));
        let rises = values.map(|value| half_rise(value, axis, self.theta));
        let ([depth_before, depth_after], [bed_before, bed_after]) = (around(depth, axis), around(bed, axis));
        let least_depth = depth_before.min(depth_after).min(depth);

        // Where the bed bends by more than the water is deep, steep slopes would pump energy into ponds. Beside
        // dry land, the rounding of a plane bed must not count as a bend.
        let is_rough = least_depth.max(self.dry_depth).lt(((bed_after - bed) - (bed - bed_before)).abs());
        let surface = is_rough.select(half_rise(values[1], axis, 1.0), rises[1]);
        // The bed that the slopes imply stays near the true one, or it would dam water that is being pushed downhill.
        let (bed_rise, slack) = (minmod(bed - bed_before, bed_after - bed) * 0.5, least_depth * 0.25);
        let (least, most) = (rises[0] + bed_rise.min(0.0) - slack, rises[0] + bed_rise.max(0.0) + slack);
        let surface = surface.max(least.min(0.0)).min(most.max(0.0));

        let velocity = rises[2..].iter().map(|&velocity| is_rough.select(0.0, velocity));
        let limited: Vector = [surface].into_iter().chain(velocity).collect();
        let is_level = bed_before.equals(bed) & bed_after.equals(bed);
        [rises[0]].into_iter().chain(when(!is_level, &limited, &rises[1..])).collect()
    }

    /// The flux of each variable as the cell below a face feels it, and then that of the normal discharge as the cell
    /// above does. The two differ by the push of the bed.
    fn faces(&self, state: Field, axis: usize) -> Stage {
        let levels = [state.get(0), state.get(0) + self.bed.get(0)];
        let values: Vector = levels.into_iter().chain(self.velocity(&state.all())).collect();
        let cells = Stage::on_cells(&[&values[..], &self.rises(&values, axis)].concat());
        let (value, rise) =
            (|k, cell| cells.at(k, along(axis, cell)), |k, cell| cells.at(values.len() + k, along(axis, cell)));
        let [mut below, mut above] = [(-1, 1.0), (0, -1.0)].map(|(cell, toward_face)| {
            let edge: Vec<Expr> = (0..values.len()).map(|k| value(k, cell) + rise(k, cell) * toward_face).collect();
            Water { depth: edge[0], surface: edge[1], velocity: Vector::of(&edge[2..]) }
        });

        // Only what stands above the higher bed can cross. At rest, that is the same depth on both sides.
        let step = (above.surface - above.depth) - (below.surface - below.depth);
        for (water, obstacle) in [(&mut below, step), (&mut above, -step)] {
            let depth = water.depth - obstacle.max(0.0);
            water.depth = depth.le(self.dry_depth).select(0.0, depth);
        }

        let mut flux = self.flux_central_upwind(&below, &above, axis);
        for inlet in self.inlets.iter().filter(|inlet| inlet.axis == axis) {
            for (variable, flux) in flux.iter_mut().enumerate().filter(|&(variable, _)| variable != 1 + axis) {
                *flux = inlet.faces.select(if variable == 0 { inlet.flux } else { 0.0.into() }, *flux);
            }
        }

        // A cell's surface pushes it toward the face where it is lower, but only as far as water can leave there.
        let push = |cell, water: &Water, fall: Expr| {
            value(0, cell).min(water.depth * PUSHED_DEPTHS) * fall * (2.0 * self.gravity)
        };
        flux.push(flux[1 + axis] - self.pressure(&above) - push(0, &above, rise(1, 0).max(0.0)));
        flux[1 + axis] += push(-1, &below, rise(1, -1).min(0.0)) - self.pressure(&below);
        Stage::on_faces(axis, &flux)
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
        let carried = rising * &below.velocity - sinking * &above.velocity;
        let mut flux: Vec<Expr> = [rising - sinking].into_iter().chain(carried).collect();
        flux[1 + axis] += share_below * self.pressure(below) + share_above * self.pressure(above);
        when(!(below.depth + above.depth).equals(0.0), &flux, &vec![0.0.into(); flux.len()])
    }
}
