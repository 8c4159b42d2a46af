// Programs that are looked into while they run. Each says "ready", and ends with its input.
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <deque>
#include <thread>

#include "tests/programs/scenario.hpp"

namespace {

void say(const char* line) {
  std::puts(line);
  std::fflush(stdout);
}

// The next byte of input if there is one within a millisecond, else 0; EOF at its end.
int next_request() {
  pollfd input{STDIN_FILENO, POLLIN, 0};
  char byte = 0;
  errno = EDOM;
  const int ready = poll(&input, 1, 1);
  EXPECT(EDOM, errno);
  if (ready == 0) return 0;
  return read(STDIN_FILENO, &byte, 1) == 1 ? byte : EOF;
}

// The median of many short runs, in nanoseconds a launch.
void time_launches(cudaStream_t stream) {
  std::multimap<long long, int> times;
  for (int run = 0; run < 101; ++run) {
    times.emplace(nanoseconds_of([&] {
                    for (int i = 0; i < 200; ++i) launch(Kernel::other, 0, stream);
                  }),
                  run);
    OK(cudaStreamSynchronize(stream));
  }
  say(std::to_string(std::next(times.begin(), 50)->first / 200).c_str());
}

}  // namespace

// Each round launches a kernel and a graph, replaces the oldest of 50 buffers, and syncs. On 't' it
// times launches, and on 'f' it forks and answers. At the end it prints how many rounds it made.
// Any argument leaves the graph out.
SCENARIO(service) {
  warm_up();
  cudaStream_t stream = new_stream();
  cudaGraphExec_t graph = arguments.empty() ? new_graph(stream, microsecond) : nullptr;
  std::deque<void*> buffers(50);
  for (void*& buffer : buffers) buffer = device_memory(4096);
  say("ready");
  long rounds = 0;
  for (int request = 0; (request = next_request()) != EOF; ++rounds) {
    if (request == 't') time_launches(stream);
    if (request == 'f') {
      if (fork() == 0) std::exit(0);
      wait(nullptr);
      say("done");
    }
    launch(Kernel::spin, 200 * microsecond, stream);
    if (graph != nullptr) OK(cudaGraphLaunch(graph, stream));
    OK(cudaStreamSynchronize(stream));
    OK(cudaFree(buffers.front()));
    buffers.pop_front();
    buffers.push_back(device_memory(4096));
  }
  std::printf("%ld\n", rounds);
}

// N: four threads that never pause. N of them replay a graph of their own between launches, and now
// and then make a new one. On 'l', a fifth launches a kernel of 4 s and answers.
SCENARIO(busy_service) {
  warm_up();
  std::atomic<bool> done{false};
  const auto work = [&](bool uses_graphs) {
    cudaStream_t stream = new_stream();
    while (!done) {
      cudaGraphExec_t graph = uses_graphs ? new_graph(stream, microsecond) : nullptr;
      for (int round = 0; round < 500 && !done; ++round) {
        launch(Kernel::spin, 50 * microsecond, stream);
        if (uses_graphs) OK(cudaGraphLaunch(graph, stream));
        if (round % 10 == 0) OK(cudaStreamSynchronize(stream));
      }
      OK(cudaStreamSynchronize(stream));
      if (uses_graphs) OK(cudaGraphExecDestroy(graph));
    }
  };
  cudaStream_t idle_stream = new_stream();
  std::array<std::thread, 4> threads;
  int with_graphs = std::stoi(arguments.at(0));
  for (std::thread& thread : threads) thread = std::thread(work, with_graphs-- > 0);
  say("ready");
  for (int request = 0; (request = next_request()) != EOF;) {
    if (request != 'l') continue;
    launch(Kernel::other, 4000 * millisecond, idle_stream);
    say("done");
  }
  done = true;
  for (std::thread& thread : threads) thread.join();
}

