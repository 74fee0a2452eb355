//! What the host's processor is.

pub(crate) fn threads_in_words() -> String {
    match rayon::current_num_threads() {
        1 => "1 thread".into(),
        threads => format!("{threads} threads"),
    }
}
