//! The step of φ in a polycrystal: that of the phases, applied to the grains near each cell.
//!
//! A guard runs both its sides where the lanes of a vector differ. So there is no choice among steps for two, three or
//! four grains: each grain adds its pairs inside the guard of the one before it, whose other side is free. And all that
//! a guard gives is used right outside it, since what only a later guard uses would be computed again in there.

use std::collections::HashMap;

use sim_core::{Expr, Field, Offset, Region, when};

use super::anisotropy::Anisotropy;
use super::candidates::{Search, face_offsets, gather, greatest};
use super::pair::{Forces, Pair};
use super::phi::LEAST_PAIR_WEIGHT;
use super::stencil::{Around, Face, around, moved};
use super::{Scheme, simplex, zeros};
use crate::phasefield::grains::{Cell, Grains};

/// Stands for the φ, before the projection, of what is not near the cell.
const ABSENT: f64 = -1e30;
/// Sorting in one of the first few grains costs less than asking whether there is one.
const COMMON_GRAINS: usize = 3;

/// A grain near the cell.
#[derive(Clone)]
struct Candidate {
    id: Expr,
    /// Its φ in the cell and around it.
    phi: HashMap<Offset, Expr>,
    /// The factor of the energy of its boundary with each earlier candidate.
    energies: Vec<Expr>,
}

/// What the candidates so far add up to.
#[derive(Clone)]
struct Sums {
    /// On each candidate, and last on the melt.
    forces: Vec<Expr>,
    /// They are 0 where there is no such candidate.
    ids: Vec<Expr>,
    /// The denominator of τ, and its numerator in units of the greatest τ.
    relaxation: [Expr; 2],
}

impl Sums {
    /// These where a condition holds, and else the `earlier` ones.
    fn only_if(&self, condition: Expr, earlier: &Self) -> Self {
        let flat = |sums: &Self| [&sums.relaxation[..], &sums.ids, &sums.forces].concat();
        let chosen = when(condition, &flat(self), &flat(earlier));
        let (ids, forces) = chosen[2..].split_at(self.ids.len());
        Self { forces: forces.into(), ids: ids.into(), relaxation: [chosen[0], chosen[1]] }
    }
}

struct Step<'a> {
    scheme: &'a Scheme<'a>,
    grains: &'a Grains,
    phi: Field,
    /// The φ of each candidate in the cell, and last that of the melt.
    own: Vec<Expr>,
    has_melt_near: Expr,
}

impl Scheme<'_> {
    /// The field of φ after the step, and whether it is finite.
    pub fn next_grains(&self, grains: &Grains, phi: Field) -> (Vec<Expr>, Expr) {
        let (slots, search) = (&grains.slots, Search::new(&grains.slots, phi, self.grid.dimensions()));
        let star: Vec<&Cell> = search.neighbours.iter().chain([&search.own]).collect();
        let has_melt_near = greatest(&star.iter().map(|cell| cell.melt).collect::<Vec<_>>()).gt(0.0);
        let own = [&search.own.fractions[..], &[search.own.melt]].concat();
        let step = Step { scheme: self, grains, phi, own, has_melt_near };
        let nothing =
            Sums { forces: zeros(slots.count + 1), ids: zeros(slots.count), relaxation: [LEAST_PAIR_WEIGHT.into(); 2] };
        let (next, total) = step.advance(&step.add_further(search.clone(), Vec::new(), nothing));

        // A φ that is 1 leaves the others no weight, so in the bulk they need not even be loaded.
        let id = search.own.ids[0];
        let is_in_grain = Expr::all(star.iter().map(|cell| cell.fractions[0].equals(1.0) & cell.ids[0].equals(id)));
        let is_in_melt = Expr::all(star.iter().map(|cell| cell.melt.equals(1.0)));
        let values = |cell: &Cell, total: Expr| [slots.write(cell), vec![total.cast(id.ty())]].concat();
        let pure = |id: Expr| values(&slots.pure(id), 0.0.into());
        let mut next = when(!is_in_melt, &when(!is_in_grain, &values(&next, total), &pure(id)), &pure(0.0.into()));
        let total = next.pop().expect("it was appended");
        (next, total.is_finite())
    }
}

