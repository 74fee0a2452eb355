/* Vectors of LANES values, none wider than the processor's.
   The few instructions that vector types cannot express are named directly: <immintrin.h> alone would take longer
   to compile than most kernels. */
#define VECTOR(T) __attribute__((vector_size(LANES * sizeof(T))))
typedef f32 vf32 VECTOR(f32);
typedef f64 vf64 VECTOR(f64);
typedef u32 vu32 VECTOR(u32);
typedef u64 vu64 VECTOR(u64);
typedef i32 vi32 VECTOR(i32);
typedef i64 vi64 VECTOR(i64);
typedef real vreal VECTOR(real);
typedef real unaligned_vreal VECTOR(real) __attribute__((aligned(sizeof(real))));

#define EACH_LANE for (int lane = 0; lane < LANES; lane++)
#if __GNUC__ < 9 && !defined(__clang__)
/* Red Hat Enterprise Linux 8 has gcc 8, which lacks this built-in. */
#define __builtin_convertvector(vector, T) \
  ({ const __auto_type given = (vector); T converted; EACH_LANE converted[lane] = given[lane]; converted; })
#endif
#define LOAD(address) (*(const unaligned_vreal *)(address))
#define PREFETCH(address) __builtin_prefetch(address, 0, 2)
#define STORE(address, value) (*(unaligned_vreal *)(address) = (value))

#if defined(__AVX512F__)
/* A mask has a bit for each lane. Held as a vector, it would leave and re-enter the mask registers at every guard. */
#if LANES == 16
typedef unsigned short vmask;
#else
typedef unsigned char vmask;
#endif
#define IN_LANE(m, lane) ((m) >> (lane) & 1)
#define COMPARISON(name, T, sign, instruction) \
  FUNCTION vmask name##_v##T(v##T a, v##T b) { vmask m; __asm__(instruction " %2, %1, %0" : "=k"(m) : "v"(a), "v"(b)); return m; }
#define SELECTION(T, Signed, instruction) \
  FUNCTION v##T select_v##T(vmask m, v##T a, v##T b) { \
    v##T r; \
    __asm__(instruction " %1, %2, %0%{%3%}" : "=v"(r) : "v"(a), "v"(b), "Yk"(m)); \
    return r; \
  }
FUNCTION vmask splat_mask(mask a) { return -a; }
FUNCTION vmask lanes_below(i64 count) { return count < LANES ? (1u << count) - 1 : -1; }
FUNCTION int any(vmask m) { return m != 0; }
#else
/* A mask has all the bits of a lane set, or none. */
typedef MASK_LANE vmask VECTOR(MASK_LANE);
#define IN_LANE(m, lane) (m)[lane]
#define COMPARISON(name, T, sign, instruction) \
  FUNCTION vmask name##_v##T(v##T a, v##T b) { return __builtin_convertvector(a sign b, vmask); }
#define SELECTION(T, Signed, instruction) \
  FUNCTION v##T select_v##T(vmask m, v##T a, v##T b) { \
    Signed bits = __builtin_convertvector(m, Signed); \
    return (v##T)((bits & (Signed)a) | (~bits & (Signed)b)); \
  }
FUNCTION vmask splat_mask(mask a) { return (vmask){IN_EVERY_LANE(-(MASK_LANE)a)}; }
FUNCTION vmask lanes_below(i64 count) { return (vmask){LANE_NUMBERS} < (MASK_LANE)count; }
#if defined(__AVX2__)
FUNCTION int any(vmask m) { return __builtin_ia32_movmskps256((f32 __attribute__((vector_size(32))))m); }
#else
FUNCTION int any(vmask m) { MASK_LANE bits = 0; EACH_LANE bits |= m[lane]; return bits != 0; }
#endif
#endif

#define COMMON(T, Signed, compare, blend) \
  FUNCTION v##T splat_##T(T a) { return (v##T){IN_EVERY_LANE(a)}; } \
  COMPARISON(equal, T, ==, compare " $0,") \
  COMPARISON(less, T, <, compare " $1,") \
  COMPARISON(less_equal, T, <=, compare " $2,") \
  SELECTION(T, Signed, blend)
COMMON(f32, vi32, "vcmpps", "vblendmps")
COMMON(u32, vi32, "vpcmpud", "vpblendmd")
#define to_bits_vf32 (vu32)
#define to_bits_vf64 (vu64)
#define from_bits_vf32 (vf32)
#define from_bits_vf64 (vf64)
#define abs_vf32(a) ((vf32)((vu32)(a) & 0x7fffffffu))
#define abs_vf64(a) ((vf64)((vu64)(a) & 0x7fffffffffffffffull))

#if defined(__AVX2__) && defined(__FMA__)
#define INSTRUCTION1(name, T, text) FUNCTION T name(T a) { T r; __asm__(text " %1, %0" : "=v"(r) : "v"(a)); return r; }
#define INSTRUCTION2(name, T, text) \
  FUNCTION T name(T a, T b) { T r; __asm__(text " %2, %1, %0" : "=v"(r) : "v"(a), "v"(b)); return r; }
