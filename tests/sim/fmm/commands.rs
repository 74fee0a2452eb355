//! What the commands answer for an FMM.

use super::{dataset, problem};
use crate::support::{Result, Sandbox, config};

const CLOUD: &str = "sources = { distribution = 'plummer', count = 3000 }";

#[test]
fn the_standard_case_prints_its_stages_and_is_the_same_on_any_threads() -> Result {
    let (sandbox, standard) = (Sandbox::new(), config("fmm_cost"));
    let table = sandbox.sim(&["run", &standard, "--out", "one", "--threads", "1"]).succeeds().stdout;
    let report = sandbox.sim(&["run", &standard, "--out", "three", "--threads", "3", "--json"]).succeeds().json();
    sandbox.sim(&["compare", "one", "three"]).succeeds();
    // boxtree finds about 11,000 boxes and 5.6 million entries of list 2 for such points.
    assert!((10_500..11_500).contains(&report["boxes"].as_u64().ok_or("no boxes")?));
    assert!((dataset(&sandbox, "one", "lists/list2/size")?.iter().sum::<f64>() / 5.6e6 - 1.0).abs() < 0.05);

    let stages = dataset(&sandbox, "one", "cost/pde_aware/per_stage")?;
    let line = table.lines().find(|line| line.starts_with("multipole_to_local")).ok_or("no line of the stage")?;
    let share = 100.0 * stages[3] / stages.iter().sum::<f64>();
    assert!(line.contains(&stages[3].to_string()) && line.ends_with(&format!("{share:.1}%")), "{table}");
    assert_eq!(report["stages"][3]["cost"], stages[3]);

    let size = std::fs::metadata(sandbox.path("one/run.h5"))?.len() as f64;
    let estimate =
        sandbox.sim(&["check", &standard, "--json"]).succeeds().json()["output_bytes"].as_f64().ok_or("no size")?;
    assert!((estimate / size - 1.0).abs() < 0.25, "{estimate} bytes for {size}");
    Ok(())
}

#[test]
fn potentials_do_not_depend_on_the_threads() {
    let (sandbox, stars) = (Sandbox::new(), config("fmm_potential"));
    for threads in ["1", "3"] {
        sandbox
            .sim(&["run", &stars, "--set", "particles.sources.count=8000", "--out", threads, "--threads", threads])
            .succeeds();
    }
    assert!(sandbox.sim(&["compare", "1", "3"]).succeeds().stdout.contains("potential"));
}

#[test]
fn a_benchmark_times_each_part_and_writes_nothing() -> Result {
    let sandbox = Sandbox::new();
    sandbox.write("cloud.toml", problem(&format!("{CLOUD}\ncharges = 1"), ""));
    let report = sandbox.sim(&["bench", "cloud.toml", "--json"]).succeeds().json();
    let parts = report["parts"].as_array().ok_or("no parts")?;
    assert!(parts.len() == 10 && parts.iter().all(|part| part["seconds"].as_f64() > Some(0.0)), "{report}");
    assert!(!sandbox.path("out").exists());
    Ok(())
}

#[test]
fn an_earlier_output_is_kept_unless_it_is_to_be_replaced() {
    let sandbox = Sandbox::new();
    sandbox.write("cloud.toml", problem(CLOUD, ""));
    sandbox.sim(&["run", "cloud.toml", "--resume"]).succeeds();
    sandbox.sim(&["run", "cloud.toml"]).exits(2, &["earlier output"]);
    assert!(sandbox.sim(&["run", "cloud.toml", "--resume"]).succeeds().stdout.contains("finished already"));
    sandbox.sim(&["run", "cloud.toml", "--resume", "--set", "fmm.order=3"]).exits(2, &["fmm.order"]);
    sandbox.sim(&["run", "cloud.toml", "--force", "--set", "particles.file=absent.csv"]).exits(2, &["absent.csv"]);
    sandbox.sim(&["check", "cloud.toml", "--set", "fmm.max_particles_in_box=atuo"]).exits(2, &["`atuo`", "auto"]);
    sandbox.sim(&["inspect", "out/cloud"]).succeeds();
}

