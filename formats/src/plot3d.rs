//! A formatted Plot3D grid of one block: perhaps the number of blocks, then the numbers of points, and then all values
//! of x, of y and of z, each with the first index running fastest.

/// What the header says.
pub struct Plot3d {
    /// The points along each of its two or three indices. It has as many coordinates.
    pub points: Vec<usize>,
    /// The words of the header.
    words: usize,
}

/// The words of a line, as Fortran's list-directed input separates them.
fn words(line: &str) -> impl Iterator<Item = &str> {
    line.split(|c: char| c.is_whitespace() || c == ',').filter(|word| !word.is_empty())
}

/// The lines that are not blank, with their numbers.
fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let all = text.lines().flat_map(|line| line.trim_end_matches('\r').split('\r'));
    (1..).zip(all).filter(|(_, line)| words(line).next().is_some())
}

fn counts(line: &str) -> Option<Vec<usize>> {
    words(line).map(|word| word.parse().ok().filter(|&count| count > 0)).collect()
}

/// A number and how often it stands, from Fortran's `1.5D0` or `3*1.5`.
fn repeated(word: &str) -> Option<(usize, f64)> {
    let (count, number) = word.split_once('*').unwrap_or(("1", word));
    let number = number.parse().or_else(|_| number.replace(['D', 'd'], "e").parse());
    Some((count.parse().ok()?, number.ok().filter(|number: &f64| number.is_finite())?))
}

impl Plot3d {
    /// Reads the header from the first bytes of a file, or gives nothing if they are no Plot3D grid's.
    pub fn from_start(start: &[u8]) -> Option<Result<Self, String>> {
        // The first word of a binary one is the length of a record, or the number of blocks.
        let marks = [1_u32, 4, 8, 12].into_iter().flat_map(|word| [word.to_le_bytes(), word.to_be_bytes()]);
        if marks.into_iter().any(|mark| start.starts_with(&mark)) {
            return Some(Err("it seems to be unformatted Plot3D; export it as formatted (ASCII)".into()));
        }
        let text = encoding_rs::UTF_8.decode(start).0;
        let mut lines = lines(&text).map(|(_, line)| counts(line));
        let first = lines.next()??;
        let (points, has_blocks) = match first[..] {
            [1] => (lines.next().flatten().unwrap_or_default(), true),
            [_, _] | [_, _, _] => (first, false),
            [1, ..] => (first[1..].to_vec(), true),
            _ => {
                let cause = format!("it has {} blocks, and sim reads a Plot3D grid of one block only", first[0]);
                return Some(Err(cause + "; merge them, or export one"));
            }
        };
        Some(match points.len() {
            2 | 3 => Ok(Self { words: points.len() + usize::from(has_blocks), points }),
            _ => Err("the Plot3D header needs the two or three numbers of points on one line".into()),
        })
    }

    /// A list for each coordinate, from the file that this is the header of.
    pub fn coordinates(&self, bytes: &[u8]) -> Result<Vec<Vec<f64>>, String> {
        let (text, axes) = (encoding_rs::UTF_8.decode(bytes).0, self.points.len());
        let points = self.points.iter().fold(1, |product: usize, &count| product.saturating_mul(count));
        let mismatch = |found: &str| format!("it has {found} values, but {:?} points have {axes} each", self.points);
        let mut values = Vec::new();
        for (line, word) in
            lines(&text).flat_map(|(line, text)| words(text).map(move |word| (line, word))).skip(self.words)
        {
            let shown = &word[..word.floor_char_boundary(40)];
            let (count, value) =
                repeated(word).ok_or_else(|| format!("line {line}: {shown:?} is not a finite number"))?;
            if count > points.saturating_mul(axes + 1) - values.len() {
                return Err(mismatch("too many"));
            }
            values.extend(std::iter::repeat_n(value, count));
        }
        match values.get(points.saturating_mul(axes)..) {
            Some(blanking) if blanking.len() == points && blanking.iter().any(|&mark| mark != 1.0) => {
                Err("some of its points are blanked (IBLANK is not 1), as in an overset grid".into())
            }
            Some(blanking) if blanking.is_empty() || blanking.len() == points => {
                Ok(values.chunks(points).take(axes).map(<[f64]>::to_vec).collect())
            }
            _ => Err(mismatch(&values.len().to_string())),
        }
    }
}
