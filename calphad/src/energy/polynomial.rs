//! The sum of one kind of parameter, multiplied out into powers of the site fractions.

use std::collections::BTreeMap;

use crate::matrix::Matrix;
use crate::tdb::Sloped;

/// A value with its first and second derivatives. With no variables it is just the value, and cheap.
#[derive(Clone, Debug)]
pub struct Jet {
    pub value: f64,
    pub gradient: Vec<f64>,
    pub hessian: Matrix,
}

impl Jet {
    pub fn zero(variables: usize) -> Self {
        Self { value: 0.0, gradient: vec![0.0; variables], hessian: Matrix::zeros(variables, variables) }
    }
}

/// A product of site fractions, listed in order and as often as their power.
type Monomial = Vec<usize>;

#[derive(Debug, Default)]
pub struct Polynomial {
    /// Each monomial's coefficient, as weights of parameters.
    terms: Vec<(Monomial, Vec<(usize, f64)>)>,
}

/// A parameter, with the site fractions that it names on each sublattice.
pub struct Interaction {
    pub parameter: usize,
    pub fractions: Vec<Vec<usize>>,
    pub order: usize,
    /// The same constituents have no parameter of another order.
    pub alone: bool,
}

impl Interaction {
    /// The Redlich-Kister, Muggianu or reciprocal weight.
    fn weight(&self) -> Vec<(Monomial, f64)> {
        let difference = |pair: &[usize]| vec![(vec![pair[0]], 1.0), (vec![pair[1]], -1.0)];
        let mixing: Vec<&[usize]> = self.fractions.iter().map(Vec::as_slice).filter(|list| list.len() > 1).collect();
        match (&mixing[..], self.order) {
            (&[&[i, j]], order) => {
                let mut binomial = 1.0;
                let term = |k: usize| {
                    let term = ([vec![i; order - k], vec![j; k]].concat(), binomial);
                    binomial = -binomial * (order - k) as f64 / (k + 1) as f64;
                    term
                };
                (0..=order).map(term).collect()
            }
            (&[three @ &[_, _, _]], order) if order > 0 || !self.alone => {
                let shares = three.iter().map(|&i| (vec![i], f64::from(i == three[order]) - 1.0 / 3.0));
                shares.chain([(vec![], 1.0 / 3.0)]).collect()
            }
            (&[_, second], 1) => difference(second),
            (&[first, _], 2) => difference(first),
            _ => vec![(vec![], 1.0)],
        }
    }
}

impl Polynomial {
    pub fn new(interactions: impl Iterator<Item = Interaction>) -> Self {
        let mut terms: BTreeMap<Monomial, Vec<(usize, f64)>> = BTreeMap::new();
        for interaction in interactions {
            for (mut monomial, weight) in interaction.weight() {
                monomial.extend(interaction.fractions.iter().flatten());
                monomial.sort_unstable();
                terms.entry(monomial).or_default().push((interaction.parameter, weight));
            }
        }
        Self { terms: terms.into_iter().collect() }
    }

    pub fn is_empty(&self) -> bool {
        self.terms.is_empty()
    }

    /// The coefficients `offset` kelvin from where the parameters were evaluated, along their tangents.
    pub fn coefficients(&self, parameters: &[Sloped], offset: f64) -> Vec<f64> {
        let value =
            |&(index, weight): &(usize, f64)| weight * (parameters[index].value + offset * parameters[index].slope);
        self.terms.iter().map(|(_, weights)| weights.iter().map(value).sum()).collect()
    }

    /// Derivatives need positive site fractions.
    pub fn evaluate(&self, coefficients: &[f64], y: &[f64], derivatives: bool) -> Jet {
        let mut sum = Jet::zero(if derivatives { y.len() } else { 0 });
        for ((monomial, _), &coefficient) in self.terms.iter().zip(coefficients) {
            let term = monomial.iter().fold(coefficient, |product, &i| product * y[i]);
            sum.value += term;
            if derivatives {
                for (position, &i) in monomial.iter().enumerate() {
                    sum.gradient[i] += term;
                    for &j in &monomial[..position] {
                        sum.hessian[(i, j)] += term;
                        sum.hessian[(j, i)] += term;
                    }
                }
            }
        }
        for i in 0..sum.gradient.len() {
            sum.gradient[i] /= y[i];
            (0..y.len()).for_each(|j| sum.hessian[(i, j)] /= y[i] * y[j]);
        }
        sum
    }
}
