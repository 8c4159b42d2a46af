// Programs that the stream probe must explain, and programs that it must not disturb. Each line
// that a test looks for ends in a mark.
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <thread>

#include "tests/programs/scenario.hpp"

namespace {

using std::chrono::microseconds;

// Long enough to be timed often.
constexpr uint64_t timed_ns = 300 * microsecond;

// Launches and never waits, which no capture forbids, until it is destroyed.
class Bystander {
 public:
  Bystander()
      : thread_([this, stream = new_stream()] {
          while (!is_over_) {
            launch(Kernel::other, timed_ns, stream);
            std::this_thread::sleep_for(microseconds(400));
          }
        }) {}
  ~Bystander() {
    is_over_ = true;
    thread_.join();
  }

 private:
  std::atomic<bool> is_over_{false};
  std::thread thread_;
};

// For a programmatic dependent launch, such as cuBLAS makes, or else for a plain one.
cudaLaunchConfig_t one_thread_in(cudaStream_t stream, bool is_dependent) {
  static cudaLaunchAttribute dependent{};
  dependent.id = cudaLaunchAttributeProgrammaticStreamSerialization;
  dependent.val.programmaticStreamSerializationAllowed = 1;
  return {1, 1, 0, stream, &dependent, is_dependent ? 1U : 0U};
}

}  // namespace

// A kernel of that many microseconds, then a pause of that many, with no sync until the end. The
// calls alone cannot tell how busy the GPU is.
SCENARIO(never_waits) {
  const uint64_t kernel_ns = std::stoull(arguments.at(0)) * microsecond;
  const microseconds pause(std::stoll(arguments.at(1)));
  warm_up();
  const auto start = std::chrono::steady_clock::now();
  for (int step = 1; step <= std::stoi(arguments.at(2)); ++step) {
    launch(Kernel::spin, kernel_ns);
    if (pause > microseconds(200)) std::this_thread::sleep_until(start + step * pause);  // pause
    while (std::chrono::steady_clock::now() < start + step * pause) {
    }
  }
  OK(cudaDeviceSynchronize());
}

// Kernels of 0.3 and 0.9 ms take turns, far ahead of the GPU. With an argument, they are dependent
// launches.
SCENARIO(deep_queue) {
  cudaStream_t stream = new_stream();
  warm_up();
  const cudaLaunchConfig_t config = one_thread_in(stream, !arguments.empty());
  uint64_t short_ns = 300 * microsecond, long_ns = 900 * microsecond;
  void *for_short[] = {&short_ns}, *for_long[] = {&long_ns};
  for (int step = 0; step < 20; ++step) {
    for (int i = 0; i < 20; ++i) {
      OK(cudaLaunchKernelExC(&config, kernel_address(Kernel::other), for_short));
      OK(cudaLaunchKernelExC(&config, kernel_address(Kernel::spin), for_long));
    }
    OK(cudaStreamSynchronize(stream));
  }
}

