// Adding two managed arrays, with more and more threads. Past one block the time goes to page
// faults, until a prefetch removes them.
#include "workload.hpp"

namespace {

constexpr const char* help = R"(Usage: unified_add [options]

Adds two managed arrays of floats that the host has filled, and checks the sum.

  --variant NAME  all       each of the following in turn (default)
                  thread    one thread
                  block     one block of 256 threads
                  grid      a thread for each element
                  prefetch  a grid, after moving both arrays to the GPU
  --elements N    length of each array (default: 1048576)
  --allow-large   allow more than 256 MiB, up to half of the GPU's free memory
)";

constexpr unsigned block_size = 256;

}  // namespace

__global__ void add(size_t count, const float* x, float* y) {
  const size_t step = size_t{blockDim.x} * gridDim.x;
  for (size_t i = size_t{blockIdx.x} * blockDim.x + threadIdx.x; i < count; i += step) y[i] += x[i];
}

namespace {

void run(const std::string& variant, size_t count) {
  const size_t bytes = count * sizeof(float);
  float* x = nullptr;
  float* y = nullptr;
  TIMED(cudaMallocManaged, &x, bytes);
  TIMED(cudaMallocManaged, &y, bytes);
  for (size_t i = 0; i < count; ++i) {
    x[i] = static_cast<float>(i % 1024);
    y[i] = 2;
  }
  if (variant == "prefetch") {
    for (const float* data : {x, y}) {
      workload::stopwatch.time("cudaMemPrefetchAsync",
                               [&] { return workload::prefetch(data, bytes); });
    }
    TIMED(cudaStreamSynchronize, nullptr);
  }
  const unsigned threads = variant == "thread" ? 1 : block_size;
  const auto blocks = static_cast<unsigned>(
      variant == "thread" || variant == "block" ? 1 : (count + block_size - 1) / block_size);
  const double launch_us = TIMED_LAUNCH(add<<<blocks, threads>>>(count, x, y));
  const double sync_us = TIMED(cudaStreamSynchronize, nullptr);
  for (size_t i = 0; i < count; ++i) {
    if (y[i] != static_cast<float>(i % 1024 + 2))
      workload::fail("wrong sum at " + std::to_string(i));
  }
  TIMED(cudaFree, x);
  TIMED(cudaFree, y);
  std::printf("%-9s %8u %8u %12.1f %12.1f\n", variant.c_str(), blocks, threads, launch_us, sync_us);
}

}  // namespace

int main(int argc, char** argv) {
  using namespace workload;
  Options options(argc, argv, help);
  const std::string chosen =
      options.choice("--variant", {"all", "thread", "block", "grid", "prefetch"});
  const size_t count = options.number("--elements", "1048576", 1, size_t{1} << 36);
  const bool allow_large = options.flag("--allow-large");
  options.finish();
  check_managed_budget(2 * count * sizeof(float), allow_large);
  int can_prefetch = 0;
  TIMED(cudaDeviceGetAttribute, &can_prefetch, cudaDevAttrConcurrentManagedAccess, 0);

  std::printf("unified_add, %zu floats\n\n%-9s %8s %8s %12s %12s\n", count, "variant", "blocks",
              "threads", "launch us", "sync us");
  for (const std::string variant : {"thread", "block", "grid", "prefetch"}) {
    if (chosen != "all" && chosen != variant) continue;
    if (variant == "prefetch" && can_prefetch == 0) {
      std::printf("prefetch  not run: this GPU's concurrentManagedAccess is 0\n");
    } else {
      run(variant, count);
    }
  }
  stopwatch.print();
  return 0;
}
