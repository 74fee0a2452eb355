//! A scenario file with its overrides.

use std::collections::HashMap;
use std::io::Read as _;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use crate::error::nearest;
use crate::language::{Definitions, Scope, Vocabulary};
use crate::place::Origin;
use crate::value::Data;
use crate::{All, Difference, Error, Formula, IdleOverride, Input, Mistakes, Place, Read, Result, Schema, Value};
use crate::{inputs, overrides, resolve, unknown_keys};

/// Largest config file, in bytes.
const MAX_FILE_BYTES: usize = 2 << 20;

/// A scenario file that is valid TOML, with `--set` applied.
#[derive(Debug)]
pub struct Config {
    root: Value,
    path: PathBuf,
    folder: PathBuf,
    definitions: Arc<Definitions>,
    /// Remembers the constants evaluated so far, since many keys may use the same ones.
    constants: Mutex<Scope>,
    /// The hashes of what keys stand for.
    contents: Mutex<HashMap<String, u128>>,
}

impl Config {
    /// Reads a file and applies `overrides`, each `KEY=VALUE`.
    pub fn load(path: impl AsRef<Path>, overrides: &[String]) -> Result<Self> {
        let path = path.as_ref();
        let mut bytes = Vec::new();
        std::fs::File::open(path)
            .and_then(|file| file.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes))
            .map_err(|cause| Error::new(format!("cannot read the config {}: {cause}", path.display())))?;
        Self::parse(&decode(&bytes, path)?, path, overrides)
    }

    /// Like [`load`](Self::load), for a text that stands in for the file at `path`.
    pub fn parse(text: &str, path: impl AsRef<Path>, overrides: &[String]) -> Result<Self> {
        let path = path.as_ref();
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
        let mut root = Value::parse_document(&Place::whole(Origin::File(path.display().to_string()), text))?;
        Mistakes::collect(overrides.iter().enumerate().map(|(n, option)| overrides::apply(&mut root, n, option)))?;
        let path = std::path::absolute(path)
            .map_err(|cause| Error::new(format!("cannot locate the config {}: {cause}", path.display())))?;
        // However the file was reached, its paths then resolve to the same text, as resuming a run needs.
        let folder = path.parent().map_or(PathBuf::new(), |folder| folder.canonicalize().unwrap_or(folder.into()));
        let definitions = Arc::new(Definitions::read(&root));
        Ok(Self::of(root, path, folder, definitions))
    }

    fn of(root: Value, path: PathBuf, folder: PathBuf, definitions: Arc<Definitions>) -> Self {
        let constants = Mutex::new(Scope::over(definitions.clone(), Vocabulary::default()));
        Self { root, path, folder, definitions, constants, contents: Mutex::default() }
    }

    /// The same config with other values in `[parameters]`. It refuses a name that is not there, and a value that is
    /// not finite.
    #[doc(hidden)]
    pub fn with_parameters(&self, values: &[(&str, f64)]) -> Result<Self> {
        let (mut root, known) = (self.root.clone(), self.get("parameters").map_or(&[][..], Value::entries));
        for &(name, value) in values {
            let Some(position) = known.iter().position(|(known, _)| known.value == name) else {
                let error = Error::new(format!("the config has no parameter `{name}`"));
                return Err(match self.defines(name) {
                    true => error.help(format!("move `{name}` from [define] to [parameters]")),
                    false => error.suggest(name, known.iter().map(|(name, _)| &name.value)),
                });
            };
            if !value.is_finite() {
                return Err(Error::new(format!("the parameter `{name}` must be finite, but is {value}")));
            }
            let table = root.entries_mut().iter_mut().find(|(key, _)| key.value == "parameters");
            table.expect("the parameter is in it").1.entries_mut()[position].1.data = Data::Float(value);
        }
        Ok(Self::of(root, self.path.clone(), self.folder.clone(), self.definitions.clone()))
    }

    /// Whether `[define]` or `[parameters]` has this name, which then wins over a built-in one.
    pub fn defines(&self, name: &str) -> bool {
        self.definitions.table_of(name).is_some()
    }

    /// The absolute path of the file.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Reads the top-level keys that the section `T` declares, and leaves the others alone.
    pub fn read<T: Read>(&self) -> Result<T> {
        T::read(&self.root, self)
    }

    /// Refuses every key that `schema` lacks, at any depth, and every malformed entry of `[define]`.
    pub fn check(&self, schema: &Schema) -> Result<()> {
        let keys = unknown_keys::check(&self.root, &Schema::merge([Definitions::schema(), schema.clone()]));
        (keys, self.definitions.check()).all().map(drop)
    }

    /// The overrides that can have no effect.
    #[doc(hidden)]
    pub fn idle_overrides(&self, schema: &Schema) -> Vec<IdleOverride> {
        overrides::idle(&self.root, &resolve::usage(&self.root, schema, self))
    }

    /// The value of a dotted key such as `time.dt`.
    pub fn get(&self, key: &str) -> Option<&Value> {
        key.split('.').try_fold(&self.root, Value::get)
    }

    /// A mistake at a dotted key such as `time.dt`, or at its table if the key is absent.
    pub fn error_at(&self, key: &str, cause: impl Into<String>) -> Error {
        let mut value = &self.root;
        for part in key.split('.') {
            let Some(inner) = value.get(part) else { break };
            value = inner;
        }
        value.place.error(cause)
    }

    /// The mistake of lacking a top-level `key`, shown where it seems to stand misspelt or in a table.
    #[doc(hidden)]
    pub fn lacks(&self, key: &str) -> Error {
        let top = self.root.entries().iter();
        let misspelt = top.clone().find(|(name, _)| nearest(name, &[key]).is_some());
        let misplaced = top.flat_map(|(_, table)| table.entries()).find(|(name, _)| name.value == key);
        match (misplaced, misspelt) {
            (Some((name, _)), _) => name.error(format!("`{}` is in the wrong table", name.place.key())),
            (_, Some((name, _))) => name.error(format!("unknown key `{}`", name.place.key())).suggest(name, [key]),
            _ => self.root.place.error(format!("`{key}` is missing")),
        }
    }

    /// The config as TOML that runs from any folder: overrides applied, defaults filled in, numeric keys evaluated
    /// and paths absolute. Comments at its end give the hashes of the inputs that have been identified.
    pub fn resolved(&self, schema: &Schema) -> String {
        let (document, inputs) = resolve::document(&self.root, schema, self);
        let comments: String = inputs.iter().filter_map(Input::comment).collect();
        if comments.is_empty() { document.to_string() } else { format!("{document}\n{comments}") }
    }

    /// Records that the key at `place` stands for these bytes, as the name of a built-in data set does. An output then
    /// identifies them, and is not resumed with others. A key that is a path stands for its file without this call.
    #[doc(hidden)]
    pub fn identify(&self, place: &Place, content: &[u8]) {
        self.set_content(place.key(), inputs::hash(content));
    }

    /// Identifies each file that a key names, unless that has been done. It reads them whole.
    #[doc(hidden)]
    pub fn identify_files(&self, schema: &Schema) {
        for input in self.inputs(schema).into_iter().filter(|input| input.content.is_none()) {
            if let Some(content) = input.path.as_deref().and_then(inputs::hash_file) {
                self.set_content(&input.written, content);
            }
        }
    }

    /// Takes the inputs that are not identified to be what a resolved config states.
    #[doc(hidden)]
    pub fn identify_as_in(&self, resolved: &str, schema: &Schema) {
        for input in self.inputs(schema).into_iter().filter(|input| input.content.is_none()) {
            if let Some(content) = input.stated_in(resolved) {
                self.set_content(&input.written, content);
            }
        }
    }

    /// The keys that stand for files, or that have been identified.
    #[doc(hidden)]
    pub fn inputs(&self, schema: &Schema) -> Vec<Input> {
        resolve::document(&self.root, schema, self).1
    }

    /// The keys whose resolved values differ from those of `earlier`.
    ///
    /// A definition that only numeric keys use shows as a difference in those keys, not as one of its own.
    /// Inputs that both configs identify are compared by their content, whatever their paths.
    pub fn differences(&self, earlier: &Self, schema: &Schema) -> Vec<Difference> {
        let [before, after] = [earlier, self].map(|config| resolve::essentials(&config.root, schema, config));
        let mut differences = resolve::differences(&before, &after);
        let now = self.inputs(schema);
        let (known, text) = (earlier.inputs(schema), &earlier.root.place.source.text);
        let as_it_was = |now: &Input| {
            let known = known.iter().find(|known| known.key == now.key);
            let content = known.and_then(|known| known.content).or_else(|| now.stated_in(text));
            Input { path: known.and_then(|known| known.path.clone()), content, ..now.clone() }
        };
        inputs::compare(&now.iter().map(as_it_was).collect::<Vec<_>>(), &now, &mut differences);
        differences
    }

    pub(crate) fn content_of(&self, key: &str) -> Option<u128> {
        self.contents.lock().unwrap_or_else(PoisonError::into_inner).get(key).copied()
    }

    fn set_content(&self, key: &str, content: u128) {
        self.contents.lock().unwrap_or_else(PoisonError::into_inner).insert(key.into(), content);
    }

    pub(crate) fn folder(&self) -> &Path {
        &self.folder
    }

    pub(crate) fn definitions(&self) -> &Arc<Definitions> {
        &self.definitions
    }

    pub(crate) fn constant(&self, formula: &Formula) -> Result<f64> {
        self.constants.lock().unwrap_or_else(PoisonError::into_inner).constant(formula)
    }
}

/// Accepts UTF-8, and the UTF-16 that some Windows tools write.
fn decode(bytes: &[u8], path: &Path) -> Result<String> {
    let refusal = |cause: &str| Error::new(format!("the config {} {cause}", path.display()));
    if bytes.starts_with(b"\x89HDF") {
        return Err(refusal("is an HDF5 file, not a TOML file"));
    }
    if bytes.len() > MAX_FILE_BYTES {
        return Err(refusal(&format!("is larger than the limit of {} MiB", MAX_FILE_BYTES >> 20)));
    }
    match encoding_rs::UTF_8.decode(bytes) {
        (text, _, false) => Ok(text.into_owned()),
        (text, encoding, true) => {
            let line = text.split(char::REPLACEMENT_CHARACTER).next().unwrap_or_default().matches('\n').count() + 1;
            Err(refusal(&format!("is not {} text, from line {line} on", encoding.name())).help("save it as UTF-8"))
        }
    }
}
