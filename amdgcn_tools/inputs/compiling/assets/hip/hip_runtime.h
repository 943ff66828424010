// A stand-in for HIP's header on a machine without ROCm: the kernel language, as clang's builtins.
// The host's functions are only declared, since the host's code is never generated.
// Math functions come from clang's own HIP headers, as they do with ROCm.
// Template parameters have reserved names, as T and N are common macros.
#pragma once
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <assert.h>

#define __HIP_PLATFORM_AMD__ 1
// With `nodebug`, the instructions belong to the caller's line.
#define AMDGCN_DEVICE __attribute__((device, always_inline, nodebug)) inline
#define AMDGCN_BOTH __attribute__((host)) AMDGCN_DEVICE

#define __forceinline__ inline __attribute__((always_inline))
#define __align__(bytes) __attribute__((aligned(bytes)))
#define AMDGCN_BOUNDS(threads, waves, ...) amdgpu_flat_work_group_size(1, threads), amdgpu_waves_per_eu(waves)
#define __launch_bounds__(...) __attribute__((AMDGCN_BOUNDS(__VA_ARGS__, 1, 1)))
#define HIP_DYNAMIC_SHARED(type, name) extern __shared__ type name[];

// Vectors

template <class _Tp, int _Np> struct HIP_vector_type;
template <class _Tp> struct HIP_vector_type<_Tp, 1> { _Tp x; };
template <class _Tp> struct alignas(2 * sizeof(_Tp)) HIP_vector_type<_Tp, 2> { _Tp x, y; };
template <class _Tp> struct HIP_vector_type<_Tp, 3> { _Tp x, y, z; };
template <class _Tp> struct alignas(4 * sizeof(_Tp)) HIP_vector_type<_Tp, 4> { _Tp x, y, z, w; };

