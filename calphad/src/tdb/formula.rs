//! Formulas in T, read into postfix form and evaluated with their derivative.

use super::functions::Names;
use crate::error::excerpt;

const PRESSURE: f64 = 101_325.0;
const MAX_DEPTH: usize = 100;

/// A value and its derivative with respect to T.
#[derive(Clone, Copy, Debug, Default)]
pub struct Sloped {
    pub value: f64,
    pub slope: f64,
}

#[derive(Clone, Copy, Debug)]
enum Op {
    Number(f64),
    Temperature,
    Function(usize),
    Negate,
    Ln,
    Exp,
    Add,
    Subtract,
    Multiply,
    Divide,
    Power,
}

#[derive(Clone, Debug)]
pub struct Formula(Vec<Op>);

impl Formula {
    pub fn parse(text: &str, names: &mut Names) -> Result<Self, String> {
        let mut parser = Parser { rest: text.trim_ascii(), names, ops: Vec::new(), depth: 0 };
        parser.sum()?;
        if parser.rest.is_empty() { Ok(Self(parser.ops)) } else { Err(parser.expected("an operator or `;`")) }
    }

    pub fn functions(&self) -> impl Iterator<Item = usize> {
        self.0.iter().filter_map(|op| if let Op::Function(id) = op { Some(*id) } else { None })
    }

    pub fn renumber(&mut self, new: &impl Fn(usize) -> usize) {
        for op in &mut self.0 {
            if let Op::Function(id) = op {
                *id = new(*id);
            }
        }
    }

    pub fn evaluate(&self, temperature: f64, functions: &[Sloped], stack: &mut Vec<Sloped>) -> Sloped {
        for &op in &self.0 {
            let mut pop = || stack.pop().map(|top| (top.value, top.slope)).expect("the parser emits operands first");
            let (value, slope) = match op {
                Op::Number(value) => (value, 0.0),
                Op::Temperature => (temperature, 1.0),
                Op::Function(id) => (functions[id].value, functions[id].slope),
                Op::Negate | Op::Ln | Op::Exp => unary(op, pop()),
                _ => {
                    let right = pop();
                    binary(op, pop(), right)
                }
            };
            stack.push(Sloped { value, slope });
        }
        stack.pop().expect("no formula is empty")
    }
}

fn unary(op: Op, (a, da): (f64, f64)) -> (f64, f64) {
    match op {
        Op::Ln => (libm::log(a), da / a),
        Op::Exp => (libm::exp(a), libm::exp(a) * da),
        _ => (-a, -da),
    }
}

fn binary(op: Op, (a, da): (f64, f64), (b, db): (f64, f64)) -> (f64, f64) {
    match op {
        Op::Add => (a + b, da + db),
        Op::Subtract => (a - b, da - db),
        Op::Multiply => (a * b, da * b + a * db),
        Op::Divide => (a / b, (da - a / b * db) / b),
        _ => {
            let power = libm::pow(a, b);
            // A constant exponent allows a base that has no logarithm.
            let from_exponent = if db == 0.0 { 0.0 } else { power * libm::log(a) * db };
            let from_base = if a == 0.0 { da * f64::from(b == 1.0) } else { power * b * da / a };
            (power, from_base + from_exponent)
        }
    }
}

struct Parser<'a> {
    rest: &'a str,
    names: &'a mut Names,
    ops: Vec<Op>,
    depth: usize,
}

type Parsed = Result<(), String>;

impl<'a> Parser<'a> {
    fn expected(&self, what: &str) -> String {
        match self.rest {
            "" => format!("expected {what} at the end of the formula"),
            rest => format!("expected {what} before {}", excerpt(rest)),
        }
    }

    fn take(&mut self, length: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(length);
        self.rest = rest.trim_ascii_start();
        taken
    }

    fn eat(&mut self, token: &str) -> bool {
        self.rest.starts_with(token) && !self.take(token.len()).is_empty()
    }

    fn chain(&mut self, operand: fn(&mut Self) -> Parsed, operators: [(&str, Op); 2]) -> Parsed {
        operand(self)?;
        while let Some(&(_, op)) = operators.iter().find(|(token, _)| self.eat(token)) {
            operand(self)?;
            self.ops.push(op);
        }
        Ok(())
    }

    fn sum(&mut self) -> Parsed {
        self.chain(Self::product, [("+", Op::Add), ("-", Op::Subtract)])
    }

    fn product(&mut self) -> Parsed {
        self.chain(Self::factor, [("*", Op::Multiply), ("/", Op::Divide)])
    }

    fn factor(&mut self) -> Parsed {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err(format!("the formula nests more than {MAX_DEPTH} deep"));
        }
        if self.eat("+") {
            self.factor()?;
        } else if self.eat("-") {
            self.factor()?;
            self.ops.push(Op::Negate);
        } else {
            self.operand()?;
            if self.eat("**") {
                self.factor()?;
                self.ops.push(Op::Power);
            }
        }
        self.depth -= 1;
        Ok(())
    }

    fn rest_of_bracket(&mut self) -> Parsed {
        self.sum()?;
        if self.eat(")") { Ok(()) } else { Err(self.expected("`)`")) }
    }

    fn operand(&mut self) -> Parsed {
        if self.eat("(") {
            return self.rest_of_bracket();
        }
        let op = if self.rest.starts_with(|c: char| c.is_ascii_digit() || c == '.') {
            let digits = self.take(number_length(self.rest));
            Op::Number(super::commands::number(digits).ok_or_else(|| format!("{} is no number", excerpt(digits)))?)
        } else if self.rest.starts_with(|c: char| c.is_ascii_alphabetic()) {
            let name = self.take(self.rest.bytes().take_while(|&b| b.is_ascii_alphanumeric() || b == b'_').count());
            self.eat("#");
            self.named(name)?
        } else {
            return Err(self.expected("a number, a name or `(`"));
        };
        self.ops.push(op);
        Ok(())
    }

    fn named(&mut self, name: &str) -> Result<Op, String> {
        Ok(match (name, self.eat("(")) {
            ("LN" | "LOG", true) => self.rest_of_bracket().map(|()| Op::Ln)?,
            ("EXP", true) => self.rest_of_bracket().map(|()| Op::Exp)?,
            (_, true) => return Err(format!("{} takes no argument: only LN, LOG and EXP do", excerpt(name))),
            ("T", _) => Op::Temperature,
            ("P", _) => Op::Number(PRESSURE),
            ("R", _) => Op::Number(crate::R),
            _ => Op::Function(self.names.id(name)),
        })
    }
}

/// The length of the unsigned number that `text` begins with.
pub fn number_length(text: &str) -> usize {
    let bytes = text.as_bytes();
    let mantissa = bytes.iter().take_while(|&&b| b.is_ascii_digit() || b == b'.').count();
    let marker = match bytes[mantissa..] {
        [b'E', b'+' | b'-', ..] if mantissa > 0 => 2,
        [b'E', ..] if mantissa > 0 => 1,
        _ => return mantissa,
    };
    mantissa + marker + bytes[mantissa + marker..].iter().take_while(|b| b.is_ascii_digit()).count()
}