#ifdef __AVX512F__
#define ROUND "vrndscale"
#else
#define ROUND "vround"
#endif
#define ARITHMETIC(T, suffix) \
  INSTRUCTION1(sqrt_v##T, v##T, "vsqrt" suffix) \
  INSTRUCTION1(floor_v##T, v##T, ROUND suffix " $9,") \
  INSTRUCTION2(min_v##T, v##T, "vmin" suffix) \
  INSTRUCTION2(max_v##T, v##T, "vmax" suffix)
#if LANES == 16
#define FUSED_f32(kind, a, b, c) __builtin_ia32_v##kind##ps512_mask(a, b, c, -1, 4)
#elif LANES == 8
#define FUSED_f32(kind, a, b, c) __builtin_ia32_v##kind##ps256(a, b, c)
#define FUSED_f64(kind, a, b, c) __builtin_ia32_v##kind##pd512_mask(a, b, c, -1, 4)
#else
#define FUSED_f32(kind, a, b, c) __builtin_ia32_v##kind##ps(a, b, c)
#define FUSED_f64(kind, a, b, c) __builtin_ia32_v##kind##pd256(a, b, c)
#endif
#if __GNUC__ >= 9 && !defined(__clang__)
#define SIGNED_FMA(T, kind, a, c) FUSED_##T(kind, x, y, z)
#elif __clang_major__ >= 17
#define SIGNED_FMA(T, kind, a, c) __builtin_elementwise_fma(a, y, c)
#else
#define SIGNED_FMA(T, kind, a, c) FUSED_##T(fmadd, a, y, c)
#endif
#else
#define ARITHMETIC(T, suffix) \
  FUNCTION v##T sqrt_v##T(v##T a) { EACH_LANE a[lane] = sqrt_##T(a[lane]); return a; } \
  FUNCTION v##T floor_v##T(v##T a) { EACH_LANE a[lane] = floor_##T(a[lane]); return a; } \
  FUNCTION v##T min_v##T(v##T a, v##T b) { return select_v##T(less_v##T(a, b), a, b); } \
  FUNCTION v##T max_v##T(v##T a, v##T b) { return select_v##T(less_v##T(b, a), a, b); }
#define SIGNED_FMA(T, kind, a, c) ({ v##T r; EACH_LANE r[lane] = fma_##T(a[lane], y[lane], c[lane]); r; })
#endif

#define FUSED(T) \
  FUNCTION v##T fmadd_v##T(v##T x, v##T y, v##T z) { return SIGNED_FMA(T, fmadd, x, z); } \
  FUNCTION v##T fmsub_v##T(v##T x, v##T y, v##T z) { return SIGNED_FMA(T, fmsub, x, -z); } \
  FUNCTION v##T fnmadd_v##T(v##T x, v##T y, v##T z) { return SIGNED_FMA(T, fnmadd, -x, z); } \
  FUNCTION v##T fnmsub_v##T(v##T x, v##T y, v##T z) { return SIGNED_FMA(T, fnmsub, -x, -z); }
#define fma_vf32 fmadd_vf32
#define fma_vf64 fmadd_vf64

#if defined(__AVX512F__)
#define FAST(T, suffix, tiny) \
  INSTRUCTION1(recip_estimate_v##T, v##T, "vrcp14" suffix) \
  INSTRUCTION1(rsqrt_estimate_v##T, v##T, "vrsqrt14" suffix) \
  FUNCTION v##T fast_div_v##T(v##T a, v##T b) { v##T r = recip_estimate_v##T(b); return REFINED_QUOTIENT(v##T, a, b, r); } \
  FUNCTION v##T fast_sqrt_v##T(v##T a) { v##T r = rsqrt_estimate_v##T(a + tiny); return REFINED_ROOT(v##T, a, r, 0.5f); }
#else
#define FAST(T, suffix, tiny) \
  FUNCTION v##T fast_div_v##T(v##T a, v##T b) { return a / b; } \
  FUNCTION v##T fast_sqrt_v##T(v##T a) { return sqrt_v##T(a); }
#endif

ARITHMETIC(f32, "ps")
FUSED(f32)
FAST(f32, "ps", 1.2e-38f)
#if WIDE_LANES
COMMON(f64, vi64, "vcmppd", "vblendmpd")
COMMON(u64, vi64, "vpcmpuq", "vpblendmq")
ARITHMETIC(f64, "pd")
FUSED(f64)
FAST(f64, "pd", 2.3e-308)
FUNCTION vf64 fast_recip_vf64(vf64 a) { return fast_div_vf64(splat_f64(1), a); }
FUNCTION vf64 recip_in_range_vf64(vf64 a) { return 1 / a; }
#define sqrt_in_range_vf64 sqrt_vf64
FUNCTION vu64 add_vu64(vu64 a, vu64 b) { return a + b; }
FUNCTION vu64 max_vu64(vu64 a, vu64 b) { return select_vu64(less_vu64(b, a), a, b); }
#endif

/* The last vector of a row must leave the cells after it alone. */
#if defined(__AVX512F__)
#define STORE_FIRST(address, value, cells) \
  __asm__("vmovu" REAL_SUFFIX " %1, %0%{%2%}" : "+m"(*(unaligned_vreal *)(address)) : "v"(value), "Yk"((unsigned short)((1u << (cells)) - 1)))
#else
#define STORE_FIRST(address, value, cells) { const vreal all = value; EACH_LANE if (lane < (cells)) (address)[lane] = all[lane]; }
#endif

#if defined(__AVX2__)
#define STREAM(address, value) __asm__("vmovnt" REAL_SUFFIX " %1, %0" : "=m"(*(vreal *)(address)) : "v"(value))
#define FINISH_STREAMS() __asm__ volatile("sfence" : : : "memory")
#else
#define STREAM STORE
#define FINISH_STREAMS()
#endif
