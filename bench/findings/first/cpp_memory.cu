// Programs that lose time to allocations and copies.
#include <cstdint>

#include "../support/program.cuh"

// case: row_uploads
// cause: small-copies
// after: https://github.com/llm-d/llm-d-kv-cache/pull/607
void row_uploads(bool cured) {
  constexpr size_t rows = 480;
  constexpr size_t width = 1024;
  const float* image = pinned_floats(rows * width);
  float* field = device_floats(cells);
  for (int frame = 0; frame < 100; ++frame) {
    if (cured) {
      CHECK(cudaMemcpy(field, image, rows * width * sizeof(float), cudaMemcpyHostToDevice));
    } else {
      for (size_t at = 0; at < rows * width; at += width) {
        const size_t bytes = width * sizeof(float);
        CHECK(cudaMemcpy(field + at, image + at, bytes, cudaMemcpyHostToDevice));  // blame
      }
    }
    evolve<<<blocks, threads>>>(field, field, 5000);
    CHECK(cudaDeviceSynchronize());
  }
}

// case: volume_from_vector
// cause: pageable-copy
// after: https://github.com/ingonyama-zk/icicle/issues/43
void volume_from_vector(bool cured) {
  std::vector<float> volume(size_t{2} * cells, 0.5F);
  const size_t bytes = volume.size() * sizeof(float);
  if (cured) CHECK(cudaHostRegister(volume.data(), bytes, cudaHostRegisterDefault));
  float* field = device_floats(volume.size());
  for (int scan = 0; scan < 220; ++scan) {
    volume[scan] = 0.25F;
    CHECK(cudaMemcpy(field, volume.data(), bytes, cudaMemcpyHostToDevice));  // blame
    evolve<<<2 * blocks, threads>>>(field, field, 700);
    CHECK(cudaDeviceSynchronize());
  }
  if (cured) CHECK(cudaHostUnregister(volume.data()));
}

// case: multigrid_scratch
// cause: alloc-churn
// after: https://github.com/mfem/mfem/issues/4061
void multigrid_scratch(bool cured) {
  constexpr int cycles = 1200;
  float* field = device_floats(cells);
  float* levels[3] = {};
  for (int cycle = 0; cycle < cycles; ++cycle) {
    if (!cured || cycle == 0) {
      for (float*& level : levels) CHECK(cudaMalloc(&level, cells * sizeof(float)));  // blame
    }
    const float* from = field;
    for (float* level : levels) {
      evolve<<<blocks, threads>>>(from, level, 150);
      from = level;
    }
    evolve<<<blocks, threads>>>(from, field, 150);
    CHECK(cudaDeviceSynchronize());
    if (!cured || cycle == cycles - 1) {
      for (float* level : levels) CHECK(cudaFree(level));  // blame
    }
  }
}

// case: managed_gradient
// cause: alloc-churn
// after: https://github.com/spirit-code/spirit/issues/145
void managed_gradient(bool cured) {
  constexpr int iterations = 250;
  constexpr size_t bytes = cells * sizeof(float);
  size_t free = 0;
  size_t total = 0;
  CHECK(cudaMemGetInfo(&free, &total));
  // Managed memory that does not fit can hang a GPU.
  CHECK(free > 4 * bytes ? cudaSuccess : cudaErrorMemoryAllocation);
  float* spins = device_floats(cells);
  float* gradient = nullptr;
  for (int iteration = 0; iteration < iterations; ++iteration) {
    if (!cured || iteration == 0) CHECK(cudaMallocManaged(&gradient, bytes));  // blame
    evolve<<<blocks, threads>>>(spins, gradient, 900);
    evolve<<<blocks, threads>>>(gradient, spins, 900);
    CHECK(cudaDeviceSynchronize());
    if (!cured || iteration == iterations - 1) CHECK(cudaFree(gradient));  // blame
  }
}

// case: query_workspace
// cause: pool-release
// after: https://github.com/NVIDIA/cuda-python/issues/771
void query_workspace(bool cured) {
  cudaStream_t stream = nullptr;
  CHECK(cudaStreamCreate(&stream));
  if (cured) {
    cudaMemPool_t pool = nullptr;
    uint64_t keep = UINT64_MAX;
    CHECK(cudaDeviceGetDefaultMemPool(&pool, 0));
    CHECK(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &keep));
  }
  float* table = device_floats(cells);
  for (int query = 0; query < 1000; ++query) {
    float* workspace = nullptr;
    CHECK(cudaMallocAsync(&workspace, 192 * mebibyte, stream));  // blame
    evolve<<<blocks, threads, 0, stream>>>(table, workspace, 300);
    evolve<<<blocks, threads, 0, stream>>>(workspace, table, 300);
    CHECK(cudaFreeAsync(workspace, stream));
    CHECK(cudaStreamSynchronize(stream));
  }
}

int main(int argc, char** argv) {
  return run_case(argc, argv,
                  {{"row_uploads", row_uploads},
                   {"volume_from_vector", volume_from_vector},
                   {"multigrid_scratch", multigrid_scratch},
                   {"managed_gradient", managed_gradient},
                   {"query_workspace", query_workspace}});
}
