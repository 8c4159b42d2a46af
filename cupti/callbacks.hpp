#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "cupti/api.hpp"
#include "record/call_flow.hpp"
#include "record/recorder.hpp"

namespace cutrace {

// Passes CUPTI's runtime and driver callbacks to the recorder. Calls are known by the names that
// the loaded CUPTI gives them, so none of its callback ids is compiled in. Must never be destroyed
// once subscribed: a callback may be running on any thread.
class Callbacks {
 public:
  Callbacks(const CuptiApi& api, Recorder& process) : api_(api), process_(process) {}

  // Throws CuptiUnavailable.
  void subscribe();
  void unsubscribe();

 private:
  struct Domain {
    CUpti_CallbackDomain id;
    std::vector<CallbackCall> calls;  // by callback id
    std::vector<CUpti_CallbackId> getters;
  };

  static void CUPTIAPI on_callback(void* self, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                                   const void* data);
  void enable(Domain& domain);
  CallbackCall describe(std::string_view symbol);
  void silence_getters();
  uint32_t stream_of(const CallbackCall& call, const CUpti_CallbackData& data) const;

  const CuptiApi& api_;
  Recorder& process_;
  std::mutex mutex_;  // CUPTI wants a subscriber's settings changed by one thread at a time
  CUpti_SubscriberHandle subscriber_ = nullptr;
  Domain runtime_{CUPTI_CB_DOMAIN_RUNTIME_API, {}, {}};
  Domain driver_{CUPTI_CB_DOMAIN_DRIVER_API, {}, {}};
  std::map<std::string, CallType, std::less<>> unlisted_;
  std::atomic<bool> getters_silenced_{false};
};

}  // namespace cutrace
