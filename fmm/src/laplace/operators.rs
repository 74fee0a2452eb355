//! The work of each stage in one box, for either series and any vector width.
//!
//! Lanes hold particles, or for translations the boxes on the other side.

use super::MAX_ORDER;
use super::geometry::{Geometry, load_points};
use super::series::{Complex, Series, Shift, Side, Translation, zeros};
use super::simd::{Lanes, MAX_LANES, Supported, Task, add_to_rows};
use crate::driver::{Expansion, Expansions};
use crate::{BoxId, Orders, Stop};

pub(super) struct Operators<'a, S> {
    pub(super) geometry: Geometry<'a>,
    pub(super) series: S,
    pub(super) orders: &'a Orders,
    pub(super) simd: Supported,
    /// Whether each target's potential is followed by its gradient.
    pub(super) gradient: bool,
    pub(super) stop: Stop<'a>,
}

impl<S: Series> Operators<'_, S> {
    /// How many numbers each target has.
    pub(super) fn width(&self) -> usize {
        if self.gradient { 1 + S::DIMENSIONS } else { 1 }
    }

    pub(super) fn order(&self, id: BoxId) -> usize {
        self.orders.at(self.geometry.tree.node(id).level())
    }

    pub(super) fn half_width(&self, id: BoxId) -> f64 {
        self.geometry.tree.half_width(self.geometry.tree.node(id).level())
    }

    #[inline(always)]
    pub(super) fn fill_terms<V: Lanes>(
        &self,
        id: BoxId,
        side: Side,
        order: usize,
        position: [V; 3],
        weight: V,
        terms: &mut [Complex<V>],
    ) {
        let position = self.geometry.relative(id, position);
        match side {
            Side::Inside => self.series.regular(order, position, weight, terms),
            Side::Outside => self.series.irregular(order, position, self.half_width(id), weight, terms),
        }
    }

    /// Translates between the `pairs` of boxes, from the expansions in `inputs`, into the lanes of `buffers[0]`.
    #[inline(always)]
    fn translate<V: Lanes>(
        &self,
        shift: Shift,
        pairs: &[[BoxId; 2]],
        inputs: &[&[f64]],
        [terms, scratch]: &mut [Vec<Complex<V>>; 2],
    ) {
        let tree = self.geometry.tree;
        let mut offsets = [[0.0; 3]; MAX_LANES];
        for (offset, &[from, to]) in offsets.iter_mut().zip(pairs) {
            *offset = self.geometry.offset(tree.node(from), tree.node(to));
        }
        let [from, to] = pairs[0];
        let (from_order, to_order) = (self.order(from), self.order(to));
        interleave(inputs, &mut terms[..S::terms(from_order)]);
        let offset = load_points(&offsets[..pairs.len()]);
        let translation = Translation { shift, from_order, to_order, offset, half_width: self.half_width(to) };
        self.series.translate(translation, terms, scratch);
    }

    #[inline(always)]
    fn buffers<V: Lanes>(&self, one: BoxId, other: BoxId) -> [Vec<Complex<V>>; 2] {
        let len = S::buffer_len(self.order(one).max(self.order(other)));
        [zeros(len), zeros(len)]
    }
}

/// Puts one expansion into each lane, and zeros into the spare ones.
#[inline(always)]
fn interleave<V: Lanes>(inputs: &[&[f64]], terms: &mut [Complex<V>]) {
    static NOTHING: [f64; (MAX_ORDER + 1) * (MAX_ORDER + 2)] = [0.0; _];
    let vectors = terms.as_flattened_mut();
    let mut lanes = [&NOTHING[..vectors.len()]; MAX_LANES];
    for (lane, input) in lanes.iter_mut().zip(inputs) {
        *lane = &input[..vectors.len()];
    }
    for (index, vector) in vectors.iter_mut().enumerate() {
        *vector = V::from_fn(|lane| lanes[lane][index]);
    }
}

#[inline(always)]
fn accumulate<V: Lanes>(sums: &mut [Complex<V>], terms: &[Complex<V>]) {
    for (sum, &term) in sums.as_flattened_mut().iter_mut().zip(terms.as_flattened()) {
        *sum = *sum + term;
    }
}

#[inline(always)]
fn add_lanes_together<V: Lanes>(sums: &[Complex<V>], expansion: &mut [f64]) {
    for (value, sum) in expansion.iter_mut().zip(sums.as_flattened()) {
        *value += sum.sum();
    }
}

/// Adds sources to the expansion of a box.
struct Form<'a, S> {
    operators: &'a Operators<'a, S>,
    id: BoxId,
    side: Side,
    sources: &'a [[f64; 3]],
    weights: &'a [f64],
    expansion: &'a mut [f64],
}

