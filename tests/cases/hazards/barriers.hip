// Kernels in which every barrier is needed: each orders LDS accesses of different waves to the same bytes.
// They are launched with 256 threads. -DWITHOUT=N leaves out the barrier on line N.
#define KERNEL extern "C" __attribute__((global, amdgpu_flat_work_group_size(1, 256))) void
#define SHARED __attribute__((shared))
#define TID __builtin_amdgcn_workitem_id_x()
#define SYNC                                                 \
  if (__LINE__ != WITHOUT) {                                 \
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");   \
    __builtin_amdgcn_s_barrier();                            \
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");   \
  }

KERNEL tiled_gemm(const float *a, const float *b, float *c, int n) {
  SHARED float left[16][16], right[16][16];
  int x = TID % 16, y = TID / 16;
  float sum = 0;
  for (int k = 0; k < n; k += 16) {
    left[y][x] = a[y * n + k + x];
    right[y][x] = b[(k + y) * n + x];
    SYNC
    for (int i = 0; i < 16; i++) sum += left[y][i] * right[i][x];
    SYNC
  }
  c[y * n + x] = sum;
}

KERNEL double_buffer(const float *in, float *out, int n) {
  SHARED float tile[2][256];
  float sum = 0;
  for (int k = 0; k < n; k++) {
    tile[k & 1][TID] = in[k * 256 + TID];
    SYNC
    sum += tile[k & 1][255 - TID];
  }
  out[TID] = sum;
}

KERNEL tree_sum(const float *in, float *out) {
  SHARED float part[256];
  part[TID] = in[TID];
  for (unsigned step = 128; step; step /= 2) {
    SYNC
    if (TID < step) part[TID] += part[TID + step];
  }
  if (TID == 0) *out = part[0];
}

KERNEL scan(const int *in, int *out) {
  SHARED int sums[256];
  int own = in[TID];
#pragma nounroll
  for (unsigned step = 1; step < 256; step *= 2) {
    sums[TID] = own;
    SYNC
    if (TID >= step) own += sums[TID - step];
    SYNC
  }
  out[TID] = own;
}

KERNEL histogram(const unsigned char *in, int *out, int n) {
  SHARED int bins[256];
  bins[TID] = 0;
  SYNC
  for (int i = TID; i < n; i += 256) __atomic_fetch_add(&bins[in[i]], 1, __ATOMIC_RELAXED);
  SYNC
  out[TID] = bins[TID];
}

KERNEL broadcast(const float *in, float *out, int n) {
  SHARED float scale;
  for (int k = 0; k < n; k++) {
    if (TID == 0) scale = in[k];
    SYNC
    out[k * 256 + TID] *= scale;
    SYNC
  }
}

KERNEL clear_then_mark(float *out) {
  SHARED float row[256];
  row[TID] = 0;
  SYNC
  if (TID == 0) row[200] = 1;
  SYNC
  out[TID] = row[TID];
}

KERNEL one_wave_fills(const float *in, float *out, int n) {
  SHARED float row[32];
  bool fills = __builtin_amdgcn_readfirstlane(TID) == 0;
  float sum = 0;
  for (int k = 0; k < n; k++) {
    if (fills) row[TID % 32] = in[k * 32 + TID % 32];
    SYNC
    if (!fills) sum += row[TID % 32];
    SYNC
  }
  out[TID] = sum;
}

KERNEL half_leave_early(const float *in, float *out) {
  SHARED float row[128];
  if (TID >= 128) return;
  row[TID] = in[TID];
  SYNC
  out[TID] = row[127 - TID];
}

// The upper waves run one barrier behind, so that it takes two to order them with the lower ones.
KERNEL ping_pong(const float *in, float *out, int n) {
  SHARED float row[256];
  float sum = 0;
  if (TID >= 128) __builtin_amdgcn_s_barrier();
  for (int k = 0; k < n; k++) {
    row[TID] = in[k * 256 + TID];
    SYNC
    SYNC
    sum += row[255 - TID];
    SYNC
    SYNC
  }
  if (TID < 128) __builtin_amdgcn_s_barrier();
  out[TID] = sum;
}
