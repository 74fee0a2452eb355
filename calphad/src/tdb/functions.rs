//! The functions of a database: which are usable, and in what order to evaluate them.
//!
//! Nothing here recurses or visits a function twice, however deep or often functions use one another.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::formula::Sloped;
use super::ranges::Ranges;
use crate::error::{Fault, excerpt};

/// Numbers the functions as they are first named, which may be before they are defined.
#[derive(Clone, Debug, Default)]
pub struct Names {
    ids: BTreeMap<String, usize>,
    names: Vec<String>,
}

impl Names {
    pub fn id(&mut self, name: &str) -> usize {
        if let Some(&id) = self.ids.get(name) {
            return id;
        }
        self.ids.insert(name.to_owned(), self.names.len());
        self.names.push(name.to_owned());
        self.names.len() - 1
    }
}

#[derive(Clone, Debug)]
struct Definition {
    line: usize,
    ranges: Result<Ranges, String>,
    /// The line of an earlier definition.
    replaces: Option<usize>,
}

#[derive(Clone, Debug, Default)]
pub struct Functions {
    pub names: Names,
    definitions: BTreeMap<usize, Definition>,
    faults: Vec<Option<Arc<Fault>>>,
    /// Each defined function comes after those that it uses.
    order: Vec<usize>,
}

impl Functions {
    pub fn define(&mut self, name: &str, line: usize, ranges: Result<Ranges, String>) {
        let id = self.names.id(name);
        let replaces = self.definitions.get(&id).map(|earlier| earlier.line);
        self.definitions.insert(id, Definition { line, ranges, replaces });
    }

    fn name(&self, id: usize) -> String {
        excerpt(&self.names.names[id])
    }

    fn ranges(&self, id: usize) -> Option<&Ranges> {
        self.definitions.get(&id)?.ranges.as_ref().ok()
    }

    /// Finds the order and the faults, once all functions are defined.
    pub fn resolve(&mut self) {
        let count = self.names.names.len();
        self.faults = vec![None; count];
        let (mut entered, mut done) = (vec![false; count], vec![false; count]);
        let mut stack: Vec<usize> = self.definitions.keys().rev().copied().collect();
        while let Some(&id) = stack.last() {
            let uses = || self.ranges(id).into_iter().flat_map(Ranges::functions);
            if !std::mem::replace(&mut entered[id], true) {
                stack.extend(uses().filter(|used| !entered[*used] && self.definitions.contains_key(used)));
                continue;
            }
            stack.pop();
            if done[id] {
                continue;
            }
            let Definition { line, ranges, .. } = &self.definitions[&id];
            let own = |cause: &str| Some(Arc::new(Fault::new(*line, format!("function {}{cause}", self.name(id)))));
            let fault = match ranges {
                Err(cause) => own(&format!(": {cause}")),
                Ok(_) if uses().any(|used| entered[used] && !done[used]) => own(" is circular: it depends on itself"),
                Ok(ranges) => self.fault(ranges, *line),
            };
            (self.faults[id], done[id]) = (fault, true);
            self.order.push(id);
        }
    }

    /// Why `ranges`, which stand on `line`, cannot be evaluated.
    pub fn fault(&self, ranges: &Ranges, line: usize) -> Option<Arc<Fault>> {
        ranges.functions().find_map(|id| match self.definitions.contains_key(&id) {
            true => self.faults[id].clone(),
            false => Some(Arc::new(Fault::new(line, format!("function {} is not defined", self.name(id))))),
        })
    }

    /// Just what it takes to evaluate `parameters`, which have no faults.
    pub fn program(&self, parameters: &[(usize, &Ranges)], warnings: &mut Vec<Fault>) -> Program {
        let mut needed = vec![false; self.faults.len()];
        parameters.iter().flat_map(|(_, ranges)| ranges.functions()).for_each(|id| needed[id] = true);
        for &id in self.order.iter().rev() {
            if needed[id] {
                self.ranges(id).into_iter().flat_map(Ranges::functions).for_each(|used| needed[used] = true);
            }
        }
        let mut slots = vec![0; needed.len()];
        let mut steps = Vec::new();
        for (id, ranges) in self.order.iter().filter(|&&id| needed[id]).filter_map(|&id| Some((id, self.ranges(id)?))) {
            let Definition { line, replaces, .. } = self.definitions[&id];
            if let Some(earlier) = replaces {
                warnings.push(Fault::new(line, format!("function {} replaces that of line {earlier}", self.name(id))));
            }
            slots[id] = steps.len();
            steps.push((line, ranges.renumbered(&|used| slots[used])));
        }
        let first_parameter = steps.len();
        steps.extend(parameters.iter().map(|(line, ranges)| (*line, ranges.renumbered(&|used| slots[used]))));
        Program { steps, first_parameter }
    }
}

/// Functions and then parameters, each with its line. Each uses only those before it.
#[derive(Debug)]
pub struct Program {
    steps: Vec<(usize, Ranges)>,
    first_parameter: usize,
}

impl Program {
    /// The parameters' values.
    pub fn evaluate(&self, temperature: f64) -> Result<Vec<Sloped>, Fault> {
        let (mut values, mut stack) = (Vec::with_capacity(self.steps.len()), Vec::new());
        for (_, ranges) in &self.steps {
            values.push(ranges.evaluate(temperature, &values, &mut stack));
        }
        // A function may well have no value outside the range in which it is used.
        let is_finite = |result: &Sloped| result.value.is_finite() && result.slope.is_finite();
        let parameters = values.split_off(self.first_parameter);
        match parameters.iter().position(|result| !is_finite(result)) {
            Some(bad) => Err(Fault::new(
                self.steps[self.first_parameter + bad].0,
                format!("the parameter has no finite value at {temperature:.2} K"),
            )),
            None => Ok(parameters),
        }
    }
}
