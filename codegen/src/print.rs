//! The one printer for C, CUDA C and OpenCL C.
//!
//! It writes operators, and calls such as `fma_f64` or `min_vf32` that each dialect's prelude defines. Every
//! identifier is generated.

use rustc_hash::FxHashMap;
use sim_core::backend::{Fold, fault_key, row};
use sim_core::expr::{Op, Type};
use sim_core::{Expr, Grid, Layout, Math, Offset, Table};

use crate::order::{Statement, side_values};

/// The scalar operations, in the words of whichever dialect comes before it.
pub(crate) const SCALAR_PRELUDE: &str = include_str!("dialects/scalar.h");

/// Writes one line of source. A line that opens or closes a brace changes the indentation.
macro_rules! emit {
    ($printer:expr, $($text:tt)*) => {{
        let text = format!($($text)*);
        $printer.line(&text)
    }};
}
pub(crate) use emit;

/// Gives the text of an index, a load or a read of a stage.
pub(crate) type Leaves<'a> = &'a dyn Fn(Expr) -> String;

pub(crate) struct Printer {
    text: String,
    depth: usize,
    /// Whether values that vary along x are vectors. The mask `active` then tells which lanes are cells.
    vectors: bool,
    math: Math,
    /// The kernel's tables, which the code around the statements calls `t0`, `t1` and so on.
    tables: Vec<Table>,
    names: FxHashMap<Expr, String>,
    variables: usize,
}

pub(crate) fn type_name(ty: Type) -> &'static str {
    match ty {
        Type::F32 => "f32",
        Type::F64 => "f64",
        Type::U32 => "u32",
        Type::U64 => "u64",
        Type::Mask => "mask",
    }
}

pub(crate) fn fold_name(fold: Fold) -> &'static str {
    if fold == Fold::Add { "add" } else { "max" }
}

/// How far a component of the cell `offset` away lies from the first component of the current cell.
pub(crate) fn distance(layout: &Layout, component: usize, offset: Offset) -> i64 {
    (component * layout.component_stride()) as i64 + layout.distance(offset.map(i64::from))
}

/// The global index, as an f64, of the cell whose index within the part is `local`.
pub(crate) fn global_index(axis: usize, local: &str, offset: i32) -> String {
    format!("(from_bits_f64(row[{}]) + (f64)({local} + {offset}))", row::ORIGIN + axis)
}

/// The key of a failure of check 0 in the cell `x, y, z` of the part.
pub(crate) fn fault_key(grid: &Grid) -> String {
    let [nx, ny, _] = grid.cells();
    format!("row[{}] + (((u64)x + {nx} * ((u64)y + {ny} * (u64)z)) << {})", row::FAULT_BASE, fault_key::CHECK_BITS)
}

fn constant(node: Expr, bits: u64) -> String {
    match (node.ty(), node.as_constant()) {
        (Type::F32, Some(value)) if value.is_finite() => format!("({:e}f)", value as f32),
        (Type::F64, Some(value)) if value.is_finite() => format!("({value:e})"),
        (Type::F32, _) => format!("from_bits_f32({bits:#x}u)"),
        (Type::F64, _) => format!("from_bits_f64({bits:#x}ul)"),
        (Type::U32, _) => format!("{bits:#x}u"),
        (Type::U64, _) => format!("(u64){bits:#x}ul"),
        (Type::Mask, _) => format!("(mask){bits}"),
    }
}

impl Printer {
    pub fn new(vectors: bool, math: Math, tables: &[Table]) -> Self {
        let (text, names) = Default::default();
        Self { text, depth: 0, vectors, math, tables: tables.to_vec(), names, variables: 0 }
    }

    pub fn finish(self) -> String {
        self.text
    }

    pub fn line(&mut self, line: &str) {
        self.depth -= usize::from(line.starts_with('}'));
        self.text.extend(std::iter::repeat_n("  ", self.depth).chain([line, "\n"]));
        self.depth += usize::from(line.ends_with('{'));
    }

