// cudaFree seems to cost about 2 ms per MiB. It is waiting for the kernel that was launched first.
#include "workload.hpp"

namespace {

constexpr const char* help = R"(Usage: slow_free [options]

Allocates managed memory, fills it with a one-thread kernel and frees it, at each size.

  --variant NAME  unsynced      free straight after the launch (default)
                  sync-first    control: wait for the kernel, then free
                  empty-kernel  control: the kernel does nothing
  --fixed         fill with a thread for each element, and free once that is done
  --sizes LIST    sizes in MiB (default: 1,4,16,64)
  --allow-large   allow more than 256 MiB, up to half of the GPU's free memory

If cudaFree were wiping the memory, both controls would be as slow as the default.
)";

__host__ __device__ int value_at(size_t index) { return static_cast<int>(index % 1000003) + 1; }

}  // namespace

// The buffer is gone before the host can look at it, so each kernel leaves its proof here.
__device__ int last_value;

__global__ void fill(int* data, size_t count) {
  const int last = value_at(count - 1);
  for (size_t i = 0; i < count; ++i) data[i] = last;
  last_value = static_cast<volatile int*>(data)[count - 1];
}

__global__ void fill_in_parallel(int* data, size_t count) {
  const size_t i = size_t{blockIdx.x} * blockDim.x + threadIdx.x;
  data[i] = value_at(count - 1);
  if (i == count - 1) last_value = static_cast<volatile int*>(data)[i];
}

__global__ void do_nothing(int*, size_t) {}

int main(int argc, char** argv) {
  using namespace workload;
  Options options(argc, argv, help);
  const std::string variant =
      options.choice("--variant", {"unsynced", "sync-first", "empty-kernel"});
  const std::vector<size_t> sizes = options.numbers("--sizes", "1,4,16,64", 1, size_t{1} << 24);
  const bool fixed = options.flag("--fixed");
  const bool allow_large = options.flag("--allow-large");
  options.finish();
  check_managed_budget(*std::max_element(sizes.begin(), sizes.end()) * mebibyte, allow_large);

  std::printf("slow_free, %s\n\n%6s %12s %12s %12s %12s\n", fixed ? "fixed" : variant.c_str(),
              "MiB", "malloc us", "launch us", "sync us", "free us");
  const bool fills = fixed || variant != "empty-kernel";
  const bool syncs = fixed || variant == "sync-first";
  const auto kernel = fixed ? fill_in_parallel : fills ? fill : do_nothing;
  const unsigned threads = fixed ? 256 : 1;
  for (const size_t size : sizes) {
    const size_t count = size * mebibyte / sizeof(int);
    int* data = nullptr;
    const double malloc_us = TIMED(cudaMallocManaged, &data, count * sizeof(int));
    if (fixed) prefetch(data, count * sizeof(int));  // a hint, which not every GPU takes
    cudaGetLastError();
    const auto blocks = static_cast<unsigned>(fixed ? count / threads : 1);
    const double launch_us = TIMED_LAUNCH(kernel<<<blocks, threads>>>(data, count));
    const double sync_us = syncs ? TIMED(cudaStreamSynchronize, nullptr) : 0;
    const double free_us = TIMED(cudaFree, data);  // the cause

    int found = -1;
    TIMED(cudaMemcpyFromSymbol, &found, last_value, sizeof found);
    if (found != (fills ? value_at(count - 1) : 0)) fail("the kernel left a wrong value");
    std::printf("%6zu %12.1f %12.1f %12.1f %12.1f\n", size, malloc_us, launch_us, sync_us, free_us);
  }
  stopwatch.print();
  return 0;
}
