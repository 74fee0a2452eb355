//! The values that a sweep tries, and the folder that each combination of them gets.

use std::collections::HashSet;

use toml::Value;

use crate::{Error, Result};

const MAX_COMBINATIONS: usize = 100_000;
/// File systems allow 255 bytes.
const MAX_NAME_BYTES: usize = 120;

/// One `--vary`.
#[derive(Clone, Debug)]
pub(super) struct Variation {
    pub key: String,
    values: Vec<Value>,
}

impl Variation {
    pub fn is_numeric(&self) -> bool {
        self.values.iter().all(|value| value.is_integer() || value.is_float())
    }

    pub fn parse(text: &str) -> Result<Self, String> {
        let form = "write a key and a TOML list, as in 'define.spacing=[16,24,32]' or 'euler.weights=[\"js\",\"z\"]'";
        let (key, list) = text.split_once('=').ok_or(form)?;
        match list.trim().parse() {
            Ok(Value::Array(values)) if values.is_empty() => Err("the list is empty".into()),
            Ok(Value::Array(values)) => {
                let mut seen = HashSet::new();
                match values.iter().find(|value| !seen.insert(value.to_string())) {
                    Some(value) => Err(format!("the list has {value} twice")),
                    None => Ok(Self { key: key.trim().into(), values }),
                }
            }
            _ => Err(form.into()),
        }
    }
}

/// One value for each varied key.
pub(super) struct Combination<'a>(pub Vec<(&'a str, &'a Value)>);

impl Combination<'_> {
    /// All of them, with the last key varying fastest.
    pub fn all(variations: &[Variation]) -> Result<Vec<Combination<'_>>> {
        let mut combinations = vec![Vec::new()];
        for (index, Variation { key, values }) in variations.iter().enumerate() {
            if variations[..index].iter().any(|earlier| earlier.key == *key) {
                return Err(Error::Usage(format!("`{key}` is varied twice")));
            }
            let is_within =
                |earlier: &&Variation| earlier.key.strip_prefix(key).is_some_and(|rest| rest.starts_with(['.', '[']));
            if let Some(earlier) = variations[..index].iter().find(is_within) {
                return Err(Error::Usage(format!(
                    "varying `{}` has no effect, since `{key}` replaces it",
                    earlier.key
                )));
            }
            if combinations.len() * values.len() > MAX_COMBINATIONS {
                return Err(Error::Usage(format!("a sweep can have at most {MAX_COMBINATIONS} combinations")));
            }
            let longer = |start: &Vec<_>| {
                values.iter().map(|value| [&start[..], &[(key.as_str(), value)]].concat()).collect::<Vec<_>>()
            };
            combinations = combinations.iter().flat_map(longer).collect();
        }
        Ok(combinations.into_iter().map(Combination).collect())
    }

    pub fn overrides(&self) -> Vec<String> {
        self.0.iter().map(|(key, value)| format!("{key}={value}")).collect()
    }

    /// A name that depends on nothing but the values, so that a longer sweep finds a shorter one's runs. Where it
    /// cannot spell them exactly, even to a file system that ignores case, it ends in their hash.
    pub fn folder_name(&self) -> String {
        let exact = self.overrides().join(",");
        let is_plain = |letter: char| letter.is_alphanumeric() || "._-+=,".contains(letter);
        let plain = exact.replace(['"', ' ', '[', ']'], "").replace(|letter| !is_plain(letter), "_");
        let plain = plain[..plain.floor_char_boundary(MAX_NAME_BYTES)].trim_start_matches(['.', '-']);
        if plain == exact && plain == plain.to_lowercase() {
            plain.into()
        } else {
            format!("{plain}-{:08x}", xxhash_rust::xxh3::xxh3_64(exact.as_bytes()) as u32)
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn every_combination_gets_a_harmless_folder_of_its_own() -> Result<()> {
        let long = "é".repeat(200);
        let texts = format!(r#"a=["x/y", "x*y", "../..", "1", 1, "X", "x", "{long}1", "{long}2", [1, 2]]"#);
        let variations = [&texts, "b=[0.5, -2]"].map(|text| Variation::parse(text).unwrap());
        let names: Vec<_> = Combination::all(&variations)?.iter().map(Combination::folder_name).collect();
        assert_eq!(names[8..10], ["a=1,b=0.5", "a=1,b=-2"]);
        assert!(names.iter().all(|name| name.len() < 255 && !name.contains('/')), "{names:?}");
        assert_eq!(names.iter().map(|name| name.to_lowercase()).collect::<BTreeSet<_>>().len(), 20);
        Ok(())
    }
}
