//! The table `[boundary]`, for any model's kinds of side.

use sim_config::declare::{choose, variant};
use sim_config::language::{AXES, as_mask};
use sim_config::{All, At, Config, Either, Formula, Mistakes, Read, Result, Schema, Value, section};
use sim_core::{Boundary, Expr, GhostRule, Side};

use crate::Expressions;

const PERIODIC: &str = "periodic";

section! {
    /// The keys of `[boundary]`. `K` is the model's [`tagged!`](sim_config::tagged) kinds, without `periodic`.
    pub struct Boundaries<K> {
        /// One side for both ends of the x axis, or a list of the lower and the upper.
        x: Option<AxisKey<K>>,
        /// One side for both ends of the y axis, or a list of the lower and the upper.
        y: Option<AxisKey<K>>,
        /// One side for both ends of the z axis, or a list of the lower and the upper.
        z: Option<AxisKey<K>>,
    }
}

impl<K> Boundaries<K> {
    pub(crate) fn has(&self, axis: usize) -> bool {
        self.axis(axis).is_some()
    }

    fn axis(&self, axis: usize) -> Option<&AxisKey<K>> {
        [&self.x, &self.y, &self.z][axis].as_ref()
    }
}

type AxisKey<K> = At<Either<SideKey<K>, [SideKey<K>; 2]>>;
pub(crate) type SideKey<K> = At<Either<Kind<K>, Box<Split<K>>>>;

section! {
    /// A side that changes along its length.
    pub(crate) struct Split<K> {
        /// A condition on the position on the boundary, and on the time.
        r#where: Formula,
        /// The side where it holds.
        then: SideKey<K>,
        /// The side elsewhere.
        r#else: SideKey<K>,
    }
}

/// One of the model's kinds, or `None` for periodic.
pub(crate) struct Kind<K>(Option<K>);

impl<K: Read> Read for Kind<K> {
    fn read(value: &Value, config: &Config) -> Result<Self> {
        match choose(&Self::schema(), value)? {
            PERIODIC => Ok(Self(None)),
            _ => K::read(value, config).map(|kind| Self(Some(kind))),
        }
    }

    fn schema() -> Schema {
        let (Schema::Tagged(_, mut variants) | Schema::Choice(mut variants)) = K::schema() else {
            panic!("a model declares its kinds of side with `tagged!`")
        };
        variants.insert(0, variant(PERIODIC, &["The axis wraps around."], []));
        Schema::Tagged("kind", variants)
    }
}

/// A stretch of a side: the first whose mask holds applies, and the last one's always does.
pub(crate) struct Patch<'a, K> {
    pub mask: Expr,
    pub kind: At<&'a K>,
}

/// The checked sides of a grid.
pub struct Sides<'a, K> {
    /// `None` on a periodic axis.
    axes: Vec<Option<[Vec<Patch<'a, K>>; 2]>>,
}

impl<'a, K> Sides<'a, K> {
    /// Checks that each axis has its entry and each periodic side its partner, and lowers the conditions.
    pub fn new(keys: &'a At<Boundaries<K>>, expressions: &mut Expressions) -> Result<Self> {
        Self::layered(&[keys], expressions)
    }

    /// The same, with each axis taken from the first of `layers` that has it.
    pub(crate) fn layered(layers: &[&'a At<Boundaries<K>>], expressions: &mut Expressions) -> Result<Self> {
        let dimensions = expressions.grid().dimensions();
        let axes = Mistakes::collect(AXES.into_iter().enumerate().map(|(axis, name)| {
            match layers.iter().find_map(|keys| keys.axis(axis)) {
                Some(key) if axis < dimensions => ends(key, expressions),
                Some(key) => {
                    Err(key.error(format!("a {dimensions}D grid has no `{name}` axis")).help("remove this entry"))
                }
                None if axis < dimensions => Err(layers[layers.len() - 1]
                    .error(format!("`boundary.{name}` is missing"))
                    .help(format!("each axis needs an entry, such as {name} = \"periodic\""))),
                None => Ok(None),
            }
        }))?;
        Ok(Self { axes })
    }

    /// Whether an axis wraps around, as those do that the grid lacks.
    pub fn is_periodic(&self, axis: usize) -> bool {
        self.axes[axis].is_none()
    }

    /// The kinds that occur on one side. A periodic side has none.
    pub fn kinds(&self, axis: usize, side: Side) -> impl Iterator<Item = &At<&'a K>> {
        self.patches(axis, side).iter().map(|patch| &patch.kind)
    }

