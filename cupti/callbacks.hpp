#pragma once

#include <atomic>
#include <mutex>
#include <string>
#include <vector>

#include "cupti/api.hpp"
#include "cupti/debug_code.hpp"
#include "cupti/finalizer.hpp"
#include "cupti/graph_leak.hpp"
#include "record/call_flow.hpp"
#include "record/recorder.hpp"

namespace cutrace {

// Passes CUPTI's runtime and driver callbacks to the recorder. Calls are known by the names that
// the loaded CUPTI gives them, so none of its callback ids is compiled in. Must never be destroyed
// once subscribed: a callback may be running on any thread.
//
// If a callback is turned off while another thread is inside that call, CUPTI gives all of that
// thread's later calls one correlation id. So that is done only where no other thread is in it.
class Callbacks {
 public:
  Callbacks(const CuptiApi& api, Recorder& process, Activity& activity, Finalizer& finalizer,
            GraphLeak& leak, bool is_late)
      : api_(api),
        process_(process),
        activity_(activity),
        finalizer_(finalizer),
        leak_(leak),
        is_late_(is_late),
        debug_code_(process.writer) {}

  // Throws CuptiUnavailable.
  void subscribe();
  void unsubscribe();

  // At the first exit callback where the Finalizer allows it.
  void finalize_at_next_call(bool wanted) { finalize_wanted_ = wanted; }
  bool is_subscribed();

  // Whether this call began after an attach had stopped collecting.
  bool came_too_late(uint32_t correlation) const;

 private:
  struct Domain {
    CUpti_CallbackDomain id;
    std::vector<CallbackCall> calls;  // by callback id
    std::vector<CUpti_CallbackId> getters;
  };

  struct Frequent {
    std::atomic<const void*> thread{nullptr};
    std::atomic<bool> shared{false};  // a second thread has made the call
    std::atomic<uint32_t> calls{0};
  };

  static void CUPTIAPI on_callback(void* self, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                                   const void* data);
  void in_attach(const CallbackCall& call, const CUpti_CallbackData& details);
  void graph_call_began(const CallbackCall& call);
  void module_loaded(const CUpti_ResourceData& resource);
  void maybe_finalize();
  void finalize();
  void enable(Domain& domain);
  static CallbackCall describe(std::string_view symbol);
  void silence_getters();
  Frequent* frequent(const CallType* type);
  void leave_to_hooks(const CallType& type);
  void enter(const CallbackCall& call, const CUpti_CallbackData& details);
  void leave(const CallbackCall& call, const CUpti_CallbackData& details);
  uint32_t stream_of(const CallbackCall& call, const CUpti_CallbackData& data) const;

  const CuptiApi& api_;
  Recorder& process_;
  Activity& activity_;
  Finalizer& finalizer_;
  GraphLeak& leak_;
  const bool is_late_;
  DebugCode debug_code_;
  std::atomic<bool> finalize_wanted_{false};
  std::atomic<uint32_t> last_call_{0};  // an attach's latest correlation id
  std::mutex mutex_;  // CUPTI wants a subscriber's settings changed by one thread at a time
  CUpti_SubscriberHandle subscriber_ = nullptr;
  Domain runtime_{CUPTI_CB_DOMAIN_RUNTIME_API, {}, {}};
  Domain driver_{CUPTI_CB_DOMAIN_DRIVER_API, {}, {}};
  std::atomic<bool> getters_silenced_{false};
  std::atomic<uint32_t> threads_in_getters_{0};
  Frequent launches_, syncs_;
};

}  // namespace cutrace
