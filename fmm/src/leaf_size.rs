use crate::tree::SortedParticles;
use crate::{CostModel, Counts, Error, ListOptions, Particles, Prices, Tree, TreeOptions};

/// The search ends when the cost has risen to this many times the lowest. Costs have a local minimum for each
/// level of the tree, and between two of them they rise by less.
const GIVE_UP_RATIO: f64 = 2.0;

/// Builds the tree whose leaf size costs least. The leaf size in `options` is ignored.
///
/// Leaf sizes are halved from a single box downwards, and then refined around the best to within 10%.
pub fn cheapest_tree(
    particles: &Particles,
    options: TreeOptions,
    lists: ListOptions,
    prices: impl Fn(&Tree) -> Prices,
) -> Result<Tree, Error> {
    let sorted = SortedParticles::new(particles, TreeOptions { max_particles_in_box: 1, ..options })?;
    let cost = |leaf_size: usize| -> Result<f64, Error> {
        let tree = sorted.clone().into_tree(leaf_size);
        Ok(CostModel::new(&Counts::new(&tree, lists)?, &prices(&tree)).costs().total())
    };

    let separate_targets = if particles.has_separate_targets() { particles.targets().len() } else { 0 };
    let mut leaf_size = (particles.sources().len() + separate_targets).next_power_of_two();
    let mut best = (leaf_size, cost(leaf_size)?);
    while leaf_size > 1 {
        leaf_size /= 2;
        let trial = cost(leaf_size)?;
        if trial <= best.1 {
            best = (leaf_size, trial);
        } else if trial > GIVE_UP_RATIO * best.1 {
            break;
        }
    }
    for octaves in [0.5, 0.25, 0.125] {
        for leaf_size in [-octaves, octaves].map(|step| (best.0 as f64 * f64::exp2(step)).round() as usize) {
            let trial = cost(leaf_size)?;
            if trial < best.1 {
                best = (leaf_size, trial);
            }
        }
    }
    Ok(sorted.into_tree(best.0))
}
