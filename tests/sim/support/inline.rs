//! Configs that a test writes itself.

use sim::{Case, Scenario};

use super::{Result, backends};

/// A config with some keys changed, at its start. The interpreter compiles nothing, so it is fastest on small grids.
pub fn started(config: &str, settings: &[&str]) -> Result<Case> {
    Ok(Scenario::parse(config, "case.toml", settings)?.start(backends().next().ok_or("no reference backend")?)?)
}

pub fn finished(config: &str, settings: &[&str]) -> Result<Case> {
    let mut case = started(config, settings)?;
    case.finish()?;
    Ok(case)
}

/// The value of a diagnostic's expression at the end.
pub fn at_end(config: &str, settings: &[&str], expression: &str) -> Result<f64> {
    let diagnostic = format!("diagnostics.wanted = '{expression}'");
    Ok(finished(config, &[settings, &[&diagnostic]].concat())?.diagnostics()?["wanted"])
}

/// Asserts that the config is refused before its first step, in a message with each of the `phrases`.
#[track_caller]
pub fn assert_refused(config: &str, settings: &[&str], phrases: &[&str]) {
    let Err(error) = started(config, settings) else { panic!("{settings:?} was accepted") };
    let message = error.to_string();
    assert!(phrases.iter().all(|phrase| message.contains(phrase)), "{phrases:?} in\n{message}");
}

/// What `sim check` prints.
#[track_caller]
pub fn checked(config: &str, settings: &[&str]) -> super::Finished {
    let sandbox = super::Sandbox::new();
    sandbox.write("case.toml", config);
    sandbox.sim(&[&["check", "case.toml"], &super::setting(settings, &["--backend=reference"])[..]].concat()).succeeds()
}
