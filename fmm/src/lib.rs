//! Fast multipole method: tree, lists, cost model and Laplace solver.
