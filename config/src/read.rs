//! The types that a key may have.

use std::num::NonZero;
use std::ops::Deref;
use std::path::PathBuf;

use crate::schema::{Bound, Table};
use crate::value::Data;
use crate::{All, At, Config, Formula, Mistakes, Result, Schema, Value};

/// A type that a key may have. [`section!`](crate::section), [`choice!`](crate::choice) and
/// [`tagged!`](crate::tagged) implement it.
pub trait Read: Sized {
    /// Reads `value`, reporting all the mistakes in it.
    fn read(value: &Value, config: &Config) -> Result<Self>;

    /// The forms that [`read`](Self::read) accepts.
    fn schema() -> Schema;

    /// What a missing key reads as, if it may be missing.
    fn absent() -> Option<Self> {
        None
    }
}

/// A finite number above zero.
#[derive(Debug, Clone, Copy, PartialEq, PartialOrd)]
pub struct Positive(pub f64);

/// A finite number, zero or more.
#[derive(Debug, Clone, Copy, PartialEq, PartialOrd)]
pub struct NonNegative(pub f64);

fn read_number(value: &Value, config: &Config, bound: Bound) -> Result<f64> {
    let number = match value.data {
        Data::Integer(number) => number as f64,
        Data::Float(number) => number,
        Data::Text(_) => Formula::read(value, config)?.constant(config)?,
        _ => return Err(value.mismatch("a number")),
    };
    let expected = match bound {
        _ if !number.is_finite() => "finite",
        Bound::NonNegative if number < 0.0 => "zero or more",
        Bound::Positive if number <= 0.0 => "above zero",
        _ => return Ok(number),
    };
    Err(value.place.error(format!("`{}` must be {expected}, but is {number}", value.place.key())))
}

fn read_integer(value: &Value, config: &Config, least: i128, most: i128) -> Result<i128> {
    let refusal = |expected: &str, found: &dyn std::fmt::Debug| {
        value.place.error(format!("`{}` must be {expected}, but is {found:?}", value.place.key()))
    };
    let within = |whole: i128, written: &dyn std::fmt::Debug| match whole {
        _ if whole < least => Err(refusal(&format!("at least {least}"), written)),
        _ if whole > most => Err(refusal(&format!("at most {most}"), written)),
        _ => Ok(whole),
    };
    match &value.data {
        Data::Integer(whole) => within(*whole, whole),
        // The resolved config holds integers beyond TOML's range as text.
        Data::Text(text) if let Ok(whole) = text.parse() => within(whole, &whole),
        Data::Float(_) | Data::Text(_) => {
            let number = read_number(value, config, Bound::Any)?;
            // An expression such as "0.3 / 0.1" misses its whole value by rounding.
            let slack = if value.text().is_some() { 8.0 * f64::EPSILON * number.abs() } else { 0.0 };
            if (number - number.round()).abs() > slack {
                return Err(refusal("a whole number", &number));
            }
            within(number.round() as i128, &number)
        }
        _ => Err(value.mismatch("a whole number")),
    }
}

macro_rules! read_numbers {
    ($($type:ty: $bound:ident, $wrap:expr;)+) => {$(
        impl Read for $type {
            fn read(value: &Value, config: &Config) -> Result<Self> {
                read_number(value, config, Bound::$bound).map($wrap)
            }

            fn schema() -> Schema {
                Schema::Number(Bound::$bound)
            }
        }
    )+};
}

read_numbers! {
    f64: Any, std::convert::identity;
    NonNegative: NonNegative, NonNegative;
    Positive: Positive, Positive;
}

macro_rules! read_integers {
    ($($type:ty: $primitive:ty, $bound:ident;)+) => {$(
        impl Read for $type {
            fn read(value: &Value, config: &Config) -> Result<Self> {
                let least = <$primitive>::from(Self::MIN) as i128;
                let whole = read_integer(value, config, least, <$primitive>::MAX as i128)?;
                Ok(Self::try_from(whole as $primitive).expect("the range was checked"))
            }

            fn schema() -> Schema {
                Schema::Integer(Bound::$bound)
            }
        }
    )+};
}

