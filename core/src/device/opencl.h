#pragma OPENCL FP_CONTRACT OFF
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#pragma OPENCL EXTENSION cl_khr_int64_extended_atomics : enable
typedef int i32;
typedef uint u32;
typedef long i64;
typedef ulong u64;
#define KERNEL __kernel
#define FUNCTION static inline
#define GLOBAL __global
#define SHARED __local
#define THREAD_X ((u32)get_local_id(0))
#define THREAD_Y ((u32)get_local_id(1))
#define THREAD_Z ((u32)get_local_id(2))
#define BLOCK_X ((u32)get_group_id(0))
#define BLOCK_Y ((u32)get_group_id(1))
#define BLOCK_Z ((u32)get_group_id(2))
#define BLOCK_SIZE_X ((u32)get_local_size(0))
#define BLOCK_SIZE_Y ((u32)get_local_size(1))
#define BLOCK_SIZE_Z ((u32)get_local_size(2))
#define BLOCK_COUNT_X ((u32)get_num_groups(0))
#define BLOCK_COUNT_Y ((u32)get_num_groups(1))
#define BLOCK_COUNT_Z ((u32)get_num_groups(2))
#define BARRIER() barrier(CLK_LOCAL_MEM_FENCE)
#define ATOMIC_ADD(address, value) atom_add(address, (u64)(value))
#define ATOMIC_MAX(address, value) atom_max(address, (u64)(value))
#if defined(cl_nv_pragma_unroll)
#define KEEP(variable) asm volatile("" : "+r"(variable))
#else
/* PoCL 5 crashes on inline assembly. */
#define KEEP(variable) { volatile u32 kept = variable; variable = kept; }
#endif
