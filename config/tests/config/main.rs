//! The reader and the expression language, through their public interface.

mod expressions;
mod fuzz;
mod reading;

/// Asserts that `result` is a mistake whose message holds each of `parts`.
#[track_caller]
fn assert_refused<T: std::fmt::Debug>(result: sim_config::Result<T>, parts: &[&str]) {
    let message = result.expect_err("this should be refused").to_string();
    for part in parts {
        assert!(message.contains(part), "{part:?} is not in:\n{message}");
    }
}
