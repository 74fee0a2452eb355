#include <stdbool.h>

typedef int i32;
typedef unsigned u32;
typedef long long i64;
typedef unsigned long long u64;
#define KERNEL
#define FUNCTION static inline
#define GLOBAL
#define SHARED static
extern u32 THREAD_X, THREAD_Y, THREAD_Z, BLOCK_X, BLOCK_Y, BLOCK_Z;
extern u32 BLOCK_SIZE_X, BLOCK_SIZE_Y, BLOCK_SIZE_Z, BLOCK_COUNT_X, BLOCK_COUNT_Y, BLOCK_COUNT_Z;
void BARRIER(void), ATOMIC_ADD(u64 *, u64), ATOMIC_MAX(u64 *, u64), KEEP(u32);

typedef struct { float x, y; } float2;
typedef struct { double x, y; } double2;
double fma(double, double, double);
#define min(a, b) ((a) < (b) ? (a) : (b))
#define max(a, b) ((a) > (b) ? (a) : (b))
