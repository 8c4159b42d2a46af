// Simulations and iterative solvers.
#include <thread>

#include "../support/program.cuh"

// case: flooded_map
// cause: readback-stall
// after: https://github.com/NVIDIA/cudaqx/issues/166
constexpr int side = 1536;

__global__ void place_source(float* distances, int source) {
  const int cell = blockIdx.x * blockDim.x + threadIdx.x;
  distances[cell] = cell == source ? 0.0F : 1e9F;
}

__global__ void relax(const float* from, float* to, int sweep, int* last_change) {
  const int cell = blockIdx.x * blockDim.x + threadIdx.x;
  const int row = cell / side;
  const int column = cell % side;
  float best = from[cell];
  if (row > 0) best = fminf(best, from[cell - side] + 1);
  if (row < side - 1) best = fminf(best, from[cell + side] + 1);
  if (column > 0) best = fminf(best, from[cell - 1] + 1);
  if (column < side - 1) best = fminf(best, from[cell + 1] + 1);
  if (best < from[cell]) *last_change = sweep;
  to[cell] = best;
}

void flooded_map(bool cured) {
  constexpr int count = side * side;
  const int sweeps_per_check = cured ? 32 : 1;
  float* current = device_floats(count);
  float* next = device_floats(count);
  int* last_change = nullptr;
  CHECK(cudaMalloc(&last_change, sizeof(int)));
  for (int depot = 0; depot < 12; ++depot) {
    place_source<<<count / threads, threads>>>(current, depot * 16 * (side + 1));
    CHECK(cudaMemset(last_change, 0, sizeof(int)));
    for (int sweep = 1; sweep <= 2 * side; ++sweep) {
      relax<<<count / threads, threads>>>(current, next, sweep, last_change);
      std::swap(current, next);
      if (sweep % sweeps_per_check != 0) continue;
      int changed = 0;
      CHECK(cudaMemcpy(&changed, last_change, sizeof changed, cudaMemcpyDeviceToHost));  // blame
      if (changed < sweep) break;
    }
  }
}

// case: polled_completion
// cause: host-blocked
// after: https://github.com/JuliaGPU/CUDA.jl/pull/896
void wait_politely(cudaEvent_t event) {
  while (cudaEventQuery(event) == cudaErrorNotReady) {          // blame
    std::this_thread::sleep_for(std::chrono::milliseconds(2));  // blame
  }
  cudaGetLastError();  // An event that was not ready is no failure.
}

void polled_completion(bool cured) {
  float* field = device_floats(cells);
  float* edge = pinned_floats(16'384);
  cudaEvent_t done = nullptr;
  CHECK(cudaEventCreateWithFlags(&done, cudaEventDisableTiming));
  int rounds = 2500;
  for (int step = 0; step < 400; ++step) {
    evolve<<<blocks, threads>>>(field, field, rounds);
    CHECK(cudaMemcpyAsync(edge, field, 16'384 * sizeof(float), cudaMemcpyDeviceToHost));
    CHECK(cudaEventRecord(done));
    if (!cured) wait_politely(done);  // blame
    CHECK(cudaEventSynchronize(done));
    rounds = edge[0] > 0.5F ? 2400 : 2600;
  }
}

// case: contended_tally
// cause: hot-line
// after: https://github.com/kr-colab/pg_gpu/pull/45
__global__ void tally_dose(const float* energies, float* dose, bool by_warp) {
  const float energy = energies[blockIdx.x * blockDim.x + threadIdx.x];
  float deposit = energy * expf(-energy);
  if (by_warp) {
    for (int lanes = 16; lanes > 0; lanes /= 2) deposit += __shfl_down_sync(~0U, deposit, lanes);
    if (threadIdx.x % 32 != 0) return;
  }
  atomicAdd(dose, deposit);  // blame
}

void contended_tally(bool cured) {
  constexpr int batches = 150;
  float* energies = device_floats(cells);
  float* scattered = device_floats(cells);
  float* doses = device_floats(batches);
  for (int batch = 0; batch < batches; ++batch) {
    evolve<<<blocks, threads>>>(energies, scattered, 2200);
    evolve<<<blocks, threads>>>(scattered, energies, 1400);
    tally_dose<<<blocks, threads>>>(energies, doses + batch, cured);  // blame
  }
  std::vector<float> results(batches);
  CHECK(cudaMemcpy(results.data(), doses, batches * sizeof(float), cudaMemcpyDeviceToHost));
  publish(results.back());
}

// case: long_integration
// cause: none
void long_integration(bool /*cured*/) {
  constexpr size_t probes = 65'536;
  constexpr int snapshots = 10;
  float* current = device_floats(cells);
  float* next = device_floats(cells);
  float* history = pinned_floats(snapshots * probes);
  for (int snapshot = 0; snapshot < snapshots; ++snapshot) {
    for (int step = 0; step < 300; ++step) {
      evolve<<<blocks, threads>>>(current, next, 1000);
      std::swap(current, next);
    }
    float* slot = history + snapshot * probes;
    CHECK(cudaMemcpyAsync(slot, current, probes * sizeof(float), cudaMemcpyDeviceToHost));
  }
  CHECK(cudaDeviceSynchronize());
  publish(history[0]);
}

// case: ensemble_in_streams
// cause: none
void ensemble_in_streams(bool /*cured*/) {
  constexpr int members = 8;
  constexpr unsigned member_blocks = 128;
  constexpr size_t count = size_t{member_blocks} * threads;
  float* states = device_floats(members * count);
  cudaStream_t streams[members] = {};
  for (auto& stream : streams) CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  CHECK(cudaDeviceSynchronize());
  for (int day = 0; day < 25; ++day) {
    for (int step = 0; step < 8; ++step) {
      for (int member = 0; member < members; ++member) {
        float* state = states + member * count;
        evolve<<<member_blocks, threads, 0, streams[member]>>>(state, state, 200'000);
      }
    }
    CHECK(cudaDeviceSynchronize());
  }
}

int main(int argc, char** argv) {
  return run_case(argc, argv,
                  {{"flooded_map", flooded_map},
                   {"polled_completion", polled_completion},
                   {"contended_tally", contended_tally},
                   {"long_integration", long_integration},
                   {"ensemble_in_streams", ensemble_in_streams}});
}