read_integers! {
    i64: i64, Any;
    u32: u32, NonNegative;
    u64: u64, NonNegative;
    usize: usize, NonNegative;
    NonZero<u32>: u32, Positive;
    NonZero<u64>: u64, Positive;
    NonZero<usize>: usize, Positive;
}

/// Whole numbers of either sign, for the resolved config.
pub(crate) fn whole_number(value: &Value, config: &Config) -> Result<i128> {
    read_integer(value, config, i128::MIN, i128::MAX)
}

impl Read for bool {
    fn read(value: &Value, _: &Config) -> Result<Self> {
        if let Data::Bool(truth) = value.data {
            Ok(truth)
        } else {
            Err(value.mismatch("true or false, without quotes"))
        }
    }

    fn schema() -> Schema {
        Schema::Bool
    }
}

impl Read for String {
    fn read(value: &Value, _: &Config) -> Result<Self> {
        value.text().map(str::to_owned).ok_or_else(|| value.mismatch("text in quotes"))
    }

    fn schema() -> Schema {
        Schema::Text
    }
}

/// An absolute path. The config gives it relative to its own folder.
impl Read for PathBuf {
    fn read(value: &Value, config: &Config) -> Result<Self> {
        let path = value.text().filter(|path| !path.is_empty() && !path.contains(char::is_control));
        let path = path.ok_or_else(|| value.mismatch("a path in quotes"))?;
        let in_home = path.strip_prefix("~/").and_then(|rest| Some(std::env::home_dir()?.join(rest)));
        Ok(in_home.unwrap_or_else(|| config.folder().join(path)).components().collect())
    }

    fn schema() -> Schema {
        Schema::Path
    }
}

/// A name that is safe in HDF5, XML, CSV and file names: letters of any script, digits, `_`, `-`, `+` and `'`.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Name(pub String);

impl Name {
    /// Most characters in a name.
    pub const MAX_LENGTH: usize = 64;

    /// Checks a name that the user chose.
    pub fn new(name: &At<String>) -> Result<Self> {
        let is_allowed = |c: char| crate::language::continues_name(c) || matches!(c, '-' | '+' | '\'');
        if !(1..=Self::MAX_LENGTH).contains(&name.chars().count()) {
            return Err(name.error(format!("a name has 1 to {} characters", Self::MAX_LENGTH)));
        }
        match name.chars().find(|&c| !is_allowed(c)) {
            Some(c) => Err(name
                .error(format!("the name {:?} holds {c:?}, which the name of a dataset cannot", name.value))
                .help("use letters, digits, _ and -")),
            None => Ok(Self(name.value.clone())),
        }
    }
}

impl Deref for Name {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl std::fmt::Display for Name {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(f)
    }
}

impl Read for Name {
    fn read(value: &Value, config: &Config) -> Result<Self> {
        Self::new(&At::read(value, config)?)
    }

    fn schema() -> Schema {
        Schema::Text
    }
}

impl<T: Read> Read for At<T> {
    fn read(value: &Value, config: &Config) -> Result<Self> {
        Ok(Self { value: T::read(value, config)?, place: value.place.clone() })
    }

    fn schema() -> Schema {
        T::schema()
    }
}

impl<T: Read> Read for Option<T> {
    fn read(value: &Value, config: &Config) -> Result<Self> {
        T::read(value, config).map(Some)
    }

    fn schema() -> Schema {
        T::schema()
    }

    fn absent() -> Option<Self> {
        Some(None)
    }
}

/// Two sections that share one table.
impl<A: Read, B: Read> Read for (A, B) {
    fn read(value: &Value, config: &Config) -> Result<Self> {
        (A::read(value, config), B::read(value, config)).all()
    }

    fn schema() -> Schema {
        Schema::merge([A::schema(), B::schema()])
    }
}

/// Lets a type contain itself.
impl<T: Read> Read for Box<T> {
    fn read(value: &Value, config: &Config) -> Result<Self> {
        T::read(value, config).map(Box::new)
    }

