//! Grids, fields, expressions, stages and the traits that backends implement.
