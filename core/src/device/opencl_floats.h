typedef float f32;
typedef double f64;
typedef bool mask;
#define RESTRICT restrict
#define NOT_UNROLLED _Pragma("unroll 1")
#ifdef cl_nv_pragma_unroll
#define HAS_PTX
#endif
#define COUNT_UP atomic_inc
#define CONSTANT __constant
#define DECLARE_CONSTANTS(type, count)
#define CONSTANTS(parameter) parameter
#define F32_FUNCTION(name) name
#define F64_FUNCTION(name) name
#define to_bits_f32 as_uint
#define to_bits_f64 as_ulong
#define from_bits_f32 as_float
#define from_bits_f64 as_double
#define fast_div_f32 native_divide
#define fast_sqrt_f32 native_sqrt
