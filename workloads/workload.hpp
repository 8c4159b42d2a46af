// What the workloads share: options, checked and timed CUDA calls, and the limit on managed memory.
// They use nothing of the tracer's.
#pragma once

#include <cuda_runtime_api.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <numeric>
#include <string>
#include <vector>

namespace workload {

constexpr size_t mebibyte = size_t{1} << 20;
constexpr int exit_failed = 1;
constexpr int exit_usage = 2;

[[noreturn]] inline void fail(const std::string& message, int status = exit_failed) {
  std::fprintf(stderr, "%s: %s\n", program_invocation_short_name, message.c_str());
  std::exit(status);
}

inline void check(cudaError_t result, const char* call) {
  if (result == cudaSuccess) return;
  fail(std::string(call) + " failed: " + cudaGetErrorName(result) + " (" +
       cudaGetErrorString(result) + ")");
}

// To device 0. The call's arguments changed in CUDA 13.
inline cudaError_t prefetch(const void* data, size_t bytes) {
#if CUDART_VERSION >= 13000
  return cudaMemPrefetchAsync(data, bytes, cudaMemLocation{cudaMemLocationTypeDevice, 0}, 0);
#else
  return cudaMemPrefetchAsync(data, bytes, 0);
#endif
}

// Reads "--name value" and "--name=value". Ask for each option, then call finish().
class Options {
 public:
  Options(int argc, char** argv, const char* help) : words_(argv + 1, argv + argc) {
    if (!flag("--help") && !flag("-h")) return;
    std::fputs(help, stdout);
    std::exit(0);
  }

  bool flag(const std::string& name) {
    const auto end = std::remove(words_.begin(), words_.end(), name);
    const bool found = end != words_.end();
    words_.erase(end, words_.end());
    return found;
  }

  // The first choice is the default.
  std::string choice(const std::string& name, const std::vector<std::string>& choices) {
    std::string value = text(name, choices.front());
    if (std::count(choices.begin(), choices.end(), value) > 0) return value;
    std::string all;
    for (const std::string& one : choices) all += (all.empty() ? "" : ", ") + one;
    fail(name + " is '" + value + "', but must be one of: " + all, exit_usage);
  }

  size_t number(const std::string& name, const std::string& otherwise, size_t low, size_t high) {
    return parse(name, text(name, otherwise), low, high);
  }

  std::vector<size_t> numbers(const std::string& name, const std::string& otherwise, size_t low,
                              size_t high) {
    const std::string list = text(name, otherwise);
    std::vector<size_t> values;
    for (size_t begin = 0; begin <= list.size();) {
      const size_t end = std::min(list.find(',', begin), list.size());
      values.push_back(parse(name, list.substr(begin, end - begin), low, high));
      begin = end + 1;
    }
    return values;
  }

  void finish() const {
    if (!words_.empty()) fail("unexpected '" + words_.front() + "'; see --help", exit_usage);
  }

 private:
  std::string text(const std::string& name, const std::string& otherwise) {
    for (auto word = words_.begin(); word != words_.end(); ++word) {
      const bool joined = word->rfind(name + '=', 0) == 0;
      if (!joined && *word != name) continue;
      if (!joined && word + 1 == words_.end()) fail(name + " needs a value", exit_usage);
      std::string value = joined ? word->substr(name.size() + 1) : word[1];
      words_.erase(word, word + (joined ? 1 : 2));
      return value;
    }
    return otherwise;
  }

  static size_t parse(const std::string& name, const std::string& text, size_t low, size_t high) {
    char* end = nullptr;
    const size_t value = std::strtoull(text.c_str(), &end, 10);
    if (end == text.c_str() || *end != '\0' || text.find('-') != std::string::npos || value < low ||
        value > high) {
      fail(name + " has '" + text + "', but takes whole numbers from " + std::to_string(low) +
               " to " + std::to_string(high),
           exit_usage);
    }
    return value;
  }

  std::vector<std::string> words_;
};

inline double median(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return values[(values.size() - 1) / 2];
}

// The program's own record of its CUDA calls, to hold a tracer's against.
class Stopwatch {
 public:
  // Makes the call, exits if it fails, and returns the microseconds that it took.
  template <typename Call>
  double time(const char* name, Call&& call) {
    const auto start = std::chrono::steady_clock::now();
    const cudaError_t result = call();
    const std::chrono::duration<double, std::micro> took = std::chrono::steady_clock::now() - start;
    check(result, name);
    times_[name].push_back(took.count());
    return took.count();
  }

  void print() const {
    std::printf("\n%-26s %7s %12s %12s %12s\n", "call", "count", "total us", "median us", "max us");
    for (const auto& [name, times] : times_) {
      std::printf("%-26s %7zu %12.1f %12.1f %12.1f\n", name.c_str(), times.size(),
                  std::accumulate(times.begin(), times.end(), 0.0), median(times),
                  *std::max_element(times.begin(), times.end()));
    }
  }

 private:
  std::map<std::string, std::vector<double>> times_;
};

inline Stopwatch stopwatch;

#define TIMED(function, ...) \
  workload::stopwatch.time(#function, [&] { return function(__VA_ARGS__); })

#define TIMED_LAUNCH(...)                            \
  workload::stopwatch.time("cudaLaunchKernel", [&] { \
    __VA_ARGS__;                                     \
    return cudaGetLastError();                       \
  })

// Too much managed memory can hang a GPU. `bytes` is the most that will be held at once.
inline void check_managed_budget(size_t bytes, bool allow_large) {
  const std::string wanted =
      std::to_string((bytes + mebibyte - 1) / mebibyte) + " MiB of managed memory";
  if (bytes > 256 * mebibyte && !allow_large) {
    fail("refusing " + wanted + ": more than 256 MiB can hang a GPU; pass --allow-large to go on",
         exit_usage);
  }
  size_t free = 0;
  size_t total = 0;
  TIMED(cudaMemGetInfo, &free, &total);
  if (bytes > free / 2) {
    fail("refusing " + wanted + ": that is more than half of the " +
         std::to_string(free / mebibyte) + " MiB free on the GPU");
  }
}

}  // namespace workload
