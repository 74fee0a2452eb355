//! Tables of numbers in text files, as people and their programs save them.
//!
//! The rows show what the file is like: its separator, its width, and which columns hold numbers. Whatever comes
//! before the first line that resembles them is a title or a header. From that line on, nothing but comments and
//! blank lines is passed over, so no particle is dropped without a word.

use super::dialect::{self, Separator, is_missing, is_placeholder, number, resembles_number};
use super::table::named_coordinates;
use super::{Selection, Table};
use crate::Error;

/// How many lines are looked at to learn what the rows are like.
const SAMPLE_LINES: usize = 400;

/// The table, and what was taken from the file in words.
pub(super) fn parse(bytes: &[u8], selection: Selection) -> Result<(Table, String), Error> {
    let text = dialect::decode(bytes)?;
    let content = dialect::lines(&text).filter(|(_, line)| dialect::comment(line).is_none() && !line.trim().is_empty());
    let bare = content.clone().map(|(_, line)| dialect::without_remark(line));
    let has_digit = |line: &&str| line.bytes().any(|byte| byte.is_ascii_digit());
    let sample: Vec<_> = bare.clone().filter(has_digit).take(SAMPLE_LINES).collect();
    let layout = Layout::detect(&sample, bare.clone().next().unwrap_or_default(), selection);

    let rows = content.map(|(line, text)| (line, text, layout.cells(text))).filter(|(.., cells)| !cells.is_empty());
    let mut rows = rows.skip_while(|(.., cells)| !layout.resembles_row(cells)).peekable();
    let announced = rows.next_if(|(.., cells)| layout.numeric.len() > 1 && announced_count(cells).is_some());
    let mut rows = rows.skip_while(|(.., cells)| !layout.resembles_row(cells)).peekable();
    let (first_line, _, first_cells) = rows.peek().cloned().ok_or(Error::Empty)?;
    let at_first_line = |problem| Error::Line { line: first_line, problem };
    layout.check_first_row(&first_cells, &sample).map_err(at_first_line)?;
    let headers = layout.headers(&text, first_line);
    let columns = selection.resolve(layout.numeric.len(), &headers).map_err(at_first_line)?;

    let mut reader = RowReader { layout: &layout, columns, marks: DecimalMarks::default(), values: Vec::new() };
    let mut count = 0;
    for (line, text, cells) in rows {
        count += 1;
        (layout.check_tabs(text, &cells, headers.last()).and_then(|()| reader.read(line, &cells)))
            .map_err(|problem| Error::Line { line, problem: format!("{problem} (row {count})") })?;
    }
    reader.marks.check(layout.separator)?;
    if let Some((line, _, cells)) = announced.filter(|(.., cells)| announced_count(cells) != Some(count)) {
        let problem = format!("a lone {} is neither a row nor the number of rows, which is {count}", cells[0]);
        return Err(Error::Line { line, problem });
    }
    let table = Table { width: reader.columns.len(), values: reader.values };
    if matches!(selection, Selection::Coordinates) && named_coordinates(&headers) == Ok(None) {
        check_row_numbers(&table, &headers).map_err(at_first_line)?;
    }
    let passed = dialect::lines(&text).filter(|(_, line)| !line.trim().is_empty()).count() - count;
    let description = format!(
        "columns {} of {}, separated by {}; {count} rows from line {first_line} on, the first {:?}; lines passed over: {passed}",
        column_names(&reader.columns, &headers),
        layout.numeric.len(),
        layout.separator.name(),
        &table.values[..table.width],
    );
    Ok((table, description))
}

/// The columns' numbers, and their names in the nearest header if that has them.
fn column_names(columns: &[usize], headers: &[Vec<String>]) -> String {
    let header = headers
        .iter()
        .rfind(|header| named_coordinates(std::slice::from_ref(header)).is_ok_and(|named| named.is_some()));
    let name = |&column: &usize| match header.or(headers.last()).and_then(|header| header.get(column)) {
        Some(name) if !name.is_empty() => format!("{} {:?}", column + 1, shortened(name)),
        _ => (column + 1).to_string(),
    };
    columns.iter().map(name).collect::<Vec<_>>().join(", ")
}

/// pandas and R put the rows' numbers first, where they would pass for x.
fn check_row_numbers(table: &Table, headers: &[Vec<String>]) -> Result<(), String> {
    let Some(header) = headers.last() else { return Ok(()) };
    let first_column = || table.values.iter().step_by(table.width);
    let counts_from = |start: u32| first_column().zip(start..).all(|(&value, row)| value == f64::from(row));
    let counts = first_column().len() > 2 && (counts_from(0) || counts_from(1));
    if counts || (header[0].is_empty() && first_column().all(|value| value.fract() == 0.0 && *value >= 0.0)) {
        return Err("the first column seems to number the rows; say which hold the coordinates with `columns`".into());
    }
    Ok(())
}

