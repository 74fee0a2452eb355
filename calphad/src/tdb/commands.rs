//! Cuts text into commands, and finds those that a missing `!` would hide.

/// The commands that are read.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Keyword {
    Element,
    Species,
    Function,
    Phase,
    Constituent,
    Parameter,
    TypeDefinition,
    AddConstituent,
    /// Free text, such as references.
    Prose,
    Unknown,
}

const KEYWORDS: [(&str, Keyword); 13] = [
    ("PARAMETER", Keyword::Parameter),
    ("FUNCTION", Keyword::Function),
    ("ELEMENT", Keyword::Element),
    ("SPECIES", Keyword::Species),
    ("PHASE", Keyword::Phase),
    ("CONSTITUENT", Keyword::Constituent),
    ("TYPE_DEFINITION", Keyword::TypeDefinition),
    ("ADD_REFERENCES", Keyword::Prose),
    ("ADD_CONSTITUENT", Keyword::AddConstituent),
    ("LIST_OF_REFERENCES", Keyword::Prose),
    ("DATABASE_INFORMATION", Keyword::Prose),
    ("REFERENCE_FILE", Keyword::Prose),
    ("VERSION_DATE", Keyword::Prose),
];

/// Whether `word` shortens `full` part by part, as `A_P_D` does `AMEND_PHASE_DESCRIPTION`.
pub fn abbreviates(word: &str, full: &str) -> bool {
    let mut parts = full.split('_');
    word.len() >= 2
        && word.as_bytes().first() == full.as_bytes().first()
        && word.split(['_', '-']).all(|part| parts.next().is_some_and(|whole| whole.starts_with(part)))
}

/// The first word, and the rest without its leading space.
pub fn first_word(text: &str) -> (&str, &str) {
    let text = text.trim_ascii_start();
    let (word, rest) = text.split_at(text.bytes().position(|b| b.is_ascii_whitespace()).unwrap_or(text.len()));
    (word, rest.trim_ascii_start())
}

/// A finite number.
pub fn number(word: &str) -> Option<f64> {
    word.parse().ok().filter(|value: &f64| value.is_finite())
}

fn keyword(word: &str) -> Keyword {
    KEYWORDS.iter().find(|(full, _)| abbreviates(word, full)).map_or(Keyword::Unknown, |&(_, keyword)| keyword)
}

/// How a command came to its end.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ending {
    Mark,
    NextCommand,
    EndOfFile,
}

pub struct Command<'a> {
    pub line: usize,
    pub keyword: Keyword,
    /// The keyword as it was typed.
    pub word: &'a str,
    pub body: &'a str,
    pub ending: Ending,
    /// It stands inside free text, so it may be a sentence that only looks like a command.
    pub in_prose: bool,
}

/// Text in upper case and without comments, with plain spaces and its lines in place.
pub struct Cleaned {
    text: String,
    /// The lines on which a command or a piece of one follows a `!`, and so counts as a comment.
    pub dropped: Vec<usize>,
}

impl Cleaned {
    pub fn new(text: &str) -> Self {
        let mut cleaned = Self { text: String::with_capacity(text.len()), dropped: Vec::new() };
        for (index, line) in text.replace("\r\n", "\n").split(['\n', '\r']).enumerate() {
            let line = line.split('$').next().unwrap_or_default();
            let (kept, after) = line.split_at(line.find('!').map_or(line.len(), |mark| mark + 1));
            let blank = |c: char| c.is_whitespace() || c.is_control() || c == '\u{feff}';
            cleaned.text.extend(kept.chars().map(|c| if blank(c) { ' ' } else { c.to_ascii_uppercase() }));
            cleaned.text.push('\n');
            if begins_command(&after.to_ascii_uppercase()) || after.contains(';') {
                cleaned.dropped.push(index + 1);
            }
        }
        cleaned
    }

    pub fn commands(&self) -> Vec<Command<'_>> {
        let mut commands = Vec::new();
        let mut line = 1;
        let mut advance = |over: &str| {
            line += over.bytes().filter(|&b| b == b'\n').count();
            line
        };
        for piece in self.text.split_inclusive('!') {
            let (piece, last) = piece.strip_suffix('!').map_or((piece, Ending::EndOfFile), |p| (p, Ending::Mark));
            let mut rest = piece.trim_ascii_start();
            let mut start = advance(&piece[..piece.len() - rest.len()]);
            let mut in_prose = false;
            while !rest.is_empty() {
                let (text, next) = rest.split_at(next_command(rest));
                let (word, body) = first_word(text);
                let (keyword, ending) = (keyword(word), if next.is_empty() { last } else { Ending::NextCommand });
                commands.push(Command { line: start, keyword, word, body: body.trim_ascii_end(), ending, in_prose });
                in_prose |= keyword == Keyword::Prose;
                (rest, start) = (next, advance(text));
            }
        }
        commands
    }
}

/// Where a second command begins within `text`, or its length.
fn next_command(text: &str) -> usize {
    // The second word is a name, which may well look like a keyword.
    let (word, mut rest) = first_word(text);
    if !matches!(keyword(word), Keyword::Unknown | Keyword::Prose) {
        rest = first_word(rest).1;
    }
    while !rest.is_empty() && !begins_command(rest) {
        rest = first_word(rest).1;
    }
    text.len() - rest.len()
}

/// Whether `text` begins with a keyword and goes on as that command does.
fn begins_command(text: &str) -> bool {
    let (word, body) = first_word(text);
    let keyword = keyword(word);
    if keyword == Keyword::Unknown || (word.len() < 3 && keyword != Keyword::Parameter) {
        return false;
    }
    let (name, rest) = first_word(body);
    let (second, rest) = first_word(rest);
    let (third, _) = first_word(rest);
    match keyword {
        Keyword::Parameter => looks_like_parameter(body),
        Keyword::Function => {
            name.ends_with(',') || second.starts_with(|c: char| c.is_ascii_digit() || ",+-".contains(c))
        }
        Keyword::Element | Keyword::Phase => number(third).is_some(),
        Keyword::Species => !second.is_empty() && (third.is_empty() || third == "!"),
        Keyword::Constituent | Keyword::AddConstituent => name.contains(':') || second.starts_with(':'),
        Keyword::TypeDefinition => name.len() == 1,
        Keyword::Prose => word.contains(['_', '-']),
        Keyword::Unknown => false,
    }
}

/// Whether some word of `text` begins like a parameter.
pub fn holds_parameter(text: &str) -> bool {
    let mut rests =
        std::iter::successors(Some(text), |rest| Some(first_word(rest).1)).take_while(|rest| !rest.is_empty());
    rests.any(looks_like_parameter)
}

/// Whether `body` begins like `G(LIQUID,`.
fn looks_like_parameter(body: &str) -> bool {
    let is_name = |c: char| c.is_ascii_alphanumeric() || "_-:&".contains(c);
    let inside = body.trim_start_matches(|c: char| c.is_ascii_alphanumeric()).trim_ascii_start().strip_prefix('(');
    inside
        .is_some_and(|inside| inside.trim_ascii_start().trim_start_matches(is_name).trim_ascii_start().starts_with(','))
}
