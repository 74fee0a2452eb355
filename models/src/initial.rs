//! The table `[initial]`: a model's own keys, of which any expression may be an array in a file, or one file for all.

use std::path::PathBuf;

use sim_config::declare::{TableReader, at_most_one};
use sim_config::{All, At, Config, Either, Formula, Mistakes, Read, Result, Schema, Value, section};

/// The keys of `[initial]` that every model has.
pub(crate) const FILE_KEYS: [&str; 2] = ["file", "frame"];

section! {
    /// The file that gives the initial state.
    #[derive(Debug, Clone)]
    pub struct InitialFile {
        /// An HDF5 file with the state's datasets, named and ordered as in the output.
        pub file: At<PathBuf>,
        /// Which of its frames, from 0. The last by default.
        pub frame: Option<At<usize>>,
    }
}

section! {
    /// An array in a file, with a value for each cell.
    #[derive(Debug, Clone)]
    pub struct ArrayKeys {
        /// HDF5, netCDF-4, .npy, or in 2D an ESRI ASCII raster.
        pub file: At<PathBuf>,
        /// Its path within HDF5 or netCDF. The key's name by default.
        pub dataset: Option<At<String>>,
        /// Which of its frames, from 0. The last by default.
        pub frame: Option<At<usize>>,
        /// What stands in for a missing value, which is otherwise refused.
        pub missing: Option<f64>,
    }
}

/// A key of `[initial]` that a file gives in place of an expression.
#[doc(hidden)]
#[derive(Debug, Clone)]
pub struct InitialArray {
    pub name: At<String>,
    pub keys: At<ArrayKeys>,
}

impl InitialArray {
    pub fn dataset(&self) -> String {
        self.keys.dataset.as_ref().unwrap_or(&self.name).value.clone()
    }
}

section! {
    pub(crate) struct InitialSection<T> {
        /// The state at the start.
        initial: Initial<T> = {},
    }
}

impl<T> InitialSection<T> {
    pub fn into_parts(self) -> (Option<At<T>>, Vec<InitialArray>, Option<InitialFile>) {
        match self.initial {
            Initial::Keys(keys, arrays) => (Some(keys), arrays, None),
            Initial::File(file) => (None, Vec::new(), Some(file)),
        }
    }
}

enum Initial<T> {
    Keys(At<T>, Vec<InitialArray>),
    File(InitialFile),
}

impl<T: Read> Read for Initial<T> {
    fn read(value: &Value, config: &Config) -> Result<Self> {
        let reader = TableReader::open(Self::schema(), value, config)?;
        let value = reader.remainder();
        reader.mistakes.finish()?;
        if FILE_KEYS.iter().any(|key| value.get(key).is_some()) {
            InitialFile::read(&value, config).map(Self::File)
        } else {
            // The model reads a formula as ever, and `Expressions` knows by its key that it stands for an array.
            let (value, tables) = value.without_tables_for_formulas(&T::schema().into_table());
            let array = |(name, table)| Ok(InitialArray { name, keys: At::read(&table, config)? });
            let (keys, arrays) = (At::read(&value, config), Mistakes::collect(tables.into_iter().map(array))).all()?;
            Ok(Self::Keys(keys, arrays))
        }
    }

    /// The keys of both forms. None is required, since the other form may be in use.
    fn schema() -> Schema {
        let own_keys: Vec<_> = T::schema().into_table().keys.iter().map(|key| key.name).collect();
        let mut table = Schema::merge([T::schema(), InitialFile::schema()]).into_table();
        table.keys.iter_mut().for_each(|key| key.required = false);
        let forms = table.keys.iter_mut().map(|key| &mut key.schema).chain(table.others.as_deref_mut());
        for form in forms.filter(|form| matches!(form, Schema::Formula)) {
            *form = Either::<Formula, ArrayKeys>::schema();
        }
        table.rivals.iter_mut().for_each(|rivals| rivals.required = false);
        if table.others.is_some() && !own_keys.is_empty() {
            // An empty group stands for the keys that the user names.
            table.rivals.push(at_most_one(vec![FILE_KEYS.to_vec(), Vec::new()]));
        }
        table.rivals.push(at_most_one(vec![FILE_KEYS.to_vec(), own_keys]));
        Schema::Table(table)
    }
}
