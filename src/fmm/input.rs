//! From the `[particles]` table to particles and charges.

use std::path::PathBuf;

use sim_config::{All, At, Either, Error, Place, Result};
use sim_fmm::particles::{Column, Distribution, MAX_POINTS, normal_values, uniform_values};
use sim_fmm::{Particles, Points};
use sim_store::Reader;

use super::keys::{ColumnKey, ParticleKeys, PointKeys, SpreadKey, ValueKeys, ValuesKey};
use super::stored::{Role, Stored, is_hdf5};
use crate::units::counted;

enum PointOrigin {
    Stored(Stored),
    Drawn { distribution: Distribution, count: usize, seed: u64, scale: f64, center: Option<At<Vec<f64>>> },
}

enum ValueOrigin {
    Stored(Stored),
    Constant(f64),
    Uniform { lower: f64, upper: f64, seed: u64 },
    Normal { seed: u64 },
}

/// Where the particles come from. Nothing large has been read or drawn yet.
pub(super) struct Input {
    dimensions: Option<At<usize>>,
    sources: At<PointOrigin>,
    targets: Option<At<PointOrigin>>,
    radii: Option<At<ValueOrigin>>,
    charges: Option<At<ValueOrigin>>,
}

/// How large a problem is.
#[derive(Clone, Copy)]
pub(super) struct Size {
    pub dimensions: usize,
    pub sources: usize,
    /// 0 if the sources are the targets.
    pub separate_targets: usize,
}

impl Size {
    pub fn of(particles: &Particles) -> Self {
        let separate_targets = if particles.has_separate_targets() { particles.targets().len() } else { 0 };
        Self { dimensions: particles.dimensions(), sources: particles.sources().len(), separate_targets }
    }

    pub fn points(self) -> usize {
        self.sources + self.separate_targets
    }

    pub fn targets(self) -> usize {
        if self.separate_targets == 0 { self.sources } else { self.separate_targets }
    }

    pub fn in_words(self) -> String {
        let targets = (self.separate_targets > 0).then(|| format!(" and {}", counted(self.separate_targets, "target")));
        format!("{}{} in {}D", counted(self.sources, "source"), targets.unwrap_or_default(), self.dimensions)
    }
}

impl Input {
    pub fn new(keys: At<ParticleKeys>, seed: u64) -> Result<Self> {
        let At { value: ParticleKeys { file, dimensions, sources, targets, target_radii, charges }, place } = keys;
        if let Some(wrong) = dimensions.as_ref().filter(|dimensions| !matches!(dimensions.value, 2 | 3)) {
            return Err(wrong.error(format!("`particles.dimensions` must be 2 or 3, but is {}", wrong.value)));
        }
        let points = |keys: Option<_>, role| keys.map(|keys| PointOrigin::new(keys, role, seed)).transpose();
        let values = |keys: Option<_>, role| keys.map(|keys| ValueOrigin::new(keys, role, seed)).transpose();
        let (sources, targets, radii, charges) = (
            points(sources, Role::Sources),
            points(targets, Role::Targets),
            values(target_radii, Role::Radii),
            values(charges, Role::Charges),
        )
            .all()?;
        let input = match (file, sources) {
            (Some(file), _) => Self::from_one_file(&file, dimensions, charges)?,
            (None, Some(sources)) => Self { dimensions, sources, targets, radii, charges },
            (None, None) => return Err(place.error("`particles.sources` is missing")),
        };
        match (&input.radii, &input.targets) {
            (Some(radii), None) => Err(radii.error("`target_radii` needs separate `targets`")),
            _ => Ok(input),
        }
    }

    fn from_one_file(
        file: &At<PathBuf>,
        dimensions: Option<At<usize>>,
        charges: Option<At<ValueOrigin>>,
    ) -> Result<Self> {
        let reader = is_hdf5(file).then(|| Reader::open(&file.value)).transpose();
        let reader = reader.map_err(|error| file.error(error.to_string()))?;
        let stored = |role| Stored { role, path: file.value.clone(), dataset: None, columns: None };
        let optional = |role: Role| reader.as_ref().filter(|reader| reader.contains(role.name())).map(|_| stored(role));
        let points = |stored| at(&file.place, PointOrigin::Stored(stored));
        let values = |stored| at(&file.place, ValueOrigin::Stored(stored));
        Ok(Self {
            dimensions,
            sources: points(stored(Role::Sources)),
            targets: optional(Role::Targets).map(points),
            radii: optional(Role::Radii).map(values),
            charges: charges.or_else(|| optional(Role::Charges).map(values)),
        })
    }

