// Kernels that are each bound by one part of the GPU, for `cutrace counters` and `cutrace lines`.
#include <cuda.h>
#include <dlfcn.h>

#include "provoke.hpp"

constexpr unsigned block_threads = 256;

// Each adds to its result, so a replay that failed to put memory back would show.
template <bool ThroughL1>
__device__ void add_up(unsigned* sums, const uint4* data, unsigned mask, unsigned rounds) {
  const unsigned thread = blockIdx.x * blockDim.x + threadIdx.x;
  const unsigned step = (ThroughL1 ? 1 : gridDim.x) * blockDim.x;
  unsigned sum = 0;
#pragma unroll 8
  for (unsigned round = 0; round < rounds; ++round) {
    const uint4* place = data + ((thread + round * step) & mask);
    const uint4 four = ThroughL1 ? __ldca(place) : __ldcg(place);
    sum += four.x + four.y + four.z + four.w;
  }
  sums[thread] += sum;
}

__global__ void read_dram(unsigned* sums, const uint4* data, unsigned mask, unsigned rounds) {
  add_up<false>(sums, data, mask, rounds);
}

__global__ void read_l2(unsigned* sums, const uint4* data, unsigned mask, unsigned rounds) {
  add_up<false>(sums, data, mask, rounds);
}

__global__ void read_l1(unsigned* sums, const uint4* data, unsigned mask, unsigned rounds) {
  add_up<true>(sums, data, mask, rounds);
}

// Four chains that the compiler cannot fold, since it does not know that the factor is 1.
__global__ void multiply_add(unsigned* sums, const uint4* data, unsigned, unsigned rounds) {
  const auto one = static_cast<float>(data->x);
  float chains[4] = {0, 1, 2, 3};
#pragma unroll 64
  for (unsigned round = 0; round < rounds; ++round) {
    for (float& chain : chains) chain = chain * one + one;
  }
  const float sum = chains[0] + chains[1] + chains[2] + chains[3] - 6;
  sums[blockIdx.x * blockDim.x + threadIdx.x] += static_cast<unsigned>(sum);
}

// Each block of a pair reads the other's shared memory, and takes off the mark that it finds there.
__global__ void read_neighbour([[maybe_unused]] unsigned* sums, const uint4*, unsigned,
                               [[maybe_unused]] unsigned rounds) {
#if __CUDA_ARCH__ >= 900
  __shared__ unsigned values[block_threads];
  const unsigned other = __clusterRelativeBlockRank() ^ 1;
  values[threadIdx.x] = 4 + __clusterRelativeBlockRank();
  __cluster_barrier_arrive();
  __cluster_barrier_wait();
  const volatile unsigned* theirs =
      static_cast<unsigned*>(__cluster_map_shared_rank(values, other));
  unsigned sum = 0;
  for (unsigned round = 0; round < rounds; ++round) {
    sum += theirs[(threadIdx.x + round) % block_threads] - other;
  }
  __cluster_barrier_arrive();
  __cluster_barrier_wait();
  sums[blockIdx.x * blockDim.x + threadIdx.x] += sum;
#endif
}

namespace {

using namespace workload;

constexpr const char* help = R"(Usage: bottleneck [--variant NAME] [--context KIND] [--launches N]

Runs one kernel in plain device memory, and checks its result.

  --variant   dram (default), l2, l1 or fp32: what bounds the kernel; or cluster, for pairs of
              blocks that read each other's shared memory, which needs compute capability 9.0
  --context   ordinary (default), or green for a green context of 32 SMs
  --launches  how often it runs, up to 1000 (default 2)
)";

struct Variant {
  void (*kernel)(unsigned*, const uint4*, unsigned, unsigned);
  size_t bytes;  // a power of two
  unsigned rounds;
};

// Through dlsym, so that the program starts, and gives its help, where there is no driver.
template <typename Function, typename... Arguments>
void call_driver(const char* name, Arguments... arguments) {
  void* function = dlsym(dlopen("libcuda.so.1", RTLD_LAZY), name);
  if (function == nullptr) fail(std::string("the driver has no ") + name + "; it needs CUDA 12.5");
  const CUresult result = reinterpret_cast<Function*>(function)(arguments...);
  if (result != CUDA_SUCCESS) fail(name + (" failed with error " + std::to_string(result)));
}