impl<S: Series> Task for Form<'_, S> {
    type Output = ();

    #[inline(always)]
    fn run<V: Lanes>(self) {
        let (mut terms, mut sums) = (zeros::<V>(self.expansion.len() / 2), zeros(self.expansion.len() / 2));
        let order = self.operators.order(self.id);
        for (sources, weights) in self.sources.chunks(V::WIDTH).zip(self.weights.chunks(V::WIDTH)) {
            let weight = V::from_fn(|lane| weights.get(lane).copied().unwrap_or(0.0));
            self.operators.fill_terms(self.id, self.side, order, load_points(sources), weight, &mut terms);
            accumulate(&mut sums, &terms);
        }
        add_lanes_together(&sums, self.expansion);
    }
}

/// Evaluates the expansions of the listed boxes at the targets of a box.
struct Evaluate<'a, S, F> {
    operators: &'a Operators<'a, S>,
    id: BoxId,
    side: Side,
    list: &'a [BoxId],
    expansion_of: F,
    results: &'a mut [f64],
}

impl<'a, S: Series, F: Fn(BoxId) -> &'a [f64]> Task for Evaluate<'a, S, F> {
    type Output = ();

    #[inline(always)]
    fn run<V: Lanes>(self) {
        let Self { operators, side, .. } = self;
        let (width, room) = (operators.width(), S::terms(operators.orders.highest() + 1));
        let mut terms = zeros::<V>(room);
        let mut derivatives: [_; 3] =
            std::array::from_fn(|_| vec![[0.0; 2]; if operators.gradient { room } else { 0 }]);
        let mut vectors = Vec::new();
        for targets in operators.geometry.targets(self.id).chunks(V::WIDTH) {
            vectors.push((load_points::<V>(targets), [V::zero(); 4]));
        }
        for &source in self.list.iter().take_while(|_| !operators.stop.is_set()) {
            let (expansion, mut order) = ((self.expansion_of)(source), operators.order(source));
            if operators.gradient {
                derivatives.iter_mut().for_each(|derivative| derivative.fill([0.0; 2]));
                let derivatives = derivatives.each_mut().map(|derivative| &mut derivative[..]);
                operators.series.differentiate(side, order, expansion.as_chunks().0, derivatives);
                order += usize::from(side == Side::Outside);
            }
            let per_length = V::splat(1.0 / operators.half_width(source));
            for (position, sums) in &mut vectors {
                operators.fill_terms(source, side, order, *position, V::splat(1.0), &mut terms);
                sums[0] = sums[0] + dot(expansion, terms.as_flattened());
                for (sum, derivative) in sums[1..width].iter_mut().zip(&derivatives) {
                    let derivative = derivative[..S::terms(order)].as_flattened();
                    *sum = dot(derivative, terms.as_flattened()).mul_add(per_length, *sum);
                }
            }
        }
        for ((_, sums), rows) in vectors.iter().zip(self.results.chunks_mut(width * V::WIDTH)) {
            add_to_rows(&sums[..width], rows);
        }
    }
}

#[inline(always)]
pub(super) fn dot<V: Lanes>(coefficients: &[f64], terms: &[V]) -> V {
    let mut sums = [V::zero(); 4];
    let (groups, rest) = coefficients.as_chunks::<4>();
    for (group, terms) in groups.iter().zip(terms.as_chunks::<4>().0) {
        for index in 0..4 {
            sums[index] = V::splat(group[index]).mul_add(terms[index], sums[index]);
        }
    }
    for (&coefficient, &term) in rest.iter().zip(&terms[4 * groups.len()..]) {
        sums[0] = V::splat(coefficient).mul_add(term, sums[0]);
    }
    (sums[0] + sums[1]) + (sums[2] + sums[3])
}

/// Translates the expansions of the listed boxes, which share a level, into that of one box.
struct Gather<'a, S, F> {
    operators: &'a Operators<'a, S>,
    id: BoxId,
    shift: Shift,
    list: &'a [BoxId],
    expansion_of: F,
    expansion: &'a mut [f64],
}

