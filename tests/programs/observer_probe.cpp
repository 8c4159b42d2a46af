// Lets a Python program look at its own threads through the observer, with no sampler between.
#include <sys/syscall.h>
#include <unistd.h>

#include <fstream>
#include <map>
#include <sstream>

#include "stacks/python_observer.hpp"

namespace cutrace {
namespace {

struct Probe {
  explicit Probe(const char* folder) : writer(folder, "probe", uint64_t{64} << 20) {}

  // From the inside out.
  std::string describe(const PythonSighting& sighting) const {
    std::ostringstream text;
    text << (sighting.has_frames ? "" : "no-frames ") << (sighting.compiles ? "compiles " : "")
         << (sighting.collects ? "collects " : "");
    for (StackRef stack = sighting.stack; stack != 0;) {
      const auto& node = reinterpret_cast<const FrameNode*>(writer.bytes().data())[stack];
      text << file_name(writer.text(node.file)) << ':' << node.line << ':'
           << writer.text(node.place) << ' ';
      stack = node.caller;
    }
    return text.str();
  }

  std::string look(const ObservedThread& thread) {
    std::ifstream state("/proc/self/task/" + std::to_string(thread.tid) + "/syscall");
    long call = 0;
    uintptr_t futex = 0;
    if (state >> call >> std::hex >> futex && call == SYS_futex &&
        observer.is_interpreter_lock(futex)) {
      uint32_t holder = 0;
      const std::string doing = describe(observer.look_at_holder(futex, holder));
      return "waits-for " + std::to_string(holder) + ' ' + doing;
    }
    return describe(observer.look_at(thread));
  }

  CaptureWriter writer;
  StackTable table{writer};
  PythonObserver observer{table};
  std::string answer;
};

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

void* probe_open(const char* folder) { return new Probe(folder); }

// A line for each thing seen, after how often it was. With no tid, it does not look for the lock.
const char* probe_look(void* opened, uint32_t tid, uintptr_t handle, int looks, unsigned pause_us) {
  Probe& probe = *static_cast<Probe*>(opened);
  std::map<std::string, int> seen;
  for (int i = 0; i < looks; ++i) {
    if (pause_us != 0) usleep(pause_us);
    ++seen[tid != 0 ? probe.look({tid, handle})
                    : probe.describe(probe.observer.look_at({0, handle}))];
  }
  probe.answer.clear();
  for (const auto& [what, count] : seen) probe.answer += std::to_string(count) + ' ' + what + '\n';
  return probe.answer.c_str();
}

int probe_is_finalizing(void* opened) {
  return static_cast<Probe*>(opened)->observer.is_finalizing() ? 1 : 0;
}
}
#pragma GCC visibility pop

}  // namespace cutrace
