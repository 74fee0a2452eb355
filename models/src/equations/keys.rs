//! The model's keys, and the checks on its names.

use std::num::NonZero;

use sim_config::language::{Scope, is_identifier};
use sim_config::{At, Config, Entries, Formula, Mistakes, Name, Positive, Result, choice, listed, section, tagged};

use crate::Boundaries;
use crate::boundary::SideKey;
use crate::initial::FILE_KEYS;
use crate::lowering::Symmetry;
use crate::stepping::Method;

/// Most fields in one set of equations.
const MAX_FIELDS: usize = 64;
/// What the language and the output call things of their own.
const BUILT_IN_NAMES: [&str; 6] = ["x", "y", "z", "t", "pi", "π"];
const DATASET_NAMES: [&str; 7] = ["time", "step", "window_offset", "diagnostics", "mesh", "restart", "VTKHDF"];

section! {
    pub struct Keys {
        /// The time derivative of each field.
        pub equations: Option<At<Entries<Formula>>>,
        /// For each field that is solved for, an expression that is zero at the solution.
        pub steady: Option<At<Entries<Formula>>>,
        /// How the steady equations are solved.
        pub solver: At<SolverKeys> = {},
        /// The conditions on the sides of the domain.
        pub boundary: (OwnSides, Overrides) = {},
        /// The cells.
        pub grid: GridKeys = {},
        /// The part of the grid in which the equations hold; all of it by default.
        pub domain: Option<DomainKeys>,
        /// How the run advances.
        pub time: Option<Stepping>,
    }
}

section! {
    pub struct SolverKeys {
        /// The error that may remain in each solve, relative to the greatest size of the solution.
        pub tolerance: At<Positive> = 1e-8,
        /// The most multigrid cycles in one solve.
        pub max_cycles: NonZero<u64> = 1000,
        /// When the steady fields follow the others.
        pub every: Every = "stage",
    }
}

choice! {
    pub enum Every {
        /// After each stage, which keeps the order of the time integrator.
        Stage = "stage",
        /// After each step: first order, but far fewer solves.
        Step = "step",
    }
}

section! {
    pub struct GridKeys {
        /// Makes x a radius.
        pub symmetry: At<Symmetry> = "none",
    }
}

section! {
    pub struct DomainKeys {
        /// A condition on a cell's centre, and on the fields with the rate 0.
        pub inside: Formula,
    }
}

pub type OwnSides = (At<Boundaries<Kind>>, WallKey);

section! {
    pub struct WallKey {
        /// The side that the edge of a shaped domain has; `no_flux` by default.
        pub wall: Option<SideKey<Kind>>,
    }
}

section! {
    pub struct Overrides {
        /// Other conditions for one field, or conditions for a definition that a stencil reads.
        pub fields: Entries<OwnSides> = {},
    }
}

tagged! {
    pub enum Kind by "kind" {
        /// Nothing flows through the side.
        NoFlux = "no_flux",
        /// The field has a given value on the side.
        Value(Given) = "value",
        /// The field has a given derivative along the outward normal.
        Gradient(Given) = "gradient",
        /// A given amount flows in, per time and area.
        Flux(Given) = "flux",
    }
}

section! {
    pub struct Given {
        /// An expression of the position on the side and of the time. That of a `flux` may also read the fields there.
        pub value: Formula,
    }
}

section! {
    pub struct Stepping {
        /// The time integrator.
        pub method: At<MethodKey> = "rk3",
        /// The stages in each step of `stabilized`. By default, as few as the present state allows.
        pub stages: Option<At<NonZero<u32>>>,
    }
}

choice! {
    pub enum MethodKey {
        /// First order, one stage.
        ForwardEuler = "forward_euler",
        /// Heun's method: second order, two stages.
        Rk2 = "rk2",
        /// Strong-stability-preserving: third order, three stages.
        Rk3 = "rk3",
        /// The classic method: fourth order, four stages.
        Rk4 = "rk4",
        /// Runge-Kutta-Legendre: second order, with as many stages as stiff diffusion needs.
        Stabilized = "stabilized",
    }
}

impl MethodKey {
    pub fn method(self) -> Method {
        match self {
            Self::ForwardEuler => Method::ForwardEuler,
            Self::Rk2 => Method::Rk2,
            Self::Rk3 => Method::Rk3,
            Self::Rk4 => Method::Rk4,
            Self::Stabilized => Method::Stabilized,
        }
    }
}

