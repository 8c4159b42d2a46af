// Programs whose host and GPU, or whose streams, take turns where they need not.
#include "../support/program.cuh"

// case: particle_lookup
// cause: host-work
// after: https://github.com/thtrieu/darkflow/issues/471
void particle_lookup(bool cured) {
  std::vector<unsigned> ids = shuffled_ids(4500);
  float* slots = pinned_floats(ids.size());
  float* field = device_floats(cells);
  for (int step = 0; step < 170; ++step) {
    std::rotate(ids.begin(), ids.begin() + 1, ids.end());
    if (cured) {
      for (unsigned slot = 0; slot < ids.size(); ++slot) slots[ids[slot]] = slot;
    } else {
      for (unsigned id = 0; id < ids.size(); ++id) {                      // blame
        slots[id] = std::find(ids.begin(), ids.end(), id) - ids.begin();  // blame
      }
    }
    CHECK(cudaMemcpyAsync(field, slots, ids.size() * sizeof(float), cudaMemcpyHostToDevice));
    evolve<<<blocks, threads>>>(field, field, 4000);
    CHECK(cudaMemcpy(slots, field, ids.size() * sizeof(float), cudaMemcpyDeviceToHost));
    publish(slots[0]);
  }
}

// case: sync_after_launch
// cause: needless-sync
// after: https://github.com/csarofeen/pytorch/pull/490
void sync_after_launch(bool cured) {
  const std::vector<unsigned> arrivals = shuffled_ids(40'000);
  float* field = device_floats(cells);
  for (int step = 0; step < 190; ++step) {
    evolve<<<blocks, threads>>>(field, field, 10'000);
    if (!cured) CHECK(cudaDeviceSynchronize());  // blame
    std::vector<unsigned> schedule = arrivals;
    std::sort(schedule.begin(), schedule.end());
    publish(schedule[step]);
  }
}

// case: free_after_launch
// cause: hidden-wait
// after: https://github.com/cupy/cupy/pull/2898
void free_after_launch(bool cured) {
  const std::vector<unsigned> contacts = shuffled_ids(40'000);
  float* field = device_floats(cells);
  float* totals = device_floats(threads);
  std::vector<float*> spent;
  for (int step = 0; step < 190; ++step) {
    float* boundary = device_floats(threads);
    evolve<<<1, threads>>>(boundary, totals, 1);
    evolve<<<blocks, threads>>>(field, field, 10'000);
    if (cured) {
      spent.push_back(boundary);
    } else {
      CHECK(cudaFree(boundary));  // blame
    }
    std::vector<unsigned> ordered = contacts;
    std::sort(ordered.begin(), ordered.end());
    publish(ordered[step]);
  }
  for (float* boundary : spent) CHECK(cudaFree(boundary));
}

// case: upload_beside_solver
// cause: default-stream
// after: https://github.com/NVIDIA/nvvl/pull/69
void upload_beside_solver(bool cured) {
  constexpr size_t count = size_t{6} * cells;
  const float* clip = pinned_floats(count);
  float* next = device_floats(count);
  float* current = device_floats(count);
  cudaStream_t loader = nullptr;
  CHECK(cudaStreamCreateWithFlags(&loader, cured ? cudaStreamNonBlocking : cudaStreamDefault));
  CHECK(cudaDeviceSynchronize());
  for (int step = 0; step < 210; ++step) {
    evolve<<<6 * blocks, threads>>>(current, current, 1300);  // blame
    CHECK(cudaMemcpyAsync(next, clip, count * sizeof(float), cudaMemcpyHostToDevice, loader));
    CHECK(cudaDeviceSynchronize());
    std::swap(current, next);
  }
}

// case: rounds_from_clock
// cause: costly-query
// after: https://github.com/NVIDIA/cudf/issues/23074
void rounds_from_clock(bool cured) {
  float* field = device_floats(cells);
  int khz = 0;
  for (int step = 0; step < 850; ++step) {
    if (!cured || step == 0) CHECK(cudaDeviceGetAttribute(&khz, cudaDevAttrClockRate, 0));  // blame
    evolve<<<blocks, threads>>>(field, field, khz / 2500);
    CHECK(cudaDeviceSynchronize());
  }
}

int main(int argc, char** argv) {
  return run_case(argc, argv,
                  {{"particle_lookup", particle_lookup},
                   {"sync_after_launch", sync_after_launch},
                   {"free_after_launch", free_after_launch},
                   {"upload_beside_solver", upload_beside_solver},
                   {"rounds_from_clock", rounds_from_clock}});
}
