#include "cupti/callbacks.hpp"

#include <algorithm>
#include <map>

#include "cupti/trivial_getters.hpp"
#include "support/no_fork.hpp"
#include "support/shielded.hpp"
#include "support/tracer_scope.hpp"

namespace cutrace {
namespace {

constexpr uint32_t frequent_calls = 1000;

[[gnu::tls_model("initial-exec")]] constinit thread_local uint32_t open_getters = 0;

// By number, so that this builds with the headers of toolkits that lack the names.
constexpr auto state_domain = static_cast<CUpti_CallbackDomain>(6);
constexpr CUpti_CallbackId fatal_error = 1;

// Correlation ids wrap, and 0 stands for none.
bool is_later(uint32_t id, uint32_t than) {
  return than == 0 || static_cast<int32_t>(id - than) > 0;
}

Effect effect_of(const CallbackCall& call) {
  return call.spelling != nullptr ? call.spelling->row->effect : Effect::none;
}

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
                                                                 : StartupRole::none,
            .uses_graph = row->effect == Effect::describe_graph ||
                          row->effect == Effect::launch_graph ||
                          row == &row_of(Row::of_cuGraphUpload)};
  }
  // A call keeps its number from one attach to the next.
  static constinit std::map<std::string, CallType, std::less<>>* unlisted = nullptr;
  if (unlisted == nullptr) unlisted = new std::remove_pointer_t<decltype(unlisted)>;
  auto known = unlisted->find(name);
  if (known == unlisted->end()) {
    const size_t id = std::size(call_rows) + 1 + unlisted->size();
    if (id >= max_calls) return {};
    known = unlisted->emplace(name, CallType{}).first;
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
    if (domain.calls[id].type == nullptr && is_late_) continue;  // CUDA has started already
    if (domain.calls[id].type == nullptr) domain.getters.push_back(id);
    api_.cuptiEnableCallback(1, subscriber_, domain.id, id);
  }
}

void Callbacks::subscribe() {
  const std::lock_guard lock(mutex_);
  api_.check(api_.cuptiSubscribe(&subscriber_, on_callback, this), "subscribe");
  enable(runtime_);
  enable(driver_);
  api_.cuptiEnableCallback(1, subscriber_, state_domain, fatal_error);  // an older one refuses
  if (is_late_) return;  // the program has loaded its code
  api_.cuptiEnableCallback(1, subscriber_, CUPTI_CB_DOMAIN_RESOURCE,
                           CUPTI_CBID_RESOURCE_MODULE_LOADED);
}

void Callbacks::unsubscribe() {
  const std::lock_guard lock(mutex_);
  if (subscriber_ != nullptr && !activity_.has_ended()) api_.cuptiUnsubscribe(subscriber_);
  subscriber_ = nullptr;
}

bool Callbacks::is_subscribed() {
  const std::lock_guard lock(mutex_);
  return subscriber_ != nullptr && !activity_.has_ended();
}

bool Callbacks::came_too_late(uint32_t correlation) const {
  return is_late_ && !process_.coverage.collecting() && is_later(correlation, last_call_);
}

void Callbacks::finalize() {
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock || subscriber_ == nullptr || !finalize_wanted_.exchange(false)) return;
  const NoFork no_fork;
  activity_.restore_pool_limit();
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
  process_.coverage.leave_to_hooks(type);
  for (CUpti_CallbackId id = 1; id < max_callback_id; ++id) {
    if (runtime_.calls[id].type == &type) api_.cuptiEnableCallback(0, subscriber_, runtime_.id, id);
  }
}

uint32_t Callbacks::stream_of(const CallbackCall& call, const CUpti_CallbackData& data) const {
  if (call.spelling == nullptr || call.type->scope != WaitScope::sync_stream) return 0;
  const TracerScope scope;
  const Arguments arguments(data.functionParams, call.spelling->row->in_struct);
  const auto id_in = [&](CUcontext context) {
    uint32_t stream = 0;
    const CUptiResult result =
        api_.cuptiGetStreamIdEx(context, arguments.get<CUstream>(Param::stream),
                                call.spelling->per_thread ? 1 : 0, &stream);
    return result == CUPTI_SUCCESS ? stream : 0;
  };
  const uint32_t stream = id_in(data.context);
  const bool may_be_elsewhere = stream == 0 && process_.devices.are_several();
  return may_be_elsewhere ? id_in(nullptr) : stream;
}

