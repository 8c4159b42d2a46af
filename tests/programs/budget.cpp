// Programs whose budget is known. Each line that a test looks for ends in a mark.
#include <unistd.h>

#include <csignal>
#include <thread>

#include "tests/programs/scenario.hpp"

namespace {

// From here, so that the launch has this file's line.
#define LAUNCH(kernel, ns, stream)                                                     \
  do {                                                                                 \
    uint64_t length_ns = ns;                                                           \
    void* parameters[] = {&length_ns};                                                 \
    OK(cudaLaunchKernel(kernel_address(Kernel::kernel), 1, 1, parameters, 0, stream)); \
  } while (false)

[[gnu::noinline]] void pause_for(uint64_t ns) {
  std::this_thread::sleep_for(std::chrono::nanoseconds(ns));
}

}  // namespace

// After 300 ms of set-up, each step has 6 ms with nothing on the GPU, 3 ms of `spin` and 1 ms of
// `other`. Step 17 pauses for 50 ms more. With `kill`, it then stands still for 2 s and is killed.
SCENARIO(steady_steps) {
  warm_up();
  pause_for(300 * millisecond);
  const int steps = std::stoi(arguments.at(0));
  for (int step = 0; step < steps; ++step) {
    pause_for((step == 17 ? 56 : 6) * millisecond);
    LAUNCH(spin, 3 * millisecond, nullptr);  // three
    LAUNCH(other, millisecond, nullptr);     // one
    OK(cudaDeviceSynchronize());             // end of step
  }
  if (arguments.size() < 2) return;
  pause_for(2000 * millisecond);
  std::raise(SIGKILL);
}

// A graph with 1 ms and 4 ms of `spin`, from two lines, and 3 ms of `other`. With `forked`, the
// first two are on branches, and the longer one starts first.
SCENARIO(graph_of_three_lines) {
  const bool forks = !arguments.empty();
  cudaStream_t stream = new_stream();
  cudaStream_t branch = forks ? new_stream() : stream;
  cudaEvent_t event = nullptr;
  OK(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
  const auto join = [&](cudaStream_t from, cudaStream_t to) {
    if (!forks) return;
    OK(cudaEventRecord(event, from));
    OK(cudaStreamWaitEvent(to, event));
  };
  LAUNCH(spin, 2500 * microsecond, stream);
  LAUNCH(other, 3 * millisecond, stream);
  OK(cudaStreamSynchronize(stream));

  OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal));
  join(stream, branch);
  LAUNCH(other, 3 * millisecond, stream);  // other node
  LAUNCH(spin, millisecond, stream);       // short node
  LAUNCH(spin, 4 * millisecond, branch);   // long node
  join(branch, stream);
  cudaGraph_t graph = nullptr;
  OK(cudaStreamEndCapture(stream, &graph));
  cudaGraphExec_t executable = nullptr;
  OK(cudaGraphInstantiate(&executable, graph, 0));
  for (int step = 0; step < 20; ++step) {
    OK(cudaGraphLaunch(executable, stream));
    OK(cudaStreamSynchronize(stream));
  }
}

// GPU 0 works for 8 ms of each step, and GPU 1 for 2 ms.
SCENARIO(uneven_gpus) {
  for (int step = 0; step < 20; ++step) {
    OK(cudaSetDevice(1));
    LAUNCH(other, 2 * millisecond, nullptr);  // on the second
    OK(cudaSetDevice(0));
    LAUNCH(spin, 8 * millisecond, nullptr);  // on the first
    OK(cudaDeviceSynchronize());             // for the first
  }
}

// Steps that keep every GPU busy, for that many milliseconds.
SCENARIO(busy_for) {
  int gpus = 0;
  OK(cudaGetDeviceCount(&gpus));
  warm_up();
  std::puts("ready");
  std::fflush(stdout);
  for (int step = 0; step < std::stoi(arguments.at(0)) / 20; ++step) {
    for (int gpu = 0; gpu < gpus; ++gpu) {
      OK(cudaSetDevice(gpu));
      launch(Kernel::spin, 20 * millisecond);
    }
    for (int gpu = 0; gpu < gpus; ++gpu) {
      OK(cudaSetDevice(gpu));
      OK(cudaDeviceSynchronize());
    }
  }
}
