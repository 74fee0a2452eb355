//! One suite that every backend runs. Results must equal the reference backend's bit for bit.

mod arrays;
mod fusion;
mod halos;
mod in_range;
mod large_grids;
mod levels;
mod misuse;
mod operations;
mod random_graphs;
mod reductions;
mod support;
mod tables;