/// Many formats, such as XYZ, begin with the number of rows.
fn announced_count(cells: &[&str]) -> Option<usize> {
    if let [cell] = cells { cell.parse().ok() } else { None }
}

struct Layout {
    separator: Separator,
    /// For each column of a typical row up to its last number, whether it holds one.
    numeric: Vec<bool>,
}

impl Layout {
    fn detect(sample: &[&str], first_line: &str, selection: Selection) -> Self {
        // Titles and headers are in the first half.
        let rows = &sample[sample.len() / 2..];
        // Where a single column is expected, `0,5` is a half, unless a header names two columns.
        let names_two = first_line.contains(',') && number(first_line.trim()).is_none();
        if matches!(selection, Selection::Value(_)) && !names_two && rows.iter().all(|row| number(row.trim()).is_some())
        {
            return Self { separator: Separator::Tabs, numeric: vec![true] };
        }
        let separator = Separator::detect(rows);
        let pattern = |row: &&str| separator.cells(row).into_iter().map(resembles_number).collect();
        let patterns: Vec<Vec<bool>> = rows.iter().map(pattern).collect();
        // Each line votes with as many numbers as it has, so that faulty rows and footers do not win.
        let commonest = patterns.iter().max_by_key(|&pattern| {
            pattern.iter().filter(|&&numeric| numeric).count()
                * patterns.iter().filter(|&other| other == pattern).count()
        });
        let mut numeric = commonest.cloned().unwrap_or_default();
        // Spreadsheets pad rows with empty cells, and remarks at the end of a row may come and go.
        numeric.truncate(numeric.iter().rposition(|&is_number| is_number).map_or(0, |last| last + 1));
        Self { separator, numeric }
    }

    /// The cells of a line without its remark, unless the `#` is part of a label.
    fn cells<'a>(&self, line: &'a str) -> Vec<&'a str> {
        let cells = self.separator.cells(dialect::without_remark(line));
        if cells.len() >= self.numeric.len() {
            return cells;
        }
        let whole = self.separator.cells(line);
        let has_numbers = whole.iter().zip(&self.numeric).all(|(cell, &numeric)| !numeric || number(cell).is_some());
        if has_numbers && self.fits(&whole) { whole } else { cells }
    }

    /// Several tabs in a row may align the columns, or stand around an empty one.
    fn check_tabs(&self, line: &str, cells: &[&str], header: Option<&Vec<String>>) -> Result<(), String> {
        let pieces = || dialect::without_remark(line).trim_end().split('\t').map(|piece| piece.trim().is_empty());
        if self.separator != Separator::Tabs || !pieces().any(|is_empty| is_empty) {
            return Ok(());
        }
        let is_aligned = match header {
            Some(header) => header.len() == cells.len(),
            None => {
                let filled: Vec<_> = pieces().enumerate().filter(|(_, is_empty)| !is_empty).map(|(at, _)| at).collect();
                filled.windows(3).all(|at| at[1] - at[0] == at[2] - at[1]) && cells.len() == self.numeric.len()
            }
        };
        let problem = "a column between tabs is empty, so the others may be shifted; fill it in or remove it";
        if is_aligned { Ok(()) } else { Err(problem.into()) }
    }

    /// Whether a line is a row, even a faulty one, and not a title or a header.
    fn resembles_row(&self, cells: &[&str]) -> bool {
        let is_value = |cell: &str| number(cell).is_some() || is_missing(cell);
        let expected = self.numeric.iter().filter(|&&numeric| numeric).count();
        let found = cells.iter().zip(&self.numeric).filter(|&(cell, &numeric)| numeric && is_value(cell)).count();
        // Any title divides at spaces, so there it takes more numbers to make a row.
        let enough = if self.separator == Separator::Spaces { expected.div_ceil(2) } else { 1 };
        let is_filled = |cell: &&&str| !cell.is_empty();
        cells.iter().filter(is_filled).all(|cell| is_value(cell) || resembles_number(cell))
            || (cells.iter().all(|cell| is_placeholder(cell) || resembles_number(cell))
                && (cells.iter().any(|cell| is_value(cell))
                    || (expected > 1 && cells.len() == expected && cells.iter().all(|cell| cell.starts_with('*')))))
            || (found >= enough.max(1) && self.fits(cells))
            || (found > 1 && found == expected)
    }

    /// Whether a line has as many cells as the rows, apart from text at its end.
    fn fits(&self, cells: &[&str]) -> bool {
        let Some(surplus) = cells.get(self.numeric.len()..) else { return false };
        if self.separator == Separator::Spaces && cells.first().is_some_and(|first| number(first).is_none()) {
            return surplus.is_empty();
        }
        !surplus.iter().any(|cell| resembles_number(cell))
    }

    /// pandas names columns 0, 1, 2 by default, which is also a point.
    fn check_first_row(&self, cells: &[&str], sample: &[&str]) -> Result<(), String> {
        let names = cells.strip_prefix(&[""]).unwrap_or(cells);
        let counts_up = names.len() > 1 && names.iter().enumerate().all(|(index, name)| *name == index.to_string());
        if counts_up && sample.iter().any(|line| line.contains('.')) {
            return Err("this could be a header or a point; put # before a header, or write a point as 0.0, 1.0".into());
        }
        Ok(())
    }

    /// The lines before the rows, comments included, that could name the columns.
    fn headers(&self, text: &str, first_row: usize) -> Vec<Vec<String>> {
        let width = self.numeric.len();
        let names = |line: &str, separator: Separator| {
            let mut names: Vec<_> = separator.cells(line).into_iter().map(String::from).collect();
            // R and pandas leave the column of row numbers unnamed.
            if names.len() + 1 == width && width > 2 && separator == self.separator {
                names.insert(0, if line.starts_with('\t') { "" } else { "(row)" }.into());
            }
            let may_be_longer = separator == self.separator && separator != Separator::Spaces;
            (names.len() == width || (names.len() > width && may_be_longer)).then_some(names)
        };
        // numpy.savetxt writes a header as it is given, whatever separates the numbers.
        let separators = [self.separator, Separator::Comma, Separator::Spaces];
        let header = |(_, line): (usize, &str)| {
            let line = dialect::comment(line).unwrap_or(line);
            separators.iter().find_map(|&separator| names(line, separator))
        };
        dialect::lines(text).take(first_row - 1).filter_map(header).collect()
    }
}

