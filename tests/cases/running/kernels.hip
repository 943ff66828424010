// Correct kernels of several kinds, for workgroups of 256 threads. With -DFAULT=N, the guard numbered N fails:
// a mask is widened, a barrier is left out, or an initialisation is dropped. Each guard is needed.
#define KERNEL extern "C" __attribute__((global, amdgpu_flat_work_group_size(256, 256))) void
#define SHARED __attribute__((shared))
#define TX int(__builtin_amdgcn_workitem_id_x())
#define BX int(__builtin_amdgcn_workgroup_id_x())
#define AGENT(order) order, __HIP_MEMORY_SCOPE_AGENT
#ifndef FAULT
#define FAULT 0
#endif
#define BELOW(n, index, limit) ((index) < (limit) + (FAULT == n))
#define INITIALLY(n) if (FAULT != n)
#define SYNC(n)                                              \
  if (FAULT != n) {                                          \
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");   \
    __builtin_amdgcn_s_barrier();                            \
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");   \
  } else asm volatile("" ::: "memory");
// The compiler must not see that nothing writes an array, or it drops the reads.
#define ESCAPE(array) asm volatile("" : : "v"(array) : "memory")

KERNEL scale(float *out, const float *x, int n) {
  int i = BX * 256 + TX;
  if (BELOW(1, i, n)) out[i] = 2 * x[i];
}

KERNEL transpose(float *out, const float *x, int n) {
  SHARED float tile[16][17];
  int tiles = (n + 15) / 16, row = BX / tiles * 16, column = BX % tiles * 16, y = TX / 16, z = TX % 16;
  if (BELOW(2, row + y, n) && column + z < n) tile[y][z] = x[(row + y) * n + column + z];
  SYNC(3)
  if (column + y < n && BELOW(4, row + z, n)) out[(column + y) * n + row + z] = tile[z][y];
}

KERNEL total(float *out, const float *x, int n) {
  SHARED float sums[256];
  int i = BX * 256 + TX;
  INITIALLY(5) sums[TX] = 0;
  if (BELOW(6, i, n)) sums[TX] = x[i];
  SYNC(7)
#pragma unroll 1
  for (int half = 128; half; half /= 2) {
    if (TX < half) sums[TX] += sums[TX + half];
    SYNC(8)
  }
  if (!TX) out[BX] = sums[0];
}

KERNEL product(float *out, const float *x, int n) {
  SHARED float a[16][16], b[16][16];
  int tiles = (n + 15) / 16, y = TX / 16, z = TX % 16, row = BX / tiles * 16 + y, column = BX % tiles * 16 + z;
  float sum = 0;
  for (int k = 0; k < n; k += 16) {
    a[y][z] = BELOW(9, row, n) && k + z < n ? x[row * n + k + z] : 0;
    b[y][z] = BELOW(10, k + y, n) && column < n ? x[(k + y) * n + column] : 0;
    SYNC(11)
    for (int j = 0; j < 16; j++) sum += a[y][j] * b[j][z];
    SYNC(12)
  }
  if (row < n && BELOW(13, column, n)) out[row * n + column] = sum;
}

KERNEL prefix(float *out, const float *x, int n) {
  SHARED float sums[256];
  int i = BX * 256 + TX;
  sums[TX] = BELOW(14, i, n) ? x[i] : 0;
#pragma unroll 1
  for (int step = 1; step < 256; step *= 2) {
    SYNC(15)
    float before = TX >= step ? sums[TX - step] : 0;
    SYNC(16)
    sums[TX] += before;
  }
  if (BELOW(17, i, n)) out[i] = sums[TX];
}

KERNEL histogram(float *out, const float *x, int n) {
  SHARED int bins[8];
  int i = BX * 256 + TX;
  INITIALLY(18) if (TX < 8) bins[TX] = 0;
  SYNC(19)
  if (BELOW(20, i, n)) __hip_atomic_fetch_add(&bins[int(x[i]) & 7], 1, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_WORKGROUP);
  SYNC(21)
  if (BELOW(22, TX, 8)) __hip_atomic_fetch_add(&out[TX], float(bins[TX]), AGENT(__ATOMIC_RELAXED));
}

KERNEL blur(float *out, const float *x, int n) {
  SHARED float row[258];
  int i = BX * 256 + TX;
  INITIALLY(23) if (TX < 2) row[256 + TX] = 0;
  row[TX] = i < n ? x[i] : 0;
  if (TX < 2 && BELOW(24, i + 256, n)) row[256 + TX] = x[i + 256];
  SYNC(25)
  if (i < n) out[i] = row[TX] + row[TX + 1] + row[TX + 2];
}

// A private array that is indexed at run time lies in scratch memory.
KERNEL commonest(float *out, const float *x, int n) {
  int counts[80], i = BX * 256 + TX;
  ESCAPE(counts);
  INITIALLY(26) for (int bin = 0; bin < 80; bin++) counts[bin] = 0;
  if (i >= n) return;
  for (int j = 0; j < 5; j++) counts[int(x[(i + j) % n]) + 72 + (FAULT == 27) * 8]++;
  out[i] = counts[int(x[i]) + 72];
}

// Each workgroup adds its row to `out` while it holds the lock, which is the word after that.
KERNEL locked(float *out, const float *x, int n) {
  int *lock = (int *)out + 256, i = BX * 256 + TX, expected;
  INITIALLY(28) if (!TX) do expected = 0; while (!__hip_atomic_compare_exchange_strong(lock, &expected, 1, __ATOMIC_ACQUIRE, AGENT(__ATOMIC_RELAXED)));
  SYNC(29)
  if (i < n) out[TX] += x[i];
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "agent");
  SYNC(-1)
  INITIALLY(30) if (!TX) __hip_atomic_store(lock, 0, AGENT(__ATOMIC_RELEASE));
}

// Each workgroup waits for the next one, which may not have started. The flags follow the sums.
KERNEL chained(float *out, const float *x, int n) {
  int *flags = (int *)out + n;
  if (TX) return;
  INITIALLY(31) while (BX + 1 < n && !__hip_atomic_load(&flags[BX + 1], AGENT(__ATOMIC_ACQUIRE))) {}
  out[BX] = x[BX] + (BX + 1 < n ? out[BX + 1] : 0);
  __hip_atomic_store(&flags[BX], 1, AGENT(__ATOMIC_RELEASE));
}
