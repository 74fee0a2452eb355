//! The datasets of an FMM's `run.h5`.

use std::path::Path;

use ndarray::{Array1, ArrayD};
use sim_fmm::laplace::Field;
use sim_fmm::{BoxId, Costs, List, Node, Stage};
use sim_store::{Reader, Result, Writer};

use super::options::Options;
use super::study::Study;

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
        ("sampled_gradient_error", attribute("gradient", "sampled_error")?),
        ("order", file.has_attribute("/", "tolerance").then(|| file.number("/", "order")).transpose()?),
        ("imbalance", attribute("partition", "imbalance")?),
    ];
    let figures = figures.into_iter().filter_map(|(name, value)| Some((name, value?)));
    Ok(figures
        .chain(Stage::ALL.map(Stage::name).into_iter().zip(costs))
        .map(|(name, value)| (name.into(), value))
        .collect())
}

/// An array of `run.h5`.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Dataset {
    /// Lengths, costs or seconds.
    Float(ArrayD<f64>),
    /// Counts, coordinates of boxes or numbers of pieces.
    Integer(ArrayD<i64>),
}

impl FromIterator<f64> for Dataset {
    fn from_iter<I: IntoIterator<Item = f64>>(values: I) -> Self {
        Self::Float(Array1::from_iter(values).into_dyn())
    }
}

impl FromIterator<i64> for Dataset {
    fn from_iter<I: IntoIterator<Item = i64>>(values: I) -> Self {
        Self::Integer(Array1::from_iter(values).into_dyn())
    }
}

/// The first `dimensions` components of each vector, as rows.
pub(super) fn rows_of<T: Copy>(vectors: &[[T; 3]], dimensions: usize) -> ndarray::Array2<T> {
    let values = vectors.iter().flat_map(|vector| &vector[..dimensions]).copied().collect();
    ndarray::Array2::from_shape_vec((vectors.len(), dimensions), values).expect("each vector fills a row")
}

/// Hands on the datasets of the cost model one by one, so that no more than one need be in memory.
struct Emitter<'a> {
    study: &'a Study<'a>,
    /// By level, and then by coordinates.
    boxes: Vec<BoxId>,
    take: &'a mut dyn FnMut(&str, Dataset) -> Result<()>,
}

impl Options {
    /// Calls `take` with the name and the values of each dataset of the cost model.
    pub(super) fn each_dataset(&self, study: &Study, take: &mut dyn FnMut(&str, Dataset) -> Result<()>) -> Result<()> {
        let tree = study.counts.tree();
        take("root_extent", Dataset::Float(ndarray::arr0(tree.root_extent()).into_dyn()))?;
        take("orders", (0..tree.levels()).map(|level| study.setting.orders.at(level) as i64).collect())?;
        let mut emitter = Emitter { study, boxes: tree.sorted_by_key(), take };
        emitter.boxes()?;
        emitter.costs(&self.cost_group())?;
        emitter.partition()
    }

    fn cost_group(&self) -> String {
        format!("cost/{}", self.translation.name())
    }

    pub(super) fn write(&self, file: &Writer, study: &Study, field: Option<&Field>) -> Result<()> {
        let tree = study.counts.tree();
        file.set_number("/", "dims", tree.dimensions() as i64)?;
        file.set_number("/", "max_particles_in_box", tree.options().max_particles_in_box as u64)?;
        if let Some(tolerance) = self.tolerance() {
            file.set_number("/", "tolerance", tolerance)?;
            file.set_number("/", "order", study.setting.orders.highest() as i64)?;
            file.set_number("/", "well_sep_is_n_away", study.setting.lists.well_sep_is_n_away as i64)?;
        }
        const IN_ONE_PIECE: &str = "a new array is stored row after row";
        self.each_dataset(study, &mut |name, dataset| match dataset {
            Dataset::Float(array) => file.write(name, array.shape(), array.as_slice().expect(IN_ONE_PIECE)),
            Dataset::Integer(array) => file.write(name, array.shape(), array.as_slice().expect(IN_ONE_PIECE)),
        })?;
        let by_stage = study.predicted.iter().map(|_| PREDICTED.into());
        for name in by_stage.chain([format!("{}/{PER_STAGE}", self.cost_group())]) {
            file.set_text(&name, "stages", &Stage::ALL.map(Stage::name).join(" "))?;
        }
        if let Some(partition) = &study.partition {
            file.set_number("partition", "imbalance", partition.imbalance())?;
        }

        let Some(Field { potentials, gradients, seconds, accuracy, .. }) = field else { return Ok(()) };
        file.set_numbers("/", MEASURED, seconds)?;
        if self.writes_potential {
            file.write("potential", &[potentials.len()], potentials)?;
            file.set_number("potential", "sampled_error", accuracy[0].error)?;
        }
        if let Some(gradients) = gradients {
            let rows = rows_of(gradients, tree.dimensions());
            file.write("gradient", rows.shape(), rows.as_slice().expect(IN_ONE_PIECE))?;
            file.set_number("gradient", "sampled_error", accuracy[1].error)?;
        }
        Ok(())
    }
}

