//! On any input, the lists cover each source-target pair once, and the model counts what the driver does.

use proptest::prelude::*;
use sim_fmm::particles::{Distribution, uniform_values};
use sim_fmm::*;

#[derive(Debug, Clone)]
struct Case {
    dimensions: usize,
    distribution: Distribution,
    seed: u64,
    sources: usize,
    targets: Option<(usize, Option<f64>)>,
    /// Rounds coordinates to this grid, which makes coincident points and points on the faces of boxes.
    grid: Option<f64>,
    shift: f64,
    tree: TreeOptions,
    lists: ListOptions,
}

prop_compose! {
    fn cases()(
        (dimensions, distribution, seed) in (2..=3usize, 0..4usize, any::<u32>()),
        sources in 1..150usize,
        targets in prop::option::weighted(0.8, (1..150usize, prop::option::weighted(0.8, 0.0..0.5))),
        grid in prop::option::weighted(0.3, prop::sample::select(vec![0.125, 0.1, 1.0])),
        shift in prop::sample::select(vec![0.0, 1e3, -1e9, 1e15]),
        (leaf_size, stick_out_factor) in (1..12usize, prop::sample::select(vec![0.0, 0.15, 1.0, 4.0])),
        (away, criterion, l2, threshold) in (1..=2usize, 0..3usize, any::<bool>(), 0..6usize),
    ) -> Case {
        let criterion = [Criterion::PreciseLinf, Criterion::StaticLinf, Criterion::StaticL2][criterion];
        let extent_norm = if l2 && criterion != Criterion::StaticLinf { Norm::L2 } else { Norm::Linf };
        Case {
            dimensions,
            distribution: [Distribution::Normal, Distribution::Uniform, Distribution::Sphere, Distribution::Plummer][distribution],
            seed: seed.into(),
            sources,
            targets,
            grid,
            shift,
            tree: TreeOptions { max_particles_in_box: leaf_size, stick_out_factor, extent_norm },
            lists: ListOptions {
                well_sep_is_n_away: away,
                from_sep_smaller_crit: criterion,
                from_sep_smaller_min_nsources: threshold,
            },
        }
    }
}

impl Case {
    fn points(&self, count: usize, seed: u64) -> crate::Result<Points> {
        let drawn = self.distribution.points(self.dimensions, count, seed)?;
        let coordinates = drawn.positions().iter().flat_map(|point| &point[..self.dimensions]);
        let moved = coordinates.map(|&x| self.shift + self.grid.map_or(x, |grid| (x / grid).round() * grid));
        Points::new(self.dimensions, &moved.collect::<Vec<_>>())
    }

    fn particles(&self) -> crate::Result<Particles> {
        let sources = self.points(self.sources, self.seed)?;
        let Some((count, radius)) = self.targets else { return Ok(Particles::new(sources)) };
        // Cubing makes most radii small and a few large, so targets get stuck on every level.
        let radii = radius.map(|upper| uniform_values(count, 0.0, 1.0, 1).iter().map(|u| upper * u * u * u).collect());
        Particles::with_targets(sources, self.points(count, self.seed + 1)?, radii)
    }
}

/// How often each source, in tree order, reaches the targets of a box.
fn arrivals(lists: &Lists, id: BoxId) -> Vec<u32> {
    let tree = lists.tree();
    let mut arrivals = vec![0; tree.source_order().len()];
    let mut add = |list: &[BoxId], sources: fn(&Node) -> std::ops::Range<usize>| {
        list.iter().flat_map(|&source| sources(tree.node(source))).for_each(|source| arrivals[source] += 1);
    };
    add(lists.direct(id), Node::sources);
    add(lists.get(id, List::List3), Node::subtree_sources);
    for above in std::iter::successors(Some(id), |&id| (id != 0).then(|| tree.node(id).parent)) {
        add(lists.get(above, List::List2), Node::subtree_sources);
        add(lists.get(above, List::List4), Node::sources);
    }
    arrivals
}

proptest! {
    #![proptest_config(crate::seeded(400))]

    #[test]
    fn each_pair_is_covered_once(case in cases()) {
        let particles = case.particles()?;
        let tree = Tree::new(&particles, case.tree)?;
        let lists = Lists::new(&tree, case.lists)?;
        let mut targets: Vec<u32> = Vec::new();
        for (id, node) in (0..).zip(tree.nodes()).filter(|(_, node)| node.has_targets()) {
            prop_assert_eq!(arrivals(&lists, id), vec![1; case.sources], "at box {}", id);
            targets.extend(&tree.target_order()[node.targets()]);
        }
        targets.sort_unstable();
        prop_assert_eq!(targets, (0..particles.targets().len() as u32).collect::<Vec<u32>>());
    }

    #[test]
    fn the_cheapest_tree_is_the_tree_of_its_leaf_size(case in cases(), direct in 1.0..100.0) {
        let particles = case.particles()?;
        let prices = |tree: &Tree| Prices::new(tree, &Translation::OpCount, &Orders::uniform(0), [1.0, 1.0, direct, 1.0, 1.0, 1.0, 1.0, 1.0]);
        let costs = |tree: &Tree| Counts::new(tree, case.lists).map(|counts| CostModel::new(&counts, &prices(tree)).costs());
        let chosen = cheapest_tree(&particles, case.tree, case.lists, prices)?;
        prop_assert_eq!(costs(&chosen)?, costs(&Tree::new(&particles, chosen.options())?)?);
    }

    #[test]
    fn the_constant_one_fmm_does_what_the_model_counts(case in cases()) {
        let tree = Tree::new(&case.particles()?, case.tree)?;
        let weights: Vec<_> = uniform_values(case.sources, 1.0, 1e9, 7).into_iter().map(f64::floor).collect();
        let one = ConstantOne::new(&tree);
        let solution = driver::run(&Lists::new(&tree, case.lists)?, &one, &weights, Clock::Wall)?;
        let total: f64 = weights.iter().sum();
        prop_assert!(solution.potentials.iter().all(|&potential| potential == total));

        let prices = Prices::new(&tree, &Translation::OpCount, &Orders::uniform(0), [1.0; 8]);
        let costs = CostModel::new(&Counts::new(&tree, case.lists)?, &prices).costs();
        prop_assert_eq!(costs.per_stage(), one.operations().map(|count| count as f64));
    }
}
