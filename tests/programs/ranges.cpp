// Scenarios with NVTX ranges and with windows.
#include <nvtx3/nvToolsExt.h>
#include <poll.h>
#include <unistd.h>
#if __has_include(<nvtx3/nvToolsExtPayload.h>)
#include <nvtx3/nvToolsExtPayload.h>
#endif

#include <thread>

#include "tests/programs/scenario.hpp"

// Their header is a package of its own.
extern "C" cudaError_t cudaProfilerStart();
extern "C" cudaError_t cudaProfilerStop();

namespace {

void steps(Kernel kernel, int count) {
  for (int i = 0; i < count; ++i) {
    launch(kernel, 0);
    OK(cudaStreamSynchronize(nullptr));
  }
}

void slow_free() {
  void* memory = device_memory(mebibyte);
  launch(Kernel::spin, stretched(50 * millisecond));
  OK(cudaFree(memory));
}

}  // namespace

SCENARIO(every_kind_of_range) {
  std::printf("%d\n", nvtxRangePushA("before CUDA"));
  warm_up();
  for (int i = 0; i < 3; ++i) nvtxMarkA("tick");
  nvtxRangePushW(L"wide \u00e9\u4e16");
  nvtxRangePop();
  nvtxRangePushA("\x1b[31m\"quoted\" \xff");
  nvtxRangePop();

  nvtxDomainHandle_t domain = nvtxDomainCreateA("library");
  nvtxEventAttributes_t event{};
  event.version = NVTX_VERSION;
  event.size = sizeof event;
  event.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
  event.message.registered = nvtxDomainRegisterStringA(domain, "registered");
  nvtxDomainRangePushEx(domain, &event);
  nvtxRangePushA("inner");
  nvtxDomainRangePop(domain);
  slow_free();
  nvtxRangePop();

  std::thread([id = nvtxRangeStartA("across threads")] {
    nvtxRangeEnd(id);
    nvtxRangeEnd(id);
    nvtxRangePushA("never popped");
  }).join();
  nvtxRangePop();
  std::printf("%d\n", nvtxRangePop());
}

#ifdef NVTX_EXT_PAYLOAD_MODULEID
SCENARIO(ranges_with_payloads) {
  warm_up();
  nvtxDomainHandle_t domain = nvtxDomainCreateA("library");
  nvtxEventAttributes_t event{};
  event.version = NVTX_VERSION;
  event.size = sizeof event;
  event.messageType = NVTX_MESSAGE_TYPE_ASCII;
  event.message.ascii = "set-up";
  const nvtxPayloadData_t payload{NVTX_TYPE_PAYLOAD_SCHEMA_RAW, sizeof event, &event};
  nvtxDomainRangePushEx(domain, &event);
  nvtxRangePushPayload(domain, &payload, 1);
  nvtxDomainRangePop(domain);
  nvtxRangePopPayload(domain, &payload, 1);
  nvtxRangeEndPayload(domain, nvtxDomainRangeStartEx(domain, &event), &payload, 1);
  nvtxDomainRangeEnd(domain, nvtxRangeStartPayload(domain, &payload, 1));
  slow_free();
}
#endif

SCENARIO(started_range_encloses) {
  warm_up();
  nvtxRangeStartA("request");
  nvtxRangeEnd(nvtxRangeStartA("over"));
  std::thread(slow_free).join();
}

// TEXT: a slow free inside a range of that name.
SCENARIO(named_range) {
  warm_up();
  nvtxRangePushA(arguments.at(0).c_str());
  nvtxMarkA(arguments.at(0).c_str());
  void* memory = device_memory(1024);
  launch(Kernel::spin, 30 * millisecond);
  OK(cudaFree(memory));
  nvtxRangePop();
}

SCENARIO(ranges_without_cuda) {
  nvtxRangePushA("alone");
  nvtxRangePop();
}

SCENARIO(a_name_for_each_step) {
  warm_up();
  for (int i = 0; i < 6000; ++i) {
    nvtxRangePushA(("step " + std::to_string(i)).c_str());
    launch(Kernel::spin, 0);
    nvtxRangePop();
  }
  nvtxRangePushA("late");
  steps(Kernel::other, 2);
  nvtxRangePop();
}

// [STEPS]: in each, the GPU waits 3 ms for `load`, and then runs `forward`'s two kernels side by
// side for 2 ms and `update`'s for 1 ms. Another thread's kernel of 4 ms is in `epoch` alone.
// The 15th step from the end loads for 30 ms more.
SCENARIO(steps_in_ranges) {
  cudaStream_t streams[] = {new_stream(), new_stream()};
  warm_up();
  const nvtxRangeId_t epoch = nvtxRangeStartA("epoch");
  for (int left = arguments.empty() ? 10 : std::stoi(arguments[0]); left > 0; --left) {
    nvtxRangePushA("step");
    nvtxRangePushA("load");
    std::this_thread::sleep_for(std::chrono::milliseconds(left == 15 ? 33 : 3));
    nvtxRangePop();
    nvtxRangePushA("forward");
    for (cudaStream_t stream : streams) launch(Kernel::spin, 2 * millisecond, stream);
    nvtxRangePop();
    OK(cudaDeviceSynchronize());
    nvtxRangePushA("update");
    launch(Kernel::other, millisecond);  // update
    nvtxRangePop();
    OK(cudaDeviceSynchronize());
    nvtxRangePop();
  }
  nvtxRangePushA("join");
  std::thread([] { launch(Kernel::spin, 4 * millisecond); }).join();
  nvtxRangePop();
  OK(cudaDeviceSynchronize());
  nvtxRangeEnd(epoch);
}

// `spin` runs inside the windows and `other` outside. Each window's last kernel runs after it.
SCENARIO(two_windows) {
  warm_up();
  void* early = device_memory(mebibyte);
  for (int i = 0; i < 2; ++i) {
    steps(Kernel::other, 7);
    device_memory(1);
    OK(cudaProfilerStart());
    nvtxRangePushA("wanted");
    steps(Kernel::spin, 5);
    if (i == 0) OK(cudaFree(early));
    launch(Kernel::spin, 5 * millisecond);
    launch(Kernel::spin, 0);
    nvtxRangePop();
    OK(cudaProfilerStop());
  }
  steps(Kernel::other, 7);
}

// Counted from the first call, `spin` runs at 2 s and `other` before 1.5 s and after 2.5 s.
SCENARIO(three_phases) {
  const auto start = std::chrono::steady_clock::now();
  warm_up();
  device_memory(1);
  std::this_thread::sleep_until(start + std::chrono::seconds(2));
  steps(Kernel::spin, 5);
  std::this_thread::sleep_until(start + std::chrono::milliseconds(2800));
  steps(Kernel::other, 3);
  device_memory(1);
}

// Says "ready", and takes steps inside ranges until its input ends.
SCENARIO(service_in_ranges) {
  warm_up();
  std::puts("ready");
  std::fflush(stdout);
  for (bool is_last = false; !is_last;) {
    pollfd input{STDIN_FILENO, POLLIN, 0};
    is_last = poll(&input, 1, 1) > 0;
    nvtxRangePushA("step");
    steps(Kernel::spin, 1);
    nvtxRangePop();
  }
}
