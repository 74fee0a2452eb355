typedef float f32;
typedef double f64;
typedef bool mask;
#define HAS_PTX
#define RESTRICT __restrict__
#define NOT_UNROLLED _Pragma("unroll 1")
#define COUNT_UP(shared) atomicAdd(shared, 1u)
/* A parameter cannot point into constant memory. The device copies its buffer to the array of this name instead. */
#define CONSTANT
#define DECLARE_CONSTANTS(type, count) extern "C" { __constant__ type constants[count]; }
#define CONSTANTS(parameter) constants
#define F32_FUNCTION(name) name##f
#define F64_FUNCTION(name) name
#define to_bits_f32 __float_as_uint
#define to_bits_f64(a) ((u64)__double_as_longlong(a))
#define from_bits_f32 __uint_as_float
#define from_bits_f64(a) __longlong_as_double((i64)(a))
FUNCTION f32 fast_sqrt_f32(f32 a) { f32 r; asm("sqrt.approx.f32 %0, %1;" : "=f"(r) : "f"(a)); return r; }
#define fast_div_f32 __fdividef
