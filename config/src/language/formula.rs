//! An expression in a config.

use std::sync::Arc;

use super::lexer::Span;
use super::parser::{Call, Kind, Tree, parse};
use crate::place::Origin;
use crate::value::Data;
use crate::{Config, Error, Place, Read, Result, Schema, Value};

/// A number or a well-formed expression, whose names have no meaning yet.
#[derive(Debug, Clone)]
pub struct Formula {
    pub(super) tree: Arc<Tree>,
    place: Place,
}

/// What a formula needs to have been worked out before it.
#[derive(Clone, Copy)]
pub(super) enum Reference<'a> {
    Name(&'a str),
    Rate(&'a str),
}

impl Formula {
    /// Parses `text`, whose mistakes are shown at `place`.
    pub fn parse(text: &str, place: &Place) -> Result<Self> {
        let tree = parse(text).map_err(|slip| {
            let error = place.inside_string(slip.span).error(slip.cause);
            slip.remedy.into_iter().fold(error, Error::help)
        })?;
        Ok(Self { tree: Arc::new(tree), place: place.clone() })
    }

    /// Parses a text that stands in no config. Messages call it `name`.
    #[doc(hidden)]
    pub fn standalone(text: &str, name: &str) -> Result<Self> {
        Self::parse(text, &Place::whole(Origin::File(name.into()), text.into()).with_key(text).with_span(0..text.len()))
    }

    /// Where it stands.
    pub fn place(&self) -> &Place {
        &self.place
    }

    /// A mistake in it as a whole.
    pub fn error(&self, cause: impl Into<String>) -> Error {
        self.place.error(cause)
    }

    /// Its value, if it uses only numbers and constants of `[define]`.
    pub fn constant(&self, config: &Config) -> Result<f64> {
        config.constant(self)
    }

    pub(super) fn from_value(value: &Value) -> Result<Self> {
        let number = match &value.data {
            Data::Text(text) => return Self::parse(text, &value.place),
            Data::Integer(number) => *number as f64,
            Data::Float(number) if number.is_finite() => *number,
            Data::Float(_) => return Err(value.mismatch("finite")),
            _ => return Err(value.mismatch(&Schema::Formula.in_words())),
        };
        let tree = Tree { kind: Kind::Number(number), span: 0..value.place.written().len() };
        Ok(Self { tree: Arc::new(tree), place: value.place.clone() })
    }

    pub(super) fn error_in(&self, span: &Span, cause: impl Into<String>) -> Error {
        self.place.inside_string(span.clone()).error(cause)
    }

    pub(super) fn references(&self) -> Vec<(Reference<'_>, &Span)> {
        let mut found = Vec::new();
        self.tree.visit(&mut |tree| match &tree.kind {
            Kind::Name(name) => found.push((Reference::Name(name), &tree.span)),
            Kind::Call(Call { name, arguments, .. }) if name == "rate" => {
                if let [Tree { kind: Kind::Name(field), .. }] = &arguments[..] {
                    found.push((Reference::Rate(field), &tree.span));
                }
            }
            _ => {}
        });
        found
    }
}

impl Read for Formula {
    fn read(value: &Value, _: &Config) -> Result<Self> {
        Self::from_value(value)
    }

    fn schema() -> Schema {
        Schema::Formula
    }
}
