// A tiled matrix product, as it is often first written. With PAD=0, its reads of b_tile conflict.
#include <hip/hip_runtime.h>
#include <initializer_list>

#ifndef TILE
#define TILE 32
#endif
#ifndef PAD
#define PAD 0
#endif

__device__ float column(const float (*tile)[TILE + PAD], int i) {
  return tile[threadIdx.x][i];
}

// c = a * transpose(b), in workgroups of TILE x TILE threads.
__global__ void matmul(const float *a, const float *b, float *c, int n) {
  __shared__ float a_tile[TILE][TILE], b_tile[TILE][TILE + PAD];
  int x = threadIdx.x, y = threadIdx.y;
  float sum = 0;
  for (int k = 0; k < n; k += TILE) {
    a_tile[y][x] = a[(blockIdx.y * TILE + y) * n + k + x];
    b_tile[y][x] = b[(blockIdx.x * TILE + y) * n + k + x];
    __syncthreads();
    for (int i = 0; i < TILE; i++) sum += a_tile[y][i] * column(b_tile, i);
    __syncthreads();
  }
  c[(blockIdx.y * TILE + y) * n + blockIdx.x * TILE + x] = sum;
}

int main() {
  int n = 1024;
  float *a, *b, *c;
  for (float **matrix : {&a, &b, &c})
    if (hipMalloc(matrix, n * n * sizeof(float)) != hipSuccess) return 1;
  matmul<<<dim3(n / TILE, n / TILE), dim3(TILE, TILE)>>>(a, b, c, n);
  return hipDeviceSynchronize();
}