impl Keys {
    /// The fields that have rates, each with its rate.
    pub fn rates(&self) -> &[(At<String>, Formula)] {
        self.equations.as_ref().map_or(&[], |table| &table.0)
    }

    /// The steady fields, each with its equation.
    pub fn balances(&self) -> &[(At<String>, Formula)] {
        self.steady.as_ref().map_or(&[], |table| &table.0)
    }

    /// Those with rates come first.
    fn fields(&self) -> impl Iterator<Item = &At<String>> + Clone {
        self.rates().iter().chain(self.balances()).map(|(name, _)| name)
    }

    pub fn field_names(&self, config: &Config) -> Result<Vec<String>> {
        let example = "give each field's rate, as in u = \"laplace(u)\"";
        match (&self.equations, &self.steady) {
            (None, None) => {
                return Err(config.lacks("equations").help(format!("{example}, or its equation in [steady]")));
            }
            (Some(table), None) if table.0.is_empty() => return Err(table.error("[equations] is empty").help(example)),
            (_, Some(table)) if table.0.is_empty() => {
                return Err(table
                    .error("[steady] is empty")
                    .help("give what is to be zero, as in u = \"laplace(u) + 1\""));
            }
            _ => {}
        }
        if let Some(name) = self.fields().nth(MAX_FIELDS) {
            return Err(name
                .error(format!("[equations] has more than the limit of {MAX_FIELDS} fields, with those of [steady]")));
        }
        let has_rate = |name: &&At<String>| self.rates().iter().any(|(other, _)| other.value == name.value);
        Mistakes::refuse(self.balances().iter().map(|(name, _)| name).filter(has_rate).map(|name| {
            name.error(format!("`{}` has both a rate and a steady equation", name.value)).help("remove one of them")
        }))?;
        Ok(self.fields().map(|name| name.value.clone()).collect())
    }

    /// Checks the names of the fields, and those in `[boundary.fields]`.
    pub fn check_names(&self, scope: &Scope) -> Result<()> {
        let fields = self.fields();
        let overridden = self.boundary.1.fields.0.iter().map(|(name, _)| {
            if self.fields().any(|field| field.value == name.value) || scope.defines(name) {
                return Ok(());
            }
            let known = fields.clone().chain(scope.defined_names()).map(|name| &name.value);
            Err(name.error(format!("`{}` is neither a field nor in [define]", name.value)).suggest(name, known))
        });
        Mistakes::collect(fields.clone().map(|name| check_field_name(name, scope)).chain(overridden)).map(drop)
    }
}

fn check_field_name(name: &At<String>, scope: &Scope) -> Result<()> {
    let text = name.as_str();
    let clash = match text {
        _ if BUILT_IN_NAMES.contains(&text) => "a built-in name",
        _ if DATASET_NAMES.contains(&text) => "the name of something else in the output",
        _ if FILE_KEYS.contains(&text) => "a key of [initial]",
        _ if let Some(table) = scope.table_of(text) => &format!("also in {table}"),
        _ if !is_identifier(text) => {
            "not a name that an expression can use: letters, digits and _, with a letter first"
        }
        _ => return Name::new(name).map(drop),
    };
    Err(name.error(format!("a field cannot be called `{text}`, which is {clash}")).help("choose another name"))
}

/// The formula of each field's initial state. All but the first `needed` may lack one.
pub(super) fn initial_formulas<'a>(
    initial: &'a At<Entries<Formula>>,
    fields: &[String],
    needed: usize,
) -> Result<Vec<Option<&'a Formula>>> {
    let strays = initial.0.iter().filter(|(name, _)| !fields.contains(name));
    Mistakes::refuse(strays.map(|(name, _)| {
        let candidates = fields.iter().map(String::as_str).chain(FILE_KEYS);
        name.error(format!("`{}` is not a field of [equations] or [steady]", name.value)).suggest(name, candidates)
    }))?;
    let missing: Vec<&String> = fields[..needed].iter().filter(|field| initial.get(field).is_none()).collect();
    if let Some(first) = missing.first() {
        return Err(initial
            .error(format!("[initial] lacks {}", listed(&missing, "and")))
            .help(format!("give every field a start, as in {first} = 0, or read them all with file = \"start.h5\"")));
    }
    Ok(fields.iter().map(|field| initial.get(field)).collect())
}
