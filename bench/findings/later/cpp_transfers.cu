// Programs that lose time in moving data between the host and the GPU.
#include <cstring>

#include "../support/program.cuh"

// case: recorded_neurons
// cause: ping-pong
// after: https://github.com/genn-team/genn/pull/282
void recorded_neurons(bool cured) {
  constexpr size_t recorded = cells / 4;
  constexpr size_t bytes = cells * sizeof(float);
  size_t free = 0;
  size_t total = 0;
  CHECK(cudaMemGetInfo(&free, &total));
  // Managed memory that does not fit can hang a GPU.
  CHECK(free > 4 * bytes ? cudaSuccess : cudaErrorMemoryAllocation);
  float* voltages = nullptr;
  CHECK(cured ? cudaMalloc(&voltages, bytes) : cudaMallocManaged(&voltages, bytes));  // blame
  CHECK(cudaMemset(voltages, 0, bytes));
  float* layer = cured ? pinned_floats(recorded) : voltages;
  for (int step = 0; step < 320; ++step) {
    evolve<<<blocks, threads>>>(voltages, voltages, 1200);  // blame
    CHECK(cudaDeviceSynchronize());
    if (cured) CHECK(cudaMemcpy(layer, voltages, recorded * sizeof(float), cudaMemcpyDeviceToHost));
    int spikes = 0;
    for (size_t at = 0; at < recorded; at += 256) spikes += layer[at] > 0.9F;  // blame
    publish(spikes);
  }
  CHECK(cudaFree(voltages));
}

// case: staged_messages
// cause: alloc-churn
// after: https://github.com/lupinemachines/lupine/pull/208
class Uploader {
 public:
  explicit Uploader(bool keeps_staging) : keeps_staging_(keeps_staging) {}

  void send(const std::vector<float>& message, float* to) {
    const size_t bytes = message.size() * sizeof(float);
    if (staging_ == nullptr) CHECK(cudaMallocHost(&staging_, bytes));  // blame
    std::memcpy(staging_, message.data(), bytes);
    CHECK(cudaMemcpy(to, staging_, bytes, cudaMemcpyHostToDevice));
    if (keeps_staging_) return;
    CHECK(cudaFreeHost(staging_));  // blame
    staging_ = nullptr;
  }

 private:
  bool keeps_staging_;
  void* staging_ = nullptr;
};

void staged_messages(bool cured) {
  std::vector<float> message(cells / 4, 0.5F);
  float* field = device_floats(cells);
  Uploader uploader(cured);
  for (int request = 0; request < 300; ++request) {
    message[request] = 0.25F;
    uploader.send(message, field);  // blame
    evolve<<<blocks, threads>>>(field, field, 1500);
    CHECK(cudaDeviceSynchronize());
  }
}

// case: evicted_pages
// cause: small-copies
// after: https://github.com/taco-project/FlexKV/pull/193
void evicted_pages(bool cured) {
  constexpr size_t page = 2048;
  constexpr size_t extent = 64;
  constexpr size_t evicted = 1024;
  float* cache = device_floats(cells);
  float* store = pinned_floats(evicted * page);
  cudaStream_t stream = nullptr;
  CHECK(cudaStreamCreate(&stream));
  std::vector<size_t> table;
  for (const unsigned id : shuffled_ids(cells / page / extent)) {
    for (size_t i = 0; i < extent; ++i) table.push_back(id * extent + i);
  }
  for (int turn = 0; turn < 200; ++turn) {
    evolve<<<blocks, threads, 0, stream>>>(cache, cache, 4000);
    std::rotate(table.begin(), table.begin() + extent, table.end());
    for (size_t slot = 0; slot < evicted;) {
      size_t run = 1;
      while (cured && slot + run < evicted && table[slot + run] == table[slot] + run) ++run;
      const float* from = cache + table[slot] * page;
      float* to = store + slot * page;
      const size_t bytes = run * page * sizeof(float);
      CHECK(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToHost, stream));  // blame
      slot += run;
    }
    CHECK(cudaStreamSynchronize(stream));
    publish(store[turn]);
  }
}

int main(int argc, char** argv) {
  return run_case(argc, argv,
                  {{"recorded_neurons", recorded_neurons},
                   {"staged_messages", staged_messages},
                   {"evicted_pages", evicted_pages}});
}
