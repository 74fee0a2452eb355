/* The comparison decides, so a NaN or a tie gives the second operand. */
FUNCTION f32 min_f32(f32 a, f32 b) { return a < b ? a : b; }
FUNCTION f64 min_f64(f64 a, f64 b) { return a < b ? a : b; }
FUNCTION f32 max_f32(f32 a, f32 b) { return a > b ? a : b; }
FUNCTION f64 max_f64(f64 a, f64 b) { return a > b ? a : b; }
FUNCTION u64 max_u64(u64 a, u64 b) { return a > b ? a : b; }
FUNCTION u64 add_u64(u64 a, u64 b) { return a + b; }
#define abs_f32 F32_FUNCTION(fabs)
#define abs_f64 F64_FUNCTION(fabs)
#define sqrt_f32 F32_FUNCTION(sqrt)
#define sqrt_f64 F64_FUNCTION(sqrt)
#define floor_f32 F32_FUNCTION(floor)
#define floor_f64 F64_FUNCTION(floor)
#define fma_f32 F32_FUNCTION(fma)
#define fma_f64 F64_FUNCTION(fma)

/* From an estimate r of 1/b or of 1/sqrt(a), one Newton step doubles the digits. */
#define REFINED_QUOTIENT(T, a, b, r) fma_##T(fma_##T(-(b), (a) * (r), a), r, (a) * (r))
#define REFINED_ROOT(T, a, r, half) fma_##T(fma_##T(-((a) * (r)), (a) * (r), a), (r) * (half), (a) * (r))
