#pragma once

#include <atomic>

#include "settings/settings.hpp"

namespace cutrace {

struct Recorder;

// What the sources tell, and ask, whoever has started them.
class Host {
 public:
  virtual const Settings& settings() = 0;

  // The process's own, made on first use. Null if it cannot be made.
  virtual Recorder* recorder() = 0;
  virtual Recorder* recorder_if_made() = 0;

  // After each successful cuInit.
  virtual void driver_started() = 0;
  // Once a context exists, and so after the runtime has registered its exit handlers.
  virtual void context_created() = 0;
  virtual bool has_context() = 0;
  // Whether exit() has begun to tear the runtime down.
  virtual bool is_exiting() = 0;

  // Begins the attach that has been asked for in the process's capture, or says why not.
  virtual void answer_attach_request() = 0;
  // The program is about to call this CUPTI function itself. Returns once CUPTI is free for it.
  virtual void program_wants_cupti(const char* function) = 0;

 protected:
  ~Host() = default;
};

// Set before any source starts.
inline constinit std::atomic<Host*> current_host{nullptr};
inline Host& host() { return *current_host.load(std::memory_order_acquire); }

}  // namespace cutrace
