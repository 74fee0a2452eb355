//! Orders statements so that few values are live at once.
//!
//! The best order is too hard to find, and no one heuristic suits all kernels: going forward frees the shared inputs
//! of a WENO flux early, and going backward suits the phase field, whose terms each feed several sums. So a few
//! heuristics improve on each other's orders in turn, and the best of all their orders wins.

use std::cmp::Reverse;

use super::Block;

/// Blocks of fewer items fit the registers anyway. For more, the search would take longer than the compiler.
const WORTH_SEARCHING: std::ops::Range<usize> = 24..20_000;
const SMOOTHING_ROUNDS: usize = 20;

type Order = Vec<usize>;

pub(super) fn order(block: &Block) -> Order {
    let graph = Graph::of(block);
    let start = block.depth_first();
    let mut orders = vec![graph.forward(&start)];
    if WORTH_SEARCHING.contains(&start.len()) {
        let mut backward = graph.backward(&graph.depths(&start));
        for _ in 0..2 {
            let forward = graph.forward(&backward);
            orders.extend([graph.forward(&graph.smoothed(backward.clone())), backward]);
            backward = graph.backward(&positions(&forward));
            orders.push(forward);
        }
        orders.extend([backward, graph.forward(&graph.smoothed(start))]);
    }
    orders.into_iter().min_by_key(|order| graph.pressure(order)).unwrap_or_default()
}

fn positions(order: &[usize]) -> Vec<usize> {
    let mut positions = vec![0; order.len()];
    order.iter().enumerate().for_each(|(position, &item)| positions[item] = position);
    positions
}

struct Graph<'a> {
    inputs: Vec<&'a [usize]>,
    readers: Vec<Vec<usize>>,
    roots: &'a [usize],
}

impl<'a> Graph<'a> {
    fn of(block: &'a Block) -> Self {
        let inputs: Vec<_> = block.items.iter().map(|item| &item.inputs[..]).collect();
        let mut readers = vec![Vec::new(); inputs.len()];
        for (item, inputs) in inputs.iter().enumerate() {
            inputs.iter().for_each(|&input| readers[input].push(item));
        }
        Self { inputs, readers, roots: &block.roots }
    }

    /// How often each item is read. The block's results are read once more, after its end.
    fn reads(&self) -> Vec<usize> {
        let mut reads: Vec<_> = self.readers.iter().map(Vec::len).collect();
        self.roots.iter().for_each(|&root| reads[root] += 1);
        reads
    }

    fn depths(&self, order: &[usize]) -> Vec<usize> {
        let mut depths = vec![0; order.len()];
        for &item in order {
            depths[item] = self.inputs[item].iter().map(|&input| depths[input] + 1).max().unwrap_or(0);
        }
        depths
    }

    /// The most values that are live at once plus their mean number, times the count of items.
    fn pressure(&self, order: &[usize]) -> usize {
        let (mut reads_left, mut live, mut most, mut total) = (self.reads(), 0, 0, 0);
        for &item in order {
            for &input in self.inputs[item] {
                reads_left[input] -= 1;
                live -= usize::from(reads_left[input] == 0);
            }
            live += 1;
            (most, total) = (most.max(live), total + live);
        }
        most * order.len() + total
    }

    /// Follows an order, but loads just in time, and takes out of turn any item that ends a value's life.
    fn forward(&self, guide: &[usize]) -> Order {
        let (mut order, mut done, mut reads_left) = (Vec::new(), vec![false; guide.len()], self.reads());
        let computed = guide.iter().filter(|&&item| !self.inputs[item].is_empty());
        for &in_turn in computed.flat_map(|item| self.inputs[*item].iter().chain([item])).chain(self.roots) {
            let mut candidates = vec![in_turn];
            while let Some(item) = candidates.pop() {
                let inputs = self.inputs[item];
                let frees_a_value =
                    || inputs.iter().all(|&input| done[input]) && inputs.iter().any(|&input| reads_left[input] == 1);
                if done[item] || !(item == in_turn || frees_a_value()) {
                    continue;
                }
                done[item] = true;
                order.push(item);
                for &input in inputs {
                    reads_left[input] -= 1;
                    candidates.extend(if reads_left[input] == 1 { &self.readers[input][..] } else { &[] });
                }
                candidates.extend(&self.readers[item]);
            }
        }
        order
    }

    /// From the results back, always with the item that makes the fewest values live, and among those the latest.
    fn backward(&self, lateness: &[usize]) -> Order {
        let mut readers_left: Vec<_> = self.readers.iter().map(Vec::len).collect();
        let mut ready: Vec<_> = (0..readers_left.len()).filter(|&item| readers_left[item] == 0).collect();
        let (mut order, mut live) = (Vec::new(), vec![false; readers_left.len()]);
        loop {
            let stays_live =
                |&&input: &&usize| !live[input] && (!self.inputs[input].is_empty() || readers_left[input] > 1);
            let cost = |item: usize| {
                (
                    !self.inputs[item].is_empty(),
                    self.inputs[item].iter().filter(stays_live).count(),
                    Reverse(lateness[item]),
                )
            };
            let Some(best) = (0..ready.len()).min_by_key(|&place| cost(ready[place])) else { break };
            let item = ready.swap_remove(best);
            order.push(item);
            for &input in self.inputs[item] {
                live[input] = true;
                readers_left[input] -= 1;
                ready.extend((readers_left[input] == 0).then_some(input));
            }
        }
        order.reverse();
        order
    }

    /// Draws each item towards the other uses of the values that it reads and gives.
    fn smoothed(&self, mut order: Order) -> Order {
        let mean = |own: f64, others: &[usize], of: &dyn Fn(usize) -> f64| {
            others.iter().fold(own, |sum, &other| sum + of(other)) / (others.len() + 1) as f64
        };
        for _ in 0..SMOOTHING_ROUNDS {
            let places = positions(&order);
            let centres: Vec<_> = (0..order.len())
                .map(|item| mean(places[item] as f64, &self.readers[item], &|reader| places[reader] as f64))
                .collect();
            let mut wanted = vec![0.0; order.len()];
            for &item in &order {
                let drawn = mean(centres[item], self.inputs[item], &|input| centres[input]);
                wanted[item] = self.inputs[item].iter().fold(drawn, |place, &input| place.max(wanted[input]));
            }
            // The sort is stable, so an item that wants the place of its input still follows it.
            order.sort_by(|&a, &b| wanted[a].total_cmp(&wanted[b]));
        }
        order
    }
}
