// On Tegra, launches are reported to slow down with the number of live managed allocations, even
// ones that no kernel touches. This measures whether they do on the GPU at hand.
#include <array>
#include <cmath>

#include "workload.hpp"

namespace {

constexpr const char* help = R"(Usage: idle_managed [options]

Holds each count of unused allocations, and times a tiny max-pool launch plus a stream sync.
A second pass at 0 comes last, to tell the count from drift.

  --variant NAME  managed   cudaMallocManaged with cudaMemAttachHost (default)
                  attached  the same, then attached to another stream
                  pinned    cudaMallocHost
  --fixed         the same as --variant pinned
  --counts LIST   live allocations at each step (default: 0,1,5,10,50,200,500,1000)
  --bytes N       size of each allocation (default: 1024)
  --rounds N      launches in one repeat (default: 1000)
  --repeats N     repeats at each count (default: 3)
  --allow-large   allow more than 256 MiB, up to half of the GPU's free memory
)";

constexpr int input_side = 5, window = 2, stride = 1, padding = 1, dilation = 2;
constexpr int output_side = (input_side + 2 * padding - dilation * (window - 1) - 1) / stride + 1;
using Input = std::array<float, size_t{input_side} * input_side>;
using Output = std::array<float, size_t{output_side} * output_side>;

// For the input 0, 1, ... 24: each is the largest of a cell's diagonal neighbours.
constexpr Output expected = {6,  7,  8,  9,  8,  11, 12, 13, 14, 13, 16, 17, 18,
                             19, 18, 21, 22, 23, 24, 23, 16, 17, 18, 19, 18};

class IdleAllocations {
 public:
  IdleAllocations(std::string variant, size_t bytes) : variant_(std::move(variant)), bytes_(bytes) {
    if (variant_ == "attached") TIMED(cudaStreamCreateWithFlags, &other_, cudaStreamNonBlocking);
  }

  void resize(size_t count) {
    for (; held_.size() > count; held_.pop_back()) {
      variant_ == "pinned" ? TIMED(cudaFreeHost, held_.back()) : TIMED(cudaFree, held_.back());
    }
    while (held_.size() < count) {
      void* memory = nullptr;
      if (variant_ == "pinned") {
        TIMED(cudaHostAlloc, &memory, bytes_, cudaHostAllocDefault);
      } else {
        TIMED(cudaMallocManaged, &memory, bytes_, cudaMemAttachHost);
      }
      if (other_ != nullptr)
        TIMED(cudaStreamAttachMemAsync, other_, memory, 0, cudaMemAttachSingle);
      held_.push_back(memory);
    }
    if (other_ != nullptr) TIMED(cudaStreamSynchronize, other_);
  }

 private:
  std::string variant_;
  size_t bytes_;
  cudaStream_t other_ = nullptr;
  std::vector<void*> held_;
};

}  // namespace

__global__ void max_pool_2d(const float* input, float* output) {
  const int row = static_cast<int>(threadIdx.y);
  const int column = static_cast<int>(threadIdx.x);
  float best = -INFINITY;
  for (int i = 0; i < window; ++i) {
    for (int j = 0; j < window; ++j) {
      const int y = row * stride - padding + i * dilation;
      const int x = column * stride - padding + j * dilation;
      if (y >= 0 && y < input_side && x >= 0 && x < input_side) {
        best = fmaxf(best, input[y * input_side + x]);
      }
    }
  }
  output[row * output_side + column] = best;
}

int main(int argc, char** argv) {
  using namespace workload;
  Options options(argc, argv, help);
  std::string variant = options.choice("--variant", {"managed", "attached", "pinned"});
  if (options.flag("--fixed")) variant = "pinned";
  std::vector<size_t> counts =
      options.numbers("--counts", "0,1,5,10,50,200,500,1000", 0, 1'000'000);
  const size_t bytes = options.number("--bytes", "1024", 1, size_t{1} << 40);
  const size_t rounds = options.number("--rounds", "1000", 1, 1'000'000);
  const size_t repeats = options.number("--repeats", "3", 1, 100);
  const bool allow_large = options.flag("--allow-large");
  options.finish();
  // The driver aligns each allocation to 512 bytes.
  const size_t most = *std::max_element(counts.begin(), counts.end()) * ((bytes + 511) / 512 * 512);
  check_managed_budget(variant == "pinned" ? 0 : most, allow_large);
  counts.push_back(0);

  Input input{};
  std::iota(input.begin(), input.end(), 0.0F);
  cudaStream_t stream = nullptr;
  float* device_input = nullptr;
  float* device_output = nullptr;
  TIMED(cudaStreamCreateWithFlags, &stream, cudaStreamNonBlocking);
  TIMED(cudaMalloc, &device_input, sizeof(Input));
  TIMED(cudaMalloc, &device_output, sizeof(Output));
  TIMED(cudaMemcpyAsync, device_input, input.data(), sizeof(Input), cudaMemcpyHostToDevice, stream);

  std::printf("idle_managed, %s: medians\n\n%8s %12s %12s %12s\n", variant.c_str(), "live",
              "launch us", "sync us", "round us");
  IdleAllocations idle(variant, bytes);
  for (const size_t count : counts) {
    idle.resize(count);
    TIMED(cudaMemsetAsync, device_output, 0, sizeof(Output), stream);
    std::vector<double> launches, syncs, both;
    for (size_t round = 0; round < repeats * rounds; ++round) {
      launches.push_back(TIMED_LAUNCH(max_pool_2d<<<1, dim3(output_side, output_side), 0, stream>>>(
          device_input, device_output)));
      syncs.push_back(TIMED(cudaStreamSynchronize, stream));
      both.push_back(launches.back() + syncs.back());
    }
    Output output{};
    TIMED(cudaMemcpy, output.data(), device_output, sizeof(Output), cudaMemcpyDeviceToHost);
    if (output != expected) fail("the max-pool kernel gave a wrong result");
    std::printf("%8zu %12.2f %12.2f %12.2f\n", count, median(launches), median(syncs),
                median(both));
  }

  TIMED(cudaFree, device_input);
  TIMED(cudaFree, device_output);
  TIMED(cudaStreamDestroy, stream);
  stopwatch.print();
  return 0;
}
