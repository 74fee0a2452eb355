use crate::{CostModel, Counts, Error, ListOptions, Particles, Prices, Stage, Stop, Tree, TreeOptions};

/// The trees of the search are pruned from one with this leaf size, or from a finer one if the search gets there.
const FIRST_LEAF_SIZE: usize = 16;

/// Builds the tree whose leaf size costs least. The leaf size in `options` is ignored.
///
/// Costs have a local minimum for each level of the tree. So leaf sizes are halved all the way from a single box,
/// and then refined around the best to within 10%.
pub fn cheapest_tree(
    particles: &Particles,
    options: TreeOptions,
    lists: ListOptions,
    prices: impl Fn(&Tree) -> Prices,
) -> Result<Tree, Error> {
    cheapest_tree_unless(Stop::never(), particles, options, lists, prices)
}

/// The same, unless it is stopped between two leaf sizes.
#[doc(hidden)]
pub fn cheapest_tree_unless(
    stop: Stop,
    particles: &Particles,
    options: TreeOptions,
    lists: ListOptions,
    prices: impl Fn(&Tree) -> Prices,
) -> Result<Tree, Error> {
    let build = |max_particles_in_box| Tree::new(particles, TreeOptions { max_particles_in_box, ..options });
    let mut finest = build(FIRST_LEAF_SIZE)?;
    let mut attempt = |leaf_size: usize| -> Result<Attempt, Error> {
        stop.check()?;
        if leaf_size < finest.options().max_particles_in_box {
            finest = build(leaf_size.div_ceil(2))?;
        }
        let tree = finest.pruned(particles, leaf_size);
        let stages = CostModel::new(&Counts::new(&tree, lists)?, &prices(&tree)).costs().per_stage();
        let cost = stages.iter().sum();
        Ok(Attempt { leaf_size, cost, far_field_cost: cost - stages[Stage::EvalDirect as usize] })
    };

    let separate_targets = if particles.has_separate_targets() { particles.targets().len() } else { 0 };
    let mut last = attempt((particles.sources().len() + separate_targets).next_power_of_two())?;
    let mut best = last;
    // Smaller leaves only add to the far field, so once that alone costs more than the best, none can win.
    while last.leaf_size > 1 && last.far_field_cost < best.cost {
        last = attempt(last.leaf_size / 2)?;
        best = best.cheaper(last);
    }
    for octaves in [0.5, 0.25] {
        for leaf_size in [-octaves, octaves].map(|step| (best.leaf_size as f64 * f64::exp2(step)).round() as usize) {
            best = best.cheaper(attempt(leaf_size)?);
        }
    }
    Ok(finest.pruned(particles, best.leaf_size))
}

#[derive(Clone, Copy)]
struct Attempt {
    leaf_size: usize,
    cost: f64,
    far_field_cost: f64,
}

impl Attempt {
    fn cheaper(self, other: Self) -> Self {
        if other.cost < self.cost { other } else { self }
    }
}