#define AMDGCN_VECTOR HIP_vector_type<_Tp, _Np>
#define AMDGCN_OPERATOR(op) \
  template <class _Tp, int _Np> AMDGCN_BOTH AMDGCN_VECTOR &operator op##=(AMDGCN_VECTOR &a, AMDGCN_VECTOR b) { \
    for (int i = 0; i < _Np; i++) ((_Tp *)&a)[i] op##= ((_Tp *)&b)[i]; \
    return a; \
  } \
  template <class _Tp, int _Np> AMDGCN_BOTH AMDGCN_VECTOR &operator op##=(AMDGCN_VECTOR &a, decltype(_Tp()) b) { \
    for (int i = 0; i < _Np; i++) ((_Tp *)&a)[i] op##= b; \
    return a; \
  } \
  template <class _Tp, int _Np> AMDGCN_BOTH AMDGCN_VECTOR operator op(AMDGCN_VECTOR a, AMDGCN_VECTOR b) { return a op##= b; } \
  template <class _Tp, int _Np> AMDGCN_BOTH AMDGCN_VECTOR operator op(AMDGCN_VECTOR a, decltype(_Tp()) b) { return a op##= b; } \
  template <class _Tp, int _Np> AMDGCN_BOTH AMDGCN_VECTOR operator op(decltype(_Tp()) a, AMDGCN_VECTOR b) { \
    for (int i = 0; i < _Np; i++) ((_Tp *)&b)[i] = a op ((_Tp *)&b)[i]; \
    return b; \
  }
AMDGCN_OPERATOR(+) AMDGCN_OPERATOR(-) AMDGCN_OPERATOR(*) AMDGCN_OPERATOR(/)

#define AMDGCN_VECTORS(name, _Tp) \
  using name##1 = HIP_vector_type<_Tp, 1>; using name##2 = HIP_vector_type<_Tp, 2>; \
  using name##3 = HIP_vector_type<_Tp, 3>; using name##4 = HIP_vector_type<_Tp, 4>; \
  AMDGCN_BOTH name##2 make_##name##2(_Tp x, _Tp y) { return {x, y}; } \
  AMDGCN_BOTH name##3 make_##name##3(_Tp x, _Tp y, _Tp z) { return {x, y, z}; } \
  AMDGCN_BOTH name##4 make_##name##4(_Tp x, _Tp y, _Tp z, _Tp w) { return {x, y, z, w}; }
AMDGCN_VECTORS(char, char) AMDGCN_VECTORS(uchar, unsigned char)
AMDGCN_VECTORS(short, short) AMDGCN_VECTORS(ushort, unsigned short)
AMDGCN_VECTORS(int, int) AMDGCN_VECTORS(uint, unsigned)
AMDGCN_VECTORS(long, long) AMDGCN_VECTORS(ulong, unsigned long)
AMDGCN_VECTORS(longlong, long long) AMDGCN_VECTORS(ulonglong, unsigned long long)
AMDGCN_VECTORS(float, float) AMDGCN_VECTORS(double, double)

struct dim3 {
  unsigned x, y, z;
  AMDGCN_BOTH constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
};

// A thread's place

#define AMDGCN_AXIS(axis, value) \
  __declspec(property(get = get_##axis)) unsigned axis; \
  static AMDGCN_DEVICE unsigned get_##axis() { return value; }
#define AMDGCN_PLACE(name, value) \
  struct amdgcn_##name { \
    AMDGCN_AXIS(x, value(x, 0)) AMDGCN_AXIS(y, value(y, 1)) AMDGCN_AXIS(z, value(z, 2)) \
    AMDGCN_DEVICE operator dim3() const { return {get_x(), get_y(), get_z()}; } \
  }; \
  extern const __device__ __attribute__((weak)) amdgcn_##name name;
#define AMDGCN_THREAD(axis, place) __builtin_amdgcn_workitem_id_##axis()
#define AMDGCN_BLOCK(axis, place) __builtin_amdgcn_workgroup_id_##axis()
#define AMDGCN_THREADS(axis, place) __builtin_amdgcn_workgroup_size_##axis()
#if __clang_major__ >= 18  // whose code objects, from version 5, have the grid in their hidden arguments
#define AMDGCN_BLOCKS(axis, place) \
  ((const __attribute__((address_space(4))) unsigned *)__builtin_amdgcn_implicitarg_ptr())[place]
#else
#define AMDGCN_BLOCKS(axis, place) __builtin_amdgcn_grid_size_##axis() / AMDGCN_THREADS(axis, place)
#endif
AMDGCN_PLACE(threadIdx, AMDGCN_THREAD) AMDGCN_PLACE(blockIdx, AMDGCN_BLOCK)
AMDGCN_PLACE(blockDim, AMDGCN_THREADS) AMDGCN_PLACE(gridDim, AMDGCN_BLOCKS)

#define hipThreadIdx_x threadIdx.x
#define hipThreadIdx_y threadIdx.y
#define hipThreadIdx_z threadIdx.z
#define hipBlockIdx_x blockIdx.x
#define hipBlockIdx_y blockIdx.y
#define hipBlockIdx_z blockIdx.z
#define hipBlockDim_x blockDim.x
#define hipBlockDim_y blockDim.y
#define hipBlockDim_z blockDim.z
#define hipGridDim_x gridDim.x
#define hipGridDim_y gridDim.y
#define hipGridDim_z gridDim.z

#if defined(__AMDGCN_WAVEFRONT_SIZE__)
constexpr int warpSize = __AMDGCN_WAVEFRONT_SIZE__;
#elif defined(__AMDGCN_WAVEFRONT_SIZE)
constexpr int warpSize = __AMDGCN_WAVEFRONT_SIZE;
#else
constexpr int warpSize = AMDGCN_WAVE_SIZE;  // newer clangs do not say, so amdgcn-tools does
#endif

// Barriers and fences

AMDGCN_DEVICE void __syncthreads() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}
AMDGCN_DEVICE void __syncwarp(unsigned long long = 0) {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
  __builtin_amdgcn_wave_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
}
AMDGCN_DEVICE void __threadfence_block() { __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "workgroup"); }
AMDGCN_DEVICE void __threadfence() { __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "agent"); }
AMDGCN_DEVICE void __threadfence_system() { __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, ""); }

// Across the lanes of a wave

