//! Declaring keys once, for the reader and the schema alike.

use crate::error::Relation;
use crate::schema::{Key, Rivals, Table, Variant, find_variant, names};
use crate::value::Data;
use crate::{Config, Error, Mistakes, Read, Result, Schema, Value};

/// Declares a table as a struct. Each field is a key, and its doc comment is the key's description.
///
/// A key is required unless it is an `Option` or has a default, which is written as TOML (`{}` for a table of
/// defaults). After the struct, `one_of(a | b c)` and `at_most_one(a | b)` name groups of keys that exclude each other,
/// and `any_of(a | b)` keys of which at least one is needed.
///
/// ```
/// use sim_config::{Config, Positive};
///
/// sim_config::section! {
///     /// A pendulum.
///     struct Pendulum {
///         /// In metres.
///         length: Option<Positive>,
///         /// In seconds.
///         period: Option<Positive>,
///         /// The acceleration of free fall.
///         gravity: f64 = 9.81,
///     }
///     one_of(length | period)
/// }
///
/// let config = Config::parse("length = 1", "pendulum.toml", &["period=2*pi".into()])?;
/// let pendulum: Pendulum = config.read()?;
/// assert_eq!((pendulum.length, pendulum.period), (None, Some(Positive(std::f64::consts::TAU))));
/// assert_eq!(pendulum.gravity, 9.81);
/// # Ok::<(), sim_config::Error>(())
/// ```
#[macro_export]
macro_rules! section {
    (
        $(#[doc = $doc:literal])* $(#[derive($($derive:path),*)])?
        $vis:vis struct $name:ident $(<$generic:ident>)? {
            $($(#[doc = $key_doc:literal])* $key_vis:vis $key:ident: $type:ty $(= $default:expr)?),* $(,)?
        }
        $($rule:ident($($($rival:ident)+)|+))*
    ) => {
        $(#[doc = $doc])* $(#[derive($($derive),*)])?
        $vis struct $name $(<$generic>)? {
            $($(#[doc = $key_doc])* $key_vis $key: $type,)*
        }

        impl $(<$generic: $crate::Read>)? $crate::Read for $name $(<$generic>)? {
            fn read(value: &$crate::Value, config: &$crate::Config) -> $crate::Result<Self> {
                let mut reader = $crate::declare::TableReader::open(Self::schema(), value, config)?;
                match ($(reader.key::<$type>(stringify!($key)),)*) {
                    ($(Some($key),)*) => reader.mistakes.finish().map(|()| Self { $($key),* }),
                    _ => Err(reader.mistakes.into_error()),
                }
            }

            fn schema() -> $crate::Schema {
                $crate::Schema::Table($crate::schema::Table {
                    description: $crate::declare::description(&[$($doc),*]),
                    keys: vec![$(
                        $crate::declare::key::<$type>(stringify!($key), &[$($key_doc),*], stringify!($($default)?))
                    ),*],
                    others: None,
                    rivals: vec![$($crate::declare::$rule(vec![$(vec![$(stringify!($rival)),+]),+])),*],
                })
            }
        }
    };
}

/// Declares a choice among names as an enum: `enum Weights { Js = "js", Z = "z" }`. Any letter case is read.
#[macro_export]
macro_rules! choice {
    (
        $(#[doc = $doc:literal])*
        $vis:vis enum $name:ident { $($(#[doc = $variant_doc:literal])* $variant:ident = $spelling:literal),+ $(,)? }
    ) => {
        $(#[doc = $doc])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        $vis enum $name { $($(#[doc = $variant_doc])* $variant,)+ }

        impl $name {
            /// Its spelling in a config.
            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $spelling,)+ }
            }
        }

        impl $crate::Read for $name {
            fn read(value: &$crate::Value, _: &$crate::Config) -> $crate::Result<Self> {
                let variants = [$(Self::$variant),+];
                let chosen = $crate::declare::choose(&Self::schema(), value)?;
                Ok(variants.into_iter().find(|variant| variant.name() == chosen).expect("declared above"))
            }

            fn schema() -> $crate::Schema {
                $crate::Schema::Choice(vec![$($crate::declare::variant($spelling, &[$($variant_doc),*], [])),+])
            }
        }
    };
}

/// Declares tables that one key tells apart: `enum Shape by "shape" { Sphere(Sphere) = "sphere", All = "all" }`.
///
/// A variant holds a [`section!`] with its other keys. Where it needs none, its name alone may stand for the table.
#[macro_export]
macro_rules! tagged {
    (
        $(#[doc = $doc:literal])* $(#[derive($($derive:path),*)])?
        $vis:vis enum $name:ident by $tag:literal {
            $($(#[doc = $variant_doc:literal])* $variant:ident $(($keys:ty))? = $spelling:literal),+ $(,)?
        }
    ) => {
        $(#[doc = $doc])* $(#[derive($($derive),*)])?
        $vis enum $name { $($(#[doc = $variant_doc])* $variant $(($keys))?,)+ }

        impl $crate::Read for $name {
            fn read(value: &$crate::Value, _config: &$crate::Config) -> $crate::Result<Self> {
                match $crate::declare::choose(&Self::schema(), value)? {
                    $($spelling => Ok(Self::$variant $(($crate::declare::payload::<$keys>(value, _config)?))?),)+
                    _ => unreachable!("every spelling is declared above"),
                }
            }

            fn schema() -> $crate::Schema {
                $crate::Schema::Tagged($tag, vec![$(
                    $crate::declare::variant($spelling, &[$($variant_doc),*], [$(<$keys as $crate::Read>::schema())?])
                ),+])
            }
        }
    };
}

/// Joins the lines of a doc comment.
pub fn description(lines: &[&str]) -> String {
    lines.iter().map(|line| line.trim_ascii()).filter(|line| !line.is_empty()).collect::<Vec<_>>().join(" ")
}

/// Describes a key of type `T`. An empty `default` means none.
pub fn key<T: Read>(name: &'static str, doc: &[&str], default: &str) -> Key {
    let default = (!default.is_empty()).then(|| default.parse().expect("a key's default is written as TOML"));
    let required = default.is_none() && T::absent().is_none();
    Key { name: name.trim_start_matches("r#"), description: description(doc), schema: T::schema(), default, required }
}

/// Describes a named alternative.
pub fn variant<const N: usize>(name: &'static str, doc: &[&str], keys: [Schema; N]) -> Variant {
    Variant { name, description: description(doc), table: Schema::merge(keys).into_table() }
}

/// Exactly one of the groups is needed.
pub fn one_of(groups: Vec<Vec<&'static str>>) -> Rivals {
    Rivals { groups, required: true, exclusive: true }
}

/// At least one of the groups is needed.
pub fn any_of(groups: Vec<Vec<&'static str>>) -> Rivals {
    Rivals { groups, required: true, exclusive: false }
}

/// At most one of the groups may be given.
pub fn at_most_one(groups: Vec<Vec<&'static str>>) -> Rivals {
    Rivals { groups, required: false, exclusive: true }
}

/// The spelling of the variant of a choice or a tagged table that `value` names.
pub fn choose(schema: &Schema, value: &Value) -> Result<&'static str> {
    let (variants, name) = match (schema, &value.data) {
        (Schema::Choice(variants) | Schema::Tagged(_, variants), Data::Text(_)) => (variants, value),
        (Schema::Tagged(tag, variants), Data::Table(_)) => {
            let lacks_tag = || missing(value, tag).help(format!("set it to {}", schema.in_words()));
            (variants, value.get(tag).ok_or_else(lacks_tag)?)
        }
        _ => return Err(value.mismatch(&schema.in_words())),
    };
    let text = name.text().ok_or_else(|| name.mismatch(&schema.in_words()))?;
    let unknown = || name.mismatch(&schema.in_words());
    match (find_variant(variants, text), crate::error::nearest(text, &names(variants))) {
        (Some(variant), _) => Ok(variant.name),
        (None, Some(near)) => Err(unknown().help(format!("did you mean `{near}`?"))),
        (None, None) => Err(unknown()),
    }
}

/// The other keys of a tagged table, of which a bare name has none.
pub fn payload<T: Read>(value: &Value, config: &Config) -> Result<T> {
    match value.text() {
        Some(_) => T::read(&Value::empty_table(value.place.clone()), config),
        None => T::read(value, config),
    }
}

fn missing(table: &Value, name: &str) -> Error {
    let key = table.place.child(name).key().to_owned();
    table.place.error(format!("`{key}` is missing")).related(Relation::Lacks(key))
}

/// Reads the keys of one table and gathers their mistakes.
pub struct TableReader<'a> {
    table: Table,
    value: Value,
    config: &'a Config,
    /// What was wrong so far.
    pub mistakes: Mistakes,
}

impl<'a> TableReader<'a> {
    /// Starts on `value`, which must be a table, and checks its rival keys.
    pub fn open(schema: Schema, value: &Value, config: &'a Config) -> Result<Self> {
        if !matches!(value.data, Data::Table(_)) {
            return Err(value.mismatch("a table"));
        }
        let table = schema.into_table();
        let value = table.without_replaced(value);
        let mut mistakes = Mistakes::default();
        for rivals in &table.rivals {
            mistakes.keep(check_rivals(&table, rivals, &value));
        }
        Ok(Self { table, value, config, mistakes })
    }

    /// The value of a declared key, or `None` after a mistake.
    pub fn key<T: Read>(&mut self, name: &str) -> Option<T> {
        let key = self.table.key(name.trim_start_matches("r#")).expect("only declared keys are read");
        let result = match (self.value.get(key.name), &key.default) {
            (Some(value), _) => T::read(value, self.config),
            (None, Some(default)) => {
                T::read(&Value::from_default(default, self.value.place.child(key.name)), self.config)
            }
            (None, None) => T::absent().ok_or_else(|| {
                let remedy = format!("add `{}`, {}. {}", key.name, key.schema.in_words(), key.description);
                missing(&self.value, key.name).help(remedy.trim_end())
            }),
        };
        self.mistakes.keep(result)
    }

    /// The entries that the user named, or `None` after a mistake.
    pub fn others<T: Read>(&mut self) -> Option<crate::Entries<T>> {
        let entries = self.table.members(&[], &self.value).into_iter().cloned().collect();
        let others = Value { data: Data::Table(entries), place: self.value.place.clone() };
        self.mistakes.keep(Read::read(&others, self.config))
    }

    /// The same where the user may choose only among `names`. The `tag` of a tagged table is no such entry.
    pub fn others_among<T: Read>(&mut self, names: &[String], tag: Option<&str>) -> Option<crate::Entries<T>> {
        let keys = self.table.keys.iter().map(|key| key.name).chain(names.iter().map(String::as_str));
        let (known, here) = (keys.collect::<Vec<_>>(), &self.value.place);
        let read = |(name, entry): &(crate::At<String>, Value)| {
            if names.contains(name) {
                return Ok((name.clone(), T::read(entry, self.config)?));
            }
            let error = name.error(format!("unknown key `{}`", name.place.key())).suggest(name, &known);
            let meant = crate::error::nearest(name, &known).map(|near| Relation::Means(here.child(near).key().into()));
            Err(meant.into_iter().fold(error, Error::related))
        };
        let entries = self.table.members(&[], &self.value).into_iter().filter(|(name, _)| Some(name.as_str()) != tag);
        self.mistakes.keep(Mistakes::collect(entries.map(read)).map(crate::Entries))
    }

    /// The table without the keys that `--set` replaced.
    pub fn remainder(&self) -> Value {
        self.value.clone()
    }
}

fn check_rivals(table: &Table, rivals: &Rivals, value: &Value) -> Result<()> {
    let given: Vec<_> = rivals.groups.iter().filter_map(|group| table.members(group, value).first().copied()).collect();
    match given[..] {
        [] if rivals.required => {
            // A group's other keys go with its first, but need not all be given.
            let groups: Vec<String> = rivals.groups.iter().map(|group| format!("`{}`", group[0])).collect();
            let owner =
                if value.place.key().is_empty() { "the config".into() } else { format!("`{}`", value.place.key()) };
            let first_key = value.place.child(rivals.groups[0][0]).key().to_owned();
            Err(value
                .place
                .error(format!("{owner} needs {}", groups.join(", or ")))
                .related(Relation::Lacks(first_key)))
        }
        [(first, _), (second, _), ..] if rivals.exclusive => Err(second
            .error(format!("`{}` and `{}` exclude each other", first.place.key(), second.place.key()))
            .help("remove one of them")),
        _ => Ok(()),
    }
}
