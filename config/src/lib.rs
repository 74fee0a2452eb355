//! Reading scenario files: values, expressions and errors that point at their line.
