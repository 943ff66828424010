// A stand-in for HIP's header on a machine without ROCm. A half is the compiler's own _Float16.
#pragma once
#include "hip_runtime.h"

using __half = _Float16;
using __half2 = _Float16 __attribute__((ext_vector_type(2)));
using half = __half;
using half2 = __half2;

AMDGCN_BOTH float __half2float(__half value) { return value; }
AMDGCN_BOTH __half __float2half(float value) { return value; }
AMDGCN_BOTH __half __float2half_rn(float value) { return value; }
AMDGCN_BOTH __half2 make_half2(__half x, __half y) { return {x, y}; }
AMDGCN_BOTH __half2 __halves2half2(__half x, __half y) { return {x, y}; }
AMDGCN_BOTH __half2 __floats2half2_rn(float x, float y) { return {__half(x), __half(y)}; }
AMDGCN_BOTH __half2 __float2half2_rn(float value) { return __floats2half2_rn(value, value); }
AMDGCN_BOTH __half2 __float22half2_rn(float2 pair) { return __floats2half2_rn(pair.x, pair.y); }
AMDGCN_BOTH float2 __half22float2(__half2 pair) { return {pair.x, pair.y}; }
AMDGCN_BOTH __half __low2half(__half2 pair) { return pair.x; }
AMDGCN_BOTH __half __high2half(__half2 pair) { return pair.y; }
AMDGCN_BOTH float __low2float(__half2 pair) { return pair.x; }
AMDGCN_BOTH float __high2float(__half2 pair) { return pair.y; }
AMDGCN_CAST(__half_as_ushort, __half, unsigned short) AMDGCN_CAST(__ushort_as_half, unsigned short, __half)

#define AMDGCN_HALF(name, op) \
  AMDGCN_DEVICE __half name(__half a, __half b) { return a op b; } \
  AMDGCN_DEVICE __half2 name##2(__half2 a, __half2 b) { return a op b; }
AMDGCN_HALF(__hadd, +) AMDGCN_HALF(__hsub, -) AMDGCN_HALF(__hmul, *)
AMDGCN_DEVICE __half __hfma(__half a, __half b, __half c) { return __builtin_fmaf16(a, b, c); }
AMDGCN_DEVICE __half2 __hfma2(__half2 a, __half2 b, __half2 c) { return {__hfma(a.x, b.x, c.x), __hfma(a.y, b.y, c.y)}; }
