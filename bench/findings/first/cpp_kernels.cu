// Programs whose kernels are slower than they need be.
#include "../support/program.cuh"

// case: one_block_energy
// cause: underfilled-gpu
// after: https://github.com/mumax/plus/issues/175
__global__ void add_squares(const float* values, unsigned count, float* total) {
  float sum = 0;
  for (unsigned i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x) {
    sum += values[i] * values[i];
  }
  for (int lanes = 16; lanes > 0; lanes /= 2) sum += __shfl_down_sync(~0U, sum, lanes);
  if (threadIdx.x % 32 == 0) atomicAdd(total, sum);
}

void one_block_energy(bool cured) {
  float* field = device_floats(cells);
  float* total = device_floats(1);
  for (int step = 0; step < 500; ++step) {
    evolve<<<blocks, threads>>>(field, field, 700);
    CHECK(cudaMemsetAsync(total, 0, sizeof(float)));
    add_squares<<<cured ? 1024 : 1, threads>>>(field, cells / 2, total);  // blame
    float energy = 0;
    CHECK(cudaMemcpy(&energy, total, sizeof energy, cudaMemcpyDeviceToHost));
    publish(energy);
  }
}

// case: device_debug_build
// cause: debug-setting
// after: https://github.com/lanl/Draco/pull/1122
// slow build: cpp_kernels_debug
void device_debug_build(bool /*cured*/) {
  float* field = device_floats(cells);
  for (int step = 0; step < 200; ++step) {
    evolve<<<blocks, threads>>>(field, field, 2000);  // blame
    CHECK(cudaDeviceSynchronize());
  }
}

int main(int argc, char** argv) {
  return run_case(
      argc, argv,
      {{"one_block_energy", one_block_energy}, {"device_debug_build", device_debug_build}});
}
