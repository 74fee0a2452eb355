//! The files that a scenario reads: opening them, knowing them by their content, and loading the first state.

use std::path::{Path, PathBuf};

use sim_config::{At, Config, Mistakes, Schema};
use sim_core::Simulation;
use sim_models::{DataFiles, InitialArray};
use sim_store::{FieldFile, Reader};

use crate::{Result, Scenario};

/// The cells that are read from a file at a time.
const SLAB_CELLS: usize = 1 << 20;

/// What has been read, for the user to see once it is used.
#[derive(Default)]
pub(crate) struct Readings {
    notes: Vec<String>,
    warnings: Vec<String>,
}

impl Readings {
    pub fn tell(&self) {
        self.notes.iter().for_each(|note| tracing::info!("{note}"));
        self.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
    }
}

/// Refuses an override that adds a definition which nothing uses.
pub(crate) fn refuse_slips(config: &Config, schema: &Schema) -> sim_config::Result<()> {
    Mistakes::refuse(config.idle_overrides(schema).into_iter().filter(|idle| idle.is_new).map(|idle| idle.error))
}

impl Scenario {
    /// Reads every input once, to check it and to know it by its content. For the first state that is the values that
    /// are taken, whatever else their file holds.
    pub(crate) fn identify_inputs(&self) -> Result<Readings> {
        self.survey_first_state().inspect(|_| self.config.identify_files(&self.schema))
    }

    pub(crate) fn survey_first_state(&self) -> Result<Readings> {
        let (mut readings, beside_state) = (Readings::default(), self.model.survey_inputs()?);
        if let Some((file, initial)) = self.initial_file()?.zip(self.setup.initial_file.as_ref()) {
            self.survey(&file, &initial.file, &self.state(), &beside_state, &mut readings)?;
        }
        let survey = |array: &InitialArray| {
            self.survey(&self.open(array)?, &array.keys.file, &[array.dataset()], &[], &mut readings)
        };
        Mistakes::collect(self.setup.initial_arrays.iter().map(survey))?;
        Ok(readings)
    }

    fn survey(
        &self,
        file: &FieldFile,
        path: &At<PathBuf>,
        names: &[String],
        others: &[f64],
        readings: &mut Readings,
    ) -> sim_config::Result<()> {
        let (mut content, key) = (Vec::new(), path.place.key().trim_end_matches(".file"));
        for name in names {
            let survey = file.survey(name, self.setup.precision).map_err(|error| path.error(error.to_string()))?;
            content.extend(survey.content.to_le_bytes());
            readings.notes.push(format!("{key} from {}: {}", path.display(), survey.description));
            readings.warnings.extend(survey.warnings.iter().map(|warning| format!("{}: {warning}", path.display())));
        }
        let mut seen = std::collections::HashSet::new();
        readings.warnings.retain(|warning| seen.insert(warning.clone()));
        content.extend(others.iter().flat_map(|number| number.to_le_bytes()));
        self.config.identify(&path.place, &content);
        Ok(())
    }

    /// Opens the file that gives the first state, if there is one, and checks that it holds all of it.
    pub(crate) fn initial_file(&self) -> Result<Option<FieldFile>> {
        let Some(initial) = &self.setup.initial_file else { return Ok(None) };
        let (file, state) = (self.open_file(&initial.file, initial.frame.as_ref())?, self.state());
        if !file.has_datasets() && state.len() > 1 {
            let cause = format!("{} holds one array, but the state has {} fields", initial.file.display(), state.len());
            return Err(initial.file.error(cause).help("give it to one key, as in `NAME = { file = … }`").into());
        }
        Mistakes::collect(
            state.iter().map(|name| file.check(name).map_err(|error| initial.file.error(error.to_string()))),
        )?;
        Ok(Some(file))
    }

    /// Fills this rank's cells of the arrays that the keys of `[initial]` stand for.
    pub(crate) fn load_arrays(&self, simulation: &mut Simulation) -> Result<()> {
        for (array, field) in self.setup.initial_arrays.iter().zip(self.setup.initial_fields()) {
            let (file, dataset) = (self.open(array)?, array.dataset());
            for slab in simulation.grid().part().slabs(SLAB_CELLS) {
                simulation.write(field, 0, slab, &file.read(&dataset, &slab)?)?;
            }
        }
        Ok(())
    }

    fn open(&self, InitialArray { keys, .. }: &InitialArray) -> sim_config::Result<FieldFile> {
        let file = self.open_file(&keys.file, keys.frame.as_ref())?;
        match &keys.dataset {
            Some(dataset) if !file.has_datasets() => {
                Err(dataset.error(format!("{} is not HDF5, so it has no `dataset`", keys.file.display())))
            }
            _ => Ok(file.with_missing(keys.missing)),
        }
    }

    fn open_file(&self, path: &At<PathBuf>, frame: Option<&At<usize>>) -> sim_config::Result<FieldFile> {
        let frame = frame.map(|frame| i64::try_from(frame.value).unwrap_or(i64::MAX));
        FieldFile::open(&path.value, &self.setup.grid, frame).map_err(|error| path.error(error.to_string()))
    }
}

pub(crate) struct Hdf5Files;

impl DataFiles for Hdf5Files {
    fn texts(&self, path: &Path, dataset: &str, attribute: &str) -> Result<Vec<String>, String> {
        Reader::open(path).and_then(|file| file.texts(dataset, attribute)).map_err(|error| error.to_string())
    }

    fn shape(&self, path: &Path, dataset: &str) -> Result<Vec<usize>, String> {
        Reader::open(path).and_then(|file| file.shape(dataset)).map_err(|error| error.to_string())
    }

    fn read(&self, path: &Path, dataset: &str, start: &[usize], count: &[usize]) -> Result<Vec<f64>, String> {
        let ranges: Vec<_> = start.iter().zip(count).map(|(&start, &count)| start..start + count).collect();
        Reader::open(path).and_then(|file| file.decoded(dataset, &ranges)).map_err(|error| error.to_string())
    }
}
