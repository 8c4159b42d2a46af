// A program with a profiler of its own, which starts while another thread is calling CUDA.
#include <cupti.h>
#include <dlfcn.h>
#include <poll.h>
#include <unistd.h>

#include <atomic>
#include <thread>

#include "tests/programs/scenario.hpp"

namespace {

std::atomic<int> launches_seen{0}, kernels_seen{0};

void CUPTIAPI on_call(void*, CUpti_CallbackDomain, CUpti_CallbackId, const void* data) {
  if (static_cast<const CUpti_CallbackData*>(data)->callbackSite == CUPTI_API_EXIT) ++launches_seen;
}

void CUPTIAPI on_request(uint8_t** buffer, size_t* size, size_t* max_records) {
  *size = mebibyte;
  *buffer = new uint8_t[*size];
  *max_records = 0;
}

void CUPTIAPI on_complete(CUcontext, uint32_t, uint8_t* buffer, size_t size, size_t valid) {
  EXPECT(1, size == mebibyte);  // never one of the tracer's
  CUpti_Activity* record = nullptr;
  while (cuptiActivityGetNextRecord(buffer, valid, &record) == CUPTI_SUCCESS) {
    EXPECT(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, record->kind);
    ++kernels_seen;
  }
  delete[] buffer;
}

template <typename Function>
Function* reached_by(const std::string& route, Function* linked, const char* name) {
  if (route == "linked") return linked;
  Dl_info library{};
  dladdr(reinterpret_cast<void*>(&cuptiGetVersion), &library);
  return reinterpret_cast<Function*>(dlsym(dlopen(library.dli_fname, RTLD_LAZY), name));
}

#define CUPTI(name, ...) OK(reached_by(arguments.at(1), name, #name)(__VA_ARGS__))

void start_profiler(const Arguments& arguments) {
  if (arguments.at(0) == "subscribe") {
    CUpti_SubscriberHandle subscriber = nullptr;
    CUPTI(cuptiSubscribe, &subscriber, on_call, nullptr);
    OK(cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API,
                           CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel));
  } else {
    CUPTI(cuptiActivityRegisterCallbacks, on_request, on_complete);
    CUPTI(cuptiActivityEnable, CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
  }
}

}  // namespace

// subscribe|buffers linked|dlsym first|later: 2 launches come before the profiler, unless it starts
// first, and 30 after. Prints what the profiler saw, then how many syncs the other thread made.
SCENARIO(profile) {
  if (arguments.at(2) == "first") start_profiler(arguments);
  warm_up();
  std::atomic<bool> stop{false};
  std::atomic<long> syncs{0};
  std::thread busy([&, stream = new_stream()] {
    for (; !stop; ++syncs) OK(cudaStreamSynchronize(stream));
  });
  while (syncs < 100) std::this_thread::yield();
  if (arguments.at(2) == "later") start_profiler(arguments);
  for (int i = 0; i < 30; ++i) launch(Kernel::spin, 0);
  OK(cudaMemset(device_memory(1024), 0, 1024));
  OK(cudaDeviceSynchronize());
  stop = true;
  busy.join();
  if (arguments.at(0) == "buffers") OK(cuptiActivityFlushAll(1));
  std::printf("%d launches, %d kernels\n%ld\n", launches_seen.load(), kernels_seen.load(),
              syncs.load());
}

// The profiler starts while other threads launch graphs and kernels. Prints how many rounds they
// made.
SCENARIO(profile_under_load) {
  warm_up();
  std::atomic<bool> stop{false};
  std::atomic<long> rounds{0};
  std::vector<std::thread> threads(4);
  for (std::thread& thread : threads) {
    cudaStream_t stream = new_stream();
    thread = std::thread([&, stream, graph = new_graph(stream, 0)] {
      for (; !stop; ++rounds) {
        OK(cudaGraphLaunch(graph, stream));
        launch(Kernel::spin, 0, stream);
        OK(cudaStreamSynchronize(stream));
      }
    });
  }
  while (rounds < 2000) std::this_thread::yield();
  start_profiler(arguments);
  for (const long goal = rounds + 2000; rounds < goal;) std::this_thread::yield();
  stop = true;
  for (std::thread& thread : threads) thread.join();
  OK(cuptiActivityFlushAll(1));
  EXPECT(1, kernels_seen >= 2000);
  std::printf("%ld\n", rounds.load());
}

// Launches until its input ends, and starts the profiler at the first byte of it. Prints how many
// launches it made after that, and how many the profiler saw.
SCENARIO(profile_on_request) {
  warm_up();
  std::puts("ready");
  std::fflush(stdout);
  int launches = -1;
  pollfd input{STDIN_FILENO, POLLIN, 0};
  for (char byte = 0; poll(&input, 1, 1) == 0 || read(STDIN_FILENO, &byte, 1) == 1;) {
    if (byte != 0 && launches < 0) start_profiler(arguments);
    launch(Kernel::spin, 0);
    if (byte != 0) launches = std::max(launches, 0) + 1;
  }
  std::printf("%d %d\n", launches, launches_seen.load());
}
