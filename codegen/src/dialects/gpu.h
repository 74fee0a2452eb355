#ifdef HAS_PTX
#define PREFETCH(address) asm volatile("prefetch.global.L2 [%0];" : : "l"(address))
#define HIDE(index) asm volatile("" : "+l"(index))

/* Each gives 20 bits in the upper word, and zero in the lower. */
FUNCTION f64 recip_estimate_f64(f64 a) { f64 r; asm("rcp.approx.ftz.f64 %0, %1;" : "=d"(r) : "d"(a)); return r; }
FUNCTION f64 rsqrt_estimate_f64(f64 a) { f64 r; asm("rsqrt.approx.ftz.f64 %0, %1;" : "=d"(r) : "d"(a)); return r; }

/* Newton's iteration. Each step doubles the digits, and the last, whose residual is exact, rounds correctly. The one
   exception is a significand of all ones: its reciprocal lies just above a tie, and the step lands on the tie. */
FUNCTION f64 recip_in_range_f64(f64 a) {
  f64 r = recip_estimate_f64(a);
  r = fma(r, fma(-a, r, 1.0), r);
  r = fma(r, fma(-a, r, 1.0), r);
  r = fma(r, fma(-a, r, 1.0), r);
  const u64 significand = ((u64)1 << 52) - 1;
  return from_bits_f64(to_bits_f64(r) | (u64)((to_bits_f64(a) & significand) == significand));
}
/* The coupled form: g tends to the root, and h to half its reciprocal. */
FUNCTION f64 sqrt_in_range_f64(f64 a) {
  const f64 y = rsqrt_estimate_f64(a);
  f64 g = a * y, h = 0.5 * y, e = fma(-g, h, 0.5);
  g = fma(g, e, g), h = fma(h, e, h), e = fma(-g, h, 0.5);
  g = fma(g, e, g), h = fma(h, e, h);
  return fma(fma(-g, g, a), h, g);
}
#else
#define PREFETCH(address) prefetch(address, 1)
#define HIDE(index)

/* OpenCL has no estimates in f64. These take one from the bits and cube its error. */
FUNCTION f64 recip_estimate_f64(f64 a) {
  const f64 r = as_double(0x7fde623822fc16e6ul - as_ulong(a)), e = fma(-a, r, 1.0);
  return fma(r, fma(e, e, e), r);
}
FUNCTION f64 rsqrt_estimate_f64(f64 a) {
  const f64 r = as_double(0x5fe6eb50c7b537a9ul - (as_ulong(a) >> 1)), e = fma(-a * r, r, 1.0);
  return a < 0.0 ? (f64)NAN : fma(r * e, fma(e, 0.375, 0.5), r);
}
FUNCTION f64 recip_in_range_f64(f64 a) { return 1.0 / a; }
#define sqrt_in_range_f64 sqrt_f64
#endif

FUNCTION f64 fast_recip_f64(f64 a) { const f64 r = recip_estimate_f64(a); return fma(r, fma(-a, r, 1.0), r); }
FUNCTION f64 fast_div_f64(f64 a, f64 b) { const f64 r = recip_estimate_f64(b); return REFINED_QUOTIENT(f64, a, b, r); }
FUNCTION f64 fast_sqrt_f64(f64 a) { const f64 r = rsqrt_estimate_f64(a + 2.3e-308); return REFINED_ROOT(f64, a, r, 0.5); }

/* Hides from the compiler that the cell's position is the one from which it has loaded before. */
#define FORGET_LOADS i64 unknown = i; HIDE(unknown); const i64 i = unknown

/* The place in a ring of `length` that lies `by` before another. */
#define AGED(place, by, length) ((i32)(place) - (by) + ((i32)(place) < (by) ? (length) : 0))

/* Looking first keeps a field that has failed everywhere from queueing millions of atomics. */
FUNCTION void report(GLOBAL u64 *fault, u64 key) {
  if (*(volatile GLOBAL u64 *)fault < ~key) ATOMIC_MAX(fault, ~key);
}
