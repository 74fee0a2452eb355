//! Leaf sizes, partitions, calibrations and generated particles.

use sim_fmm::calibration::{Calibration, Fit, Plan, Trial};
use sim_fmm::particles::Distribution;
use sim_fmm::*;

use crate::{Result, standard_case};

fn unit_prices(tree: &Tree, order: usize) -> Prices {
    Prices::new(tree, &Translation::PdeAware, &Orders::uniform(order), [1.0; 8])
}

fn costs(tree: &Tree, lists: ListOptions, prices: &Prices) -> Result<Costs> {
    Ok(CostModel::new(&Counts::new(tree, lists)?, prices).costs())
}

#[test]
fn the_automatic_leaf_size_is_as_cheap_as_the_best_of_a_fine_scan() -> Result {
    for (dimensions, away, order) in [(2, 1, 3), (2, 2, 20), (3, 1, 2), (3, 2, 4)] {
        let (particles, options, lists) = standard_case(dimensions, 6000, away)?;
        let cost = |tree: &Tree| Ok(costs(tree, lists, &unit_prices(tree, order))?.total());
        let leaf_sizes = (10..70).map(|step| 1.15f64.powi(step) as usize);
        let scan =
            leaf_sizes.map(|size| cost(&Tree::new(&particles, TreeOptions { max_particles_in_box: size, ..options })?));
        let best = scan.collect::<Result<Vec<_>>>()?.into_iter().fold(f64::INFINITY, f64::min);
        let chosen = cost(&cheapest_tree(&particles, options, lists, |tree| unit_prices(tree, order))?)?;
        assert!(chosen < 1.02 * best, "{dimensions}D at order {order}: {chosen:e} against {best:e}");
    }
    Ok(())
}

#[test]
fn pieces_are_contiguous_and_differ_from_the_mean_by_at_most_one_box() -> Result {
    let (particles, options, lists) = standard_case(3, 3000, 2)?;
    let tree = Tree::new(&particles, options)?;
    let per_box = costs(&tree, lists, &unit_prices(&tree, 10))?.per_box();
    let dearest = per_box.iter().copied().fold(0.0, f64::max);
    for pieces in [1, 7, 5000] {
        let partition = Partition::new(&tree, &per_box, pieces)?;
        let mean = Costs::aggregate(&per_box) / pieces as f64;
        assert!(tree.depth_first().iter().map(|&id| partition.of_boxes()[id as usize]).is_sorted());
        assert!(partition.costs().iter().all(|cost| (cost - mean).abs() <= dearest));
        assert_eq!(Costs::aggregate(partition.costs()), Costs::aggregate(&per_box));
        assert!((1.0..=1.0 + dearest / mean).contains(&partition.imbalance()));
    }
    Ok(())
}

#[test]
fn a_model_of_ones_own_prices_only_what_it_says() -> Result {
    struct DearConversions;
    impl TranslationModel for DearConversions {
        fn particle(&self, _: usize, _: usize) -> f64 {
            1.0
        }
        fn translation(&self, _: usize, _: usize, _: usize) -> f64 {
            1.0
        }
        fn m2l(&self, _: usize, from: usize, _: usize) -> f64 {
            from as f64
        }
    }
    let (particles, options, lists) = standard_case(2, 1000, 2)?;
    let tree = Tree::new(&particles, options)?;
    let priced = |model| costs(&tree, lists, &Prices::new(&tree, model, &Orders::uniform(7), [1.0; 8]));
    let mut expected = priced(&Translation::OpCount)?.per_stage();
    expected[Stage::MultipoleToLocal as usize] *= 7.0;
    assert_eq!(priced(&DearConversions)?.per_stage(), expected);
    Ok(())
}

#[test]
fn a_calibration_prices_every_stage_that_it_timed() -> Result {
    let (particles, options, lists) = standard_case(3, 2000, 2)?;
    let trial = |(sources, leaf_size, order)| Trial { sources, leaf_size, orders: Orders::uniform(order) };
    for fit in [Fit::Refined, Fit::Plain] {
        let trials = [(500, 10, 3), (1000, 40, 6), (1500, 20, 4)].map(trial).into();
        let plan = Plan { trials, repeats: 1, clock: Clock::Wall, fit, translation: Translation::PdeAware };
        let calibration = plan.calibrate(&particles, options, lists, |_| {})?;
        assert_eq!(calibration == Calibration::plain(plan.translation, calibration.constants[0]), fit == Fit::Plain);
        let tree = Tree::new(&particles, options)?;
        let seconds = costs(&tree, lists, &calibration.prices(&tree, &Orders::uniform(5)))?.per_stage();
        assert!(seconds.iter().all(|&time| time > 0.0 && time.is_finite()), "{fit:?}: {seconds:?}");
    }
    Ok(())
}

#[test]
fn generated_points_have_their_distributions_median_radius() -> Result {
    let medians = [
        (Distribution::Normal, 2, (2.0 * 2f64.ln()).sqrt()),
        (Distribution::Normal, 3, 1.538_17),
        (Distribution::Uniform, 2, (2.0 / std::f64::consts::PI).sqrt()),
        (Distribution::Uniform, 3, (3.0 / std::f64::consts::PI).cbrt()),
        (Distribution::Sphere, 2, 1.0),
        (Distribution::Sphere, 3, 1.0),
        (Distribution::Plummer, 2, 1.0),
        (Distribution::Plummer, 3, (4f64.cbrt() - 1.0).sqrt().recip()),
    ];
    for (distribution, dimensions, expected) in medians {
        let points = distribution.points(dimensions, 40_000, 1)?;
        let mut radii: Vec<_> =
            points.positions().iter().map(|point| point.iter().copied().fold(0.0, f64::hypot)).collect();
        let median = *radii.select_nth_unstable_by(20_000, f64::total_cmp).1;
        // The median of this many samples scatters by about half a percent.
        assert!((median / expected - 1.0).abs() < 0.02, "{distribution:?} in {dimensions}D: {median}");
    }
    Ok(())
}
