// The driver's double: events and stream captures. What would spoil a capture on a GPU spoils it
// here, and what would be a use after free there ends the process.
#include <set>

#include "tests/doubles/driver.hpp"

using namespace doubles;

namespace {

// So that a pair reads about as much too long as on a GPU. An event with timing passes this long
// after earlier work, or after it is recorded. One without takes no time, but is seen late.
constexpr uint64_t passing_ns = 2000, taking_up_ns = 3000, seeing_ns = 3300;

struct Event {
  uint32_t context;
  uint64_t life;  // of that context
  bool is_timed;
  std::atomic<uint64_t> done_at{0};
  std::atomic<Stream*> captured_in{nullptr};
};

Event& event_of(CUevent handle) {
  Event& event = *reinterpret_cast<Event*>(handle);
  if (event.life != gpu().life_of(event.context)) misuse("an event outlived its context");
  return event;
}

struct Captures {
  std::mutex mutex;
  std::map<Stream*, CUstreamCaptureMode> open;
  std::set<Stream*> spoilt;
};

Captures& captures() {
  static auto* const all = new Captures;
  return *all;
}

thread_local CUstreamCaptureMode own_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

// Returns whether there was one.
template <typename Test>
bool spoil_captures(Test is_spoilt) {
  const std::lock_guard lock(captures().mutex);
  bool any = false;
  for (const auto& [stream, mode] : captures().open) {
    if (!is_spoilt(stream, mode)) continue;
    captures().spoilt.insert(stream);
    any = true;
  }
  return any;
}

int may_ask_about(const Event& event) {
  const auto is_spoilt = [&](const Stream* stream, CUstreamCaptureMode mode) {
    return stream == event.captured_in ||
           (mode != CU_STREAM_CAPTURE_MODE_RELAXED && own_mode != CU_STREAM_CAPTURE_MODE_RELAXED);
  };
  if (spoil_captures(is_spoilt)) return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
  const uint64_t seen_at = event.done_at + (event.is_timed ? 0 : seeing_ns);
  return event.done_at > waited_until && seen_at > now() ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS;
}

}  // namespace

extern "C" {

CUresult cuEventDestroy_v2(CUevent event) {
  return traced("cuEventDestroy_v2", cuEventDestroy_v2_params{event}, [&] {
    delete &event_of(event);
    return 0;
  });
}

CUresult cuEventCreate(CUevent* event, unsigned flags) {
  return traced("cuEventCreate", cuEventCreate_params{event, flags}, [&] {
    if (setting("DOUBLE_NO_EVENTS") != 0) return int{CUDA_ERROR_OUT_OF_MEMORY};
    return answer(
        event, reinterpret_cast<CUevent>(new Event{current_context, gpu().life_of(current_context),
                                                   (flags & CU_EVENT_DISABLE_TIMING) == 0}));
  });
}

// An event is recorded in its own context alone, but can be waited for from any.
CUresult cuEventRecord(CUevent handle, CUstream stream_handle) {
  return traced("cuEventRecord", cuEventRecord_params{handle, stream_handle}, [&] {
    Event& event = event_of(handle);
    Stream* stream = gpu().stream(stream_handle, false);
    if (stream->context != event.context) return CUDA_ERROR_INVALID_HANDLE;
    const bool is_legacy = stream == gpu().stream(nullptr, false);
    if (is_legacy && spoil_captures([](const Stream* other, auto) { return other->blocking; })) {
      return CUDA_ERROR_STREAM_CAPTURE_IMPLICIT;
    }
    event.captured_in = stream->capture != nullptr ? stream : nullptr;
    if (stream->capture != nullptr) return CUDA_SUCCESS;
    event.done_at = gpu().ready_time(stream);
    if (!event.is_timed) return CUDA_SUCCESS;
    event.done_at = std::max(event.done_at + passing_ns, now() + taking_up_ns);
    gpu().hold_until(stream, event.done_at);
    gpu().hold_queue_until(stream, event.done_at);
    return CUDA_SUCCESS;
  });
}

CUresult cuEventQuery(CUevent event) {
  return traced("cuEventQuery", cuEventQuery_params{event},
                [&] { return may_ask_about(event_of(event)); });
}

#undef cuEventElapsedTime
CUresult cuEventElapsedTime(float* ms, CUevent from, CUevent to) {
  return traced("cuEventElapsedTime", [&] {
    for (CUevent event : {from, to}) {
      if (const int result = may_ask_about(event_of(event))) return result;
    }
    const auto ns = static_cast<int64_t>(event_of(to).done_at - event_of(from).done_at);
    return answer(ms, static_cast<float>(static_cast<double>(ns) / 1e6));
  });
}

CUresult cuEventSynchronize(CUevent event) {
  return traced("cuEventSynchronize", cuEventSynchronize_params{event}, [&] {
    wait_until(event_of(event).done_at);
    return 0;
  });
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags) {
  return traced("cuStreamWaitEvent", cuStreamWaitEvent_params{stream, event, flags}, [&] {
    gpu().hold_until(gpu().stream(stream, false), event_of(event).done_at);
    return 0;
  });
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* mode) {
  std::swap(*mode, own_mode);
  return CUDA_SUCCESS;
}

CUresult cuStreamBeginCapture_v2(CUstream handle, CUstreamCaptureMode mode) {
  return traced("cuStreamBeginCapture_v2", [&] {
    Stream* stream = gpu().stream(handle, false);
    const std::lock_guard lock(captures().mutex);
    captures().open[stream] = mode;
    return answer(&stream->capture, new Graph);
  });
}

CUresult cuStreamEndCapture(CUstream handle, CUgraph* graph) {
  return traced("cuStreamEndCapture", [&] {
    Stream* stream = gpu().stream(handle, false);
    const std::lock_guard lock(captures().mutex);
    captures().open.erase(stream);
    *graph = reinterpret_cast<CUgraph>(std::exchange(stream->capture, nullptr));
    return captures().spoilt.erase(stream) > 0 ? CUDA_ERROR_STREAM_CAPTURE_INVALIDATED
                                               : CUDA_SUCCESS;
  });
}

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus* status) {
  return traced("cuStreamIsCapturing", [&] {
    return answer(status, gpu().stream(stream, false)->capture != nullptr
                              ? CU_STREAM_CAPTURE_STATUS_ACTIVE
                              : CU_STREAM_CAPTURE_STATUS_NONE);
  });
}

CUresult cuStreamGetCaptureInfo_v2(CUstream stream, CUstreamCaptureStatus* status, cuuint64_t* id,
                                   CUgraph* graph, const CUgraphNode**, size_t*) {
  *graph = reinterpret_cast<CUgraph>(gpu().stream(stream, false)->capture);
  *id = reinterpret_cast<uintptr_t>(*graph);
  return cuStreamIsCapturing(stream, status);
}
}