AMDGCN_DEVICE unsigned __lane_id() {
  unsigned low = __builtin_amdgcn_mbcnt_lo(~0u, 0);
  return warpSize == 32 ? low : __builtin_amdgcn_mbcnt_hi(~0u, low);
}
AMDGCN_DEVICE unsigned long long __ballot(int vote) { return __builtin_amdgcn_uicmp(vote, 0, 33 /* not equal */); }
AMDGCN_DEVICE unsigned long long __activemask() { return __ballot(1); }
AMDGCN_DEVICE int __any(int vote) { return __ballot(vote) != 0; }
AMDGCN_DEVICE int __all(int vote) { return __ballot(vote) == __activemask(); }

template <class _Tp> AMDGCN_DEVICE _Tp amdgcn_from_lane(_Tp value, int lane) {
  int words[(sizeof(_Tp) + 3) / 4] = {};
  __builtin_memcpy(words, &value, sizeof(_Tp));
  for (int &word : words) word = __builtin_amdgcn_ds_bpermute(4 * lane, word);
  __builtin_memcpy(&value, words, sizeof(_Tp));
  return value;
}
template <class _Tp> AMDGCN_DEVICE _Tp __shfl(_Tp value, int lane, int width = warpSize) {
  return amdgcn_from_lane(value, (__lane_id() & -width) + (lane & (width - 1)));
}
template <class _Tp> AMDGCN_DEVICE _Tp __shfl_up(_Tp value, unsigned step, int width = warpSize) {
  int own = __lane_id(), other = own - step;
  return amdgcn_from_lane(value, other < (own & -width) ? own : other);
}
template <class _Tp> AMDGCN_DEVICE _Tp __shfl_down(_Tp value, unsigned step, int width = warpSize) {
  int own = __lane_id();
  return amdgcn_from_lane(value, int((own & (width - 1)) + step) < width ? own + step : own);
}
template <class _Tp> AMDGCN_DEVICE _Tp __shfl_xor(_Tp value, int bits, int width = warpSize) {
  int own = __lane_id(), other = own ^ bits;
  return amdgcn_from_lane(value, other < ((own + width) & -width) ? other : own);
}
#define __shfl_sync(mask, ...) __shfl(__VA_ARGS__)
#define __shfl_up_sync(mask, ...) __shfl_up(__VA_ARGS__)
#define __shfl_down_sync(mask, ...) __shfl_down(__VA_ARGS__)
#define __shfl_xor_sync(mask, ...) __shfl_xor(__VA_ARGS__)

// Atomics

#define AMDGCN_ATOMIC(name, builtin) \
  template <class _Tp> AMDGCN_DEVICE _Tp name(_Tp *place, decltype(_Tp()) value) { \
    return builtin(place, value, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT); \
  }
