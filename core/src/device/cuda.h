typedef int i32;
typedef unsigned u32;
typedef long long i64;
typedef unsigned long long u64;
#define KERNEL extern "C" __global__
#define FUNCTION static __device__ __forceinline__
#define GLOBAL
#define SHARED __shared__
#define THREAD_X threadIdx.x
#define THREAD_Y threadIdx.y
#define THREAD_Z threadIdx.z
#define BLOCK_X blockIdx.x
#define BLOCK_Y blockIdx.y
#define BLOCK_Z blockIdx.z
#define BLOCK_SIZE_X blockDim.x
#define BLOCK_SIZE_Y blockDim.y
#define BLOCK_SIZE_Z blockDim.z
#define BLOCK_COUNT_X gridDim.x
#define BLOCK_COUNT_Y gridDim.y
#define BLOCK_COUNT_Z gridDim.z
#define BARRIER() __syncthreads()
#define ATOMIC_ADD(address, value) atomicAdd(address, (u64)(value))
#define ATOMIC_MAX(address, value) atomicMax(address, (u64)(value))
#define KEEP(variable) asm volatile("" : "+r"(variable))