impl Step<'_> {
    /// Adds the pairs of every candidate after the `earlier` ones.
    fn add_further(&self, mut search: Search, mut earlier: Vec<Candidate>, sums: Sums) -> Sums {
        let (number, slots) = (earlier.len(), &self.grains.slots);
        if number == slots.count {
            return sums;
        }
        let (exists, id) = (search.has_next(), search.choose());
        let mut candidate = self.candidate(id, number, &search.neighbours);
        let mut with_it = sums.clone();
        with_it.ids[number] = id;
        self.add_boundaries(&mut candidate, &earlier, &mut with_it);
        if self.scheme.alloy.has_melt {
            with_it = self.with_front(&candidate, number, with_it.clone()).only_if(self.has_melt_near, &with_it);
        }
        earlier.push(candidate);
        self.add_further(search, earlier, with_it).only_if(exists, &sums)
    }

    fn candidate(&self, id: Expr, number: usize, neighbours: &[Cell]) -> Candidate {
        let (dimensions, usual) = (self.scheme.grid.dimensions(), (number + 1).next_multiple_of(2));
        let mut phi: HashMap<_, _> = face_offsets(dimensions).into_iter().zip(gather(id, neighbours, usual)).collect();
        phi.insert([0; 3], self.own[number]);
        // Only an anisotropic front reads across the edges.
        let block = Region::of_size([1; 3]).grown(std::array::from_fn(|axis| usize::from(axis < dimensions)));
        let offsets = (0..block.len()).map(|index| block.cell(index).map(|cells| cells as i32));
        let edges: Vec<Offset> =
            offsets.filter(|offset| offset.iter().map(|cells| cells.abs()).sum::<i32>() == 2).collect();
        let cells: Vec<_> = edges.iter().map(|&offset| self.grains.slots.read(self.phi, offset)).collect();
        if !cells.is_empty() {
            phi.extend(edges.into_iter().zip(gather(id, &cells, usual)));
        }
        Candidate { id, phi, energies: Vec::new() }
    }

    /// Adds a candidate's pairs with the earlier ones.
    fn add_boundaries(&self, new: &mut Candidate, earlier: &[Candidate], sums: &mut Sums) {
        let (scheme, slots, number) = (self.scheme, &self.grains.slots, earlier.len());
        let mut forces = Forces { direct: sums.forces.clone(), proportional: zeros(sums.forces.len()) };
        for (position, other) in earlier.iter().enumerate() {
            let ids = [other.id, new.id];
            let by_phases = |value: &dyn Fn(_) -> Expr| {
                slots.by_phase(ids[0], |a| slots.by_phase(ids[1], |b| value(scheme.alloy.interface([a, b]))))
            };
            let [energy, mobility] =
                self.grains.misorientation.as_ref().map_or([1.0.into(); 2], |own| own.factors(ids, slots));
            let pair = Pair {
                stiffness: by_phases(&|interface| scheme.pair(interface).stiffness) * energy,
                barrier: by_phases(&|interface| scheme.pair(interface).barrier) * energy,
                ..scheme.pair(scheme.alloy.interface([0, 0]))
            };
            self.add_pair(&pair, [&|at| other.phi[&at], &|at| new.phi[&at]], [position, number], &mut forces);
            let overlap = self.own[position] * self.own[number];
            sums.relaxation[0] += overlap * mobility;
            sums.relaxation[1] += overlap * by_phases(&|interface| scheme.relative_tau(interface));
            new.energies.push(energy);
        }
        sums.forces = self.total(&forces);
        sums.forces = self.with_weak_triples(new, earlier, &sums.forces);
    }

    /// Takes back the share of the penalty that a triple of three weak boundaries does not bear.
    fn with_weak_triples(&self, new: &Candidate, earlier: &[Candidate], forces: &[Expr]) -> Vec<Expr> {
        let (alloy, own, c, mut relieved) = (self.scheme.alloy, &self.own, earlier.len(), forces.to_vec());
        for (a, b) in (0..c).flat_map(|b| (0..b).map(move |a| (a, b))) {
            let strongest = earlier[b].energies[a].max(new.energies[a]).max(new.energies[b]);
            let relief = (1.0 - strongest) * (alloy.triple_penalty / alloy.epsilon);
            for [member, second, third] in [[a, b, c], [b, c, a], [c, a, b]] {
                relieved[member] += relief * (own[second] * own[third]);
            }
        }
        when(Expr::any(new.energies.iter().map(|energy| energy.lt(1.0))), &relieved, forces)
    }

    /// Adds a candidate's pair with the melt.
    fn with_front(&self, grain: &Candidate, number: usize, mut sums: Sums) -> Sums {
        let (scheme, slots, alloy) = (self.scheme, &self.grains.slots, self.scheme.alloy);
        let front = |solid: usize| alloy.interface([solid, alloy.melt()]);
        let by_phase = |value: &dyn Fn(_) -> Expr| slots.by_phase(grain.id, |solid| value(front(solid)));
        let anisotropy = self.grains.rotations.as_ref().map(|rotations| Anisotropy {
            strength: by_phase(&|front| front.anisotropy.into()),
            rotation: rotations.of(grain.id).map(|entry| entry.cast(grain.id.ty())).chunks(3).map(Vec::from).collect(),
        });
        let pair = Pair {
            stiffness: by_phase(&|front| scheme.pair(front).stiffness),
            barrier: by_phase(&|front| scheme.pair(front).barrier),
            needs_square: alloy.fronts().any(|front| scheme.pair(front).needs_square),
            anisotropy,
            ..scheme.pair(front(0))
        };
        let (solid, melt) = (|at| grain.phi[&at], around(self.own[slots.count]));
        let mut forces = Forces { direct: sums.forces, proportional: zeros(slots.count + 1) };
        self.add_pair(&pair, [&solid, &melt], [number, slots.count], &mut forces);
        sums.forces = self.total(&forces);

        let (overlap, drag) = (self.own[number] * self.own[slots.count], pair.drag([&solid, &melt]));
        let tau =
            by_phase(&|front| scheme.relative_tau(front) * if front.is_in_equilibrium { drag } else { 1.0.into() });
        sums.relaxation = [sums.relaxation[0] + overlap, sums.relaxation[1] + overlap * tau];
        sums
    }

    /// The cells on the two sides of a face number their candidates differently, so each computes its flux itself.
    fn add_pair(&self, pair: &Pair, phi: [Around; 2], members: [usize; 2], forces: &mut Forces) {
        for axis in 0..pair.dimensions {
            let (face, [first, second]) =
                (Face { axis, dimensions: pair.dimensions }, phi.map(|phi| moved(phi, axis, 1)));
            let (lower, upper) = (pair.flux(face, phi), pair.flux(face, [&first, &second]));
            for (side, member) in members.into_iter().enumerate() {
                forces.direct[member] = forces.direct[member] + upper[side] - lower[side];
            }
        }
        pair.add_forces(phi, members, forces);
    }

    fn total(&self, forces: &Forces) -> Vec<Expr> {
        (0..self.own.len())
            .map(|member| forces.direct[member] + self.own[member] * forces.proportional[member])
            .collect()
    }

    /// The cell after the step, and the sum of what was projected.
    fn advance(&self, sums: &Sums) -> (Cell, Expr) {
        let (scheme, slots, melt) = (self.scheme, &self.grains.slots, self.scheme.alloy.melt());
        let [weight, weighted] =
            if sums.relaxation[0] == sums.relaxation[1] { [1.0.into(); 2] } else { sums.relaxation };
        let (mobility, driving) = scheme.mobility_and_driving_force((weight, weighted));
        // Only the cell's own grains have a φ for these forces to be proportional to.
        let of_phase = |phase: usize, phi: Expr| driving[phase] + (1.0 - phi) * scheme.noise(phase);
        let own_ids = slots.read(self.phi, [0; 3]).ids.into_iter().zip(&self.own);
        let of_grains = own_ids.map(|(id, &phi)| slots.by_phase(id, |phase| of_phase(phase, phi)));
        let of_melt = if scheme.alloy.has_melt { of_phase(melt, self.own[slots.count]) } else { 0.0.into() };
        let mut forces = Forces { direct: sums.forces.clone(), proportional: of_grains.chain([of_melt]).collect() };
        scheme.add_triple_penalty(&self.own, &mut forces);

        let are_near = sums.ids.iter().map(|id| id.gt(0.0)).chain([self.has_melt_near]);
        let unprojected = self.own.iter().zip(self.total(&forces)).map(|(&phi, force)| phi + mobility * force);
        let mut point: Vec<Expr> =
            are_near.zip(unprojected).map(|(is_near, phi)| is_near.select(phi, ABSENT)).collect();
        let (total, melt) = (point.iter().copied().sum(), point.pop().expect("the melt comes last"));
        let (point, ids) = sorted(&point, &sums.ids);
        let project = simplex::projection(&if scheme.alloy.has_melt { inserted(&point, melt) } else { point.clone() });
        let fractions: Vec<Expr> = point.into_iter().map(&project).collect();
        let ids = ids.into_iter().zip(&fractions).map(|(id, phi)| phi.gt(0.0).select(id, 0.0)).collect();
        (Cell { ids, fractions, melt: project(melt) }, total)
    }
}