    pub fn has_radii(&self) -> bool {
        self.radii.is_some()
    }

    pub fn has_charges(&self) -> bool {
        self.charges.is_some()
    }

    pub fn reads_files(&self) -> bool {
        self.point_origins().any(|origin| matches!(origin.value, PointOrigin::Stored(_)))
            || self.radii.iter().chain(&self.charges).any(|origin| matches!(origin.value, ValueOrigin::Stored(_)))
    }

    /// The size as far as the config tells it: points in files count as none.
    pub fn declared_size(&self) -> Size {
        let count =
            |origin: &At<PointOrigin>| if let PointOrigin::Drawn { count, .. } = origin.value { count } else { 0 };
        Size {
            dimensions: self.dimensions.as_ref().map_or(3, |dimensions| dimensions.value),
            sources: count(&self.sources),
            separate_targets: self.targets.as_ref().map_or(0, count),
        }
    }

    fn point_origins(&self) -> impl Iterator<Item = &At<PointOrigin>> {
        [&self.sources].into_iter().chain(&self.targets)
    }

    /// Reads or draws the particles, and the charges if there are any.
    pub fn load(&self) -> Result<(Particles, Option<Vec<f64>>)> {
        let (sources, targets) = self.load_points()?;
        let particles = match (targets, &self.targets) {
            (Some(targets), Some(origin)) => {
                let radii = self.radii.as_ref().map(|radii| radii.load(&radii.place, targets.positions().len()));
                let agree = sources.dimensions() == targets.dimensions();
                Particles::with_targets(sources, targets, radii.transpose()?).map_err(|error| match &self.radii {
                    Some(radii) if agree => radii.blame(&radii.place, error),
                    _ => origin.error(error.to_string()),
                })?
            }
            _ => Particles::new(sources),
        };
        let Some(origin) = &self.charges else { return Ok((particles, None)) };
        let charges = origin.load(&origin.place, particles.sources().len())?;
        particles.check_charges(&charges).map_err(|error| origin.blame(&origin.place, error))?;
        Ok((particles, Some(charges)))
    }

    /// Files come first, since generated points take their dimensions from them.
    fn load_points(&self) -> Result<(Points, Option<Points>)> {
        let read = |origin: &At<PointOrigin>| match &origin.value {
            PointOrigin::Stored(stored) => stored.points(&origin.place, self.dimensions.as_ref()).map(Some),
            PointOrigin::Drawn { .. } => Ok(None),
        };
        let (sources, targets) = (read(&self.sources), self.targets.as_ref().map_or(Ok(None), read)).all()?;
        let dimensions = sources.iter().chain(&targets).map(Points::dimensions).next();
        let dimensions = dimensions.unwrap_or(self.declared_size().dimensions);
        let complete = |points: Option<Points>, origin: &At<PointOrigin>| match points {
            Some(points) => Ok(points),
            None => origin.load(&origin.place, dimensions),
        };
        Ok((
            complete(sources, &self.sources)?,
            self.targets.as_ref().map(|origin| complete(targets, origin)).transpose()?,
        ))
    }
}

fn at<T>(place: &Place, value: T) -> At<T> {
    At { value, place: place.clone() }
}

fn column(key: ColumnKey) -> Column {
    match key {
        Either::Left(name) => Column::Name(name),
        Either::Right(number) => Column::Number(number),
    }
}

fn lacks(place: &Place, key: &str) -> Error {
    place.error(format!("`{}.{key}` is missing", place.key()))
}

