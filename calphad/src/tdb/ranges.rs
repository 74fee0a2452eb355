//! Formulas that hold over ranges of temperature: `low f; high Y f; high N reference`.

use super::commands::number;
use super::formula::{Formula, Sloped, number_length};
use super::functions::Names;
use crate::error::excerpt;

/// Where nearly every range begins.
const ROOM_TEMPERATURE: f64 = 298.15;

/// Each formula with the temperature below which it holds. There is at least one.
#[derive(Clone, Debug)]
pub struct Ranges(Vec<(f64, Formula)>);

impl Ranges {
    pub fn parse(text: &str, names: &mut Names) -> Result<Self, String> {
        let (mut previous, mut rest) = lower_limit(text)?;
        let mut pieces = Vec::new();
        loop {
            let (formula, after) = rest.split_once(';').ok_or("a formula does not end with `;`")?;
            let formula = Formula::parse(formula, names)?;
            let (high, after) = upper_limit(after);
            let more = after.strip_prefix('Y');
            // The limits of a single range change nothing, since it is extrapolated.
            if let (Some(low), Some(high)) = (previous, high)
                && high < low
                && (more.is_some() || !pieces.is_empty())
            {
                return Err(format!("a range of temperature runs backwards, from {low} to {high} K"));
            }
            pieces.push((high.unwrap_or(f64::INFINITY), formula));
            match more {
                Some(_) if high.is_none() => return Err("a range that another follows has no upper limit".into()),
                Some(next) => (previous, rest) = (high, next),
                None => return check_reference(after).map(|()| Self(pieces)),
            }
        }
    }

    pub fn functions(&self) -> impl Iterator<Item = usize> {
        self.0.iter().flat_map(|(_, formula)| formula.functions())
    }

    pub fn renumbered(&self, new: &impl Fn(usize) -> usize) -> Self {
        let mut copy = self.clone();
        copy.0.iter_mut().for_each(|(_, formula)| formula.renumber(new));
        copy
    }

    pub fn evaluate(&self, temperature: f64, functions: &[Sloped], stack: &mut Vec<Sloped>) -> Sloped {
        let piece = self.0.iter().position(|(high, _)| temperature < *high).unwrap_or(self.0.len() - 1);
        self.0[piece].1.evaluate(temperature, functions, stack)
    }
}

fn is_separator(c: char) -> bool {
    c == ',' || c.is_ascii_whitespace()
}

fn lower_limit(text: &str) -> Result<(Option<f64>, &str), String> {
    let text = text.trim_ascii_start();
    let (digits, rest) = text.split_at(number_length(text));
    match number(digits) {
        None => Ok((None, text.trim_start_matches(is_separator))),
        Some(low) if rest.starts_with(is_separator) => Ok((Some(low), rest)),
        Some(ROOM_TEMPERATURE) if rest.starts_with(['+', '-']) => Ok((Some(ROOM_TEMPERATURE), rest)),
        Some(_) if rest.starts_with(['+', '-']) => Err(format!(
            "{} may be the lower limit of temperature or the first term: put a space after a limit, or `,,` for none",
            excerpt(digits)
        )),
        Some(_) => Ok((None, text)),
    }
}

fn upper_limit(text: &str) -> (Option<f64>, &str) {
    let text = text.trim_start_matches(is_separator);
    let (digits, rest) = text.split_at(number_length(text));
    number(digits).map_or((None, text), |high| (Some(high), rest.trim_start_matches(is_separator)))
}

/// What follows the last range must not be a piece of a formula that a typo has cut off.
fn check_reference(text: &str) -> Result<(), String> {
    let is_label = text.chars().all(|c| c.is_ascii_alphanumeric() || "_:".contains(c));
    match text.strip_prefix('N') {
        Some(reference) if reference.contains(';') => Err(format!("more follows the last range: {}", excerpt(text))),
        None if !is_label => Err(format!("expected a temperature and Y or N before {}", excerpt(text))),
        _ => Ok(()),
    }
}
