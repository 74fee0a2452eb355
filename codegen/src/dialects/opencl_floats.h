typedef float f32;
typedef double f64;
typedef bool mask;
#define RESTRICT restrict
#define NOT_UNROLLED _Pragma("unroll 1")
#ifdef cl_nv_pragma_unroll
#define PREFETCH(address) asm volatile("prefetch.global.L2 [%0];" : : "l"(address))
#define HIDE(index) asm volatile("" : "+l"(index))
#else
#define HIDE(index)
#define PREFETCH(address) prefetch(address, 1)
#endif
#define F32_FUNCTION(name) name
#define F64_FUNCTION(name) name
#define to_bits_f32 as_uint
#define to_bits_f64 as_ulong
#define from_bits_f32 as_float
#define from_bits_f64 as_double
#define fast_div_f32 native_divide
#define fast_sqrt_f32 native_sqrt
/* OpenCL has no estimates in f64. These take one from the bits and cube its error. */
FUNCTION f64 recip_estimate_f64(f64 a) {
  const f64 r = as_double(0x7fde623822fc16e6ul - as_ulong(a)), e = fma(-a, r, 1.0);
  return fma(r, fma(e, e, e), r);
}
FUNCTION f64 rsqrt_estimate_f64(f64 a) {
  const f64 r = as_double(0x5fe6eb50c7b537a9ul - (as_ulong(a) >> 1)), e = fma(-a * r, r, 1.0);
  return a < 0.0 ? (f64)NAN : fma(r * e, fma(e, 0.375, 0.5), r);
}
