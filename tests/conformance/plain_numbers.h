typedef float f32;
typedef double f64;
typedef _Bool mask;
#define RESTRICT
#define NOT_UNROLLED
u32 COUNT_UP(u32 *);
#define CONSTANT GLOBAL
#define DECLARE_CONSTANTS(type, count)
#define CONSTANTS(p) p
#define F32_FUNCTION(name) __builtin_##name##f
#define F64_FUNCTION(name) __builtin_##name
u32 to_bits_f32(f32);
u64 to_bits_f64(f64), as_ulong(f64);
f32 from_bits_f32(u32), fast_div_f32(f32, f32), fast_sqrt_f32(f32);
f64 from_bits_f64(u64), as_double(u64);
#define prefetch(p, n)
#define NAN __builtin_nan("")