AMDGCN_ATOMIC(atomicAdd, __hip_atomic_fetch_add) AMDGCN_ATOMIC(atomicExch, __hip_atomic_exchange)
AMDGCN_ATOMIC(atomicMin, __hip_atomic_fetch_min) AMDGCN_ATOMIC(atomicMax, __hip_atomic_fetch_max)
AMDGCN_ATOMIC(atomicAnd, __hip_atomic_fetch_and) AMDGCN_ATOMIC(atomicOr, __hip_atomic_fetch_or)
AMDGCN_ATOMIC(atomicXor, __hip_atomic_fetch_xor)
template <class _Tp> AMDGCN_DEVICE _Tp atomicSub(_Tp *place, decltype(_Tp()) value) { return atomicAdd(place, -value); }
template <class _Tp> AMDGCN_DEVICE _Tp atomicCAS(_Tp *place, decltype(_Tp()) expected, decltype(_Tp()) value) {
  __hip_atomic_compare_exchange_strong(
      place, &expected, value, __ATOMIC_RELAXED, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
  return expected;
}

// Bits

template <class _Tp> AMDGCN_DEVICE _Tp __ldg(const _Tp *place) { return *place; }
AMDGCN_DEVICE unsigned __popc(unsigned bits) { return __builtin_popcount(bits); }
AMDGCN_DEVICE unsigned __popcll(unsigned long long bits) { return __builtin_popcountll(bits); }
AMDGCN_DEVICE int __clz(int bits) { return bits ? __builtin_clz(bits) : 32; }
AMDGCN_DEVICE int __clzll(long long bits) { return bits ? __builtin_clzll(bits) : 64; }
AMDGCN_DEVICE unsigned __ffs(int bits) { return __builtin_ffs(bits); }
AMDGCN_DEVICE unsigned __ffsll(long long bits) { return __builtin_ffsll(bits); }
AMDGCN_DEVICE unsigned __brev(unsigned bits) { return __builtin_bitreverse32(bits); }
AMDGCN_DEVICE unsigned __umulhi(unsigned a, unsigned b) { return (unsigned long long)a * b >> 32; }
#define AMDGCN_CAST(name, From, To) AMDGCN_DEVICE To name(From value) { return __builtin_bit_cast(To, value); }
AMDGCN_CAST(__float_as_int, float, int) AMDGCN_CAST(__int_as_float, int, float)
AMDGCN_CAST(__float_as_uint, float, unsigned) AMDGCN_CAST(__uint_as_float, unsigned, float)
AMDGCN_CAST(__double_as_longlong, double, long long) AMDGCN_CAST(__longlong_as_double, long long, double)

// Of the device library's functions, the one that every normalisation needs. v_rsq_f32 takes no denormal.
extern "C" AMDGCN_DEVICE float __ocml_rsqrt_f32(float x) {
  bool is_denormal = x < 0x1p-126f;
  float root = __builtin_amdgcn_rsqf(is_denormal ? x * 0x1p24f : x);
  return is_denormal ? root * 0x1p12f : root;
}

// The host

enum hipError_t { hipSuccess, hipErrorInvalidValue, hipErrorOutOfMemory, hipErrorNotReady = 600 };
enum hipMemcpyKind {
  hipMemcpyHostToHost, hipMemcpyHostToDevice, hipMemcpyDeviceToHost, hipMemcpyDeviceToDevice, hipMemcpyDefault
};
enum hipFuncAttribute { hipFuncAttributeMaxDynamicSharedMemorySize = 8 };
typedef struct ihipStream_t *hipStream_t;
typedef struct ihipEvent_t *hipEvent_t;
struct hipDeviceProp_t {
  char name[256], gcnArchName[256];
  size_t totalGlobalMem, sharedMemPerBlock;
  int major, minor, warpSize, multiProcessorCount, maxThreadsPerBlock, maxThreadsPerMultiProcessor;
  int maxThreadsDim[3], maxGridSize[3], regsPerBlock, clockRate, memoryClockRate, memoryBusWidth, l2CacheSize;
};
typedef hipError_t amdgcn_host_call(...);
amdgcn_host_call hipMalloc, hipMallocManaged, hipMallocAsync, hipHostMalloc, hipFree, hipFreeAsync, hipHostFree,
    hipMemcpy, hipMemcpyAsync, hipMemcpy2D, hipMemcpyHtoD, hipMemcpyDtoH, hipMemcpyToSymbol, hipMemcpyFromSymbol,
    hipMemset, hipMemsetAsync, hipMemGetInfo, hipDeviceSynchronize, hipDeviceReset, hipGetLastError,
    hipPeekAtLastError, hipSetDevice, hipGetDevice, hipGetDeviceCount, hipGetDeviceProperties, hipStreamCreate,
    hipStreamSynchronize, hipStreamWaitEvent, hipStreamDestroy, hipEventCreate, hipEventRecord, hipEventSynchronize,
    hipEventElapsedTime, hipEventDestroy, hipFuncSetAttribute, hipOccupancyMaxActiveBlocksPerMultiprocessor;
const char *hipGetErrorString(hipError_t), *hipGetErrorName(hipError_t);
extern "C" hipError_t hipConfigureCall(dim3, dim3, size_t = 0, hipStream_t = 0);
extern "C" hipError_t __hipPushCallConfiguration(dim3, dim3, size_t = 0, hipStream_t = 0);
extern "C" hipError_t hipLaunchKernel(const void *, dim3, dim3, void **, size_t, hipStream_t);
#define HIP_SYMBOL(name) name
#define HIP_KERNEL_NAME(...) __VA_ARGS__
#define hipLaunchKernelGGL(kernel, grid, block, lds, stream, ...) kernel<<<grid, block, lds, stream>>>(__VA_ARGS__)

// These two need the device library, so they stay calls, and a kernel that makes one is reported as incomplete.
extern "C" __device__ int printf(const char *, ...);
extern "C" __device__ void __assert_fail(const char *, const char *, unsigned, const char *);
