//! From tokens to a syntax tree, by precedence climbing.

use super::lexer::{Slip, Span, Token, tokens};
use super::operations::{Binary, Unary};

/// Longest expression, in bytes.
const MAX_LENGTH: usize = 65_536;
/// Deepest nesting of brackets, calls and operators of different precedence.
const MAX_DEPTH: usize = 128;

#[derive(Debug)]
pub(super) struct Tree {
    pub kind: Kind,
    pub span: Span,
}

#[derive(Debug)]
pub(super) enum Kind {
    Number(f64),
    Name(String),
    Call(Call),
    Prefix(Unary, Box<Tree>),
    /// Operators of one precedence, applied from the left. It is flat, so a long sum is not a deep tree.
    Chain(Box<Tree>, Vec<(Binary, Tree)>),
    Vector(Vec<Tree>),
    Component(Box<Tree>, usize),
}

#[derive(Debug)]
pub(super) struct Call {
    pub name: String,
    pub name_span: Span,
    pub arguments: Vec<Tree>,
}

impl Tree {
    /// Visits this tree and all below it, from left to right.
    pub fn visit<'a>(&'a self, visitor: &mut impl FnMut(&'a Tree)) {
        visitor(self);
        match &self.kind {
            Kind::Number(_) | Kind::Name(_) => {}
            Kind::Prefix(_, inner) | Kind::Component(inner, _) => inner.visit(visitor),
            Kind::Call(Call { arguments: items, .. }) | Kind::Vector(items) => {
                items.iter().for_each(|item| item.visit(visitor));
            }
            Kind::Chain(first, rest) => {
                first.visit(visitor);
                rest.iter().for_each(|(_, operand)| operand.visit(visitor));
            }
        }
    }
}

/// How tightly operators bind, loosest first.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Level {
    Or,
    And,
    Not,
    Comparison,
    Sum,
    Product,
    Sign,
    Power,
}

/// The operator, its own level, and the loosest level in its right operand.
fn infix(token: Token<'_>) -> Option<(Binary, Level, Level)> {
    let Token::Symbol(symbol) = token else { return None };
    let comparison = |operator| (operator, Level::Comparison, Level::Sum);
    Some(match symbol {
        "or" => (Binary::Or, Level::Or, Level::And),
        "and" => (Binary::And, Level::And, Level::Not),
        "<" => comparison(Binary::Less),
        "<=" => comparison(Binary::LessOrEqual),
        ">" => comparison(Binary::Greater),
        ">=" => comparison(Binary::GreaterOrEqual),
        "==" => comparison(Binary::Equal),
        "!=" => comparison(Binary::NotEqual),
        "+" => (Binary::Add, Level::Sum, Level::Product),
        "-" => (Binary::Subtract, Level::Sum, Level::Product),
        "*" => (Binary::Multiply, Level::Product, Level::Sign),
        "/" => (Binary::Divide, Level::Product, Level::Sign),
        "^" => (Binary::Power, Level::Power, Level::Sign),
        _ => return None,
    })
}

pub(super) fn parse(text: &str) -> Result<Tree, Slip> {
    if text.len() > MAX_LENGTH {
        return Err(Slip::new(0..1, format!("this expression is longer than the limit of {MAX_LENGTH} bytes"))
            .help("split it into parts in [define]"));
    }
    let mut parser = Parser { tokens: tokens(text)?, position: 0, depth: 0 };
    let tree = parser.expression(Level::Or)?;
    if parser.token() == Token::End { Ok(tree) } else { Err(parser.unexpected_after_value()) }
}

struct Parser<'a> {
    tokens: Vec<(Token<'a>, Span)>,
    position: usize,
    depth: usize,
}

