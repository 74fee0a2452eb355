//! ESRI's ASCII raster: a header of keywords, and then the rows from north to south.

const KEYWORDS: [&str; 10] =
    ["ncols", "nrows", "xllcorner", "xllcenter", "yllcorner", "yllcenter", "cellsize", "dx", "dy", "nodata_value"];
/// The format's own default.
const NO_DATA: f64 = -9999.0;

/// What the header says. Pairs are x first.
pub struct Raster {
    /// The columns and the rows.
    pub cells: [usize; 2],
    /// The south-west corner.
    pub lower: [f64; 2],
    /// The size of a cell.
    pub spacing: [f64; 2],
    /// The value of a cell that has none.
    pub no_data: f64,
}

/// The lines that are not blank, with their numbers.
fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let all = text.lines().flat_map(|line| line.trim_end_matches('\r').split('\r'));
    (1..).zip(all).filter(|(_, line)| !line.trim().is_empty())
}

/// The keyword that a line starts with, and the rest of it.
fn entry(line: &str) -> Option<(&'static str, &str)> {
    let (word, rest) = line.trim().split_once(char::is_whitespace)?;
    Some((KEYWORDS.into_iter().find(|keyword| word.eq_ignore_ascii_case(keyword))?, rest.trim()))
}

fn number(line: usize, word: &str) -> Result<f64, String> {
    word.parse().map_err(|_| {
        let hint = if word.contains(',') { "; write decimal points, and spaces between the values" } else { "" };
        format!("line {line}: {:?} is not a number{hint}", &word[..word.floor_char_boundary(40)])
    })
}

impl Raster {
    /// Reads the header from the first bytes of a file, or gives nothing if they are no raster's.
    pub fn from_start(start: &[u8]) -> Option<Result<Self, String>> {
        let text = encoding_rs::UTF_8.decode(start).0;
        let mut entries = lines(&text).map_while(|(line, text)| Some((line, entry(text)?))).peekable();
        entries.peek()?;
        let entries = entries.map(|(line, (keyword, word))| Ok((keyword, number(line, word)?)));
        Some(entries.collect::<Result<Vec<_>, String>>().and_then(|entries| Self::from_entries(&entries)))
    }

    fn from_entries(entries: &[(&str, f64)]) -> Result<Self, String> {
        let get = |keyword: &str| entries.iter().find(|entry| entry.0 == keyword).map(|entry| entry.1);
        if let Some((twice, _)) = entries.iter().find(|one| entries.iter().filter(|other| other.0 == one.0).count() > 1)
        {
            return Err(format!("the raster's header has `{twice}` twice"));
        }
        let lacks = |keyword: &str| format!("the raster's header lacks `{keyword}`");
        let count = |keyword| match get(keyword).ok_or_else(|| lacks(keyword))? {
            count if count >= 1.0 && count.fract() == 0.0 => Ok(count as usize),
            count => Err(format!("the raster's `{keyword}` is {count}, which is no number of cells")),
        };
        let size = |own| get("cellsize").or(get(own)).ok_or_else(|| lacks("cellsize"));
        let edge = |corner, centre, size: f64| {
            get(corner).or(get(centre).map(|at| at - 0.5 * size)).ok_or_else(|| lacks(corner))
        };
        let (cells, spacing) = ([count("ncols")?, count("nrows")?], [size("dx")?, size("dy")?]);
        if !spacing.iter().all(|size| *size > 0.0) {
            return Err("the raster's cells must have a size above zero".into());
        }
        let lower = [edge("xllcorner", "xllcenter", spacing[0])?, edge("yllcorner", "yllcenter", spacing[1])?];
        Ok(Self { cells, lower, spacing, no_data: get("nodata_value").unwrap_or(NO_DATA) })
    }

    /// All values of the file that this is the header of, in its order.
    pub fn values(&self, bytes: &[u8]) -> Result<Vec<f64>, String> {
        let (text, [columns, rows]) = (encoding_rs::UTF_8.decode(bytes).0, self.cells);
        let (mut values, mut has_line_for_row) = (Vec::new(), None);
        for (line, text) in lines(&text).skip_while(|(_, text)| entry(text).is_some()) {
            let before = values.len();
            for word in text.split_whitespace() {
                values.push(number(line, word)?);
            }
            // The format lets rows wrap anywhere. Where they do not, a short line would shift all that follows.
            let found = values.len() - before;
            if *has_line_for_row.get_or_insert(found == columns) && found != columns {
                return Err(format!("line {line} has {found} values, but `ncols` is {columns}"));
            }
        }
        if Some(values.len()) != columns.checked_mul(rows) {
            return Err(format!("the raster has {} values, but its header says {columns} by {rows}", values.len()));
        }
        Ok(values)
    }
}
