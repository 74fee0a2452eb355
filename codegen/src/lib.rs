//! Graph passes, schedules and source generation for the compiled backends.