impl<'a> Parser<'a> {
    fn token(&self) -> Token<'a> {
        self.tokens[self.position].0
    }

    fn span(&self) -> Span {
        self.tokens[self.position].1.clone()
    }

    fn accept(&mut self, symbol: &'static str) -> bool {
        let found = self.token() == Token::Symbol(symbol);
        self.position += usize::from(found);
        found
    }

    /// A tree that spans from `start` to the last token taken.
    fn tree_from(&self, start: usize, kind: Kind) -> Tree {
        Tree { kind, span: start..self.tokens[self.position - 1].1.end }
    }

    fn expression(&mut self, loosest: Level) -> Result<Tree, Slip> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err(Slip::new(self.span(), format!("this expression nests deeper than the limit of {MAX_DEPTH}"))
                .help("split it into parts in [define]"));
        }
        let start = self.span().start;
        let mut tree = self.prefixed()?;
        while let Some((_, level, _)) = infix(self.token()).filter(|&(_, level, _)| level >= loosest) {
            let mut rest = Vec::new();
            while let Some((operator, _, right)) = infix(self.token()).filter(|&(_, next, _)| next == level) {
                self.position += 1;
                rest.push((operator, self.expression(right)?));
            }
            tree = self.tree_from(start, Kind::Chain(Box::new(tree), rest));
        }
        self.depth -= 1;
        Ok(tree)
    }

    fn prefixed(&mut self) -> Result<Tree, Slip> {
        let start = self.span().start;
        while self.accept("+") {}
        for (symbol, operator, level) in [("-", Unary::Negate, Level::Sign), ("not", Unary::Not, Level::Not)] {
            if self.accept(symbol) {
                let operand = self.expression(level)?;
                return Ok(self.tree_from(start, Kind::Prefix(operator, Box::new(operand))));
            }
        }
        let value = self.value()?;
        if !self.accept(".") {
            return Ok(value);
        }
        let axis = super::AXES.into_iter().position(|axis| self.token() == Token::Name(axis));
        let axis = axis.ok_or_else(|| Slip::new(self.span(), "a vector's components are .x, .y and .z"))?;
        self.position += 1;
        Ok(self.tree_from(start, Kind::Component(Box::new(value), axis)))
    }

    fn value(&mut self) -> Result<Tree, Slip> {
        let (token, span) = (self.token(), self.span());
        self.position += usize::from(token != Token::End);
        let kind = match token {
            Token::Number(number) => Kind::Number(number),
            Token::Name(name) if self.accept("(") => {
                Kind::Call(Call { name: name.to_owned(), name_span: span.clone(), arguments: self.list(")")? })
            }
            Token::Name(name) => Kind::Name(name.to_owned()),
            Token::Symbol("[") => Kind::Vector(self.list("]")?),
            Token::Symbol("(") => {
                let inner = self.expression(Level::Or)?;
                return self.close(")", span).map(|()| inner);
            }
            Token::Symbol(symbol) => return Err(Slip::new(span, format!("expected a value, but found `{symbol}`"))),
            Token::End if self.position == 0 => return Err(Slip::new(span, "the expression is empty")),
            Token::End => return Err(Slip::new(span, "the expression ends where a value should follow")),
        };
        Ok(self.tree_from(span.start, kind))
    }

    /// The items after an opening bracket.
    fn list(&mut self, closing: &'static str) -> Result<Vec<Tree>, Slip> {
        let opening = self.tokens[self.position - 1].1.clone();
        let mut items = Vec::new();
        while self.token() != Token::Symbol(closing) && (items.is_empty() || self.accept(",")) {
            items.push(self.expression(Level::Or)?);
        }
        self.close(closing, opening).map(|()| items)
    }

    fn close(&mut self, closing: &'static str, opening: Span) -> Result<(), Slip> {
        match self.token() {
            _ if self.accept(closing) => Ok(()),
            Token::End => Err(Slip::new(opening, format!("this bracket is never closed: a `{closing}` is missing"))),
            _ => Err(self.unexpected_after_value()),
        }
    }

    fn unexpected_after_value(&self) -> Slip {
        let slip = |cause: &str| Slip::new(self.span(), cause);
        let is_number = |position: usize| matches!(self.tokens.get(position), Some((Token::Number(_), _)));
        match self.token() {
            Token::Symbol(",") if is_number(self.position - 1) && is_number(self.position + 1) => {
                slip("this looks like a decimal comma").help("write 0.5, not 0,5")
            }
            Token::Symbol(",") => slip("a comma belongs between the arguments of a function, or in a vector [a, b]"),
            Token::Symbol(")" | "]") => slip("this bracket closes nothing that is open"),
            Token::Symbol("[") => {
                slip("an operator is missing here").help("a vector's components are v.x, v.y and v.z")
            }
            _ => slip("an operator is missing here").help("a product needs its *, as in 2*x"),
        }
    }
}