#define DRIVER(name, ...) call_driver<decltype(name)>(#name, __VA_ARGS__)

cudaStream_t green_stream([[maybe_unused]] unsigned multiprocessors) {
#if CUDA_VERSION >= 12050
  CUdevResource all{}, part{};
  CUdevResourceDesc description = nullptr;
  CUgreenCtx context = nullptr;
  CUstream stream = nullptr;
  unsigned groups = 1;
  DRIVER(cuDeviceGetDevResource, 0, &all, CU_DEV_RESOURCE_TYPE_SM);
  DRIVER(cuDevSmResourceSplitByCount, &part, &groups, &all, nullptr, 0U, multiprocessors);
  DRIVER(cuDevResourceGenerateDesc, &description, &part, 1U);
  DRIVER(cuGreenCtxCreate, &context, description, 0, CU_GREEN_CTX_DEFAULT_STREAM);
  DRIVER(cuGreenCtxStreamCreate, &stream, context, CU_STREAM_NON_BLOCKING, 0);
  return stream;
#else
  fail("green contexts need a build with CUDA 12.5 or later");
#endif
}

int attribute(cudaDeviceAttr which) {
  int value = 0;
  CHECK(cudaDeviceGetAttribute(&value, which, 0));
  return value;
}

__global__ void fill_ones(uint4* data) {
  data[blockIdx.x * blockDim.x + threadIdx.x] = {1, 1, 1, 1};
}

}  // namespace

int main(int argc, char** argv) {
  const std::map<std::string, Variant> variants = {{"dram", {read_dram, 1024 * mebibyte, 256}},
                                                   {"l2", {read_l2, 4 * mebibyte, 1024}},
                                                   {"l1", {read_l1, 16 << 10, 4096}},
                                                   {"fp32", {multiply_add, 4096, 16384}},
                                                   {"cluster", {read_neighbour, 4096, 1024}}};
  Options options(argc, argv, help);
  const std::string name = options.choice("--variant", {"dram", "l2", "l1", "fp32", "cluster"});
  const bool is_green = options.choice("--context", {"ordinary", "green"}) == "green";
  const auto launches = static_cast<unsigned>(options.number("--launches", "2", 1, 1000));
  options.finish();
  const Variant& variant = variants.at(name);
  if (name == "cluster" && attribute(cudaDevAttrComputeCapabilityMajor) < 9) {
    fail("clusters need compute capability 9.0");
  }

  const auto multiprocessors =
      static_cast<unsigned>(is_green ? 32 : attribute(cudaDevAttrMultiProcessorCount));
  const unsigned blocks = 24 * multiprocessors;
  const auto elements = static_cast<unsigned>(variant.bytes / sizeof(uint4));
  std::vector<unsigned> results(size_t{blocks} * block_threads);
  const size_t result_bytes = results.size() * sizeof(unsigned);
  unsigned* sums = nullptr;
  uint4* data = nullptr;
  CHECK(cudaMalloc(&sums, result_bytes));
  CHECK(cudaMalloc(&data, variant.bytes));
  CHECK(cudaMemset(sums, 0, result_bytes));
  fill_ones<<<elements / block_threads, block_threads>>>(data);
  CHECK(cudaDeviceSynchronize());

  cudaLaunchAttribute pairs{};
  pairs.id = cudaLaunchAttributeClusterDimension;
  pairs.val.clusterDim = {2, 1, 1};
  const cudaLaunchConfig_t config{blocks, block_threads,
                                  0,      is_green ? green_stream(multiprocessors) : new_stream(),
                                  &pairs, name == "cluster" ? 1U : 0U};
  const Elapsed elapsed;
  for (unsigned i = 0; i < launches; ++i) {
    CHECK(cudaLaunchKernelEx(&config, variant.kernel, sums, data, elements - 1, variant.rounds));
  }
  CHECK(cudaStreamSynchronize(config.stream));
  elapsed.print();

  CHECK(cudaMemcpy(results.data(), sums, result_bytes, cudaMemcpyDeviceToHost));
  const unsigned expected = launches * 4 * variant.rounds;
  for (const unsigned sum : results) {
    if (sum != expected)
      fail("a sum is " + std::to_string(sum) + ", not " + std::to_string(expected));
  }
  return 0;
}
