//! One suite that every backend runs. Results must equal the reference backend's bit for bit.

mod arrays;
mod halos;
mod operations;
mod random_graphs;
mod reductions;
mod support;