    fn schema() -> Schema {
        Schema::Deferred(std::any::type_name::<T>(), T::schema)
    }
}

impl<T: Read> Read for Vec<T> {
    fn read(value: &Value, config: &Config) -> Result<Self> {
        let Data::List(items) = &value.data else { return Err(value.mismatch("a list in brackets")) };
        Mistakes::collect(items.iter().map(|item| T::read(item, config)))
    }

    fn schema() -> Schema {
        Schema::List(Box::new(T::schema()), None)
    }
}

impl<T: Read, const N: usize> Read for [T; N] {
    fn read(value: &Value, config: &Config) -> Result<Self> {
        let items = At::<Vec<T>>::read(value, config)?;
        items.expect_length(N, "")?;
        Ok(items.value.try_into().ok().expect("the length was checked"))
    }

    fn schema() -> Schema {
        Schema::List(Box::new(T::schema()), Some(N))
    }
}

impl<T> At<Vec<T>> {
    /// Refuses a list of another length. `reason` says why, as in "one for each axis".
    pub fn expect_length(&self, length: usize, reason: &str) -> Result<()> {
        if self.len() == length {
            return Ok(());
        }
        let entries = if length == 1 { "entry" } else { "entries" };
        let reason = if reason.is_empty() { String::new() } else { format!(", {reason}") };
        let error =
            self.error(format!("`{}` needs {length} {entries}{reason}, but has {}", self.place.key(), self.len()));
        let is_tight_comma = |bytes: &[u8]| bytes[0].is_ascii_digit() && bytes[1] == b',' && bytes[2].is_ascii_digit();
        if self.len() > length && self.place.written().as_bytes().windows(3).any(is_tight_comma) {
            return Err(error.help("a comma separates entries; if it is a decimal comma, write 0.5, not 0,5"));
        }
        Err(error)
    }
}

/// A value of either type, whichever it resembles more: `Either<f64, Vec<f64>>` takes `1` and `[1, 2]`.
#[derive(Debug, Clone, PartialEq)]
pub enum Either<A, B> {
    /// The first type, which wins a tie.
    Left(A),
    /// The second type.
    Right(B),
}

impl<A: Read, B: Read> Read for Either<A, B> {
    fn read(value: &Value, config: &Config) -> Result<Self> {
        let forms = [A::schema(), B::schema()];
        if crate::schema::is_expression_not_path(&forms, value) {
            return A::read(value, config).map(Self::Left);
        }
        match (forms[0].resemblance(value), forms[1].resemblance(value)) {
            (0, 0) => Err(value.mismatch(&Self::schema().in_words())),
            // A misspelt choice looks as much like an expression as like that choice.
            (1, 1) if matches!(value.data, Data::Text(_)) => A::read(value, config)
                .map(Self::Left)
                .map_err(|error| error.note(format!("this key takes {}", Self::schema().in_words()))),
            (left, right) if left >= right => A::read(value, config).map(Self::Left),
            _ => B::read(value, config).map(Self::Right),
        }
    }

    fn schema() -> Schema {
        Schema::AnyOf(vec![A::schema(), B::schema()])
    }
}

/// A table whose keys the user names, in the order of the file.
#[derive(Debug, Clone)]
pub struct Entries<T>(pub Vec<(At<String>, T)>);

impl<T> Entries<T> {
    /// The entry of this name.
    pub fn get(&self, name: &str) -> Option<&T> {
        self.0.iter().find(|(key, _)| key.value == name).map(|(_, entry)| entry)
    }
}

impl<T: Read> Read for Entries<T> {
    fn read(value: &Value, config: &Config) -> Result<Self> {
        let Data::Table(entries) = &value.data else { return Err(value.mismatch("a table")) };
        Mistakes::collect(entries.iter().map(|(name, entry)| Ok((name.clone(), T::read(entry, config)?)))).map(Self)
    }

    fn schema() -> Schema {
        Schema::Table(Table { others: Some(Box::new(T::schema())), ..Table::default() })
    }
}
