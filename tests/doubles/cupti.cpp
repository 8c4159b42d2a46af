// CUPTI's double. Like the real one, it takes one subscriber, reserves a record when work is
// submitted, and withholds a buffer while any work in it still runs.
#include <cupti.h>
#include <unistd.h>

#include <array>
#include <cstring>
#include <deque>
#include <fstream>
#include <mutex>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "tests/doubles/cupti_records.hpp"

using namespace doubles;

namespace {

struct Callback {
  uint32_t id;
  const char* name;
};

constexpr Callback runtime_callbacks[] = {
#include "runtime_callbacks.inc"
};
constexpr Callback driver_callbacks[] = {
#include "driver_callbacks.inc"
};

constexpr auto state_domain = static_cast<CUpti_CallbackDomain>(6);

struct Buffer {
  uint8_t* data = nullptr;
  size_t size = 0;
  std::vector<GpuWork> work;
  bool open = true;
};

struct State {
  std::unordered_map<std::string_view, uint32_t> ids;
  std::atomic<bool> enabled[2][1500] = {};
  std::atomic<CUpti_CallbackFunc> subscriber{nullptr};
  std::atomic<void*> subscriber_data{nullptr};

  std::mutex mutex;
  CUpti_BuffersCallbackRequestFunc request = nullptr;
  CUpti_BuffersCallbackCompleteFunc complete = nullptr;
  bool kinds[CUPTI_ACTIVITY_KIND_COUNT] = {};
  bool counters[CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_COUNT] = {};
  std::deque<Buffer> buffers;
  size_t records = 0, dropped = 0;
  bool graph_is_traced = false, graph_is_spoiled = false;
  std::atomic<bool> tells_of_errors{false}, has_failed{false};
  std::deque<std::array<char, 32>> leaked;
  size_t pool_limit = 250;

  const uint64_t loaded_at = now();
  const long long drop_every = setting("DOUBLE_DROP_EVERY");
  const long long spoil_every = setting("DOUBLE_SPOIL_EVERY");
  const long long late_record_ms = setting("DOUBLE_LATE_RECORD_MS");
  const long long late_sync_ms = setting("DOUBLE_LATE_SYNC_MS");
  const long long fail_at_flush = setting("DOUBLE_FAIL_AT_FLUSH");
  const long long clock_step_ms = setting("DOUBLE_CLOCK_STEP_MS");