    /// Starts a fresh set of names for the nodes, and returns the one in use.
    pub fn exchange_names(&mut self, names: FxHashMap<Expr, String>) -> FxHashMap<Expr, String> {
        std::mem::replace(&mut self.names, names)
    }

    pub fn statements(&mut self, statements: &[Statement], leaves: Leaves<'_>) {
        for statement in statements {
            match statement {
                Statement::Value(node) => {
                    let value = self.expression(*node, leaves);
                    let name = self.declare(*node);
                    emit!(self, "const {} {name} = {value};", self.type_of(*node));
                }
                Statement::Forget => emit!(self, "FORGET_LOADS;"),
                Statement::Guard { condition, results, sides } => self.guard(*condition, results, sides, leaves),
            }
        }
    }

    /// The name or literal of a value that has been computed.
    pub fn value(&self, node: Expr) -> String {
        match node.op() {
            Op::Constant(bits) => constant(node, bits),
            Op::Neg => format!("(-{})", self.value(node.operands()[0])),
            _ => self.names[&node].clone(),
        }
    }

    /// As [`Printer::value`], but with a lane for each cell.
    pub fn in_every_lane(&self, node: Expr) -> String {
        self.widened(node, self.vectors)
    }

    fn widened(&self, node: Expr, to_vector: bool) -> String {
        if to_vector && !self.is_vector(node) {
            format!("splat_{}({})", type_name(node.ty()), self.value(node))
        } else {
            self.value(node)
        }
    }

    fn is_vector(&self, node: Expr) -> bool {
        self.vectors && node.variation().along(0)
    }

    fn type_of(&self, node: Expr) -> String {
        Self::spelled(node.ty(), self.is_vector(node))
    }

    fn spelled(ty: Type, is_vector: bool) -> String {
        format!("{}{}", if is_vector { "v" } else { "" }, type_name(ty))
    }

    fn declare(&mut self, node: Expr) -> String {
        self.variables += 1;
        self.names.insert(node, format!("v{}", self.variables));
        self.value(node)
    }

    fn expression(&self, node: Expr, leaves: Leaves<'_>) -> String {
        let is_vector = self.is_vector(node);
        let operands: Vec<_> = node.operands().iter().map(|&operand| self.widened(operand, is_vector)).collect();
        let call_on =
            |name: &str, ty: Type| format!("{name}_{}({})", Self::spelled(ty, is_vector), operands.join(", "));
        let call = |name: &str| call_on(name, node.operands()[0].ty());
        let infix = |sign: &str| operands.join(&format!(" {sign} "));
        let is_fast = self.math == Math::Fast && node.variation().reads_memory();
        match node.op() {
            Op::Constant(_) | Op::Neg => self.value(node),
            Op::Param(param) => format!("from_bits_f64(row[{}])", row::PARAMS + param.index()),
            Op::Index { .. } | Op::Load { .. } | Op::Read { .. } | Op::Hoisted(_) => leaves(node),
            Op::Not => format!("{}{}", if node.ty() == Type::Mask && !is_vector { '!' } else { '~' }, operands[0]),
            Op::Cast if is_vector => format!("__builtin_convertvector({}, {})", operands[0], self.type_of(node)),
            Op::Cast => format!("({}){}", self.type_of(node), operands[0]),
            Op::Bitcast if node.ty().is_float() => call_on("from_bits", node.ty()),
            Op::Bitcast => call("to_bits"),
            Op::ShiftLeft(bits) => format!("{} << {bits}", operands[0]),
            Op::ShiftRight(bits) => format!("{} >> {bits}", operands[0]),
            Op::Sqrt | Op::SqrtInRange if is_fast => call("fast_sqrt"),
            Op::RecipInRange if is_fast => call("fast_recip"),
            Op::Div if is_fast => call("fast_div"),
            Op::Abs => call("abs"),
            Op::Sqrt => call("sqrt"),
            Op::SqrtInRange => call("sqrt_in_range"),
            Op::RecipInRange => call("recip_in_range"),
            Op::Floor => call("floor"),
            Op::Min => call("min"),
            Op::Max => call("max"),
            Op::Fma if is_vector => self.signed_fma(node),
            Op::Fma => call("fma"),
            Op::Add => infix("+"),
            Op::Sub => infix("-"),
            Op::Mul => infix("*"),
            Op::Div => infix("/"),
            Op::And => infix("&"),
            Op::Or => infix("|"),
            Op::Xor => infix("^"),
            Op::Less if is_vector => call("less"),
            Op::LessEqual if is_vector => call("less_equal"),
            Op::Equal if is_vector => call("equal"),
            Op::Less => infix("<"),
            Op::LessEqual => infix("<="),
            Op::Equal => infix("=="),
            Op::Select | Op::When(_) if is_vector => call_on("select", node.ty()),
            Op::Select | Op::When(_) => format!("{} ? {} : {}", operands[0], operands[1], operands[2]),
            Op::LookUp { table, column } => self.look_up(table, column, &operands[0], is_vector),
            op => unreachable!("{op:?} has no spelling"),
        }
    }

