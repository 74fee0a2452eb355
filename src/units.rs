//! Numbers, sizes and durations as people read and write them.

use std::time::Duration;

/// Up to six significant digits, with an exponent where that is shorter.
pub(crate) fn number(value: f64) -> String {
    let rounded: f64 = format!("{value:.5e}").parse().unwrap_or(value);
    if rounded == 0.0 || (1e-4..1e7).contains(&rounded.abs()) { format!("{rounded}") } else { format!("{rounded:e}") }
}

pub(crate) fn bytes(count: f64) -> String {
    const UNITS: [&str; 7] = ["B", "kB", "MB", "GB", "TB", "PB", "EB"];
    let power = ((count.max(1.0).log10() / 3.0) as usize).min(UNITS.len() - 1);
    let value = count / 1000_f64.powi(power as i32);
    format!("{value:.*} {}", usize::from(power > 0 && value < 100.0), UNITS[power])
}

pub(crate) fn seconds(seconds: f64) -> String {
    let whole = seconds.round() as u64;
    match whole {
        0..10 => format!("{seconds:.2} s"),
        10..100 => format!("{whole} s"),
        100..3600 => format!("{} min {} s", whole / 60, whole % 60),
        3600..172_800 => format!("{} h {} min", whole / 3600, whole / 60 % 60),
        _ => format!("{} d {} h", whole / 86_400, whole / 3600 % 24),
    }
}

/// As in `48x48x32`.
pub(crate) fn extent(counts: &[usize]) -> String {
    counts.iter().map(usize::to_string).collect::<Vec<_>>().join("x")
}

/// As in `1 frame` and `2 frames`.
pub(crate) fn counted(count: impl std::fmt::Display, noun: &str) -> String {
    let count = count.to_string();
    format!("{count} {noun}{}", if count == "1" { "" } else { "s" })
}

/// Reads seconds (`90`), units (`45m`, `1h30m`, `2d`), or a clock as Slurm writes it (`11:50:00`, `1-12:00:00`).
pub(crate) fn parse_duration(text: &str) -> Result<Duration, String> {
    let compact = text.to_lowercase().replace(' ', "");
    let seconds =
        if compact.contains(':') { clock(&compact) } else { amount(&compact).or_else(|| with_units(&compact)) };
    let duration = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration.ok_or_else(|| format!("`{text}` is no duration; write seconds, or as in 45m, 1h30m, 2d or 11:50:00"))
}

fn amount(text: &str) -> Option<f64> {
    text.parse().ok().filter(|amount| *amount >= 0.0)
}

fn clock(text: &str) -> Option<f64> {
    let (days, rest) = text.split_once('-').map_or((None, text), |(days, rest)| (Some(days), rest));
    let places: Vec<f64> = rest.split(':').map(amount).collect::<Option<_>>()?;
    match (days, &places[..]) {
        (None, [minutes, seconds]) => Some(60.0 * minutes + seconds),
        (_, [hours, minutes, seconds @ ..]) if seconds.len() <= 1 => {
            let days = days.map_or(Some(0.0), amount)?;
            Some(86_400.0 * days + 3600.0 * hours + 60.0 * minutes + seconds.iter().sum::<f64>())
        }
        _ => None,
    }
}

fn with_units(mut text: &str) -> Option<f64> {
    let mut total = None;
    while !text.is_empty() {
        let (digits, rest) = text.split_at(text.find(char::is_alphabetic)?);
        let (unit, rest) = rest.split_at(rest.find(|letter: char| !letter.is_alphabetic()).unwrap_or(rest.len()));
        let unit = match unit {
            "ms" => 1e-3,
            "s" | "sec" => 1.0,
            "m" | "min" => 60.0,
            "h" => 3600.0,
            "d" => 86_400.0,
            _ => return None,
        };
        (total, text) = (Some(total.unwrap_or(0.0) + amount(digits)? * unit), rest);
    }
    total
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_are_read_as_people_and_slurm_write_them() {
        let good = [("90", 90), ("1e2", 100), ("45m", 2700), ("1H 30min", 5400), ("0.5d", 43_200), ("2:30", 150)];
        for (text, seconds) in good.into_iter().chain([("11:50:00", 42_600), ("1-12:00", 129_600)]) {
            assert_eq!(parse_duration(text), Ok(Duration::from_secs(seconds)), "{text}");
        }
        for text in ["", "-1", "nan", "inf", "1e99", "h", "1h30", "1,5h", "3 weeks", "1:2:3:4", ":"] {
            assert!(parse_duration(text).is_err(), "{text}");
        }
    }

    #[test]
    fn figures_are_short() {
        assert_eq!([0.1 + 0.2, 1125.0, 1.234_567_8e-9, f64::NAN].map(number), ["0.3", "1125", "1.23457e-9", "NaN"]);
        assert_eq!([0.0, 1500.0, 2.5e11].map(bytes), ["0 B", "1.5 kB", "250 GB"]);
    }
}
