//! `sim alloy`.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};
use sim_calphad::{Database, ScheilPoint, shipped};
use sim_models::{AlloyStudy, RealAlloy};

use super::{ConfigArgs, Context};
use crate::units::number;
use crate::{Error, Result, Scenario, console, plot};

/// The solid fractions at which the Scheil path is printed.
const MILESTONES: [f64; 6] = [0.1, 0.25, 0.5, 0.75, 0.9, 0.99];

#[derive(clap::Args)]
#[command(mut_arg("path", |path| path.help("A config with [phasefield.alloy], or a database: FILE.tdb, al-zn or pb-sn")))]
pub(crate) struct Args {
    #[command(flatten)]
    config: ConfigArgs,
    /// Also give the phases in equilibrium at this temperature, in K
    #[arg(long, value_name = "T")]
    temperature: Option<f64>,
    /// Draw the Scheil curve, and for a binary the phase diagram
    #[arg(long, value_name = "FILE")]
    plot: Option<PathBuf>,
}

impl Args {
    pub fn execute(self, context: &Context) -> Result<()> {
        if let Some(bytes) = database_bytes(&self.config.path)? {
            if self.temperature.is_some() || self.plot.is_some() || !self.config.overrides.is_empty() {
                return Err(Error::Usage("--temperature, --plot and --set need a config that chooses an alloy".into()));
            }
            return list(context, &Database::parse(&bytes, &self.config.path.to_string_lossy()).map_err(refusal)?);
        }
        self.plot.as_deref().map(plot::format_of).transpose()?;
        let scenario = Scenario::new(self.config.load()?, context.registry)?;
        let Some(study @ AlloyStudy { alloy, .. }) = scenario.model.alloy_study() else {
            let cause = format!("{} has no [phasefield.alloy]", self.config.path.display());
            return Err(Error::Usage(cause).remark("help: `sim new alloy_dendrite` writes a config that has one"));
        };
        let mut report = Report::default();
        report.add_liquidus(study);
        if let Some(temperature) = self.temperature {
            report.add_equilibrium(alloy, temperature)?;
        }
        let lowest = alloy.lowest_temperature();
        let scheil: Vec<_> =
            study.freezing.path().iter().take_while(|point| point.temperature >= lowest).cloned().collect();
        report.add_scheil(alloy, &scheil);
        report.add_number("fit_error", study.fit_error, "K");
        report.add_number("time_step", scenario.model.stable_step().unwrap_or(f64::NAN), "s at most");
        report.add_number("fastest_front", study.fastest_front, "m/s");
        if let Some(path) = &self.plot {
            let heading = format!("{} with {}", alloy.solvent, by_solute(alloy, &alloy.nominal));
            plot::alloy::write(path, &heading, alloy, &scheil)?;
        }
        context.print(&report.object, console::table(&report.rows))
    }
}

fn refusal(error: sim_calphad::Error) -> Error {
    Error::Usage(error.to_string())
}

/// The content of the database that a path names, if it names one.
fn database_bytes(path: &Path) -> Result<Option<Vec<u8>>> {
    if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("tdb")) {
        return sim_models::read_database(path).map(Some).map_err(Error::Usage);
    }
    Ok(path.to_str().and_then(shipped).map(Vec::from))
}

fn list(context: &Context, database: &Database) -> Result<()> {
    let (elements, phases) = (database.elements(), database.phases());
    let names: Vec<_> = elements.iter().map(|element| element.name.as_str()).collect();
    let (mut listed, mut rows) = (Vec::new(), vec![["elements".into(), names.join(" ")]]);
    for phase in phases {
        let refused = phase.refusal.map(|error| error.to_string());
        listed.push(json!({ "name": phase.name, "sublattices": phase.sublattices, "refused": refused }));
        rows.push([phase.name, phase.sublattices]);
        rows.extend(refused.map(|cause| [String::new(), format!("refused: {cause}")]));
    }
    context.print(&json!({ "elements": names, "phases": listed }), console::table(&rows))
}

