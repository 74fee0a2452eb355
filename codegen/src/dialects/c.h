typedef float f32;
typedef double f64;
typedef int i32;
typedef unsigned u32;
typedef long long i64;
typedef unsigned long long u64;
typedef int mask;
#define FUNCTION static inline __attribute__((always_inline))
#define F32_FUNCTION(name) __builtin_##name##f
#define F64_FUNCTION(name) __builtin_##name
#define REINTERPRET(name, From, To) FUNCTION To name(From a) { union { From from; To to; } both = {a}; return both.to; }
REINTERPRET(to_bits_f32, f32, u32)
REINTERPRET(to_bits_f64, f64, u64)
REINTERPRET(from_bits_f32, u32, f32)
REINTERPRET(from_bits_f64, u64, f64)
FUNCTION f64 recip_in_range_f64(f64 a) { return 1 / a; }
#define sqrt_in_range_f64 __builtin_sqrt