// A kernel that runs once, and whose end nothing shows.
SCENARIO(lone_kernel) {
  launch(Kernel::other, 0);
  OK(cudaDeviceSynchronize());
  launch(Kernel::spin, 200 * millisecond);
  usleep(400'000);
  launch(Kernel::other, 0);
  OK(cudaDeviceSynchronize());
}

// Captures in that mode, again and again, while this thread and another go on launching.
SCENARIO(captures_beside_launches) {
  const auto mode = static_cast<cudaStreamCaptureMode>(std::stoi(arguments.at(0)));
  warm_up();
  cudaStream_t beside = new_stream();
  cudaStream_t captured[] = {new_stream(), new_stream(cudaStreamDefault), cudaStreamPerThread};
  const Bystander bystander;
  for (int round = 0; round < 300; ++round) {
    cudaStream_t stream = captured[round % 3];
    launch(Kernel::spin, timed_ns, round % 2 == 0 ? stream : nullptr);
    OK(cudaStreamBeginCapture(stream, mode));
    for (int node = 0; node < 4; ++node) launch(Kernel::spin, 0, stream);
    launch(Kernel::spin, 0, beside);
    usleep(500);
    cudaGraph_t graph = nullptr;
    OK(cudaStreamEndCapture(stream, &graph));
    cudaGraphExec_t executable = nullptr;
    OK(cudaGraphInstantiate(&executable, graph, 0));
    for (int replay = 0; replay < 3; ++replay) OK(cudaGraphLaunch(executable, stream));
    OK(cudaStreamSynchronize(stream));
    OK(cudaGraphExecDestroy(executable));
  }
  std::puts("every capture held");
}

// Streams are destroyed with timed work in them, and then their context is.
SCENARIO(streams_and_contexts_end) {
  for (int life = 0; life < 5; ++life) {
    std::vector<std::thread> threads(3);
    for (std::thread& thread : threads) {
      thread = std::thread([] {
        for (int round = 0; round < 20; ++round) {
          cudaStream_t stream = new_stream();
          for (int i = 0; i < 3; ++i) launch(Kernel::spin, timed_ns, stream);
          OK(cudaStreamDestroy(stream));
        }
      });
    }
    for (std::thread& thread : threads) thread.join();
    for (int i = 0; i < 5; ++i) launch(Kernel::other, 20 * millisecond);
    OK(cudaDeviceReset());
  }
  std::puts("every context ended");
}

// Prints what each call gives once a kernel has failed behind timed ones.
SCENARIO(fails_behind_timed_work) {
  warm_up();
  for (int i = 0; i < 5; ++i) launch(Kernel::spin, 20 * millisecond);
  launch(Kernel::fail, 0);
  uint64_t ns = 0;
  void* parameters[] = {&ns};
  std::printf("%d\n", cudaDeviceSynchronize());
  for (int i = 0; i < 100; ++i) {
    const int launched =
        cudaLaunchKernel(kernel_address(Kernel::spin), 1, 1, parameters, 0, nullptr);
    std::printf("%d %d\n", launched, cudaStreamSynchronize(nullptr));
    usleep(2000);
  }
}

// Forks, and then exits, while another thread's launches are being timed.
// With an argument, that thread stops between the tracer's exit handler and CUDA's own.
SCENARIO(forks_and_exits_while_timed) {
  static std::atomic<bool> is_to_park{false}, has_parked{false};
  int devices = 0;
  OK(cudaGetDeviceCount(&devices));
  if (!arguments.empty()) {
    OK(std::atexit([] {
      for (is_to_park = true; !has_parked;) usleep(100);
    }));
  }
  warm_up();
  std::thread([stream = new_stream()] {
    uint64_t ns = timed_ns;
    void* parameters[] = {&ns};
    while (cudaLaunchKernel(kernel_address(Kernel::spin), 1, 1, parameters, 0, stream) == 0 &&
           !is_to_park && cudaStreamSynchronize(stream) == 0) {
    }
    has_parked = true;
    while (is_to_park) pause();
  }).detach();
  for (int i = 0; i < 20; ++i) {
    usleep(10'000);
    const pid_t child = fork();
    if (child == 0) _exit(0);
    int status = 1;
    EXPECT(child, waitpid(child, &status, 0));
    OK(status);
  }
  std::puts("every child left");
}

// Prints how many of 40 streams get their work done while a kernel runs in another, which shares a
// queue with some. Only a stream's second kernel can be held up, and only while all queues are
// busy. The kernel has been short until then, and the streams unused. The argument is what follows
// it.
SCENARIO(many_streams_beside_a_long_kernel) {
  const std::string& next = arguments.at(0);
  cudaStream_t held = new_stream();
  std::vector<cudaStream_t> streams(40);
  for (cudaStream_t& stream : streams) stream = new_stream();
  void *from = device_memory(mebibyte), *to = pinned_memory(mebibyte);
  warm_up();
  for (int i = 0; i < 3; ++i) {
    launch(Kernel::spin, 0, held);
    usleep(110'000);  // the launch after such a pause and a sync is timed
    OK(cudaStreamSynchronize(held));
  }
  launch(Kernel::spin, 1000 * millisecond, held);
  if (next == "copy") OK(cudaMemcpyAsync(to, from, mebibyte, cudaMemcpyDeviceToHost, held));
  if (next == "kernel" || next == "dependent") {
    const cudaLaunchConfig_t config = one_thread_in(held, next == "dependent");
    uint64_t ns = 0;
    void* parameters[] = {&ns};
    OK(cudaLaunchKernelExC(&config, kernel_address(Kernel::other), parameters));
  }

  for (int pass = 0; pass < 2; ++pass) {
    for (cudaStream_t stream : streams) launch(Kernel::other, 5 * millisecond, stream);
  }
  usleep(400'000);
  int done = 0;
  for (cudaStream_t stream : streams) done += cudaStreamQuery(stream) == cudaSuccess ? 1 : 0;
  EXPECT(cudaErrorNotReady, cudaStreamQuery(held));
  std::printf("%d\n", done);
  OK(cudaDeviceSynchronize());
}
