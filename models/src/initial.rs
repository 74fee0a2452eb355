//! The table `[initial]`: a model's own keys, or a file.

use std::path::PathBuf;

use sim_config::declare::{TableReader, at_most_one};
use sim_config::{At, Config, Read, Result, Schema, Value, section};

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
    pub(crate) struct InitialSection<T> {
        /// The state at the start.
        initial: Initial<T> = {},
    }
}

impl<T> InitialSection<T> {
    pub fn into_parts(self) -> (Option<At<T>>, Option<InitialFile>) {
        match self.initial {
            Initial::Keys(keys) => (Some(keys), None),
            Initial::File(file) => (None, Some(file)),
        }
    }
}

enum Initial<T> {
    Keys(At<T>),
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
            At::read(&value, config).map(Self::Keys)
        }
    }

    /// The keys of both forms. None is required, since the other form may be in use.
    fn schema() -> Schema {
        let own_keys: Vec<_> = T::schema().into_table().keys.iter().map(|key| key.name).collect();
        let mut table = Schema::merge([T::schema(), InitialFile::schema()]).into_table();
        table.keys.iter_mut().for_each(|key| key.required = false);
        table.rivals.iter_mut().for_each(|rivals| rivals.required = false);
        if table.others.is_some() && !own_keys.is_empty() {
            // An empty group stands for the keys that the user names.
            table.rivals.push(at_most_one(vec![FILE_KEYS.to_vec(), Vec::new()]));
        }
        table.rivals.push(at_most_one(vec![FILE_KEYS.to_vec(), own_keys]));
        Schema::Table(table)
    }
}
