//! Lists of expressions with the algebra of vectors.

use std::ops::{Add, Deref, DerefMut, Div, Mul, Neg, Sub};

use crate::Expr;

/// A velocity, a state or a flux: a list of [`Expr`]s that can be added, subtracted and scaled. It is a slice too.
///
/// ```
/// use sim_core::{Expr, Vector};
///
/// let (a, b) = (Vector::of(&[1.0.into(), 2.0.into()]), [Expr::from(3.0), 5.0.into()]);
/// assert_eq!((&a * 2.0 - b).dot(&a).as_constant(), Some(-3.0));
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Vector(Vec<Expr>);

impl Vector {
    /// The vector with these entries.
    pub fn of(entries: &[Expr]) -> Self {
        Self(entries.into())
    }

    /// The sum of the products of the entries.
    ///
    /// # Panics
    ///
    /// If the lengths differ.
    pub fn dot(&self, other: &[Expr]) -> Expr {
        Expr::dot(self, other)
    }

    /// A function of each entry.
    pub fn map(&self, function: impl FnMut(Expr) -> Expr) -> Self {
        self.0.iter().copied().map(function).collect()
    }

    /// A function of each entry and its partner in a list of the same length.
    ///
    /// # Panics
    ///
    /// If the lengths differ, as do `+` and `-`.
    pub fn with(&self, other: &[Expr], mut function: impl FnMut(Expr, Expr) -> Expr) -> Self {
        assert_eq!(self.len(), other.len(), "both vectors need the same length");
        self.0.iter().zip(other).map(|(&a, &b)| function(a, b)).collect()
    }
}

macro_rules! algebra {
    ($($vector:ty),*) => {$(
        impl<T: AsRef<[Expr]>> Add<T> for $vector {
            type Output = Vector;

            fn add(self, other: T) -> Vector {
                self.with(other.as_ref(), Expr::add)
            }
        }

        impl<T: AsRef<[Expr]>> Sub<T> for $vector {
            type Output = Vector;

            fn sub(self, other: T) -> Vector {
                self.with(other.as_ref(), Expr::sub)
            }
        }

        impl<T: Into<Expr> + Copy> Mul<T> for $vector {
            type Output = Vector;

            fn mul(self, factor: T) -> Vector {
                self.map(|entry| entry * factor)
            }
        }

        impl Mul<$vector> for Expr {
            type Output = Vector;

            fn mul(self, vector: $vector) -> Vector {
                vector.map(|entry| self * entry)
            }
        }

        impl<T: Into<Expr> + Copy> Div<T> for $vector {
            type Output = Vector;

            fn div(self, divisor: T) -> Vector {
                self.map(|entry| entry / divisor)
            }
        }

        impl Neg for $vector {
            type Output = Vector;

            fn neg(self) -> Vector {
                self.map(Expr::neg)
            }
        }
    )*};
}

algebra!(Vector, &Vector);

impl Deref for Vector {
    type Target = [Expr];

    fn deref(&self) -> &[Expr] {
        &self.0
    }
}

impl DerefMut for Vector {
    fn deref_mut(&mut self) -> &mut [Expr] {
        &mut self.0
    }
}

impl AsRef<[Expr]> for Vector {
    fn as_ref(&self) -> &[Expr] {
        self
    }
}

impl From<Vec<Expr>> for Vector {
    fn from(entries: Vec<Expr>) -> Self {
        Self(entries)
    }
}

impl FromIterator<Expr> for Vector {
    fn from_iter<I: IntoIterator<Item = Expr>>(entries: I) -> Self {
        Self(entries.into_iter().collect())
    }
}

impl IntoIterator for Vector {
    type Item = Expr;
    type IntoIter = std::vec::IntoIter<Expr>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}
