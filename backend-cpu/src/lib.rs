//! The reference interpreter and the SIMD engine.