impl Emitter<'_> {
    fn per_box<T>(&mut self, name: &str, value: impl Fn(BoxId) -> T) -> Result<()>
    where
        Dataset: FromIterator<T>,
    {
        (self.take)(name, self.boxes.iter().copied().map(value).collect())
    }

    fn per_box_from(&mut self, name: &str, costs: &[f64]) -> Result<()> {
        self.per_box(name, |id| costs[id as usize])
    }

    fn boxes(&mut self) -> Result<()> {
        let (counts, tree) = (&self.study.counts, self.study.counts.tree());
        let mut count =
            |name: &str, of: fn(&Node) -> usize| self.per_box(&format!("boxes/{name}"), |id| of(tree.node(id)) as i64);
        count("level", Node::level)?;
        count("flags", |node| node.flags().into())?;
        count("nsources", |node| node.sources().len())?;
        count("ntargets", |node| node.targets().len())?;
        count("nsources_subtree", |node| node.subtree_sources().len())?;
        count("ntargets_subtree", |node| node.subtree_targets().len())?;
        let (coords, centers): (Vec<_>, Vec<_>) =
            self.boxes.iter().map(|&id| (tree.node(id).coords, tree.node(id).center)).unzip();
        (self.take)("boxes/coords", Dataset::Integer(rows_of(&coords, tree.dimensions()).into_dyn()))?;
        (self.take)("boxes/center", Dataset::Float(rows_of(&centers, tree.dimensions()).into_dyn()))?;
        self.per_box("boxes/ndirect", |id| counts.ndirect(id) as i64)?;
        let sizes =
            |list: List| self.per_box(&format!("lists/{}/size", list.name()), |id| counts.size(id, list) as i64);
        List::ALL.into_iter().try_for_each(sizes)
    }

    fn costs(&mut self, group: &str) -> Result<()> {
        let Study { costs, predicted, .. } = self.study;
        (self.take)(&format!("{group}/{PER_STAGE}"), costs.per_stage().into_iter().collect())?;
        self.per_box_from(&format!("{group}/per_box"), &costs.per_box())?;
        for stage in Stage::ALL.into_iter().filter(|stage| stage.is_per_box()) {
            self.per_box_from(&format!("{group}/{}", stage.name()), costs.stage(stage))?;
        }
        let Some(predicted) = predicted else { return Ok(()) };
        (self.take)(PREDICTED, predicted.per_stage().into_iter().collect())?;
        self.per_box_from("seconds/predicted_per_box", &predicted.per_box())
    }

    fn partition(&mut self) -> Result<()> {
        let (Some(partition), tree) = (&self.study.partition, self.study.counts.tree()) else { return Ok(()) };
        for (name, pieces) in
            [("partition", partition.of_targets(tree)), ("source_partition", partition.of_sources(tree))]
        {
            (self.take)(name, pieces.into_iter().map(i64::from).collect())?;
        }
        (self.take)("partition_cost", partition.costs().iter().copied().collect())?;
        self.per_box("boxes/partition", |id| i64::from(partition.of_boxes()[id as usize]))
    }
}
