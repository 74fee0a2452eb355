//! Trees, lists and costs equal boxtree's exactly.

use sim_fmm::calibration::{Calibration, fit_plain};
use sim_fmm::particles::{Distribution, uniform_values};
use sim_fmm::*;
use sim_store::Reader;

use crate::support::{Result, Sandbox, backends, checkout};

const CASES: [&str; 7] = [
    "tiny2d_radii_n2",
    "normal3d_radii_n2",
    "normal3d_n1",
    "normal2d_radii_n1",
    "torus3d_radii_l2_n2",
    "plummer3d_self_n2",
    "offset3d_radii_ties_n1",
];

fn open(case: &str) -> Result<Reader> {
    Ok(Reader::open(checkout(&format!("tests/data/fmm/{case}.h5")))?)
}

/// The config that asks for what a reference file holds.
fn config(reference: &Reader, translation: &str) -> Result<String> {
    let mut config = format!("model = 'fmm'\nparticles.file = {:?}\n[fmm]\n", reference.path());
    config += &format!("translation = '{translation}'\norder = {:?}\n", reference.values::<i64>("orders")?);
    for key in ["max_particles_in_box", "well_sep_is_n_away", "from_sep_smaller_min_nsources", "stick_out_factor"] {
        config += &format!("{key} = {:?}\n", reference.number::<f64>("/", key)?);
    }
    for key in ["extent_norm", "from_sep_smaller_crit"] {
        config += &format!("{key} = '{}'\n", reference.text("/", key)?);
    }
    Ok(config)
}

#[test]
fn every_backend_writes_boxtrees_boxes_list_sizes_and_costs() -> Result {
    let sandbox = Sandbox::new();
    for (case, translation) in
        CASES.into_iter().flat_map(|case| ["pde_aware", "taylor", "op_count"].map(|model| (case, model)))
    {
        let reference = open(case)?;
        sandbox.write("case.toml", config(&reference, translation)?);
        let mut names = vec!["root_extent".to_owned(), "orders".into()];
        names.extend(List::ALL.map(|list| format!("lists/{}/size", list.name())));
        for group in ["boxes".to_owned(), format!("cost/{translation}")] {
            names.extend(reference.datasets(&group)?.iter().map(|name| format!("{group}/{name}")));
        }
        assert_eq!(names.len(), 26);
        for backend in backends().map(|backend| backend.name()).filter(|&name| name != "reference") {
            let report =
                sandbox.sim(&["run", "case.toml", "--backend", backend, "--force", "--json"]).succeeds().json();
            assert_eq!(report["backend"], backend);
            let ours = Reader::open(sandbox.path("out/case/run.h5"))?;
            for name in &names {
                assert!(ours.read::<f64>(name)? == reference.read::<f64>(name)?, "{name} of {case} on {backend}");
            }
        }
    }
    Ok(())
}

fn tree_and_options(reference: &Reader) -> Result<(Tree, ListOptions)> {
    let number = |name| reference.number::<f64>("/", name);
    let points = |name| -> Result<_> { Ok(Points::new(number("dims")? as usize, &reference.values(name)?)?) };
    let radii = reference.contains("target_radii").then(|| reference.values("target_radii")).transpose()?;
    let particles = match reference.contains("targets") {
        true => Particles::with_targets(points("sources")?, points("targets")?, radii)?,
        false => Particles::new(points("sources")?),
    };
    let options = TreeOptions {
        max_particles_in_box: number("max_particles_in_box")? as usize,
        stick_out_factor: number("stick_out_factor")?,
        extent_norm: if reference.text("/", "extent_norm")? == "l2" { Norm::L2 } else { Norm::Linf },
    };
    let lists = ListOptions {
        well_sep_is_n_away: number("well_sep_is_n_away")? as usize,
        from_sep_smaller_min_nsources: number("from_sep_smaller_min_nsources")? as usize,
        from_sep_smaller_crit: match &*reference.text("/", "from_sep_smaller_crit")? {
            "static_linf" => Criterion::StaticLinf,
            "static_l2" => Criterion::StaticL2,
            _ => Criterion::PreciseLinf,
        },
    };
    Ok((Tree::new(&particles, options)?, lists))
}

