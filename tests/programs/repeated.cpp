// Loops whose calls take the recorder's short path, until something about them changes. Each line
// that a test looks for ends in a mark.
#include <fcntl.h>
#include <unistd.h>

#include <csignal>

#include "tests/programs/scenario.hpp"

namespace {

constexpr int rounds = 1000;

// One stack pointer and one kernel, whoever calls it.
[[gnu::noinline]] void launch_for(cudaStream_t stream) {
  uint64_t ns = 0;
  void* parameters[] = {&ns};
  OK(cudaLaunchKernel(kernel_address(Kernel::spin), 1, 1, parameters, 0, stream));
}

[[gnu::noinline]] void* allocate_here() { return device_memory(100); }
[[gnu::noinline]] void* allocate_there() { return device_memory(300); }
[[gnu::noinline]] void release(void* memory) { OK(cudaFree(memory)); }

}  // namespace

// Ten launches from one line for each from another, and then the same for allocations.
SCENARIO(two_callers) {
  warm_up();
  for (int round = 0; round < rounds; ++round) {
    for (int i = 0; i < 10; ++i) launch_for(nullptr);  // often
    launch_for(nullptr);                               // seldom
    OK(cudaStreamSynchronize(nullptr));
    for (int i = 0; i < 11; ++i) release(i < 10 ? allocate_here() : allocate_there());
  }
  if (!arguments.empty()) std::raise(SIGKILL);
}

// The same launch goes to the GPU, then into a capture, and then to the GPU again.
SCENARIO(repeated_into_a_capture) {
  cudaStream_t stream = new_stream();
  for (int part = 0; part < 3; ++part) {
    if (part == 1) OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal));
    for (int i = 0; i < 100; ++i) launch_for(stream);
    cudaGraph_t graph = nullptr;
    if (part == 1) OK(cudaStreamEndCapture(stream, &graph));
  }
  OK(cudaStreamSynchronize(stream));
}

// The same calls succeed, and then fail.
SCENARIO(repeated_until_they_fail) {
  uint64_t ns = 0;
  void* parameters[] = {&ns};
  std::vector<void*> memory(rounds);
  for (void*& one : memory) one = device_memory(100);
  for (int round = 0; round < rounds; ++round) {
    if (round == rounds - 100) {
      launch(Kernel::fail, 0);
      cudaDeviceSynchronize();
    }
    cudaLaunchKernel(kernel_address(Kernel::spin), 1, 1, parameters, 0, nullptr);
    cudaFree(memory[round]);
  }
}

// The same free is quick, and then waits behind a kernel.
SCENARIO(repeated_until_it_waits) {
  warm_up();
  device_memory(100);  // or else each free gives the driver's whole block back, which is slow
  for (int round = 0; round < rounds; ++round) {
    if (round == rounds - 1) launch(Kernel::other, stretched(50 * millisecond));
    release(allocate_here());
  }
}

// The call says of neither end where it is.
SCENARIO(repeated_unified_copies) {
  void* memory = device_memory(sizeof(int));
  int value = 0;
  for (int i = 0; i < rounds; ++i) OK(cudaMemcpy(&value, memory, sizeof value, cudaMemcpyDefault));
}

// The same loop twice. In between, it says "ready" and waits for input. At the end it reads a page
// and sleeps.
SCENARIO(loop_around_input) {
  warm_up();
  for (const bool is_first : {true, false}) {
    for (int round = 0; round < rounds; ++round) {
      launch_for(nullptr);
      OK(cudaStreamSynchronize(nullptr));
      release(allocate_here());
    }
    if (!is_first) break;
    std::puts("ready");
    std::fflush(stdout);
    std::getchar();
  }
  OK(cudaFree(managed_memory(4096)));
  EXPECT(cudaErrorInvalidValue, cudaFree(reinterpret_cast<void*>(8)));
  launch(Kernel::other, millisecond);
  const int zeros = open("/dev/zero", O_RDONLY);
  char page[4096];
  EXPECT(sizeof page, static_cast<int>(read(zeros, page, sizeof page)));
  usleep(50'000);
  OK(cudaDeviceSynchronize());
}
