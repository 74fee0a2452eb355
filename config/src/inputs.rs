//! Knowing the files that a config names by their content, since paths change and files are replaced.
//!
//! A resolved config ends with a comment for each such key, so it stays a config that runs.

use std::fs::File;
use std::io::Read as _;
use std::path::{Path, PathBuf};

use xxhash_rust::xxh3::{Xxh3, xxh3_128};

use crate::Difference;

const COMMENT: &str = "# content of ";

/// A key that stands for a file, or for other bytes that the config does not hold.
#[doc(hidden)]
#[derive(Clone, Debug)]
pub struct Input {
    /// Its dotted path, as [`Difference`] spells it.
    pub key: String,
    pub path: Option<PathBuf>,
    /// The hash of its content, if that is known.
    pub content: Option<u128>,
    /// The key as its [`Place`](crate::Place) spells it.
    pub(crate) written: String,
}

pub(crate) fn hash(bytes: &[u8]) -> u128 {
    xxh3_128(bytes)
}

/// Nothing for what cannot be read, which its reader will explain, or could not be read twice.
pub(crate) fn hash_file(path: &Path) -> Option<u128> {
    let mut file = path.is_file().then(|| File::open(path).ok())??;
    let (mut hasher, mut buffer) = (Xxh3::new(), vec![0; 1 << 17]);
    loop {
        match file.read(&mut buffer).ok()? {
            0 => return Some(hasher.digest128()),
            count => hasher.update(&buffer[..count]),
        }
    }
}

impl Input {
    pub(crate) fn comment(&self) -> Option<String> {
        Some(format!("{}{:032x}\n", self.comment_start(), self.content?))
    }

    /// The content that a resolved config states for this key.
    pub(crate) fn stated_in(&self, resolved: &str) -> Option<u128> {
        let start = self.comment_start();
        resolved.lines().rev().find_map(|line| u128::from_str_radix(line.strip_prefix(&start)?, 16).ok())
    }

    fn comment_start(&self) -> String {
        format!("{COMMENT}{}: ", self.key.replace(char::is_control, " "))
    }

    /// Whether it stands for the same as `earlier`, or `None` if only the key's value can tell.
    fn matches(&self, earlier: &Self) -> Option<bool> {
        if let (Some(now), Some(before)) = (self.content, earlier.content) {
            return Some(now == before);
        }
        // The file is gone, or an older version did not record it. A project that has moved keeps its names.
        let (now, before) = (self.path.as_ref()?, earlier.path.as_ref()?);
        (now.file_name() == before.file_name() && !before.exists()).then_some(true)
    }

    fn in_words(&self) -> String {
        let path = self.path.as_ref().map_or(String::new(), |path| format!("{} with ", path.display()));
        format!("{path}the content {:08x}", self.content.unwrap_or(0) >> 96)
    }
}

/// Lets the contents of inputs overrule what the values of their keys say.
pub(crate) fn compare(before: &[Input], after: &[Input], differences: &mut Vec<Difference>) {
    for (earlier, now) in before.iter().zip(after) {
        let Some(is_same) = now.matches(earlier) else { continue };
        differences.retain(|difference| difference.key != now.key);
        if !is_same {
            let [before, after] = [earlier, now].map(|input| Some(input.in_words()));
            differences.push(Difference { key: now.key.clone(), before, after });
        }
    }
}