void Callbacks::enter(const CallbackCall& call, const CUpti_CallbackData& details) {
  if (call.type == nullptr && open_getters++ == 0) ++threads_in_getters_;
  if (Frequent* counts = frequent(call.type); counts != nullptr && !counts->shared) {
    const void* thread = nullptr;
    if (!counts->thread.compare_exchange_strong(thread, &open_getters) && thread != &open_getters) {
      counts->shared = true;
    }
  }
  if (effect_of(call) == Effect::launch_kernel) leak_.thread_launched_kernel();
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
  if (Frequent* counts = frequent(call.type); counts != nullptr && !is_late_ && !counts->shared &&
                                              hooked && result == 0 &&
                                              ++counts->calls >= frequent_calls) {
    leave_to_hooks(*call.type);
  }
}

void Callbacks::in_attach(const CallbackCall& call, const CUpti_CallbackData& details) {
  const Users::Use use(process_.users);
  if (!use) return;
  const bool entering = details.callbackSite == CUPTI_API_ENTER;
  // The first call after the attach could not mark its end: a preempted thread brings an old id.
  for (uint32_t last = last_call_; entering && is_later(details.correlationId, last);) {
    if (last_call_.compare_exchange_weak(last, details.correlationId)) break;
  }
  if (process_.begins_late && !record_this_thread_in(process_)) return;
  entering ? enter(call, details) : leave(call, details);
}

void Callbacks::graph_call_began(const CallbackCall& call) {
  leak_.thread_used_graph(effect_of(call) == Effect::launch_graph);
  finalizer_.graph_call_began();
  if (finalizer_.has_stopped_at_graph()) process_.coverage.stop_collecting();
}

[[gnu::cold, gnu::noinline]] void Callbacks::module_loaded(const CUpti_ResourceData& resource) {
  const auto* module = static_cast<const CUpti_ModuleResourceData*>(resource.resourceDescriptor);
  if (module == nullptr || module->pCubin == nullptr || !process_.coverage.collecting()) return;
  shielded([&] { debug_code_.module_loaded({module->pCubin, module->cubinSize}); });
}

[[gnu::cold, gnu::noinline]] void Callbacks::maybe_finalize() {
  const TracerScope scope;
  const NoCancellation no_cancellation;
  finalizer_.when_safe([this] { finalize(); });
}

void Callbacks::on_callback(void* self, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                            const void* data) {
  auto& callbacks = *static_cast<Callbacks*>(self);
  if (domain == state_domain) [[unlikely]] {
    if (id != fatal_error) return;
    callbacks.process_.coverage.stop_collecting();
    return callbacks.activity_.cupti_ended_itself(*static_cast<const CUptiResult*>(data));
  }
  if (inside_tracer || id >= max_callback_id) return;
  if (domain == CUPTI_CB_DOMAIN_RESOURCE) [[unlikely]] {
    return callbacks.module_loaded(*static_cast<const CUpti_ResourceData*>(data));
  }
  const CallbackCall& call =
      (domain == CUPTI_CB_DOMAIN_RUNTIME_API ? callbacks.runtime_ : callbacks.driver_).calls[id];
  const auto& details = *static_cast<const CUpti_CallbackData*>(data);
  const bool entering = details.callbackSite == CUPTI_API_ENTER;
  if (call.uses_graph && entering) callbacks.graph_call_began(call);
  const bool is_collecting = callbacks.process_.coverage.collecting();
  if (is_collecting) [[likely]] {
    callbacks.is_late_ ? callbacks.in_attach(call, details)
    : entering         ? callbacks.enter(call, details)
                       : callbacks.leave(call, details);
  }
  if (entering) return;
  if (callbacks.is_late_ && details.functionReturnValue != nullptr) {
    const int result = *static_cast<const int*>(details.functionReturnValue);
    if (!is_collecting && !callbacks.process_.begins_late) leave_last_callback(call, result);
    callbacks.finalizer_.call_ended(call, result);
  }
  if (callbacks.finalize_wanted_) callbacks.maybe_finalize();
}

}  // namespace cutrace
