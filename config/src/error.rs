//! Mistakes in a config: gathering them, and showing each on its line.

use std::fmt;
use std::ops::Range;

use crate::place::{Origin, Place};

/// Most mistakes reported at once.
const MAX_MISTAKES: usize = 30;
/// Characters of a long line shown on either side of a mistake.
const CONTEXT: usize = 70;

/// The result of reading or checking a config.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// One or more mistakes in a config. Its text shows each with file, line, cause and remedy.
///
/// Every mistake starts with `error: `, so print it without a prefix.
#[derive(Clone)]
pub struct Error(Vec<Mistake>);

#[derive(Clone)]
struct Mistake {
    place: Option<Place>,
    cause: String,
    remarks: Vec<String>,
    relation: Option<Relation>,
}

/// Ties a missing key to the misspelt or misplaced key that explains it, so that one slip is one mistake.
#[derive(Clone, PartialEq)]
pub(crate) enum Relation {
    Lacks(String),
    Means(String),
}

impl Error {
    /// A mistake that has no line, such as a file that cannot be read. Otherwise use [`Place::error`].
    pub fn new(cause: impl Into<String>) -> Self {
        Self(vec![Mistake { place: None, cause: cause.into(), remarks: Vec::new(), relation: None }])
    }

    pub(crate) fn at(place: Place, cause: String) -> Self {
        Self::new(cause).amend(|mistake| mistake.place = Some(place))
    }

    /// Adds what to do about it.
    pub fn help(self, remedy: impl fmt::Display) -> Self {
        self.amend(|mistake| mistake.remarks.push(format!("help: {remedy}")))
    }

    /// Adds a fact that explains it.
    pub fn note(self, fact: impl fmt::Display) -> Self {
        self.amend(|mistake| mistake.remarks.push(format!("note: {fact}")))
    }

    /// Adds the candidate whose spelling is nearest to `word`, or lists them if none is near.
    pub fn suggest<S: AsRef<str>>(self, word: &str, candidates: impl IntoIterator<Item = S>) -> Self {
        let candidates: Vec<S> = candidates.into_iter().collect();
        match nearest(word, &candidates) {
            Some(name) => self.help(format!("did you mean `{name}`?")),
            None if candidates.is_empty() => self,
            None => self.help(format!("expected {}", listed(&candidates, "or"))),
        }
    }

    /// How many mistakes this holds.
    pub fn count(&self) -> usize {
        self.0.len()
    }

    pub(crate) fn related(self, relation: Relation) -> Self {
        self.amend(|mistake| mistake.relation = Some(relation))
    }

    fn amend(mut self, change: impl FnOnce(&mut Mistake)) -> Self {
        self.0.last_mut().map(change);
        self
    }
}

impl std::error::Error for Error {}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let texts: Vec<String> = self.0.iter().map(Mistake::to_string).collect();
        f.write_str(&texts.join("\n\n"))?;
        match self.count() {
            1 => Ok(()),
            MAX_MISTAKES => write!(f, "\n\nstopped after {MAX_MISTAKES} mistakes"),
            count => write!(f, "\n\n{count} mistakes"),
        }
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Mistake {
    fn position(&self) -> Option<(&Origin, usize)> {
        self.place.as_ref().map(Place::position)
    }

    fn makes_redundant(&self, other: &Self) -> bool {
        match (&self.relation, &other.relation) {
            (Some(Relation::Means(meant)), Some(Relation::Lacks(lacking))) => meant == lacking,
            _ => self.cause == other.cause && self.position() == other.position(),
        }
    }
}

impl fmt::Display for Mistake {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "error: {}", printable(&self.cause))?;
        if let Some(place) = &self.place {
            write_place(f, place)?;
        }
        self.remarks.iter().try_for_each(|remark| write!(f, "\n  {}", printable(remark)))
    }
}

fn write_place(f: &mut fmt::Formatter<'_>, place: &Place) -> fmt::Result {
    let text = &place.source.text;
    let name = match &place.source.origin {
        Origin::File(name) => name,
        Origin::Override(_) => "--set",
    };
    let Some(Range { start, end }) = place.span else { return write!(f, "\n  --> {name}") };
    let start = text.floor_char_boundary(start);
    let line_start = text[..start].rfind('\n').map_or(0, |newline| newline + 1);
    let line_end = text[start..].find('\n').map_or(text.len(), |length| start + length);
    let line = text[..start].matches('\n').count() + 1;
    let column = text[line_start..start].chars().count();
    let gutter = if let Origin::File(_) = place.source.origin {
        write!(f, "\n  --> {name}:{line}:{}", column + 1)?;
        line.to_string()
    } else {
        name.to_owned()
    };

    let hidden = column.saturating_sub(CONTEXT);
    let shown: String = text[line_start..line_end].chars().skip(hidden).take(2 * CONTEXT).collect();
    let marked = text[start..text.floor_char_boundary(end).clamp(start, line_end)].chars().count();
    let (indent, carets) = (" ".repeat(column - hidden), "^".repeat(marked.clamp(1, CONTEXT)));
    write!(f, "\n  {gutter} | {}\n  {} | {indent}{carets}", printable(&shown), " ".repeat(gutter.len()))
}