#[test]
fn a_saved_calibration_predicts_what_its_own_run_did() -> Result {
    let sandbox = Sandbox::new();
    sandbox.write("cloud.toml", problem(CLOUD, ""));
    for fit in ["refined", "plain"] {
        let calibrate = format!("calibrate={{ fit = '{fit}', orders = [3, 6], leaf_sizes = [20, 80], repeats = 1 }}");
        let table = sandbox.sim(&["run", "cloud.toml", "--out", fit, "--set", &calibrate]).succeeds().stdout;
        assert!(table.contains("predicted wall s") && table.contains("measured wall s"), "{table}");
        let saved = format!("fmm.calibration={fit}/calibration.toml");
        sandbox.sim(&["run", "cloud.toml", "--out", "later", "--force", "--set", &saved]).succeeds();
        let predicted = dataset(&sandbox, "later", "seconds/predicted")?;
        assert_eq!(predicted, dataset(&sandbox, fit, "seconds/predicted")?);
        assert!(predicted.iter().all(|&seconds| seconds > 0.0));
        sandbox
            .sim(&["run", "cloud.toml", "--set", &saved, "--set", "particles.dimensions=2"])
            .exits(2, &["is for 3D"]);
    }
    Ok(())
}

#[test]
fn constants_written_by_hand_multiply_the_unit_costs() -> Result {
    let sandbox = Sandbox::new();
    let constants = "c_p2m = 1\nc_m2m = 2\nc_p2p = 3\nc_m2l = 4\nc_m2p = 5\nc_p2l = 6\nc_l2l = 7\nc_l2p = 8";
    sandbox.write("mine.toml", format!("dimensions = 3\n[per_operation]\n{constants}"));
    sandbox.write("cloud.toml", problem(CLOUD, "calibration = 'mine.toml'"));
    sandbox.sim(&["run", "cloud.toml", "--out", "out"]).succeeds();
    let expected = (1..)
        .zip(dataset(&sandbox, "out", "cost/pde_aware/per_stage")?)
        .map(|(constant, cost)| f64::from(constant) * cost);
    assert_eq!(dataset(&sandbox, "out", "seconds/predicted")?, expected.collect::<Vec<_>>());
    Ok(())
}

#[test]
fn partitions_follow_the_users_particles_and_share_the_cost() -> Result {
    let sandbox = Sandbox::new();
    // Points of a line in falling order, so the depth-first order runs through them backwards.
    sandbox.write("line.txt", (0..4000).rev().map(|x| format!("{x} 0\n")).collect::<String>());
    sandbox.write("line.toml", problem("file = 'line.txt'", "partitions = 5"));
    let report = sandbox.sim(&["run", "line.toml", "--out", "out", "--json"]).succeeds().json();
    let pieces = dataset(&sandbox, "out", "partition")?;
    assert!(pieces.len() == 4000 && pieces.iter().rev().is_sorted() && (pieces[0], pieces[3999]) == (4.0, 0.0));

    let mut costs = [0.0; 5];
    let boxes = dataset(&sandbox, "out", "boxes/partition")?.into_iter().zip(dataset(
        &sandbox,
        "out",
        "cost/pde_aware/per_box",
    )?);
    boxes.for_each(|(piece, cost)| costs[piece as usize] += cost);
    let imbalance = costs.into_iter().fold(0.0, f64::max) / (costs.iter().sum::<f64>() / 5.0);
    assert!(imbalance < 1.02 && (report["imbalance"].as_f64().ok_or("no imbalance")? - imbalance).abs() < 1e-12);
    Ok(())
}

#[test]
fn no_leaf_size_of_a_sweep_is_cheaper_than_the_automatic_one() -> Result {
    let sandbox = Sandbox::new();
    sandbox.write("cloud.toml", problem(CLOUD, ""));
    let sizes = "fmm.max_particles_in_box=['auto', 4, 16, 64, 256, 1024]";
    sandbox.sim(&["sweep", "cloud.toml", "--set", "fmm.order=2", "--vary", sizes]).succeeds();
    let table = std::fs::read_to_string(sandbox.path("out/cloud/sweep.csv"))?;
    let column = table.split([',', '\n']).position(|name| name == "cost").ok_or("no column of costs")?;
    let costs: Vec<f64> = table.lines().filter_map(|line| line.split(',').nth(column)?.parse().ok()).collect();
    assert!(costs.len() == 6 && costs.iter().all(|&cost| cost >= costs[0]), "{table}");
    Ok(())
}
