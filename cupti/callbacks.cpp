#include "cupti/callbacks.hpp"

#include <algorithm>

#include "cupti/trivial_getters.hpp"
#include "support/tracer_scope.hpp"

namespace cutrace {
namespace {

constexpr uint32_t frequent_calls = 1000;

[[gnu::tls_model("initial-exec")]] constinit thread_local uint32_t open_getters = 0;

}  // namespace

CallbackCall Callbacks::describe(std::string_view symbol) {
  const std::string_view name = plain_name(symbol);
  const bool is_driver = api_of(name) == Api::driver;
  if (std::find(std::begin(trivial_getters), std::end(trivial_getters), name) !=
      std::end(trivial_getters)) {
    return {.role = name == "cuModuleGetLoadingMode" ? StartupRole::first_query
                    : is_driver                      ? StartupRole::device_query
                                                     : StartupRole::none};
  }
  if (const CallRow* row = find_row(name)) {
    return {.type = &row->type,
            .spelling = is_driver ? find_spelling(symbol) : nullptr,
            .role = row == &row_of(Row::of_cuDeviceGetAttribute) ? StartupRole::device_query
                                                                 : StartupRole::none};
  }
  auto known = unlisted_.find(name);
  if (known == unlisted_.end()) {
    const size_t id = std::size(call_rows) + 1 + unlisted_.size();
    if (id >= max_calls) return {};
    known = unlisted_.emplace(name, CallType{}).first;
    known->second = describe_unlisted_call(known->first, static_cast<CallId>(id));
  }
  return {.type = &known->second,
          .role = name.starts_with("cuDevice") ? StartupRole::device_query : StartupRole::none};
}

void Callbacks::enable(Domain& domain) {
  domain.calls.resize(max_callback_id);
  for (CUpti_CallbackId id = 1; id < max_callback_id; ++id) {
    const char* symbol = nullptr;
    if (api_.cuptiGetCallbackName(domain.id, id, &symbol) != CUPTI_SUCCESS || symbol == nullptr ||
        !plain_name(symbol).starts_with("cu")) {
      continue;
    }
    domain.calls[id] = describe(symbol);
    if (domain.calls[id].type == nullptr && in_window_) continue;  // CUDA has started already
    if (domain.calls[id].type == nullptr) domain.getters.push_back(id);
    api_.cuptiEnableCallback(1, subscriber_, domain.id, id);
  }
}

void Callbacks::subscribe() {
  const std::lock_guard lock(mutex_);
  api_.check(api_.cuptiSubscribe(&subscriber_, on_callback, this), "subscribe");
  enable(runtime_);
  enable(driver_);
}

void Callbacks::unsubscribe() {
  const std::lock_guard lock(mutex_);
  if (subscriber_ != nullptr) api_.cuptiUnsubscribe(subscriber_);
  subscriber_ = nullptr;
}

bool Callbacks::is_subscribed() {
  const std::lock_guard lock(mutex_);
  return subscriber_ != nullptr;
}

void Callbacks::finalize() {
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock || subscriber_ == nullptr || !finalize_wanted_.exchange(false)) return;
  api_.cuptiFinalize();
  subscriber_ = nullptr;
}

// Getters stay on until the first recorded call, because one of them may be what started CUDA.
void Callbacks::silence_getters() {
  const TracerScope scope;
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock || subscriber_ == nullptr || getters_silenced_.exchange(true)) return;
  for (const Domain* domain : {&runtime_, &driver_}) {
    for (const CUpti_CallbackId id : domain->getters) {
      api_.cuptiEnableCallback(0, subscriber_, domain->id, id);
    }
  }
}

Callbacks::Frequent* Callbacks::frequent(const CallType* type) {
  if (type == &row_of(Row::of_cudaLaunchKernel).type) return &launches_;
  return type == &row_of(Row::of_cudaStreamSynchronize).type ? &syncs_ : nullptr;
}

