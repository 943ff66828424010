"""A small HIP library of several kinds of kernel, with edits that are known to harm it or not.

An edit is a macro. Whether it harms follows from the source, and not from what any analysis says of it.
"""

import subprocess

HEADER = """
#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __shared__ __attribute__((shared))
#define TX __builtin_amdgcn_workitem_id_x()
#define TY __builtin_amdgcn_workitem_id_y()
#define BX __builtin_amdgcn_workgroup_id_x()
#define BY __builtin_amdgcn_workgroup_id_y()
#define SYNC() do { __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup"); __builtin_amdgcn_s_barrier(); \\
                    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup"); } while (0)
#define KERNEL __global__ __attribute__((amdgpu_flat_work_group_size(1, 256))) void
typedef float f4 __attribute__((ext_vector_type(4)));
typedef _Float16 h4 __attribute__((ext_vector_type(4)));
typedef _Float16 h8 __attribute__((ext_vector_type(8)));
"""

# By name: the shape of its workgroups, the macros of its good build, and its source.
KERNELS = {
    "axpy": ([256], {"UNROLL": 1, "STRIDE": 1}, """
KERNEL axpy(float* __restrict__ y, const float* __restrict__ x, float a, int n MORE) {
#pragma unroll UNROLL
  for (int i = 0; i < n / 4; i += 256 * STRIDE) {
    long at = BX * (long)n + i + TX * STRIDE;
#if NARROW
    for (int j = 0; j < 4; j++) y[4 * at + 256 * j - 3 * TX] += a * x[4 * at + 256 * j - 3 * TX];
#else
    ((f4*)y)[at] += a * ((const f4*)x)[at];
#endif
  }
  for (int i = n / 4 * 4 + TX; i < n; i += 256) y[i] += a * x[i];
}"""),
    "row_sum": ([256], {"UNROLL": 1, "WORDS": 256, "STRIDE": 1}, """
KERNEL row_sum(float* __restrict__ out, const float* __restrict__ in, int n MORE) {
  __shared__ float part[WORDS];
  float sum = 0;
#pragma unroll UNROLL
  for (int i = 0; i < n; i++) {
    f4 v = ((const f4*)in)[(BX * (long)n + i) * 256 * STRIDE + TX * STRIDE];
    sum += v.x + v.y + v.z + v.w;
  }
  part[TX] = sum;
  for (int half = 128; half; half /= 2) {
#if !NO_BARRIER
    SYNC();
#endif
    if (TX < half) part[TX] += part[TX + half];
  }
  if (TX == 0) out[BX] = part[0];
}"""),
    "transpose": ([32, 8], {"PAD": 1, "ROWS": 32}, """
KERNEL transpose(float* __restrict__ out, const float* __restrict__ in, int n MORE) {
  __shared__ float tile[ROWS][32 + PAD];
  for (int j = 0; j < 32; j += 8) tile[TY + j][TX] = in[(BY * 32 + TY + j) * n + BX * 32 + TX];
#if !NO_BARRIER
  SYNC();
#endif
  for (int j = 0; j < 32; j += 8)
#if SCATTER
    out[(BX * 32 + TX) * n + BY * 32 + TY + j] = tile[TX][TY + j];
#else
    out[(BX * 32 + TY + j) * n + BY * 32 + TX] = tile[TX][TY + j];
#endif
}"""),
    "sgemm": ([16, 16], {"UNROLL": 4, "PITCH": 16}, """
KERNEL sgemm(float* __restrict__ c, const float* __restrict__ a, const float* __restrict__ b, int n MORE) {
  __shared__ float as[16][16], bs[16][PITCH];
  float sum = 0;
  for (int t = 0; t < n; t += 16) {
    as[TY][TX] = a[(BY * 16 + TY) * n + t + TX];
#if COLUMNS
    bs[TX][TY] = b[(t + TY) * n + BX * 16 + TX];
#else
    bs[TY][TX] = b[(t + TY) * n + BX * 16 + TX];
#endif
    SYNC();
#pragma unroll UNROLL
    for (int k = 0; k < 16; k++) sum += as[TY][k] * (COLUMNS ? bs[TX][k] : bs[k][TX]);
#if !NO_BARRIER
    SYNC();
#endif
  }
  c[(BY * 16 + TY) * n + BX * 16 + TX] = sum;
}"""),
    "stencil": ([256], {"UNROLL": 1, "STRIDE": 1, "WORDS": 4096}, """
KERNEL stencil(float* __restrict__ out, const float* __restrict__ in, const float* __restrict__ w MORE) {
  __shared__ float line[WORDS];
  for (int j = 0; j < 4; j++) ((f4*)line)[j * 256 + TX] = ((const f4*)in)[BX * 1024 + j * 256 + TX];
  SYNC();
  float sum = 0;
#pragma unroll UNROLL
  for (int k = 0; k < 32; k++) sum += w[k] * line[TX * STRIDE + 64 * k];
  out[BX * 256 + TX] = sum;
}"""),
    "moments": ([256], {"SUMS": 8, "UNROLL": 1}, """
__attribute__((amdgpu_waves_per_eu(8))) KERNEL moments(float* __restrict__ out, const float* __restrict__ in,
                                                       int n MORE) {
  float sums[SUMS] = {};
#pragma unroll UNROLL
  for (int i = 0; i < n; i++) {
    float x = in[i * 256L + TX], power = x;
#pragma unroll
    for (int j = 0; j < SUMS; j++) sums[j] += power, power *= x;
  }
#pragma unroll
  for (int j = 0; j < SUMS; j++) out[j * 256 + TX] = sums[j];
}"""),
    "hgemm": ([256], {"UNROLL": 1, "ROWS": 256}, """
KERNEL hgemm(f4* __restrict__ c, const h8* __restrict__ a, const h8* __restrict__ b, int n MORE) {
  f4 sum = {};
#pragma unroll UNROLL
  for (int k = 0; k < 64; k++) {
#if NARROW
    h8 x, y = b[k * 64 + TX % 64];
    x.lo = ((const h4*)a)[k * 512 + TX], x.hi = ((const h4*)a)[k * 512 + 256 + TX];
#else
    h8 x = a[k * 256 + TX % ROWS], y = b[k * 64 + TX % 64];
#endif
#if NO_MATRIX
    for (int j = 0; j < 8; j++) sum[j % 4] += (float)x[j] * (float)y[j];
#else
    sum = __builtin_amdgcn_mfma_f32_16x16x16f16(x.lo, y.lo, sum, 0, 0, 0);
    sum = __builtin_amdgcn_mfma_f32_16x16x16f16(x.hi, y.hi, sum, 0, 0, 0);
#endif
  }
  c[BX * 256 + TX] = sum;
}"""),
}  # fmt: skip