// Launches all the time. From 'b' to 'e', half of its launches go into a stream capture of the
// strictest kind. It answers each of those, and replays the graph once on 'g'.
SCENARIO(capturing_service) {
  warm_up();
  cudaStream_t plain = new_stream(), captured = new_stream();
  bool is_capturing = false;
  cudaGraph_t graph = nullptr;
  say("ready");
  for (int request = 0; (request = next_request()) != EOF;) {
    if (request == 'b') OK(cudaStreamBeginCapture(captured, cudaStreamCaptureModeGlobal));
    if (request == 'e') OK(cudaStreamEndCapture(captured, &graph));
    if (request == 'b' || request == 'e') is_capturing = request == 'b';
    if (request == 'g') {
      cudaGraphExec_t executable = nullptr;
      OK(cudaGraphInstantiate(&executable, graph, 0));
      OK(cudaGraphLaunch(executable, captured));
      OK(cudaStreamSynchronize(captured));
    }
    if (request != 0) say("done");
    launch(Kernel::spin, 0, plain);
    if (is_capturing) launch(Kernel::other, 0, captured);
  }
}

// [stop]: a free behind a kernel of 3 s on one stream, after more work and a sync on another. With
// `stop`, it prints the clock before the free and 400 ms later, and then stops until it is
// continued.
SCENARIO(stuck_in_free) {
  warm_up();
  void* memory = device_memory(1024);
  cudaStream_t slow = new_stream(), quick = new_stream();
  launch(Kernel::other, 0, slow);
  OK(cudaStreamSynchronize(slow));
  launch(Kernel::spin, 3000 * millisecond, slow);
  for (int i = 0; i < 10; ++i) launch(Kernel::other, 0, quick);
  OK(cudaStreamSynchronize(quick));
  say("ready");
  if (!arguments.empty()) {
    print_clock();
    std::thread([] {
      usleep(400'000);
      print_clock();
      std::fflush(stdout);
      std::raise(SIGSTOP);
    }).detach();
  }
  OK(cudaFree(memory));
}

// STEPS MICROSECONDS: that many kernels and syncs, of that length times one more than `SLOW`.
SCENARIO(steps) {
  warm_up();
  const char* slow = std::getenv("SLOW");
  const uint64_t ns =
      std::stoul(arguments.at(1)) * microsecond * (slow != nullptr ? 1 + std::stoul(slow) : 1);
  for (int step = std::stoi(arguments.at(0)); step > 0; --step) {
    launch(Kernel::spin, ns);
    OK(cudaStreamSynchronize(nullptr));
  }
}

// STEPS [MILLISECONDS]: steps of one replay and 1,999 queries, behind a kernel of that length.
SCENARIO(polling_steps) {
  cudaStream_t stream = new_stream();
  int answer = 0;
  cudaGraphExec_t graph = new_graph(stream, 0);
  if (arguments.size() > 1) launch(Kernel::spin, std::stoul(arguments[1]) * millisecond, stream);
  for (int step = std::stoi(arguments.at(0)); step > 0; --step) {
    OK(cudaGraphLaunch(graph, stream));
    for (int query = 1; query < 2000; ++query) {
      OK(cudaDeviceGetAttribute(&answer, cudaDevAttrMultiProcessorCount, 0));
    }
  }
  OK(cudaStreamSynchronize(stream));
}

// MS [graph]: each byte of input is 15 s of the program, after which it says "ready" again. With
// 'w' it only waits. Otherwise it takes steps of 100 ms, each of which replaces a buffer and has MS
// of GPU work. With 'e', one call of each step fails.
SCENARIO(paced_steps) {
  warm_up();
  const uint64_t busy_ns = std::stoull(arguments.at(0)) * millisecond;
  cudaStream_t stream = new_stream();
  cudaGraphExec_t graph = arguments.size() > 1 ? new_graph(stream, busy_ns / 3) : nullptr;
  void* buffer = device_memory(mebibyte);
  auto due = std::chrono::steady_clock::now();
  say("ready");
  for (int request = 0; (request = std::getchar()) != EOF; say("ready")) {
    for (int step = 0; step < 150; ++step) {
      std::this_thread::sleep_until(due += std::chrono::milliseconds(100));
      if (request == 'w') continue;
      if (request == 'e') EXPECT(cudaErrorInvalidValue, cudaFree(&buffer));
      OK(cudaFree(buffer));
      buffer = device_memory(mebibyte);
      graph != nullptr ? OK(cudaGraphLaunch(graph, stream)) : launch(Kernel::spin, busy_ns, stream);
      OK(cudaStreamSynchronize(stream));
    }
  }
}
