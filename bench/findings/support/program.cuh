// What the C++ cases share: a stand-in for a solver's kernel, and the runner's protocol.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <random>
#include <string>
#include <vector>

#define CHECK(...) check((__VA_ARGS__), #__VA_ARGS__)

inline void check(cudaError_t result, const char* call) {
  if (result == cudaSuccess) return;
  std::fprintf(stderr, "%s failed: %s\n", call, cudaGetErrorString(result));
  std::exit(1);
}

constexpr size_t mebibyte = size_t{1} << 20;
constexpr unsigned cells = 1U << 22;
constexpr unsigned threads = 256;
constexpr unsigned blocks = cells / threads;

// Needs a thread for each cell. Over all `cells`, 3,600 rounds take about 1 ms on an H100.
__global__ void evolve(const float* from, float* to, int rounds) {
  const unsigned cell = blockIdx.x * blockDim.x + threadIdx.x;
  float value = from[cell] * 0.5F + 0.25F;
  for (int round = 0; round < rounds; ++round) value = 3.7F * (value - value * value);
  to[cell] = value;
}

inline float* device_floats(size_t count) {
  float* data = nullptr;
  CHECK(cudaMalloc(&data, count * sizeof(float)));
  CHECK(cudaMemset(data, 0, count * sizeof(float)));
  return data;
}

inline float* pinned_floats(size_t count) {
  float* data = nullptr;
  CHECK(cudaMallocHost(&data, count * sizeof(float)));
  std::fill_n(data, count, 0.5F);
  return data;
}

inline std::vector<unsigned> shuffled_ids(size_t count) {
  std::vector<unsigned> ids(count);
  for (unsigned id = 0; id < count; ++id) ids[id] = id;
  std::shuffle(ids.begin(), ids.end(), std::mt19937(1));
  return ids;
}

// Keeps the compiler from dropping the work that led to a result.
inline void publish(double result) {
  [[maybe_unused]] static volatile double last;
  last = result;
}

// PROGRAM NAME slow|cured warm|cold. support/program.py describes the protocol.
inline int run_case(int argc, char** argv, const std::map<std::string, void (*)(bool)>& cases) {
  if (argc != 4 || cases.count(argv[1]) == 0) {
    std::fprintf(stderr, "Usage: %s NAME slow|cured warm|cold\nThe names are:\n", argv[0]);
    for (const auto& one : cases) std::fprintf(stderr, "  %s\n", one.first.c_str());
    return 2;
  }
  if (std::string(argv[3]) == "warm") CHECK(cudaFree(nullptr));
  std::puts("= ready");
  std::fflush(stdout);
  if (std::getchar() == EOF) return 1;

  const auto start = std::chrono::steady_clock::now();
  cases.at(argv[1])(std::string(argv[2]) == "cured");
  CHECK(cudaGetLastError());
  CHECK(cudaDeviceSynchronize());
  const std::chrono::nanoseconds time = std::chrono::steady_clock::now() - start;
  std::printf("= %lld\n", static_cast<long long>(time.count()));
  std::fflush(stdout);
  while (std::getchar() != EOF) {
  }
  return 0;
}
