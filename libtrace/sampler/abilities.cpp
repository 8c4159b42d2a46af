#include "sampler/abilities.hpp"

#include <fcntl.h>

#include <charconv>

#include "sampler/perf_ring.hpp"
#include "sampler/thread_probe.hpp"
#include "stacks/memory_reader.hpp"
#include "support/descriptor.hpp"
#include "support/log.hpp"
#include "support/seccomp.hpp"

namespace cutrace {
namespace {

int perf_event_paranoid() {
  char buffer[16];
  const std::string_view text =
      Descriptor::open("/proc/sys/kernel/perf_event_paranoid", O_RDONLY).read(buffer);
  int level = 0;
  std::from_chars(text.data(), text.data() + text.size(), level);
  return level;
}

std::string why_no_perf(int error) {
  if (const int level = perf_event_paranoid(); level > 2 && error == EACCES) {
    return "kernel.perf_event_paranoid is " + std::to_string(level) +
           "; run sysctl kernel.perf_event_paranoid=2";
  }
  if (has_seccomp_filter()) {
    return "a seccomp filter refuses perf_event_open; in Docker, add --cap-add PERFMON";
  }
  return "perf_event_open fails (" + error_text(error) + "); use a kernel that allows perf events";
}

// "" if it works.
std::string try_perf(Abilities& can, uint32_t tid) {
  can.perf_in_kernel = PerfRing::refusal(tid, true) == 0;
  const int error = can.perf_in_kernel ? 0 : PerfRing::refusal(tid, false);
  can.perf = error == 0;
  return can.perf ? "" : why_no_perf(error);
}

}  // namespace

Abilities abilities_under_filter() {
  Abilities can;
  can.lacks.emplace_back(
      "no waits and no lines, since a seccomp filter may kill the process for the calls that find "
      "them; run the program from a shell, under a filter that only returns errors");
  return can;
}

Abilities claim_abilities() {
  const UnusualCalls allowed;
  if (!allowed) return abilities_under_filter();
  Abilities can;
  const auto tid = static_cast<uint32_t>(syscall(SYS_gettid));
  MemoryReader memory;
  memory.begin(true);
  can.memory = !memory.read(reinterpret_cast<uintptr_t>(&tid), sizeof tid).empty();
  if (!can.memory) {
    can.lacks.emplace_back("no lines, since process_vm_readv is refused; allow it in the sandbox");
  }
  if (take_own_descriptors() != 0) {
    can.lacks.emplace_back(
        "no waits and no C++ lines, since close_range and unshare are both refused; use Linux 5.9 "
        "and Docker 20.10.10 or later, or allow one of them in the sandbox");
    return can;
  }
  char buffer[TaskFile::longest];
  can.states = !TaskFile(tid, "stat").read(buffer).empty();
  can.system_calls = !TaskFile(tid, "syscall").read(buffer).empty();
  can.core_waits = can.states && core_wait_ns(TaskFile(tid, "schedstat").read(buffer));
  if (!can.states) {
    can.lacks.emplace_back("no waits, since /proc is not this process's; mount it");
  } else if (!can.system_calls) {
    can.lacks.emplace_back(
        "no waits for Python's lock and no lines for blocked C++ code, since "
        "/proc/self/task/*/syscall cannot be read; run the program outside its sandbox");
  }
  if (can.states && !can.core_waits) {
    can.lacks.emplace_back(
        "no waits for a core, since /proc/self/task/*/schedstat is missing; use a kernel with "
        "CONFIG_SCHED_INFO");
  }
  if (const std::string reason = can.memory ? try_perf(can, tid) : ""; !reason.empty()) {
    can.lacks.push_back("no lines for running C++ code, since " + reason);
  }
  return can;
}

}  // namespace cutrace
