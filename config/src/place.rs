//! Where a value was written: which text, which bytes of it, and under which key.

use std::fmt;
use std::ops::{Deref, Range};
use std::sync::Arc;

use crate::Error;

/// Longest key path or quoted value that a message shows in full, in characters.
const SHOWN_CHARACTERS: usize = 120;

/// A text that values come from.
#[derive(Debug)]
pub(crate) struct Source {
    pub origin: Origin,
    pub text: String,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Origin {
    File(String),
    /// The n-th `--set` option.
    Override(usize),
}

/// Where a value was written, kept so that a later check can point at it.
#[derive(Clone)]
pub struct Place {
    pub(crate) source: Arc<Source>,
    /// `None` stands for the text as a whole.
    pub(crate) span: Option<Range<usize>>,
    key: Arc<str>,
}

impl Place {
    pub(crate) fn whole(origin: Origin, text: String) -> Self {
        Self { source: Arc::new(Source { origin, text }), span: None, key: "".into() }
    }

    /// The dotted path of the key, as `--set` spells it.
    pub fn key(&self) -> &str {
        &self.key
    }

    /// A mistake at this place.
    pub fn error(&self, cause: impl Into<String>) -> Error {
        Error::at(self.clone(), cause.into())
    }

    pub(crate) fn with_span(&self, span: Range<usize>) -> Self {
        Self { span: Some(span), ..self.clone() }
    }

    pub(crate) fn with_key(&self, key: &str) -> Self {
        Self { key: abbreviated(key).into(), ..self.clone() }
    }

    pub(crate) fn child(&self, name: &str) -> Self {
        if self.key.is_empty() { self.with_key(name) } else { self.with_key(&format!("{}.{name}", self.key)) }
    }

    pub(crate) fn item(&self, index: usize) -> Self {
        self.with_key(&format!("{}[{index}]", self.key))
    }

    /// The text as it was typed.
    pub(crate) fn written(&self) -> &str {
        self.span.clone().and_then(|span| self.source.text.get(span)).unwrap_or_default()
    }

    /// The place of `span`, counted in the decoded content of the string that stands here.
    pub(crate) fn inside_string(&self, span: Range<usize>) -> Self {
        let Some(outer) = &self.span else { return self.clone() };
        let position = |offset| outer.start + written_offset(self.written(), offset);
        self.with_span(position(span.start)..position(span.end))
    }

    /// Orders places as a reader meets them: the file from its top, then the options.
    pub(crate) fn position(&self) -> (&Origin, usize) {
        (&self.source.origin, self.span.as_ref().map_or(usize::MAX, |span| span.start))
    }
}

impl fmt::Debug for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}` at {:?}", self.key, self.span)
    }
}

/// Maps an offset in a TOML string's content to one in its written form, with quotes and escapes.
fn written_offset(written: &str, offset: usize) -> usize {
    let opening = ["\"\"\"\n", "'''\n", "\"\"\"", "'''", "\"", "'"].into_iter().find(|q| written.starts_with(q));
    let mut position = opening.map_or(0, str::len);
    let mut decoded = 0;
    while let Some(rest) = written.get(position..).filter(|rest| !rest.is_empty()) {
        let (read, produced) = match rest.strip_prefix('\\') {
            Some(escape) if written.starts_with('"') => escape_lengths(escape),
            _ => (rest.ceil_char_boundary(1), rest.ceil_char_boundary(1)),
        };
        if decoded + produced > offset {
            break;
        }
        (position, decoded) = (position + read, decoded + produced);
    }
    position.min(written.len())
}

/// The bytes that an escape takes up, its backslash included, and the bytes that it stands for.
fn escape_lengths(escape: &str) -> (usize, usize) {
    let digits = match escape.chars().next() {
        Some('x') => 2,
        Some('u') => 4,
        Some('U') => 8,
        Some(' ' | '\t' | '\n') => return (1 + escape.len() - escape.trim_start().len(), 0),
        _ => return (2, 1),
    };
    let code = escape.get(1..=digits).and_then(|hex| u32::from_str_radix(hex, 16).ok());
    (2 + digits, code.and_then(char::from_u32).map_or(1, char::len_utf8))
}

/// `text`, cut short if it would swamp a message.
pub(crate) fn abbreviated(text: &str) -> String {
    match text.char_indices().nth(SHOWN_CHARACTERS) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// A value with the place where it was written. A default has the place of its table.
#[derive(Debug, Clone)]
pub struct At<T> {
    /// What was read.
    pub value: T,
    /// Where it stands.
    pub place: Place,
}

impl<T> At<T> {
    /// A mistake in this value.
    pub fn error(&self, cause: impl Into<String>) -> Error {
        self.place.error(cause)
    }
}

impl<T> Deref for At<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}