impl PointOrigin {
    fn new(keys: At<Either<PathBuf, PointKeys>>, role: Role, shared_seed: u64) -> Result<At<Self>> {
        let place = &keys.place;
        let origin = match keys.value {
            Either::Left(path) => Self::Stored(Stored { role, path, dataset: None, columns: None }),
            Either::Right(PointKeys { file: Some(path), dataset, columns, .. }) => {
                let columns = columns.map(|columns| columns.value.into_iter().map(column).collect());
                Self::Stored(Stored { role, path, dataset, columns })
            }
            Either::Right(PointKeys {
                dataset: None, columns: None, distribution, count, seed, scale, center, ..
            }) => {
                let distribution = distribution.ok_or_else(|| lacks(place, "distribution"))?.into();
                let count = count.ok_or_else(|| lacks(place, "count"))?.get();
                if count > MAX_POINTS {
                    return Err(place.error(format!("{count} points are more than the limit of {MAX_POINTS}")));
                }
                let (seed, scale) = (role.seed(seed, shared_seed), scale.map_or(1.0, |scale| scale.0));
                Self::Drawn { distribution, count, seed, scale, center }
            }
            Either::Right(_) => return Err(lacks(place, "file")),
        };
        Ok(at(place, origin))
    }

    fn load(&self, place: &Place, dimensions: usize) -> Result<Points> {
        match self {
            Self::Stored(stored) => stored.points(place, None),
            Self::Drawn { distribution, count, seed, scale, center } => {
                let mut shift = [0.0; 3];
                if let Some(center) = center {
                    center.expect_length(dimensions, "one for each axis")?;
                    shift[..dimensions].copy_from_slice(center);
                }
                let points = distribution.points(dimensions, *count, *seed);
                let is_moved = (*scale, shift) != (1.0, [0.0; 3]);
                let points = if is_moved { points.and_then(|points| points.placed(*scale, shift)) } else { points };
                points.map_err(|error| place.error(error.to_string()))
            }
        }
    }
}

impl ValueOrigin {
    fn new(keys: At<ValuesKey>, role: Role, shared_seed: u64) -> Result<At<Self>> {
        let place = &keys.place;
        let origin = match keys.value {
            Either::Left(Either::Left(value)) => Self::Constant(value),
            Either::Left(Either::Right(path)) => Self::Stored(Stored { role, path, dataset: None, columns: None }),
            Either::Right(ValueKeys { file: Some(path), dataset, columns, .. }) => {
                let columns = columns.map(|(Either::Left(key) | Either::Right([key]))| vec![column(key)]);
                Self::Stored(Stored { role, path, dataset, columns })
            }
            Either::Right(ValueKeys { distribution: Some(SpreadKey::Uniform), lower, upper, seed, .. }) => {
                let (lower, upper) = (lower.map_or(0.0, |end| end.value), upper.map_or(1.0, |end| end.value));
                if upper < lower {
                    return Err(place.error(format!("`upper` is {upper}, which is below `lower`, {lower}")));
                }
                Self::Uniform { lower, upper, seed: role.seed(seed, shared_seed) }
            }
            Either::Right(ValueKeys { distribution: Some(SpreadKey::Normal), lower, upper, seed, .. }) => {
                if let Some(end) = lower.or(upper) {
                    return Err(end.error("a normal distribution has no `lower` or `upper` end"));
                }
                Self::Normal { seed: role.seed(seed, shared_seed) }
            }
            Either::Right(ValueKeys { dataset: None, columns: None, .. }) => return Err(lacks(place, "distribution")),
            Either::Right(_) => return Err(lacks(place, "file")),
        };
        let may_be_negative = matches!(origin, Self::Normal { .. })
            || matches!(origin, Self::Constant(least) | Self::Uniform { lower: least, .. } if least < 0.0);
        if matches!(role, Role::Radii) && may_be_negative {
            return Err(place.error("a radius cannot be negative"));
        }
        Ok(at(place, origin))
    }

    fn load(&self, place: &Place, count: usize) -> Result<Vec<f64>> {
        Ok(match *self {
            Self::Stored(ref stored) => stored.table(place)?.into_values(),
            Self::Constant(value) => vec![value; count],
            Self::Uniform { lower, upper, seed } => uniform_values(count, lower, upper, seed),
            Self::Normal { seed } => normal_values(count, seed),
        })
    }

    fn blame(&self, place: &Place, error: sim_fmm::Error) -> Error {
        if let Self::Stored(stored) = self { stored.blame(place, error) } else { place.error(error.to_string()) }
    }
}
