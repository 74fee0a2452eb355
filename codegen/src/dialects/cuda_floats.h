typedef float f32;
typedef double f64;
typedef bool mask;
#define RESTRICT __restrict__
#define NOT_UNROLLED _Pragma("unroll 1")
#define PREFETCH(address) asm volatile("prefetch.global.L2 [%0];" : : "l"(address))
#define HIDE(index) asm volatile("" : "+l"(index))
#define F32_FUNCTION(name) name##f
#define F64_FUNCTION(name) name
#define to_bits_f32 __float_as_uint
#define to_bits_f64(a) ((u64)__double_as_longlong(a))
#define from_bits_f32 __uint_as_float
#define from_bits_f64(a) __longlong_as_double((i64)(a))
#define ESTIMATE(name, T, text, kind) FUNCTION T name(T a) { T r; asm(text " %0, %1;" : "=" kind(r) : kind(a)); return r; }
ESTIMATE(recip_estimate_f64, f64, "rcp.approx.ftz.f64", "d")
ESTIMATE(rsqrt_estimate_f64, f64, "rsqrt.approx.ftz.f64", "d")
ESTIMATE(fast_sqrt_f32, f32, "sqrt.approx.f32", "f")
#define fast_div_f32 __fdividef
