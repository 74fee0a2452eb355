//! The datasets of an FMM's `run.h5`.

use std::path::Path;

use sim_fmm::{BoxId, Costs, List, Node, Stage};
use sim_store::{Number, Reader, Result, Writer};

use super::Fmm;
use super::study::{Measurement, Study};

/// The unit cost of each stage, in the group of a translation model.
const PER_STAGE: &str = "per_stage";
/// The seconds that a calibration predicts for each stage.
const PREDICTED: &str = "seconds/predicted";
/// The seconds that each stage of the Laplace FMM took. It is an attribute, so that `sim compare` passes over it.
const MEASURED: &str = "measured_seconds";

/// The totals of each stage, as an output holds them.
pub(crate) struct Totals {
    pub translation: String,
    pub costs: Vec<f64>,
    pub predicted: Option<Vec<f64>>,
    pub measured: Option<Vec<f64>>,
}

impl Totals {
    pub fn read(file: &Reader) -> Result<Self> {
        let translation = file.groups("cost")?.into_iter().next().unwrap_or_default();
        Ok(Self {
            costs: file.values(&format!("cost/{translation}/{PER_STAGE}"))?,
            predicted: file.contains(PREDICTED).then(|| file.values(PREDICTED)).transpose()?,
            measured: file.has_attribute("/", MEASURED).then(|| file.numbers("/", MEASURED)).transpose()?,
            translation,
        })
    }
}

/// The figures of an output that a sweep lists.
pub(crate) fn figures(output: &Path) -> Result<Vec<(String, f64)>> {
    let file = &Reader::open(output)?;
    let Totals { costs, predicted, measured, .. } = Totals::read(file)?;
    let attribute = |object, name| file.contains(object).then(|| file.number(object, name)).transpose();
    let figures = [
        ("max_particles_in_box", Some(file.number("/", "max_particles_in_box")?)),
        ("boxes", file.shape("boxes/level")?.first().map(|&boxes| boxes as f64)),
        ("cost", Some(Costs::aggregate(&costs))),
        ("predicted_seconds", predicted.as_deref().map(Costs::aggregate)),
        ("measured_seconds", measured.as_deref().map(Costs::aggregate)),
        ("sampled_error", attribute("potential", "sampled_error")?),
        ("imbalance", attribute("partition", "imbalance")?),
    ];
    let figures = figures.into_iter().filter_map(|(name, value)| Some((name, value?)));
    Ok(figures
        .chain(Stage::ALL.map(Stage::name).into_iter().zip(costs))
        .map(|(name, value)| (name.into(), value))
        .collect())
}

/// Writes datasets with a row for each box, by level and then by coordinates.
struct BoxRows<'a> {
    file: &'a Writer,
    order: Vec<BoxId>,
}

impl BoxRows<'_> {
    fn write<T: Number>(&self, name: &str, value: impl Fn(BoxId) -> T) -> Result<()> {
        self.file.write(name, &[self.order.len()], &self.order.iter().copied().map(value).collect::<Vec<_>>())
    }

    fn write_vectors<T: Number>(&self, name: &str, dimensions: usize, vector: impl Fn(BoxId) -> [T; 3]) -> Result<()> {
        let values: Vec<_> = self.order.iter().flat_map(|&id| vector(id).into_iter().take(dimensions)).collect();
        self.file.write(name, &[self.order.len(), dimensions], &values)
    }

    fn write_costs(&self, name: &str, costs: &[f64]) -> Result<()> {
        self.write(name, |id| costs[id as usize])
    }
}

impl Fmm {
    pub(super) fn write(&self, file: &Writer, study: &Study, measurement: Option<&Measurement>) -> Result<()> {
        let tree = study.counts.tree();
        let rows = BoxRows { file, order: tree.sorted_by_key() };
        file.set_number("/", "dims", tree.dimensions() as i64)?;
        file.set_number("/", "max_particles_in_box", tree.options().max_particles_in_box as u64)?;
        file.write("root_extent", &[], &[tree.root_extent()])?;
        let orders: Vec<_> = (0..tree.levels()).map(|level| self.orders.at(level) as i64).collect();
        file.write("orders", &[orders.len()], &orders)?;
        write_boxes(&rows, study)?;
        write_costs(&rows, &format!("cost/{}", self.translation.name()), &study.costs)?;
        if let Some(predicted) = &study.predicted {
            write_stages(file, PREDICTED, predicted.per_stage())?;
            rows.write_costs("seconds/predicted_per_box", &predicted.per_box())?;
        }
        if let Some(measurement) = measurement {
            file.set_numbers("/", MEASURED, &measurement.seconds)?;
        }
        if let Some(Measurement { potentials, error, .. }) = measurement.filter(|_| self.writes_potential) {
            file.write("potential", &[potentials.len()], potentials)?;
            file.set_number("potential", "sampled_error", *error)?;
        }
        write_partition(&rows, study)
    }
}

fn write_boxes(rows: &BoxRows, Study { counts, .. }: &Study) -> Result<()> {
    let tree = counts.tree();
    let count =
        |name: &str, of: fn(&Node) -> usize| rows.write(&format!("boxes/{name}"), |id| of(tree.node(id)) as i64);
    count("level", Node::level)?;
    count("flags", |node| node.flags().into())?;
    count("nsources", |node| node.sources().len())?;
    count("ntargets", |node| node.targets().len())?;
    count("nsources_subtree", |node| node.subtree_sources().len())?;
    count("ntargets_subtree", |node| node.subtree_targets().len())?;
    rows.write_vectors("boxes/coords", tree.dimensions(), |id| tree.node(id).coords)?;
    rows.write_vectors("boxes/center", tree.dimensions(), |id| tree.node(id).center)?;
    rows.write("boxes/ndirect", |id| counts.ndirect(id) as i64)?;
    let write_sizes =
        |list: List| rows.write(&format!("lists/{}/size", list.name()), |id| counts.size(id, list) as i64);
    List::ALL.into_iter().try_for_each(write_sizes)
}

fn write_costs(rows: &BoxRows, group: &str, costs: &Costs) -> Result<()> {
    write_stages(rows.file, &format!("{group}/{PER_STAGE}"), costs.per_stage())?;
    rows.write_costs(&format!("{group}/per_box"), &costs.per_box())?;
    let mut stages = Stage::ALL.into_iter().filter(|stage| stage.is_per_box());
    stages.try_for_each(|stage| rows.write_costs(&format!("{group}/{}", stage.name()), costs.stage(stage)))
}

fn write_stages(file: &Writer, name: &str, values: [f64; 8]) -> Result<()> {
    file.write(name, &[values.len()], &values)?;
    file.set_text(name, "stages", &Stage::ALL.map(Stage::name).join(" "))
}

fn write_partition(rows: &BoxRows, study: &Study) -> Result<()> {
    let Some(partition) = &study.partition else { return Ok(()) };
    let (file, tree) = (rows.file, study.counts.tree());
    for (name, pieces) in [("partition", partition.of_targets(tree)), ("source_partition", partition.of_sources(tree))]
    {
        file.write(name, &[pieces.len()], &pieces.into_iter().map(i64::from).collect::<Vec<_>>())?;
    }
    file.set_number("partition", "imbalance", partition.imbalance())?;
    file.write("partition_cost", &[partition.costs().len()], partition.costs())?;
    rows.write("boxes/partition", |id| i64::from(partition.of_boxes()[id as usize]))
}
