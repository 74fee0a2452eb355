//! The expression language.
//!
//! Text becomes a syntax tree with spans (`lexer`, `parser`). A [`Scope`] gives its names a meaning, expands vectors
//! and takes symbolic derivatives, which leaves scalar [`Term`]s in a [`Graph`]. A model turns those into `Expr`s.
//!
//! Only the parser and the walk over one syntax tree recurse, and the depth of a tree is limited. Definitions and
//! terms may nest without bound, so everything that follows them is a loop.

mod calculus;
mod definitions;
mod formula;
mod functions;
mod graph;
mod lexer;
mod meaning;
mod operations;
mod parser;
mod scope;

pub(crate) use definitions::Definitions;
pub use formula::Formula;
pub use graph::{Distribution, Graph, Mark, Node, Reduction, Term, Uses};
pub use lexer::is_identifier;
pub(crate) use lexer::{continues_name, same_tokens};
pub use operations::{Binary, Unary, as_mask, as_number};
pub use scope::{Scope, Vocabulary};

/// The names of the coordinates.
pub const AXES: [&str; 3] = ["x", "y", "z"];