/// Keeps a file's control characters away from the terminal.
fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}

/// Gathers mistakes, so that one run reports them all.
#[derive(Default)]
pub struct Mistakes(Vec<Mistake>);

impl Mistakes {
    /// Adds the mistakes of `error`, except those already known.
    pub fn push(&mut self, error: Error) {
        for mistake in error.0 {
            if !self.is_full() && !self.0.iter().any(|known| known.makes_redundant(&mistake)) {
                self.0.retain(|known| !mistake.makes_redundant(known));
                self.0.push(mistake);
            }
        }
    }

    /// The value of `result`, or `None` after noting its mistakes.
    pub fn keep<T>(&mut self, result: Result<T>) -> Option<T> {
        result.map_err(|error| self.push(error)).ok()
    }

    /// Succeeds if there was no mistake.
    pub fn finish(self) -> Result<()> {
        if self.0.is_empty() { Ok(()) } else { Err(self.into_error()) }
    }

    /// All the values, or all the mistakes among `results`.
    pub fn collect<T>(results: impl IntoIterator<Item = Result<T>>) -> Result<Vec<T>> {
        let mut mistakes = Self::default();
        let mut values = Vec::new();
        for result in results {
            values.extend(mistakes.keep(result));
            if mistakes.is_full() {
                break;
            }
        }
        mistakes.finish().map(|()| values)
    }

    /// Succeeds if there are no `errors`, and else reports them all.
    pub fn refuse(errors: impl IntoIterator<Item = Error>) -> Result<()> {
        Self::collect(errors.into_iter().map(Err::<(), _>)).map(drop)
    }

    /// For after a [`keep`](Self::keep) that gave `None`.
    #[doc(hidden)]
    pub fn into_error(mut self) -> Error {
        self.0.sort_by(|a, b| a.position().cmp(&b.position()));
        Error(self.0)
    }

    pub(crate) fn is_full(&self) -> bool {
        self.0.len() >= MAX_MISTAKES
    }
}

/// Joins a tuple of results: `let (grid, time) = (grid, time).all()?` reports the mistakes of both.
pub trait All {
    /// The tuple of the values.
    type Values;

    /// All the values, or all the mistakes.
    fn all(self) -> Result<Self::Values>;
}

macro_rules! all_for_tuples {
    ($(($($value:ident: $type:ident),+))+) => {$(
        impl<$($type),+> All for ($(Result<$type>,)+) {
            type Values = ($($type,)+);

            fn all(self) -> Result<Self::Values> {
                let mut mistakes = Mistakes::default();
                let ($($value,)+) = self;
                match ($(mistakes.keep($value),)+) {
                    ($(Some($value),)+) => Ok(($($value,)+)),
                    _ => Err(mistakes.into_error()),
                }
            }
        }
    )+};
}

all_for_tuples! {
    (a: A, b: B)
    (a: A, b: B, c: C)
    (a: A, b: B, c: C, d: D)
    (a: A, b: B, c: C, d: D, e: E)
    (a: A, b: B, c: C, d: D, e: E, f: F)
}

/// The candidate that `word` most likely misspells, if any is close.
pub(crate) fn nearest<'a, S: AsRef<str>>(word: &str, candidates: &'a [S]) -> Option<&'a str> {
    let word = word.to_lowercase();
    let tolerance = word.chars().count().div_ceil(3);
    let distance = |candidate: &str| {
        let candidate = candidate.to_lowercase();
        let (shorter, longer) = if word.len() < candidate.len() { (&word, &candidate) } else { (&candidate, &word) };
        let edits = (longer.len() <= 64).then(|| strsim::osa_distance(&word, &candidate));
        let is_part = shorter.len() >= 3 && (longer.starts_with(shorter) || longer.ends_with(shorter));
        let edits = edits.filter(|&edits| edits <= tolerance && edits < longer.len());
        edits.or(is_part.then_some(tolerance + 1)).map(|edits| (edits, !is_part))
    };
    let scored = candidates.iter().filter_map(|name| Some((distance(name.as_ref())?, name.as_ref())));
    scored.min_by_key(|&(distance, _)| distance).map(|(_, name)| name)
}

/// Quotes names for a message, as in "`a`, `b` or `c`".
pub fn listed<S: AsRef<str>>(names: &[S], conjunction: &str) -> String {
    const SHOWN: usize = 24;
    let mut quoted: Vec<String> = names.iter().take(SHOWN).map(|name| format!("`{}`", name.as_ref())).collect();
    if names.len() > SHOWN {
        quoted.push(format!("{} more", names.len() - SHOWN));
    }
    match quoted.split_last() {
        Some((last, others)) if !others.is_empty() => format!("{} {conjunction} {last}", others.join(", ")),
        _ => quoted.concat(),
    }
}