struct RowReader<'a> {
    layout: &'a Layout,
    columns: Vec<usize>,
    marks: DecimalMarks,
    values: Vec<f64>,
}

impl RowReader<'_> {
    fn read(&mut self, line: usize, cells: &[&str]) -> Result<(), String> {
        if !self.layout.fits(cells) {
            let (expected, found) = (self.layout.numeric.len(), cells.len());
            return Err(format!(
                "the other rows have {expected} values, but this has {found}; put # before a line that is no row"
            ));
        }
        for &column in &self.columns {
            let cell = cells.get(column).copied().unwrap_or_default();
            let fault = |what: &str| format!("{:?} in column {} {what}", shortened(cell), column + 1);
            let value = match number(cell) {
                Some(value) if value.is_finite() => value,
                Some(_) => return Err(fault("is not finite")),
                None if resembles_number(cell) => {
                    return Err(fault("is not a plain number; leave out units, brackets and thousands separators"));
                }
                None => return Err(fault("is not a number")),
            };
            self.marks.note(line, cell).map_err(|problem| fault(&problem))?;
            self.values.push(value);
        }
        Ok(())
    }
}

/// What the numbers so far say about the meaning of points and commas.
#[derive(Default)]
struct DecimalMarks {
    /// The first mark, and its line.
    first: Option<(char, usize)>,
    some_are_whole: bool,
    some_cannot_be_thousands: bool,
}

impl DecimalMarks {
    fn note(&mut self, line: usize, cell: &str) -> Result<(), String> {
        let Some(mark) = cell.chars().find(|character| matches!(character, '.' | ',')) else {
            self.some_are_whole = true;
            return Ok(());
        };
        self.some_cannot_be_thousands = self.some_cannot_be_thousands || !dialect::may_group_thousands(cell);
        match *self.first.get_or_insert((mark, line)) {
            (first, _) if first == mark => Ok(()),
            (first, line) => Err(format!(
                "has {mark:?} where line {line} has {first:?}; write one decimal mark throughout, and no thousands separators"
            )),
        }
    }

    /// `1,234` beside `567` reads either way, unless the semicolons that go with decimal commas settle it.
    fn check(&self, separator: Separator) -> Result<(), Error> {
        let is_ambiguous = self.some_are_whole && !self.some_cannot_be_thousands && separator != Separator::Semicolon;
        match self.first.filter(|_| is_ambiguous) {
            None => Ok(()),
            Some((_, line)) => {
                let problem =
                    "a comma here could mark decimals or thousands; write decimal points, and no thousands separators";
                Err(Error::Line { line, problem: problem.into() })
            }
        }
    }
}

fn shortened(cell: &str) -> &str {
    &cell[..cell.floor_char_boundary(40)]
}