    /// The row is checked here, whatever the graph has done to it: memory safety rests on that.
    fn look_up(&self, table: Table, column: usize, row: &str, is_vector: bool) -> String {
        let number = self.tables.iter().position(|&known| known == table).expect("the footprint lists every table");
        let (rows, start) = (table.rows(), format!("(t{number} + {})", column * table.rows()));
        if !is_vector {
            return format!("{start}[{row} < {rows} ? {row} : 0]");
        }
        let at = format!("select_vu64(less_vu64({row}, splat_u64({rows})), {row}, splat_u64(0))");
        format!("({{ const vu64 at = {at}; vf64 found = {{0}}; EACH_LANE found[lane] = {start}[at[lane]]; found; }})")
    }

    /// gcc computes a negation that has several uses on its own, unless the instruction that absorbs it is named.
    fn signed_fma(&self, node: Expr) -> String {
        let is_negated = |slot: usize| node.operands()[slot].op() == Op::Neg;
        let plain = (0..3)
            .map(|slot| node.operands()[slot])
            .map(|operand| if operand.op() == Op::Neg { operand.operands()[0] } else { operand });
        let operands: Vec<_> = plain.map(|operand| self.widened(operand, true)).collect();
        let (product, addend) =
            (if is_negated(0) == is_negated(1) { "" } else { "n" }, if is_negated(2) { "sub" } else { "add" });
        format!("f{product}m{addend}_{}({})", self.type_of(node), operands.join(", "))
    }

    fn guard(&mut self, condition: Expr, results: &[Expr], sides: &[Vec<Statement>; 2], leaves: Leaves<'_>) {
        let (mask, by_lane) = (self.value(condition), self.is_vector(condition));
        let is_trivial = |side: usize| by_lane && sides[side].is_empty();
        // A side that computes nothing is the starting value, into which the lanes of the other are blended.
        let first = usize::from(!is_trivial(0) && is_trivial(1));
        let names: Vec<_> = results.iter().map(|&result| self.declare(result)).collect();
        for (&result, name) in results.iter().zip(&names) {
            let start = if by_lane { " = {0}" } else { "" };
            emit!(self, "{} {name}{start};", self.type_of(result));
        }
        for side in [first, 1 - first] {
            let lanes = format!("{}{mask}", if side == 0 { "" } else { "~" });
            match (by_lane, side) {
                (true, _) if is_trivial(side) => emit!(self, "{{"),
                (true, _) => emit!(self, "if (any({lanes} & active)) {{"),
                (false, 0) => emit!(self, "if ({mask}) {{"),
                (false, _) => emit!(self, "else {{"),
            }
            let outer = self.names.clone();
            self.statements(&sides[side], leaves);
            for ((&result, name), value) in results.iter().zip(&names).zip(side_values(results, side)) {
                let value = self.widened(value, self.is_vector(result));
                if by_lane && side != first {
                    emit!(self, "{name} = select_{}({lanes}, {value}, {name});", self.type_of(result));
                } else {
                    emit!(self, "{name} = {value};");
                }
            }
            self.names = outer;
            emit!(self, "}}");
        }
    }
}
