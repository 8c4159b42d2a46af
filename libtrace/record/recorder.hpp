#pragma once

#include <string>

#include "format/event_ring.hpp"
#include "memory/holdings.hpp"
#include "memory/ledger.hpp"
#include "probe/stream_probe.hpp"
#include "record/capture_window.hpp"
#include "record/communicators.hpp"
#include "record/coverage.hpp"
#include "record/devices.hpp"
#include "record/failures.hpp"
#include "record/graph_lines.hpp"
#include "record/launch_shapes.hpp"
#include "record/stream_captures.hpp"
#include "record/threads.hpp"
#include "record/users.hpp"
#include "record/work_names.hpp"

namespace cutrace {

struct RecorderOptions {
  std::string folder;  // absolute
  std::string program, command, host;
  uint64_t capacity = 0;
  Mode mode = Mode::light;
  WindowSettings window{};
  JobPlace job{};
  std::string job_id{};
  bool begins_late = false;  // for an attach to a process that was not traced

  // "program.host.pid", with only what is safe in a file name.
  std::string file_stem() const;
};

// A process's one capture, and the parts that write it. Each part is safe from any thread.
struct Recorder {
  explicit Recorder(const RecorderOptions& options);

  const uint32_t pid;
  const bool begins_late;  // so it has no hooks, and knows nothing of what came before
  CaptureWriter writer;
  EventRing ring;

  // What every account refers to.
  CallNames call_names;
  WorkNames works;
  LaunchShapes shapes;
  StackTable stacks;
  Devices devices;

  // The whole run's totals.
  Account account;
  CallTotals totals;
  CaptureWindow window;

  Ledger ledger;
  Coverage coverage;
  StreamProbe probe;
  Threads threads;
  StreamCaptures open_stream_captures;
  Users users;
  GraphLines graph_lines;
  Holdings holdings{account};
  Failures failures{*this};
  Communicators communicators{*this};

  // An attach may have begun inside a stream capture that no hook saw.
  bool may_be_capturing() const {
    return open_stream_captures.any() || begins_late || coverage.attach() != nullptr;
  }

  // Whether the collector is making one, for the whole run or for an attach. `start` is the start
  // of CUPTI that the asker began with.
  bool has_budget(bool of_attach, uint32_t start) const {
    return (coverage.collecting() && coverage.starts() == start) || (!of_attach && probe.is_on());
  }
};

}  // namespace cutrace
