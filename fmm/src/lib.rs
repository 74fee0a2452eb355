//! What a fast multipole method will cost, and a Laplace FMM to check the answer against.
//!
//! [`Particles`] are sorted into a [`Tree`]. Its interaction lists are either counted ([`Counts`]), which is all
//! that the [`CostModel`] needs, or stored ([`Lists`]) for the [`driver`]. Trees, lists and costs equal those of
//! [boxtree](https://github.com/inducer/boxtree) exactly, and options keep boxtree's names.
//!
//! ```
//! use sim_fmm::particles::Distribution;
//! use sim_fmm::{CostModel, Counts, ListOptions, Orders, Particles, Prices, Stage, Translation, Tree, TreeOptions};
//!
//! let particles = Particles::new(Distribution::Normal.points(3, 10_000, 1)?);
//! let tree = Tree::new(&particles, TreeOptions::new(30))?;
//! let counts = Counts::new(&tree, ListOptions::default())?;
//! let prices = Prices::new(&tree, &Translation::PdeAware, &Orders::uniform(10), [1.0; 8]);
//! let costs = CostModel::new(&counts, &prices).costs();
//! assert!(costs.per_stage()[Stage::MultipoleToLocal as usize] > 0.5 * costs.total());
//! # Ok::<(), sim_fmm::Error>(())
//! ```

pub mod calibration;
mod clock;
mod constant_one;
mod cost;
pub mod driver;
mod error;
pub mod laplace;
mod leaf_size;
mod lists;
pub mod particles;
mod partition;
mod slices;
mod stop;
mod tree;

pub use clock::Clock;
pub use constant_one::ConstantOne;
pub use cost::{CostModel, Costs, DeviceCounts, Orders, Prices, Stage, Translation, TranslationModel};
pub use error::Error;
pub use leaf_size::cheapest_tree;
pub use lists::{Counts, Criterion, List, ListOptions, Lists};
pub use particles::{Particles, Points};
pub use partition::Partition;
pub use tree::{BoxId, MAX_LEVEL, Node, Norm, Tree, TreeOptions};
#[doc(hidden)]
pub use {leaf_size::cheapest_tree_unless, stop::Stop};
