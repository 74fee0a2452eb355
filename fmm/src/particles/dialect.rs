//! How a text file is encoded, and how its lines divide into cells and numbers.

use std::borrow::Cow;

use crate::Error;
use crate::error::ensure;

/// Decodes UTF-8, or UTF-16 with a byte-order mark. Other encodings differ only in the headers' letters.
pub(super) fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, Error> {
    let text = encoding_rs::UTF_8.decode(bytes).0;
    ensure!(!text.contains('\0'), "this is neither text, nor HDF5, nor a .npy file");
    Ok(text)
}

/// The lines, numbered from 1, whichever way they end.
pub(super) fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> + Clone {
    (1..).zip(text.lines().flat_map(|line| line.trim_end_matches('\r').split('\r')))
}

/// The text of a line that is wholly a comment.
pub(super) fn comment(line: &str) -> Option<&str> {
    let line = line.trim_start().trim_start_matches('"');
    let is_comment = line.starts_with(['#', '%', '!']) || line.starts_with("//");
    (is_comment && !is_spreadsheet_error(line)).then(|| line.trim_start_matches(['#', '%', '!', '/']))
}

/// A line without the comment that may follow it after a space.
pub(super) fn without_remark(line: &str) -> &str {
    let starts_remark =
        |&(index, _): &(usize, &str)| line[..index].ends_with(' ') && !is_spreadsheet_error(&line[index..]);
    line.match_indices('#').find(starts_remark).map_or(line, |(index, _)| &line[..index])
}

fn is_spreadsheet_error(text: &str) -> bool {
    ["#N/A", "#DIV/0!", "#VALUE!", "#NUM!", "#REF!", "#NAME?"].iter().any(|error| text.starts_with(error))
}

/// Whether a cell stands where a number is missing, and so is no column's name.
pub(super) fn is_missing(cell: &str) -> bool {
    is_spreadsheet_error(cell) || ["na", "n/a", "null", "none"].iter().any(|word| cell.eq_ignore_ascii_case(word))
}

/// Whether a cell is only signs, such as the stars that Fortran prints for a number that overflows.
pub(super) fn is_placeholder(cell: &str) -> bool {
    !cell.is_empty() && !cell.contains(char::is_alphanumeric)
}

/// Reads a number with a decimal point or comma, Fortran's `D` exponent or a typographic minus.
pub(super) fn number(cell: &str) -> Option<f64> {
    cell.parse().ok().or_else(|| {
        let plain = |character| match character {
            ',' => '.',
            'd' | 'D' => 'e',
            '\u{2212}' => '-',
            other => other,
        };
        let comma_separates = cell.starts_with(',') || cell.ends_with(',');
        cell.chars().map(plain).collect::<String>().parse().ok().filter(|_| !comma_separates)
    })
}

/// Whether a cell is meant as a number, even if it cannot be read as one: `1.5`, `(2)`, `3 mm` or `1,234.5`.
pub(super) fn resembles_number(cell: &str) -> bool {
    let starts_with_digit =
        cell.trim_start_matches(['-', '+', '.', '(', '[']).starts_with(|first: char| first.is_ascii_digit());
    number(cell).is_some()
        || (starts_with_digit && cell.chars().filter(|character| character.is_alphabetic()).count() <= 3)
}

/// Whether the comma of a number could as well group thousands.
pub(super) fn may_group_thousands(cell: &str) -> bool {
    cell.trim_start_matches(['-', '+', '\u{2212}']).split_once(',').is_some_and(|(whole, rest)| {
        (1..=3).contains(&whole.len())
            && !whole.starts_with('0')
            && rest.len() == 3
            && rest.bytes().all(|byte| byte.is_ascii_digit())
    })
}

/// What stands between two cells.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Separator {
    Semicolon,
    Comma,
    Bar,
    Tabs,
    Spaces,
}

impl Separator {
    /// The separator under which the most digits of these lines belong to numbers.
    pub(super) fn detect(lines: &[&str]) -> Self {
        let score = |separator: &Self| {
            let (mut digits, mut cells) = (0, 0);
            for cell in lines.iter().flat_map(|line| separator.cells(line)).filter(|cell| number(cell).is_some()) {
                digits += cell.bytes().filter(u8::is_ascii_digit).count();
                cells += 1;
            }
            (digits, cells)
        };
        // Of equals the last wins: tabs before spaces, because names may contain spaces.
        [Self::Spaces, Self::Bar, Self::Comma, Self::Semicolon, Self::Tabs]
            .into_iter()
            .max_by_key(score)
            .unwrap_or(Self::Tabs)
    }

    /// The cells of a line, without quotes and without the empty ones that spreadsheets leave at its end.
    pub(super) fn cells(self, line: &str) -> Vec<&str> {
        let mut quoted = false;
        let divides = |character: char| {
            quoted ^= character == '"';
            !quoted && self.matches(character)
        };
        let pieces = line.split(divides).map(str::trim);
        let runs_count_once = matches!(self, Self::Tabs | Self::Spaces);
        let pieces = pieces.filter(|piece| !(runs_count_once && piece.is_empty()));
        let mut cells: Vec<_> = pieces.map(|piece| piece.trim_matches(['"', '\'']).trim()).collect();
        while cells.last() == Some(&"") {
            cells.pop();
        }
        cells
    }

    pub(super) fn name(self) -> &'static str {
        ["semicolons", "commas", "bars", "tabs", "spaces"][self as usize]
    }

    fn matches(self, character: char) -> bool {
        match self {
            Self::Semicolon => character == ';',
            Self::Comma => character == ',',
            Self::Bar => character == '|',
            Self::Tabs => character == '\t',
            Self::Spaces => character.is_whitespace(),
        }
    }
}
