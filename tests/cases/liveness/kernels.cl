// Kernels that make LLVM use many kinds of instruction and of divergent control flow. They are never run.
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#define ID __builtin_amdgcn_workitem_id_x()
#define BARRIER __builtin_amdgcn_s_barrier()

kernel void straight(global float4 *x, global const float4 *y, float scale) {
  float4 a = x[ID], b = y[ID];
  x[ID] = a * b + scale / b;
}

kernel void nested_ifs(global float *x, global const int *which, int n) {
  int i = ID;
  if (i >= n) return;
  float kept = x[i + 1], result = 1.0f;
  if (which[i] > 0) {
    result = x[i + 2] * x[i + 3];
    if (which[i + 1] > 3) result += x[i + 64] * x[i + 128];
  } else {
    result = x[i + 256] / kept;
    x[i + 512] = result;
  }
  x[i] = result + kept;
}

kernel void divergent_loops(global float *x, global const int *counts, int n) {
  float total = 0, last = 0;
  for (int row = 0; row < n; row++) {
    for (int k = 0; k < counts[ID + row]; k++) {
      last = x[k * n + ID];
      if (last < 0) break;
      total += last * x[k + row];
    }
    x[row * n + ID] = last;
  }
  x[ID] = total;
}

kernel void wide_integers(global long *x, global const unsigned *y, long divisor, int n) {
  long total = x[ID];
  for (int k = 0; k < n; k++) total += (long)y[k + ID] * y[k] + (total >> 7) / divisor + (k > 9 ? k : n * 77);
  x[ID] = total;
}

kernel void halves(global half2 *x, global const half *y, global const uchar *bytes, int n) {
  local half tile[512];
  half2 total = x[ID];
  for (int k = 0; k < n; k++) {
    tile[ID] = y[ID + k] + (half)bytes[ID * 3 + k];
    BARRIER;
    half2 pair = (half2)(tile[ID ^ 1], tile[(ID * 7) & 255]);
    total = total * pair + (half2)(y[k * 5 + ID], (half)((float)pair.x * (float)total.y + (float)k));
  }
  x[ID] = total;
}

kernel void atomics(global int *x, global double *y) {
  local int counter[64];
  int old = __atomic_fetch_add(&x[ID], 1, __ATOMIC_RELAXED);
  __atomic_fetch_add(&x[ID + 64], old, __ATOMIC_RELAXED);
  old += __atomic_exchange_n(&counter[ID & 63], old, __ATOMIC_RELAXED);
  __atomic_fetch_or(&counter[old & 63], ID, __ATOMIC_RELAXED);
  __atomic_compare_exchange_n(&x[old], &old, 5, 0, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
  y[ID] = y[old] / old;
}

kernel void across_lanes(global int *x, int n) {
  int value = x[ID];
  for (int k = 0; k < n; k++) {
    value += __builtin_amdgcn_update_dpp(x[ID + k], value, 0x111, 0xf, 0xf, 0);
    value ^= __builtin_amdgcn_mov_dpp(value, 0xb1, 0xf, 0xf, 1);
    value += __builtin_amdgcn_ds_bpermute(k * 4, value) + __builtin_amdgcn_readlane(value, 3);
  }
  x[ID] = value;
}

#if defined(__gfx908__) || defined(__gfx90a__) || defined(__gfx942__) || defined(__gfx950__)
kernel void matrix(global float16 *c, global const half4 *a, global const half4 *b, int n) {
  float16 total = c[ID];
  for (int k = 0; k < n; k++)
    total = __builtin_amdgcn_mfma_f32_32x32x8f16(a[k * 64 + ID], b[k * 64 + ID], total, 0, 0, 0) * 0.5f;
  c[ID] = total;
}
#endif
