// Conjugate gradients for Poisson's equation on a square. It prints its own count and median of the
// iterations, as JSON.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <vector>

constexpr int side = 2048, cells = side * side, threads = 256, blocks = cells / threads;

__global__ void apply_laplacian(const float* in, float* out) {
  const int i = blockIdx.x * threads + threadIdx.x, x = i % side, y = i / side;
  out[i] = 4 * in[i] - (x > 0 ? in[i - 1] : 0) - (x < side - 1 ? in[i + 1] : 0) -
           (y > 0 ? in[i - side] : 0) - (y < side - 1 ? in[i + side] : 0);
}

__global__ void combine(float* y, float keep, const float* x, float add) {
  const int i = blockIdx.x * threads + threadIdx.x;
  y[i] = keep * y[i] + add * x[i];
}

__global__ void add_products(const float* a, const float* b, float* sum) {
  float own = 0;
  for (int i = blockIdx.x * threads + threadIdx.x; i < cells; i += gridDim.x * threads)
    own += a[i] * b[i];
  for (int lane = 16; lane > 0; lane /= 2) own += __shfl_down_sync(~0U, own, lane);
  if (threadIdx.x % 32 == 0) atomicAdd(sum, own);
}

static float* field(const std::vector<float>& values) {
  float* on_gpu = nullptr;
  cudaMalloc(&on_gpu, values.size() * sizeof(float));
  cudaMemcpy(on_gpu, values.data(), values.size() * sizeof(float), cudaMemcpyHostToDevice);
  return on_gpu;
}

static float dot(const float* a, const float* b, float* sum) {
  float result = 0;
  cudaMemsetAsync(sum, 0, sizeof result);
  add_products<<<256, threads>>>(a, b, sum);
  cudaMemcpy(&result, sum, sizeof result, cudaMemcpyDeviceToHost);
  return result;
}

int main() {
  using Clock = std::chrono::steady_clock;
  const std::vector<float> zeros(cells, 0), ones(cells, 1);
  float *x = field(zeros), *r = field(ones), *p = field(ones), *q = field(zeros), *sum = field({0});
  std::vector<long long> times;
  float residual = dot(r, r, sum);
  for (int i = 0; i < 3000; ++i) {
    const auto start = Clock::now();
    apply_laplacian<<<blocks, threads>>>(p, q);
    const float alpha = residual / dot(p, q, sum);
    combine<<<blocks, threads>>>(x, 1, p, alpha);
    combine<<<blocks, threads>>>(r, 1, q, -alpha);
    const float next = dot(r, r, sum);
    combine<<<blocks, threads>>>(p, next / residual, r, 1);
    residual = next;
    times.push_back(std::chrono::nanoseconds(Clock::now() - start).count());
  }
  std::sort(times.begin(), times.end());
  std::printf("{\"steps\": %zu, \"median_ns\": %lld}\n", times.size(), times[times.size() / 2]);
  return cudaDeviceSynchronize();
}