/// As in `Mg 0.01, Si 0.02`.
fn by_solute(alloy: &RealAlloy, values: &[f64]) -> String {
    let entries = alloy.components.iter().zip(values).map(|(name, &value)| format!("{name} {}", number(value)));
    entries.collect::<Vec<_>>().join(", ")
}

/// The same facts for programs and for people.
#[derive(Default)]
struct Report {
    object: Map<String, Value>,
    rows: Vec<[String; 2]>,
}

impl Report {
    /// The key labels the first of the `lines`.
    fn add(&mut self, key: &str, value: Value, lines: impl IntoIterator<Item = String>) {
        let labels = std::iter::once(key.replace('_', " ")).chain(std::iter::repeat(String::new()));
        self.rows.extend(labels.zip(lines).map(<[String; 2]>::from));
        self.object.insert(key.into(), value);
    }

    fn add_number(&mut self, key: &str, value: f64, units: &str) {
        self.add(key, json!(value), [format!("{} {units}", number(value))]);
    }

    fn add_liquidus(&mut self, study: &AlloyStudy) {
        let (alloy, liquidus) = (&study.alloy, &study.alloy.liquidus);
        let partition: Vec<f64> =
            liquidus.composition.iter().zip(&alloy.nominal).map(|(solid, melt)| solid / melt).collect();
        self.add("database", json!(alloy.database), [alloy.database.clone()]);
        self.add("solvent", json!(alloy.solvent), [alloy.solvent.clone()]);
        self.add("components", json!(alloy.components), []);
        self.add("mole_fractions", json!(alloy.nominal), [by_solute(alloy, &alloy.nominal)]);
        self.add_number("liquidus", liquidus.temperature, "K");
        self.add("primary_phase", json!(alloy.phases[liquidus.phase]), [alloy.phases[liquidus.phase].clone()]);
        self.add("partition", json!(partition), [by_solute(alloy, &partition)]);
        self.add("liquidus_slope", json!(liquidus.slope), [by_solute(alloy, &liquidus.slope) + " K per mole fraction"]);
        self.add_number("latent_heat", study.latent_heat, "J/m³");
        self.add_number("gibbs_thomson", study.gibbs_thomson, "K m");
        self.add_number("capillary_length", study.capillary_length, "m");
    }

    fn add_equilibrium(&mut self, alloy: &RealAlloy, temperature: f64) -> Result<()> {
        let (mut object, mut lines) = (Map::new(), vec![format!("at {} K", number(temperature))]);
        for phase in alloy.system.equilibrium(&alloy.nominal, temperature).map_err(refusal)?.phases {
            // Across a miscibility gap a phase is there twice, and the second is numbered as CALPHAD programs do.
            let base = &alloy.phases[phase.phase];
            let mut names = std::iter::once(base.clone()).chain((2..).map(|set| format!("{base}#{set}")));
            let name = names.find(|name| !object.contains_key(name)).expect("the names do not end");
            lines.push(format!("{} of {name}, with {}", number(phase.amount), by_solute(alloy, &phase.composition)));
            object.insert(name, json!({ "amount": phase.amount, "mole_fractions": phase.composition }));
        }
        self.add("equilibrium", object.into(), lines);
        Ok(())
    }

    fn add_scheil(&mut self, alloy: &RealAlloy, path: &[ScheilPoint]) {
        let list = |value: fn(&ScheilPoint) -> Value| path.iter().map(value).collect::<Vec<_>>();
        let object = json!({
            "temperature": list(|point| json!(point.temperature)),
            "melt_fraction": list(|point| json!(point.melt_fraction)),
            "mole_fractions": list(|point| json!(point.composition)),
        });
        let first_beyond = |solid: f64| path.iter().find(|point| 1.0 - point.melt_fraction >= solid);
        let mut shown: Vec<_> = MILESTONES.into_iter().filter_map(first_beyond).chain(path.last()).collect();
        shown.dedup_by_key(|point| point.temperature);
        let line = |point: &ScheilPoint| {
            let (solid, melt) = (100.0 * (1.0 - point.melt_fraction), by_solute(alloy, &point.composition));
            format!("{solid:4.1} % solid at {:.2} K, with {melt} in the melt", point.temperature)
        };
        self.add("scheil", object, shown.into_iter().map(line));
    }
}
