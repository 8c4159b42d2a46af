#pragma once

#include <string>
#include <string_view>

#include "settings/settings.hpp"

namespace cutrace {

class Account;
struct Recorder;

struct SourceSetup {
  const Settings& settings;
  // Both null for a source that starts as the library is loaded, and must ask the host later.
  Recorder* recorder = nullptr;
  Account* account = nullptr;
  bool late = false;         // for an attach, in a process that is running already
  bool forced = false;       // an attach that may leave the program slower
  std::string other_tool{};  // why CUDA must be left to another profiler, if it must
};

enum class StopReason {
  exit,             // CUDA is still whole, and the program may call it again
  exit_in_a_hurry,  // from _exit
  cupti_wanted,     // by the program
  attach_over,
  not_preloaded,  // a debugger has loaded the library into a running process
  forked,         // in the child, where no lock may be taken, and no CUDA or CUPTI call made
};

// Something that feeds the recorder. It knows no other source, and lives as long as the process.
// Its functions are called in a TracerScope.
class DataSource {
 public:
  // Returns "", or why it cannot work, with the fix.
  virtual std::string start(const SourceSetup& setup) = 0;
  // Every source is told every reason, started or not, and stops for those that concern it.
  virtual void stop(StopReason reason, std::string_view explanation) = 0;

  // What is left of it in the process. `idle`: it records nothing, but some of its cost stays.
  enum class Presence { none, idle, active };
  virtual Presence presence() = 0;

 protected:
  ~DataSource() = default;
};

}  // namespace cutrace
