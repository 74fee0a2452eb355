//! Reading scenario files: values, expressions and errors that point at their line.
//!
//! A table is declared once, with [`section!`], which yields both its reader and its [`Schema`]. [`Config::read`]
//! fills such structs in, and [`Config::check`] refuses the keys that none of them declares. Wrapping a key's type in
//! [`At`] keeps its place for the checks that only a model can make.

mod config;
#[doc(hidden)]
pub mod declare;
mod error;
mod inputs;
mod json_schema;
#[doc(hidden)]
pub mod language;
mod overrides;
mod place;
mod read;
mod resolve;
#[doc(hidden)]
pub mod schema;
mod unknown_keys;
mod value;

pub use config::Config;
pub use error::{All, Error, Mistakes, Result, listed};
#[doc(hidden)]
pub use inputs::Input;
#[doc(hidden)]
pub use json_schema::json_schema;
pub use language::Formula;
#[doc(hidden)]
pub use overrides::IdleOverride;
pub use place::{At, Place};
pub use read::{Either, Entries, Name, NonNegative, Positive, Read};
pub use resolve::Difference;
pub use schema::Schema;
pub use value::Value;