  State() {
    for (const Callback& callback : runtime_callbacks) ids[callback.name] = callback.id;
    for (const Callback& callback : driver_callbacks) ids[callback.name] = callback.id;
  }
};

State& state() {
  static auto* const all = new State;
  return *all;
}

// A wall clock, which can be made to step 100 ms after loading.
uint64_t on_wall_clock(uint64_t moment) {
  const bool stepped = moment > state().loaded_at + 100'000'000;
  return moment + 1'700'000'000'000'000'000 +
         static_cast<uint64_t>(stepped ? state().clock_step_ms * 1'000'000 : 0);
}

thread_local bool in_exit_callback = false, thread_leaks = false;

void on_call(const ApiCall& call, bool entering) {
  State& all = state();
  const CUpti_CallbackFunc subscriber = all.subscriber;
  const auto id = all.ids.find(call.name);
  thread_leaks |= std::string_view(call.name).starts_with("cuGraphInstantiate");
  if (subscriber == nullptr || id == all.ids.end() ||
      !all.enabled[call.is_runtime ? 1 : 0][id->second])
    return;
  // As when a thread is preempted between getting its correlation id and its callback.
  if (all.late_sync_ms != 0 && entering && id->first.starts_with("cudaStreamSynchronize"))
    usleep(static_cast<useconds_t>(all.late_sync_ms * 1000));
  CUpti_CallbackData data{};
  data.callbackSite = entering ? CUPTI_API_ENTER : CUPTI_API_EXIT;
  data.functionName = call.name;
  data.functionParams = call.parameters;
  data.functionReturnValue = const_cast<int*>(&call.result);
  data.context = context_handle<CUcontext>(call.context);
  data.contextUid = call.context;
  data.correlationId = call.correlation;
  const bool was_in_exit_callback = std::exchange(in_exit_callback, !entering);
  subscriber(all.subscriber_data,
             call.is_runtime ? CUPTI_CB_DOMAIN_RUNTIME_API : CUPTI_CB_DOMAIN_DRIVER_API, id->second,
             &data);
  in_exit_callback = was_in_exit_callback;
}

// A new context loads the module in DOUBLE_CUBIN, if there is one.
void on_context(uint32_t context, bool is_made) {
  const CUpti_CallbackFunc subscriber = state().subscriber;
  if (subscriber == nullptr) return;
  CUpti_ResourceData data{};
  data.context = context_handle<CUcontext>(context);
  subscriber(
      state().subscriber_data, CUPTI_CB_DOMAIN_RESOURCE,
      is_made ? CUPTI_CBID_RESOURCE_CONTEXT_CREATED : CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING,
      &data);
  const char* path = std::getenv("DOUBLE_CUBIN");
  if (!is_made || path == nullptr) return;
  std::ifstream file(path);
  const std::string cubin(std::istreambuf_iterator<char>(file), {});
  CUpti_ModuleResourceData module{1, cubin.size(), cubin.data()};
  data.resourceDescriptor = &module;
  subscriber(state().subscriber_data, CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_MODULE_LOADED,
             &data);
}

void on_work(const GpuWork& work) {
  State& all = state();
  if (all.late_record_ms != 0) usleep(static_cast<useconds_t>(all.late_record_ms * 1000));
  const std::lock_guard lock(all.mutex);
  if (all.request == nullptr) return;
  const bool is_on =
      all.kinds[kind_of(work)] && (work.kind != GpuWork::paging || all.counters[work.copy_kind]);
  if (work.kind == GpuWork::graph) all.graph_is_spoiled = thread_leaks = true;
  if (thread_leaks && work.kind == GpuWork::kernel && work.graph_id == 0) all.leaked.emplace_back();
  if (work.graph_id != 0) {
    all.graph_is_traced |= is_on;
    all.graph_is_spoiled |= all.graph_is_traced && !is_on;
  }
  if (!is_on) return;
  const auto number = static_cast<long long>(++all.records);
  if (all.drop_every != 0 && number % all.drop_every == 0) {
    ++all.dropped;
    return;
  }
  if (all.buffers.empty() || !all.buffers.back().open) {
    size_t max_records = 0;
    Buffer& fresh = all.buffers.emplace_back();
    all.request(&fresh.data, &fresh.size, &max_records);
  }
  Buffer& buffer = all.buffers.back();
  buffer.work.push_back(work);
  if (all.spoil_every != 0 && number % all.spoil_every == 0) buffer.work.back().start = 0;
  buffer.open = (buffer.work.size() + 1) * sizeof(Record) <= buffer.size;
}

// As the real one does after a fatal error. Any further call would start it again.
void end_itself() {
  State& all = state();
  const CUptiResult error = CUPTI_ERROR_OUT_OF_MEMORY;
  if (all.tells_of_errors) all.subscriber.load()(all.subscriber_data, state_domain, 1, &error);
  double_tools()->on_call = nullptr;
  double_tools()->on_work = nullptr;
  all.has_failed = true;
}

// Has the program's one context pass for a green one.
void announce_green_context([[maybe_unused]] long long multiprocessors) {
#if CUPTI_API_VERSION >= 23
  static std::atomic<bool> announced{false};
  if (multiprocessors == 0 || !state().kinds[CUPTI_ACTIVITY_KIND_CONTEXT] ||
      announced.exchange(true))
    return;
  CUpti_ActivityContext3 context{};
  context.kind = CUPTI_ACTIVITY_KIND_CONTEXT;
  context.contextId = 1;
  context.isGreenContext = 1;
  context.numMultiprocessors = static_cast<uint16_t>(multiprocessors);
  Buffer buffer;
  size_t max_records = 0;
  state().request(&buffer.data, &buffer.size, &max_records);
  std::memcpy(buffer.data, &context, sizeof context);
  state().complete(nullptr, 0, buffer.data, buffer.size, sizeof(Record));
#endif
}

}  // namespace

