//! Which names an output can hold.

/// The root's own datasets and groups.
const TAKEN_AT_ROOT: [&str; 10] =
    ["time", "step", "x", "y", "z", "window_offset", "diagnostics", "mesh", "restart", "VTKHDF"];
const TAKEN_IN_DIAGNOSTICS: [&str; 2] = ["time", "step"];
/// The limit of netCDF, through which xarray reads.
const MAX_BYTES: usize = 255;

/// Says why fields of these names cannot be stored side by side.
pub fn check_field_names(names: &[String]) -> Result<(), String> {
    check("field", names, &TAKEN_AT_ROOT)
}

/// Says why diagnostics of these names cannot be stored side by side.
pub fn check_diagnostic_names(names: &[String]) -> Result<(), String> {
    check("diagnostic", names, &TAKEN_IN_DIAGNOSTICS)
}

fn check(what: &str, names: &[String], taken: &[&str]) -> Result<(), String> {
    for (index, name) in names.iter().enumerate() {
        let problem = if taken.contains(&name.as_str()) {
            "the output has something else of that name"
        } else if names[..index].contains(name) {
            "there would be two of that name"
        } else if name.contains(|letter: char| letter == '/' || letter.is_control()) {
            "HDF5 names cannot hold a slash or a control character"
        } else if name.is_empty() || name.trim() != name || name.starts_with('.') {
            "a name cannot be empty, start with a dot, or start or end with a space"
        } else if name.len() > MAX_BYTES {
            "a name can have at most 255 bytes"
        } else {
            continue;
        };
        return Err(format!("a {what} cannot be named {name:?}: {problem}"));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_that_collide_or_break_are_refused() {
        let long = "a".repeat(256);
        for bad in ["time", "mesh", "VTKHDF", "a/b", "a\nb", "a\0", "", ".", " a", "u", &long] {
            assert!(check_field_names(&["u".into(), bad.into()]).is_err(), "{bad:?}");
        }
        assert_eq!(check_field_names(&["phi_α".into(), "c_Al & <Cu> 5%".into()]), Ok(()));
        assert_eq!(check_diagnostic_names(&["mesh".into()]), Ok(()));
        assert!(check_diagnostic_names(&["step".into()]).is_err());
    }
}
