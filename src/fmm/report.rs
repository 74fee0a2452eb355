//! What a run of the model prints.

use serde_json::{Value, json};
use sim_fmm::laplace::Field;
use sim_fmm::{Clock, Costs, Stage};

use super::input::Size;
use super::options::Options;
use super::study::Study;
use crate::console;
use crate::units::counted;

/// The result, as `--json` prints it and as people read it.
pub(crate) struct Report {
    pub object: Value,
    pub text: String,
}

impl Options {
    /// Adds to the `object` that every model has.
    pub(super) fn report(
        &self,
        mut object: Value,
        size: Size,
        study: &Study,
        field: Option<&Field>,
        clock: Clock,
    ) -> Report {
        let tree = study.counts.tree();
        let (boxes, levels, leaf_size) = (tree.nodes().len(), tree.levels(), tree.options().max_particles_in_box);
        let stages = Stages {
            costs: study.costs.per_stage(),
            predicted: study.predicted.as_ref().map(Costs::per_stage),
            measured: field.map(|field| field.seconds),
        };
        let sum = |seconds: Option<[f64; 8]>| seconds.map(|seconds| Costs::aggregate(&seconds));
        let (predicted, measured) = (sum(stages.predicted), sum(stages.measured));
        let (order, away) = (study.setting.orders.highest(), study.setting.lists.well_sep_is_n_away);
        let error_of = |quantity: usize| Some(field?.accuracy.get(quantity)?.error);
        let own = [
            ("cells", json!(boxes)),
            ("dimensions", json!(size.dimensions)),
            ("sources", json!(size.sources)),
            ("targets", json!(size.targets())),
            ("boxes", json!(boxes)),
            ("levels", json!(levels)),
            ("max_particles_in_box", json!(leaf_size)),
            ("order", json!(order)),
            ("well_sep_is_n_away", json!(away)),
            ("tolerance", json!(self.tolerance())),
            ("translation", json!(self.translation.name())),
            ("cost", json!(study.costs.total())),
            ("stages", stages.objects()),
            ("clock", json!(predicted.or(measured).map(|_| clock.name()))),
            ("predicted_seconds", json!(predicted)),
            ("measured_seconds", json!(measured)),
            ("sampled_error", json!(error_of(0))),
            ("sampled_gradient_error", json!(error_of(1))),
            ("imbalance", json!(study.partition.as_ref().map(|partition| partition.imbalance()))),
        ];
        own.into_iter().for_each(|(key, value)| object[key] = value);

        let chosen = if self.leaf_size.is_none() { ", the cheapest" } else { "" };
        let plural = if boxes == 1 { "box" } else { "boxes" };
        let mut lines = vec![
            format!("{boxes} {plural} on {}; max_particles_in_box = {leaf_size}{chosen}\n", counted(levels, "level")),
            stages.table(self.translation.name(), clock) + "\n",
        ];
        lines.extend(predicted.zip(measured).map(|(predicted, measured)| {
            format!("the prediction is off by {:+.1}%", 100.0 * (predicted / measured - 1.0))
        }));
        lines.extend(self.tolerance().map(|tolerance| match field {
            None => format!("order {order} usually meets the tolerance {tolerance:e}"),
            Some(_) if levels <= 2 => format!("for the tolerance {tolerance:e}: the direct sum"),
            Some(_) => format!("for the tolerance {tolerance:e}: order {order}, well_sep_is_n_away = {away}"),
        }));
        lines.extend(field.map(|field| {
            let errors = Field::QUANTITIES.iter().zip(&field.accuracy);
            let errors: Vec<_> =
                errors.map(|(quantity, accuracy)| format!("{quantity} {:.1e}", accuracy.error)).collect();
            format!(
                "relative l2 error against the direct sum at {}: {}",
                counted(field.samples, "target"),
                errors.join(", ")
            )
        }));
        lines.extend(study.partition.as_ref().map(|partition| {
            let pieces = counted(partition.costs().len(), "partition");
            format!("imbalance of {pieces}, the dearest over the mean: {:.3}", partition.imbalance())
        }));
        Report { object, text: lines.join("\n").trim_end().into() }
    }
}

struct Stages {
    costs: [f64; 8],
    predicted: Option<[f64; 8]>,
    measured: Option<[f64; 8]>,
}

impl Stages {
    fn objects(&self) -> Value {
        let object = |stage: Stage| {
            let index = stage as usize;
            json!({
                "name": stage.name(),
                "cost": self.costs[index],
                "share": self.costs[index] / Costs::aggregate(&self.costs),
                "predicted_seconds": self.predicted.map(|seconds| seconds[index]),
                "measured_seconds": self.measured.map(|seconds| seconds[index]),
            })
        };
        Stage::ALL.into_iter().map(object).collect()
    }

    fn table(&self, translation: &str, clock: Clock) -> String {
        let seconds = |kind: &str, values| {
            column(&format!("{kind} {} s", clock.name()), values, |seconds| format!("{seconds:.4}"))
        };
        let columns = [
            Some(column(&format!("{translation} cost"), self.costs, |cost| format!("{cost:.0}"))),
            self.predicted.map(|values| seconds("predicted", values)),
            self.measured.map(|values| seconds("measured", values)),
        ];
        let names = ["stage"].into_iter().chain(Stage::ALL.map(Stage::name)).chain(["total"]);
        let row = |(line, name): (usize, &str)| {
            [name.into(), columns.iter().flatten().map(|column| &*column[line]).collect::<Vec<_>>().join("    ")]
        };
        console::table(&names.enumerate().map(row).collect::<Vec<_>>())
    }
}

/// The heading, each stage and the total, flush right and each with its share.
fn column(heading: &str, values: [f64; 8], format: impl Fn(f64) -> String) -> Vec<String> {
    let total = Costs::aggregate(&values);
    let width = heading.len().max(format(total).len());
    let share = |value: f64| if total > 0.0 { 100.0 * value / total } else { 0.0 };
    let line = |value: f64| format!("{:>width$}  {:5.1}%", format(value), share(value));
    [format!("{heading:>width$}   share")].into_iter().chain(values.into_iter().chain([total]).map(line)).collect()
}