#[test]
fn stored_lists_hold_boxtrees_entries_and_the_driver_does_its_operations() -> Result {
    for case in CASES {
        let reference = open(case)?;
        let (tree, options) = tree_and_options(&reference)?;
        let (lists, order) = (Lists::new(&tree, options)?, tree.sorted_by_key());
        let mut row_of = vec![0; order.len()];
        (0..).zip(&order).for_each(|(row, &id)| row_of[id as usize] = row);
        for list in List::ALL {
            let rows = |&id: &BoxId| lists.get(id, list).iter().map(|&entry| row_of[entry as usize]).collect();
            let mut entries: Vec<Vec<i64>> = order.iter().map(rows).collect();
            let checksums: Vec<i64> =
                entries.iter().map(|rows| rows.iter().map(|row| (row + 1).pow(2)).sum()).collect();
            let group = format!("lists/{}", list.name());
            assert!(checksums == reference.values::<i64>(&format!("{group}/checksum"))?, "{group} of {case}");
            if case == "tiny2d_radii_n2" {
                entries.iter_mut().for_each(|rows| rows.sort_unstable());
                assert_eq!(entries.concat(), reference.values::<i64>(&format!("{group}/entries"))?, "{group}");
            }
        }
        let (one, sources) = (ConstantOne::new(&tree), tree.source_order().len());
        let potentials = driver::run(&lists, &one, &vec![1.0; sources], Clock::Wall)?.potentials;
        assert!(potentials.iter().all(|&potential| potential == sources as f64), "{case}");
        assert_eq!(one.operations()[..], reference.values::<u64>("constant_one_ops")?, "{case}");
    }
    Ok(())
}

#[test]
fn the_plain_fit_gives_boxtrees_constants() -> Result {
    let reference = open("calibration")?;
    let (units, seconds) = (reference.values::<f64>("unit_costs")?, reference.values::<f64>("seconds")?);
    for (ours, theirs) in
        fit_plain(units.as_chunks().0, seconds.as_chunks().0).into_iter().zip(reference.values::<f64>("constants")?)
    {
        assert!((ours - theirs).abs() <= 1e-14 * theirs, "{ours:e}, not {theirs:e}");
    }
    Ok(())
}

#[cfg(feature = "cuda")]
#[test]
fn nvrtc_compiles_the_kernels() {
    match sim_backend_cuda::compile_text_without_gpu(DeviceCounts::KERNELS, None) {
        Err(error @ sim_core::Error::Unavailable { .. }) => crate::support::skip(&error, false),
        compiled => assert!(compiled.unwrap().starts_with(b"\x7fELF")),
    }
}

/// Devices find the lists in another way than the CPU, so this checks each against the other.
#[test]
fn devices_give_the_same_bits_for_deep_trees_and_any_prices() -> Result {
    let constants = std::array::from_fn(|term| std::array::from_fn(|stage| 1e-9 / (1 + term + 4 * stage) as f64));
    let calibration = Calibration { translation: Translation::PdeAware, lanes: 8, constants };
    let criteria = [Criterion::PreciseLinf, Criterion::StaticLinf, Criterion::StaticL2];
    for device in backends().filter_map(|backend| backend.device()) {
        for seed in 0..24 {
            let pick = |choices: u64, stride: u64| (seed / stride % choices) as usize;
            let (dimensions, cluster) = (2 + pick(2, 1), [1.0, 1e-9][pick(2, 12)]);
            let sources = Distribution::Plummer.points(dimensions, 300, seed)?;
            let targets = Distribution::Normal.points(dimensions, 300, seed + 100)?.placed(cluster, [0.1; 3])?;
            let radii = (seed % 5 > 0).then(|| uniform_values(300, 0.0, 0.2 * cluster, seed));
            let options =
                TreeOptions { stick_out_factor: [0.0, 0.15, 1.0][pick(3, 2)], ..TreeOptions::new(1 + pick(7, 1)) };
            let tree = Tree::new(&Particles::with_targets(sources, targets, radii)?, options)?;
            let lists = ListOptions {
                well_sep_is_n_away: 1 + pick(2, 2),
                from_sep_smaller_crit: criteria[pick(3, 4)],
                from_sep_smaller_min_nsources: pick(4, 3),
            };
            let prices = calibration.prices(&tree, &Orders::by_level(vec![9, 3, 7, 12, 5])?);
            let expected = CostModel::new(&Counts::new(&tree, lists)?, &prices).costs();
            let found = DeviceCounts::new(&*device, &tree, lists)?.costs(&prices)?;
            assert!(found == expected, "seed {seed} on {}", device.info().name);
        }
    }
    Ok(())
}
