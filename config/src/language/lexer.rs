//! Splitting an expression into tokens.

use std::ops::Range;

/// Bytes of the expression's text.
pub(super) type Span = Range<usize>;

/// A mistake in the text of one expression.
#[derive(Debug)]
pub(super) struct Slip {
    pub span: Span,
    pub cause: String,
    pub remedy: Option<&'static str>,
}

impl Slip {
    pub fn new(span: Span, cause: impl Into<String>) -> Self {
        Self { span, cause: cause.into(), remedy: None }
    }

    pub fn help(self, remedy: &'static str) -> Self {
        Self { remedy: Some(remedy), ..self }
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Token<'a> {
    Number(f64),
    Name(&'a str),
    Symbol(&'static str),
    End,
}

const KEYWORDS: [&str; 3] = ["and", "or", "not"];
/// Longer symbols stand before their prefixes.
const SYMBOLS: [&str; 18] =
    ["**", "<=", ">=", "==", "!=", "<", ">", "+", "-", "*", "/", "^", "(", ")", "[", "]", ",", "."];

fn starts_name(c: char) -> bool {
    c.is_alphabetic() || c == '_'
}

/// Letters, digits, subscripts and accents; but not superscripts, since `x²` is meant as a power.
pub(crate) fn continues_name(c: char) -> bool {
    starts_name(c) || matches!(c, '0'..='9' | '₀'..='₉' | '\u{300}'..='\u{36f}')
}

/// Whether an expression can refer to something by this name.
pub fn is_identifier(name: &str) -> bool {
    name.starts_with(starts_name) && name.chars().all(continues_name) && !KEYWORDS.contains(&name)
}

/// Whether two texts are one expression, spaced differently.
pub(crate) fn same_tokens(a: &str, b: &str) -> bool {
    let (Ok(a), Ok(b)) = (tokens(a), tokens(b)) else { return false };
    a.iter().map(|(token, _)| token).eq(b.iter().map(|(token, _)| token))
}

/// The tokens of `text`, of which the last is [`Token::End`].
pub(super) fn tokens(text: &str) -> Result<Vec<(Token<'_>, Span)>, Slip> {
    let mut tokens = Vec::new();
    let mut rest = text.trim_start();
    while !rest.is_empty() {
        let start = text.len() - rest.len();
        let (token, length) = first_token(rest, start)?;
        tokens.push((token, start..start + length));
        rest = rest[length..].trim_start();
    }
    let end = text.trim_end().len();
    tokens.push((Token::End, end..end));
    Ok(tokens)
}

fn first_token(text: &str, start: usize) -> Result<(Token<'_>, usize), Slip> {
    if text.strip_prefix('.').unwrap_or(text).starts_with(|c: char| c.is_ascii_digit()) {
        let length = number_length(text);
        return match text[..length].replace('_', "").parse::<f64>() {
            Ok(number) if number.is_finite() => Ok((Token::Number(number), length)),
            Ok(_) => Err(Slip::new(start..start + length, "this number is too large")),
            Err(_) => Err(Slip::new(start..start + length, "this is not a number")),
        };
    }
    if text.starts_with(starts_name) {
        let name = &text[..text.find(|c| !continues_name(c)).unwrap_or(text.len())];
        let keyword = KEYWORDS.into_iter().find(|keyword| *keyword == name);
        return Ok((keyword.map_or(Token::Name(name), Token::Symbol), name.len()));
    }
    if text.starts_with('−') {
        return Ok((Token::Symbol("-"), '−'.len_utf8()));
    }
    match SYMBOLS.into_iter().find(|symbol| text.starts_with(symbol)) {
        Some("**") => Ok((Token::Symbol("^"), 2)),
        Some(symbol) => Ok((Token::Symbol(symbol), symbol.len())),
        None => Err(stray_character(text.chars().next().unwrap_or_default(), start)),
    }
}

fn number_length(text: &str) -> usize {
    let digits_end = |from: usize| {
        from + text[from..].find(|c: char| !matches!(c, '0'..='9' | '.' | '_')).unwrap_or(text.len() - from)
    };
    let mantissa = digits_end(0);
    let exponent = text[mantissa..].strip_prefix(['e', 'E']).map(|rest| rest.strip_prefix(['+', '-']).unwrap_or(rest));
    match exponent {
        Some(digits) if digits.starts_with(|c: char| c.is_ascii_digit()) => digits_end(text.len() - digits.len()),
        _ => mantissa,
    }
}

fn stray_character(c: char, start: usize) -> Slip {
    let remedy = match c {
        '=' => Some("compare with ==; give names to things in [define]"),
        '&' | '|' | '!' | '~' => Some("write `and`, `or` and `not`; for a magnitude, abs(a) or norm(v)"),
        '%' => Some("write mod(a, b)"),
        '?' | ':' => Some("write if(condition, a, b)"),
        '×' | '·' | '⋅' => Some("multiply with *, and two vectors with dot(a, b)"),
        '²' | '³' | '⁴' => Some("write a power as x^2"),
        '–' | '—' => Some("write a minus sign as -"),
        '∇' | '∂' => Some("write grad(u), div(v), laplace(u) or d_dx(u)"),
        '{' | '}' => Some("group with ( and )"),
        _ => None,
    };
    Slip { span: start..start + c.len_utf8(), cause: format!("an expression cannot hold {c:?}"), remedy }
}
