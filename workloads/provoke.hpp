// What the workloads for single findings share. Each does the same work with and without --fixed,
// checks its result, and prints how long the work took. The comment "the cause" marks the line that
// the finding names.
#pragma once

#include "workload.hpp"

#define CHECK(...) workload::check((__VA_ARGS__), #__VA_ARGS__)

namespace workload {

constexpr unsigned long microsecond = 1'000;
constexpr unsigned long millisecond = 1'000'000;

// Whether --fixed was given.
inline bool read_fixed(int argc, char** argv, const char* cause, const char* fix) {
  const std::string help = std::string("Usage: ") + program_invocation_short_name +
                           " [--fixed]\n\n" + cause + "\n\n  --fixed  " + fix + '\n';
  Options options(argc, argv, help.c_str());
  const bool fixed = options.flag("--fixed");
  options.finish();
  return fixed;
}

class Elapsed {
 public:
  double ms() const {
    return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start_)
        .count();
  }
  void print() const { std::printf("%s: %.3f ms\n", program_invocation_short_name, ms()); }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

// Stands for what the program does on the CPU.
inline void host_work(unsigned long ns) {
  for (const Elapsed elapsed; elapsed.ms() * 1e6 < static_cast<double>(ns);) {
  }
}

inline cudaStream_t new_stream(unsigned flags = cudaStreamNonBlocking) {
  cudaStream_t stream = nullptr;
  CHECK(cudaStreamCreateWithFlags(&stream, flags));
  return stream;
}

}  // namespace workload