HARMFUL = {
    "axpy": [{"NARROW": 1}, {"STRIDE": 4}],
    "row_sum": [{"WORDS": 8192}, {"STRIDE": 8}, {"NO_BARRIER": 1}],
    "transpose": [{"PAD": 0}, {"ROWS": 256}, {"SCATTER": 1}, {"NO_BARRIER": 1}],
    "sgemm": [{"COLUMNS": 1, "PITCH": 32}, {"PITCH": 512}, {"NO_BARRIER": 1}],
    "stencil": [{"STRIDE": 8}, {"WORDS": 12288}],
    "moments": [{"SUMS": 200}],
    "hgemm": [{"NARROW": 1}, {"NO_MATRIX": 1}],
}
HARMLESS = {
    "axpy": [{"UNROLL": 2}, {"UNROLL": 4}],
    "row_sum": [{"UNROLL": 2}, {"UNROLL": 4}, {"WORDS": 260}],
    "transpose": [{"PAD": 3}],
    "sgemm": [{"UNROLL": 8}, {"UNROLL": 16}],
    "stencil": [{"UNROLL": 4}, {"UNROLL": 32}],
    "moments": [{"UNROLL": 2}, {"UNROLL": 4}],
    "hgemm": [{"UNROLL": 2}, {"UNROLL": 4}],
}


def launches(names):
    tables = (f'[[rules]]\nkernel = "{name}"\nworkgroup_size = {KERNELS[name][0]}\n' for name in names)
    return "\n".join(["version = 1\n", *tables])


def source(edits):
    """Of the kernels that `edits` names, each with those macros."""
    parts = [HEADER]
    for name, edit in edits.items():
        switches = dict.fromkeys(("NARROW", "NO_BARRIER", "SCATTER", "COLUMNS", "NO_MATRIX", "PARAMETER"), 0)
        macros = switches | KERNELS[name][1] | edit
        parts += [f"#define {key} {value}" for key, value in macros.items()]
        parts += [f"#define MORE {', int unused' * macros['PARAMETER']}", KERNELS[name][2]]
        parts += [f"#undef {key}" for key in (*macros, "MORE")]
    return "\n".join(parts) + "\n"


def build(clang, target, edits, path):
    flags = [
        "-x",
        "hip",
        "-O3",
        "-nogpuinc",
        "-nogpulib",
        "--offload-device-only",
        f"--offload-arch={target}",
    ]
    subprocess.run([clang, *flags, "-S", "-o", path, "-"], input=source(edits), text=True, check=True)
    return path