// A runtime callback costs five times what a driver callback does. Launches and stream syncs that
// succeed always reach the driver, so once they prove frequent, the hooks time them, and the
// driver's callback gives the correlation id.
void Callbacks::leave_to_hooks(const CallType& type) {
  const TracerScope scope;
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock || subscriber_ == nullptr) return;
  process_.leave_to_hooks(type);
  for (CUpti_CallbackId id = 1; id < max_callback_id; ++id) {
    if (runtime_.calls[id].type == &type) api_.cuptiEnableCallback(0, subscriber_, runtime_.id, id);
  }
}

uint32_t Callbacks::stream_of(const CallbackCall& call, const CUpti_CallbackData& data) const {
  if (call.spelling == nullptr || call.type->scope != WaitScope::sync_stream) return 0;
  const TracerScope scope;
  const Arguments arguments(data.functionParams, call.spelling->row->in_struct);
  uint32_t stream = 0;
  const CUptiResult result =
      api_.cuptiGetStreamIdEx(data.context, arguments.get<CUstream>(Param::stream),
                              call.spelling->per_thread ? 1 : 0, &stream);
  return result == CUPTI_SUCCESS ? stream : 0;
}

void Callbacks::enter(const CallbackCall& call, const CUpti_CallbackData& details) {
  if (call.type == nullptr && open_getters++ == 0) ++threads_in_getters_;
  if (Frequent* counts = frequent(call.type); counts != nullptr && !counts->shared) {
    const void* thread = nullptr;
    if (!counts->thread.compare_exchange_strong(thread, &open_getters) && thread != &open_getters) {
      counts->shared = true;
    }
  }
  const uint32_t context = details.context != nullptr ? details.contextUid : 0;
  if (enter_callback(call, details.functionParams, details.correlationId, context) &&
      !getters_silenced_.load(std::memory_order_relaxed) && threads_in_getters_ == 0) {
    silence_getters();
  }
}

void Callbacks::leave(const CallbackCall& call, const CUpti_CallbackData& details) {
  if (call.type == nullptr) {
    if (open_getters > 0 && --open_getters == 0) --threads_in_getters_;
    return;
  }
  const auto* returned = static_cast<const int*>(details.functionReturnValue);
  const int result = returned != nullptr ? *returned : 0;
  const bool hooked = leave_callback(call, result, result == 0 ? stream_of(call, details) : 0);
  if (Frequent* counts = frequent(call.type); counts != nullptr && !counts->shared && hooked &&
                                              result == 0 && ++counts->calls >= frequent_calls) {
    leave_to_hooks(*call.type);
  }
}

void Callbacks::in_window(const CallbackCall& call, const CUpti_CallbackData& details) {
  const bool entering = details.callbackSite == CUPTI_API_ENTER;
  if (process_.collecting()) {
    const WindowFlow flow(process_);
    if (flow.is_ready()) entering ? enter(call, details) : leave(call, details);
  }
  if (entering) return window_end_.call_began(call, details.correlationId);
  const auto* result = static_cast<const int*>(details.functionReturnValue);
  window_end_.call_ended(call, result != nullptr ? *result : 0);
  if (!finalize_wanted_) return;
  const TracerScope scope;
  const NoCancellation no_cancellation;
  window_end_.when_safe([this] { finalize(); });
}

void Callbacks::on_callback(void* self, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                            const void* data) {
  auto& callbacks = *static_cast<Callbacks*>(self);
  if (inside_tracer || id >= max_callback_id) return;
  const CallbackCall& call =
      (domain == CUPTI_CB_DOMAIN_RUNTIME_API ? callbacks.runtime_ : callbacks.driver_).calls[id];
  const auto& details = *static_cast<const CUpti_CallbackData*>(data);
  if (callbacks.in_window_) return callbacks.in_window(call, details);
  if (!callbacks.process_.collecting()) return;
  if (details.callbackSite == CUPTI_API_ENTER) {
    callbacks.enter(call, details);
  } else {
    callbacks.leave(call, details);
  }
}

}  // namespace cutrace
