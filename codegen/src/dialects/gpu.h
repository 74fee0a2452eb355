#ifdef HAS_PTX
#define PREFETCH(address) asm volatile("prefetch.global.L2 [%0];" : : "l"(address))
#define HIDE(index) asm volatile("" : "+l"(index))

/* Each gives 20 bits in the upper word, and zero in the lower. */
FUNCTION f64 recip_estimate_f64(f64 a) { f64 r; asm("rcp.approx.ftz.f64 %0, %1;" : "=d"(r) : "d"(a)); return r; }
FUNCTION f64 rsqrt_estimate_f64(f64 a) { f64 r; asm("rsqrt.approx.ftz.f64 %0, %1;" : "=d"(r) : "d"(a)); return r; }

/* Markstein's method: a cubic step leaves an error below one unit, and a step on the exact residual rounds correctly.
   The estimates get the lower word that they have in NVIDIA's own routines. With zero there, the reciprocal of the
   number just below a power of two would round the wrong way. */
FUNCTION f64 seeded(f64 estimate, f64 a, u32 offset) {
  return from_bits_f64((to_bits_f64(estimate) >> 32 << 32) | (u32)((u32)(to_bits_f64(a) >> 32) + offset));
}
FUNCTION f64 recip_in_range_f64(f64 a) {
  const f64 rough = seeded(recip_estimate_f64(a), a, 0x00300402u), e = fma(-a, rough, 1.0);
  const f64 r = fma(rough, fma(e, e, e), rough);
  return fma(r, fma(-a, r, 1.0), r);
}
FUNCTION f64 sqrt_in_range_f64(f64 a) {
  const f64 rough = seeded(rsqrt_estimate_f64(a), a, 0xfcb00000u), e = fma(a, -(rough * rough), 1.0);
  const f64 r = fma(fma(e, 0.375, 0.5), rough * e, rough), root = a * r;
  const f64 half_r = from_bits_f64(to_bits_f64(r) - ((u64)1 << 52));
  return fma(fma(-root, root, a), half_r, root);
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

/* Looking first keeps a field that has failed everywhere from queueing millions of atomics. */
FUNCTION void report(GLOBAL u64 *fault, u64 key) {
  if (*(volatile GLOBAL u64 *)fault < ~key) ATOMIC_MAX(fault, ~key);
}