impl<'a, S: Series, F: Fn(BoxId) -> &'a [f64]> Task for Gather<'a, S, F> {
    type Output = ();

    #[inline(always)]
    fn run<V: Lanes>(self) {
        let mut buffers = self.operators.buffers::<V>(self.list[0], self.id);
        let mut sums = zeros(self.expansion.len() / 2);
        for sources in self.list.chunks(V::WIDTH) {
            let (mut pairs, mut inputs) = ([[0; 2]; MAX_LANES], [&[][..]; MAX_LANES]);
            for (lane, &source) in sources.iter().enumerate() {
                (pairs[lane], inputs[lane]) = ([source, self.id], (self.expansion_of)(source));
            }
            self.operators.translate(self.shift, &pairs[..sources.len()], &inputs[..sources.len()], &mut buffers);
            accumulate(&mut sums, &buffers[0]);
        }
        add_lanes_together(&sums, self.expansion);
    }
}

/// Translates the local expansion of a box to its children.
struct Refine<'a, S> {
    operators: &'a Operators<'a, S>,
    id: BoxId,
    local: &'a [f64],
    children: &'a mut [f64],
}

impl<S: Series> Task for Refine<'_, S> {
    type Output = ();

    #[inline(always)]
    fn run<V: Lanes>(self) {
        let tree = self.operators.geometry.tree;
        let children = tree.node(self.id).children();
        let size = self.children.len() / children.len();
        let receiving = children.clone().filter(|&child| tree.node(child).receives());
        let pairs: Vec<_> = receiving.map(|child| [self.id, child]).collect();
        let mut buffers = self.operators.buffers::<V>(self.id, children.start);
        for pairs in pairs.chunks(V::WIDTH) {
            self.operators.translate(Shift::Refine, pairs, &[self.local; MAX_LANES], &mut buffers);
            for (lane, &[_, child]) in pairs.iter().enumerate() {
                let local = &mut self.children[(child - children.start) as usize * size..][..size];
                local.iter_mut().zip(buffers[0].as_flattened()).for_each(|(value, term)| *value += term.lanes()[lane]);
            }
        }
    }
}

impl<S: Series> Expansion for Operators<'_, S> {
    fn size(&self, level: usize) -> usize {
        2 * S::terms(self.orders.at(level))
    }

    fn form_multipole(&self, id: BoxId, weights: &[f64], expansion: &mut [f64]) {
        let own = self.geometry.tree.node(id).sources();
        let (sources, weights) = (&self.geometry.sources[own.clone()], &weights[own]);
        self.simd.run(Form { operators: self, id, side: Side::Inside, sources, weights, expansion });
    }

    fn coarsen_multipoles(&self, id: BoxId, children: &[f64], expansion: &mut [f64]) {
        let list: Vec<_> = self.geometry.tree.node(id).children().collect();
        let size = children.len() / list.len();
        let expansion_of = |child: BoxId| &children[(child - list[0]) as usize * size..][..size];
        self.simd.run(Gather { operators: self, id, shift: Shift::Coarsen, list: &list, expansion_of, expansion });
    }

    fn eval_direct(&self, id: BoxId, list: &[BoxId], weights: &[f64], results: &mut [f64]) {
        let groups = list.iter().map(|&source| {
            let own = self.geometry.tree.node(source).sources();
            (&self.geometry.sources[own.clone()], &weights[own])
        });
        super::direct::add(self, &groups.collect::<Vec<_>>(), self.geometry.targets(id), results);
    }

    fn multipole_to_local(&self, id: BoxId, list: &[BoxId], multipoles: &Expansions, expansion: &mut [f64]) {
        let expansion_of = |source| multipoles.get(source);
        self.simd.run(Gather { operators: self, id, shift: Shift::Convert, list, expansion_of, expansion });
    }

    fn eval_multipoles(&self, id: BoxId, list: &[BoxId], multipoles: &Expansions, results: &mut [f64]) {
        let expansion_of = |source| multipoles.get(source);
        self.simd.run(Evaluate { operators: self, id, side: Side::Outside, list, expansion_of, results });
    }

    fn form_local(&self, id: BoxId, list: &[BoxId], weights: &[f64], expansion: &mut [f64]) {
        let listed = || list.iter().map(|&source| self.geometry.tree.node(source).sources());
        let sources = &listed().map(|own| &self.geometry.sources[own]).collect::<Vec<_>>().concat();
        let weights = &listed().map(|own| &weights[own]).collect::<Vec<_>>().concat();
        self.simd.run(Form { operators: self, id, side: Side::Outside, sources, weights, expansion });
    }

    fn refine_locals(&self, id: BoxId, local: &[f64], children: &mut [f64]) {
        self.simd.run(Refine { operators: self, id, local, children });
    }

    fn eval_local(&self, id: BoxId, local: &[f64], results: &mut [f64]) {
        let expansion_of = |_| local;
        self.simd.run(Evaluate { operators: self, id, side: Side::Inside, list: &[id], expansion_of, results });
    }
}