/// The values in descending order, and their ids. The earlier of two equal ones stays ahead.
fn sorted(values: &[Expr], ids: &[Expr]) -> (Vec<Expr>, Vec<Expr>) {
    let (mut values, mut ids) = (values.to_vec(), ids.to_vec());
    for last in 1..values.len() {
        let (before, is_there) =
            ([&values[..=last], &ids[..=last]].concat(), ids[last].gt(0.0) & values[last].gt(ABSENT));
        for place in (1..=last).rev() {
            let ([ahead, behind], [first, second]) = ([values[place - 1], values[place]], [ids[place - 1], ids[place]]);
            (values[place - 1], values[place]) = (behind.max(ahead), ahead.min(behind));
            (ids[place - 1], ids[place]) =
                (behind.gt(ahead).select(second, first), behind.gt(ahead).select(first, second));
        }
        if last >= COMMON_GRAINS {
            let after = when(is_there, &[&values[..=last], &ids[..=last]].concat(), &before);
            values[..=last].copy_from_slice(&after[..=last]);
            ids[..=last].copy_from_slice(&after[last + 1..]);
        }
    }
    (values, ids)
}

/// Descending values with one more among them.
fn inserted(values: &[Expr], mut new: Expr) -> Vec<Expr> {
    let mut merged = values.to_vec();
    for value in &mut merged {
        (*value, new) = (value.max(new), value.min(new));
    }
    merged.push(new);
    merged
}