    /// Where each of [`Sides::kinds`] applies, as a mask of the position and the time.
    pub fn masks(&self, axis: usize, side: Side) -> Vec<Expr> {
        exclusive_masks(self.patches(axis, side))
    }

    pub(crate) fn patches(&self, axis: usize, side: Side) -> &[Patch<'a, K>] {
        self.axes[axis].as_ref().map_or(&[], |ends| &ends[side as usize])
    }

    /// A field's boundary conditions, from the rule for each kind. A `where` is evaluated on the boundary face.
    pub fn boundary(&self, mut rule: impl FnMut(&At<&'a K>, usize, Side) -> Result<GhostRule>) -> Result<Boundary> {
        let walled = (0..3).filter(|&axis| !self.is_periodic(axis));
        let rules = Mistakes::collect(walled.map(|axis| {
            let [lower, upper] = Side::BOTH.map(|side| {
                let patches = self.patches(axis, side).iter();
                Mistakes::collect(patches.map(|patch| Ok((patch.mask, rule(&patch.kind, axis, side)?)))).map(patchwork)
            });
            (lower, upper).all().map(|(lower, upper)| (axis, lower, upper))
        }))?;
        Ok(rules.into_iter().fold(Boundary::periodic(), |all, (axis, lower, upper)| all.with(axis, lower, upper)))
    }
}

pub(crate) fn exclusive_masks<K>(patches: &[Patch<'_, K>]) -> Vec<Expr> {
    let earlier = |count: usize| Expr::any(patches[..count].iter().map(|patch| patch.mask));
    patches.iter().enumerate().map(|(index, patch)| patch.mask & !earlier(index)).collect()
}

fn patchwork(rules: Vec<(Expr, GhostRule)>) -> GhostRule {
    GhostRule::new(move |ghost| {
        let patches = rules.iter().rev().map(|(mask, rule)| (ghost.on_face(*mask), rule.values(ghost)));
        let combined = patches.reduce(|(_, otherwise), (mask, then)| {
            (mask, then.into_iter().zip(otherwise).map(|(then, otherwise)| mask.select(then, otherwise)).collect())
        });
        combined.expect("a side has a patch").1
    })
}

fn ends<'a, K>(key: &'a AxisKey<K>, expressions: &mut Expressions) -> Result<Option<[Vec<Patch<'a, K>>; 2]>> {
    let sides = match &key.value {
        Either::Left(both) => [both; 2],
        Either::Right(pair) => pair.each_ref(),
    };
    match sides.map(|side| matches!(side.value, Either::Left(Kind(None)))) {
        [true, true] => Ok(None),
        [false, false] => {
            let [lower, upper] = sides.map(|side| patches(side, expressions));
            (lower, upper).all().map(|(lower, upper)| Some([lower, upper]))
        }
        [_, is_upper] => Err(sides[usize::from(is_upper)]
            .error(format!("one end of `{}` is periodic, but its partner is not", key.place.key()))
            .help("make both ends periodic, or neither")),
    }
}

pub(crate) fn patches<'a, K>(side: &'a SideKey<K>, expressions: &mut Expressions) -> Result<Vec<Patch<'a, K>>> {
    match &side.value {
        Either::Left(Kind(Some(kind))) => {
            Ok(vec![Patch { mask: true.into(), kind: At { value: kind, place: side.place.clone() } }])
        }
        Either::Left(Kind(None)) => Err(side.error("only a whole axis can be periodic, not a part of a side")),
        Either::Right(split) => {
            let condition = expressions.value(&split.r#where);
            let (condition, mut then, otherwise) =
                (condition, patches(&split.then, expressions), patches(&split.r#else, expressions)).all()?;
            then.iter_mut().for_each(|patch| patch.mask &= as_mask(condition));
            then.extend(otherwise);
            Ok(then)
        }
    }
}