extern "C" {

CUptiResult cuptiGetVersion(uint32_t* version) {
  *version = static_cast<uint32_t>(setting("DOUBLE_CUPTI_VERSION", 130001));
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetResultString(CUptiResult result, const char** name) {
  *name = result == CUPTI_ERROR_HARDWARE_BUSY             ? "CUPTI_ERROR_HARDWARE_BUSY"
          : result == CUPTI_ERROR_OUT_OF_MEMORY           ? "CUPTI_ERROR_OUT_OF_MEMORY"
          : result == CUPTI_ERROR_NOT_INITIALIZED         ? "CUPTI_ERROR_NOT_INITIALIZED"
          : result == CUPTI_ERROR_INSUFFICIENT_PRIVILEGES ? "CUPTI_ERROR_INSUFFICIENT_PRIVILEGES"
          : result == CUPTI_ERROR_UM_PROFILING_NOT_SUPPORTED
              ? "CUPTI_ERROR_UM_PROFILING_NOT_SUPPORTED"
              : "CUPTI_ERROR_UNKNOWN";
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetTimestamp(uint64_t* timestamp) {
  *timestamp = on_wall_clock(now());
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetStreamIdEx(CUcontext context, CUstream stream, uint8_t per_thread,
                               uint32_t* id) {
  const auto found = double_tools()->stream_id(context_id(context), stream, per_thread != 0);
  if (found) *id = *found;
  return found ? CUPTI_SUCCESS : CUPTI_ERROR_INVALID_STREAM;
}

CUptiResult cuptiGetDeviceId(CUcontext context, uint32_t* device) {
  const auto found = double_tools()->device_of(context_id(context));
  if (found) *device = *found;
  return found ? CUPTI_SUCCESS : CUPTI_ERROR_INVALID_DEVICE;
}

CUptiResult cuptiGetContextId(CUcontext context, uint32_t* id) {
  if (context == nullptr) return CUPTI_ERROR_INVALID_CONTEXT;
  *id = context_id(context);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle* handle, CUpti_CallbackFunc callback,
                           void* data) {
  if (const long long refusal = setting("DOUBLE_CUPTI_REFUSAL"))
    return static_cast<CUptiResult>(refusal);
  if (state().subscriber != nullptr) return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
  state().subscriber_data = data;
  state().subscriber = callback;
  double_tools()->on_call = on_call;
  *handle = reinterpret_cast<CUpti_SubscriberHandle>(&state());
  return CUPTI_SUCCESS;
}

CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle) {
  state().subscriber = nullptr;
  for (auto& domain : state().enabled) {
    for (auto& enabled : domain) enabled = false;
  }
  return CUPTI_SUCCESS;
}

// The real one is safe only in an exit callback, takes 3 ms, and forgets all that it was asked for.
// If a graph was timed whole, or a traced one is launched once records are off, even meanwhile, the
// GPU faults afterwards.
CUptiResult cuptiFinalize() {
  cuptiUnsubscribe(nullptr);
  std::unique_lock lock(state().mutex);
  std::fill(std::begin(state().kinds), std::end(state().kinds), false);
  lock.unlock();
  usleep(3000);
  lock.lock();
  if (!in_exit_callback || state().graph_is_spoiled) std::abort();
  state().graph_is_traced = false;
  for (const Buffer& buffer : std::exchange(state().buffers, {})) {
    state().complete(nullptr, 0, buffer.data, buffer.size, 0);
  }
  state().request = nullptr;
  double_tools()->on_call = nullptr;
  double_tools()->on_work = nullptr;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableCallback(uint32_t enable, CUpti_SubscriberHandle,
                                CUpti_CallbackDomain domain, CUpti_CallbackId id) {
  if (domain == state_domain) {
    state().tells_of_errors = setting("DOUBLE_CUPTI_VERSION", 130001) > 20;
    return state().tells_of_errors ? CUPTI_SUCCESS : CUPTI_ERROR_INVALID_PARAMETER;
  }
  if (domain == CUPTI_CB_DOMAIN_RESOURCE) {
    if (id == CUPTI_CBID_RESOURCE_CONTEXT_CREATED) double_tools()->on_context = on_context;
    return CUPTI_SUCCESS;
  }
  state().enabled[domain == CUPTI_CB_DOMAIN_RUNTIME_API ? 1 : 0][id] = enable != 0;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain domain, uint32_t id, const char** name) {
  const auto find = [&](const auto& callbacks) {
    for (const Callback& callback : callbacks) {
      if (callback.id != id) continue;
      *name = callback.name;
      return CUPTI_SUCCESS;
    }
    return CUPTI_ERROR_INVALID_PARAMETER;
  };
  return domain == CUPTI_CB_DOMAIN_RUNTIME_API ? find(runtime_callbacks) : find(driver_callbacks);
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc request,
                                           CUpti_BuffersCallbackCompleteFunc complete) {
  const std::lock_guard lock(state().mutex);
  state().request = request;
  state().complete = complete;
  double_tools()->on_work = on_work;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind) {
  const std::lock_guard lock(state().mutex);
  state().kinds[kind] = true;
  if (kind == CUPTI_ACTIVITY_KIND_GRAPH_TRACE) double_tools()->whole_graphs = true;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetAttribute(CUpti_ActivityAttribute, size_t*, void* value) {
  *static_cast<size_t*>(value) = state().pool_limit;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivitySetAttribute(CUpti_ActivityAttribute, size_t*, void* value) {
  state().pool_limit = *static_cast<size_t*>(value);
  return CUPTI_SUCCESS;
}

// The machine with one GPU is of those that have no such counters.
CUptiResult cuptiActivityConfigureUnifiedMemoryCounter(
    CUpti_ActivityUnifiedMemoryCounterConfig* counters, uint32_t count) {
  if (device_count() == 1) return CUPTI_ERROR_UM_PROFILING_NOT_SUPPORTED;
  const std::lock_guard lock(state().mutex);
  for (uint32_t i = 0; i < count; ++i) state().counters[counters[i].kind] = counters[i].enable != 0;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind) {
  const std::lock_guard lock(state().mutex);
  state().kinds[kind] = false;
  if (kind == CUPTI_ACTIVITY_KIND_GRAPH_TRACE) double_tools()->whole_graphs = false;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityFlushAll(uint32_t flag) {
  if (state().has_failed) std::abort();
  if (static std::atomic<long long> flushes{0}; ++flushes == state().fail_at_flush) {
    end_itself();
    return state().tells_of_errors ? CUPTI_SUCCESS : CUPTI_ERROR_NOT_INITIALIZED;
  }
  usleep(static_cast<useconds_t>(setting("DOUBLE_FLUSH_MS") * 1000));
  announce_green_context(setting("DOUBLE_GREEN_SMS"));
  std::vector<Buffer> ready;
  std::unique_lock lock(state().mutex);
  const uint64_t time = now();
  std::erase_if(state().buffers, [&](Buffer& buffer) {
    buffer.open = false;
    for (const GpuWork& work : buffer.work) {
      if (work.end > time && flag == 0) return false;
    }
    ready.push_back(buffer);
    return true;
  });
  const auto complete = state().complete;
  lock.unlock();
  for (const Buffer& buffer : ready) {
    auto* next = reinterpret_cast<Record*>(buffer.data);
    for (const GpuWork& work : buffer.work) *next++ = encode(work, on_wall_clock(work.start));
    complete(nullptr, 0, buffer.data, buffer.size, buffer.work.size() * sizeof(Record));
  }
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNextRecord(uint8_t* buffer, size_t valid, CUpti_Activity** record) {
  uint8_t* next =
      *record == nullptr ? buffer : reinterpret_cast<uint8_t*>(*record) + sizeof(Record);
  if (next >= buffer + valid) return CUPTI_ERROR_MAX_LIMIT_REACHED;
  *record = reinterpret_cast<CUpti_Activity*>(next);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext, uint32_t, size_t* dropped) {
  const std::lock_guard lock(state().mutex);
  *dropped = state().dropped;
  state().dropped = 0;
  return CUPTI_SUCCESS;
}
}
