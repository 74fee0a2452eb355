FUNCTION f64 fast_div_f64(f64 a, f64 b) { const f64 r = recip_estimate_f64(b); return REFINED_QUOTIENT(f64, a, b, r); }
FUNCTION f64 fast_sqrt_f64(f64 a) { const f64 r = rsqrt_estimate_f64(a + 2.3e-308); return REFINED_ROOT(f64, a, r, 0.5); }

/* Hides from the compiler that the cell's position is the one from which it has loaded before. */
#define FORGET_LOADS i64 unknown = i; HIDE(unknown); const i64 i = unknown

/* Looking first keeps a field that has failed everywhere from queueing millions of atomics. */
FUNCTION void report(GLOBAL u64 *fault, u64 key) {
  if (*(volatile GLOBAL u64 *)fault < ~key) ATOMIC_MAX(fault, ~key);
}
