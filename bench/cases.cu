// The benchmark's cases. It reads a case's name from standard input, runs it once, and prints the
// result on one line, so that several copies of it, traced in different ways, can take turns.
#include <pthread.h>

#include <atomic>
#include <fstream>
#include <functional>
#include <iostream>
#include <thread>

#include "../workloads/step.cuh"

__global__ void empty() {}

// Real work, to compare two profilers' kernel times on.
__global__ void scale(float* data) {
  data[size_t{blockIdx.x} * blockDim.x + threadIdx.x] *= 1.0001F;
}

namespace {

using namespace workload;

template <typename Step>
double ns_each(int count, Step&& step) {
  const Elapsed elapsed;
  for (int i = 0; i < count; ++i) step();
  return elapsed.ms() * 1e6 / count;
}

// Threads that move between cores add more noise than a tracer adds time. The last cores are
// taken, and threads that exist already keep all of theirs.
void pin(int index) {
  static const cpu_set_t allowed = [] {
    cpu_set_t set;
    sched_getaffinity(0, sizeof set, &set);
    return set;
  }();
  index %= CPU_COUNT(&allowed);
  int cpu = CPU_SETSIZE - 1;
  while (!CPU_ISSET(cpu, &allowed) || index-- > 0) --cpu;
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(cpu, &one);
  pthread_setaffinity_np(pthread_self(), sizeof one, &one);
}

class Cases {
 public:
  double launch() {
    const double ns = ns_each(2000, [&] { empty<<<1, 1, 0, stream_>>>(); });
    CHECK(cudaStreamSynchronize(stream_));
    return ns;
  }

  double launch_sync() {
    return ns_each(1000, [&] {
      empty<<<1, 1, 0, stream_>>>();
      CHECK(cudaStreamSynchronize(stream_));
    });
  }

  double threads() {
    constexpr int count = 8;
    while (streams_.size() < count) streams_.push_back(new_stream());
    std::vector<std::thread> launchers(count);
    std::vector<double> ns(count);
    std::atomic<int> ready{0};
    for (int i = 0; i < count; ++i) {
      launchers[i] = std::thread([&, i] {
        pin(i);
        const auto launch_one = [&] { empty<<<1, 1, 0, streams_[i]>>>(); };
        launch_one();
        for (++ready; ready < count;) std::this_thread::yield();
        ns[i] = ns_each(1000, launch_one);
        CHECK(cudaStreamSynchronize(streams_[i]));
      });
    }
    for (std::thread& launcher : launchers) launcher.join();
    return std::accumulate(ns.begin(), ns.end(), 0.0) / count;
  }

  double long_kernel() {
    return ns_each(10, [&] {
      step<<<1, 1, 0, stream_>>>(done_, millisecond);
      CHECK(cudaStreamSynchronize(stream_));
    });
  }

  double allocate(size_t alive) {
    while (held_.size() < alive) CHECK(cudaMalloc(&held_.emplace_back(), 512));
    return ns_each(1000, [] {
      void* memory = nullptr;
      CHECK(cudaMalloc(&memory, 512));
      CHECK(cudaFree(memory));
    });
  }

  double graph() {
    if (replay_ == nullptr) {
      cudaGraph_t graph = nullptr;
      CHECK(cudaStreamBeginCapture(stream_, cudaStreamCaptureModeGlobal));
      for (int i = 0; i < 100; ++i) empty<<<1, 1, 0, stream_>>>();
      CHECK(cudaStreamEndCapture(stream_, &graph));
      CHECK(cudaGraphInstantiate(&replay_, graph, 0));
    }
    return ns_each(100, [&] {
      CHECK(cudaGraphLaunch(replay_, stream_));
      CHECK(cudaStreamSynchronize(stream_));
    });
  }

  // Prints each call's name and its time by the program's own stopwatch.
  void accuracy() {
    constexpr size_t floats = size_t{64} << 20;
    float* data = nullptr;
    CHECK(cudaMalloc(&data, floats * sizeof *data));
    cudaEvent_t event = nullptr;
    CHECK(cudaEventCreate(&event));
    std::vector<std::pair<const char*, double>> times;
    times.reserve(32);
    const auto behind = [&](unsigned long ns, const char* name, auto call) {
      step<<<1, 1>>>(done_, ns);
      CHECK(cudaEventRecord(event));
      const double took_ns = ns_each(1, [&] { CHECK(call()); });
      times.emplace_back(name, took_ns);
    };
    for (int round = 0; round < 8; ++round) {
      void* memory = nullptr;
      CHECK(cudaMalloc(&memory, 512));
      behind(70 * microsecond, "cudaStreamSynchronize",
             [] { return cudaStreamSynchronize(nullptr); });
      behind(150 * microsecond, "cudaFree", [&] { return cudaFree(memory); });
      behind(2 * millisecond, "cudaEventSynchronize", [&] { return cudaEventSynchronize(event); });
      scale<<<floats / 256, 256>>>(data);
      CHECK(cudaDeviceSynchronize());
    }
    for (const auto& [name, ns] : times) std::cout << name << ' ' << ns << ' ';
  }

 private:
  unsigned* done_ = new_step_counter();
  cudaStream_t stream_ = new_stream();
  std::vector<cudaStream_t> streams_;
  std::vector<void*> held_;
  cudaGraphExec_t replay_ = nullptr;
};

double private_bytes() {
  std::ifstream status("/proc/self/status");
  double kib = 0;
  for (std::string word; status >> word;) {
    if (word == "RssAnon:") status >> kib;
  }
  return kib * 1024;
}

}  // namespace

int main() {
  Cases cases;
  const std::map<std::string, std::function<double()>> by_name{
      {"launch", [&] { return cases.launch(); }},
      {"launch_sync", [&] { return cases.launch_sync(); }},
      {"threads", [&] { return cases.threads(); }},
      {"long_kernel", [&] { return cases.long_kernel(); }},
      {"allocate_few", [&] { return cases.allocate(100); }},
      {"allocate_many", [&] { return cases.allocate(100'000); }},
      {"graph", [&] { return cases.graph(); }},
      {"memory", private_bytes},
  };
  pin(0);
  std::cout.precision(12);
  std::cout << "= 0" << std::endl;
  for (std::string name; std::cin >> name;) {
    std::cout << "= ";
    if (name == "accuracy") {
      cases.accuracy();
    } else if (by_name.count(name) > 0) {
      std::cout << by_name.at(name)();
    } else {
      fail("there is no case '" + name + "'", exit_usage);
    }
    CHECK(cudaGetLastError());
    std::cout << std::endl;
  }
  return 0;
}
