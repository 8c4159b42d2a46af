// What the command takes to report on a capture that has all but filled its ring.
#include <benchmark/benchmark.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <memory>

#include "bench/made_up_runs.hpp"
#include "bench/scratch.hpp"

namespace cutrace {
namespace {

using MakeUp = void (*)(Recorder&);

// The latest is kept, since making one takes longer than reporting on it.
const Scratch& capture_of(MakeUp make_up, uint64_t capacity) {
  static std::unique_ptr<Scratch> scratch;
  static std::pair<MakeUp, uint64_t> made;
  if (made == std::pair(make_up, capacity)) return *scratch;
  scratch.reset();
  scratch = std::make_unique<Scratch>(capacity);
  make_up(scratch->process);
  made = {make_up, capacity};
  sync();  // so that the report does not share the machine with the writing back of its input
  return *scratch;
}

double seconds_in(const timeval& time) {
  return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_usec) / 1e6;
}

void report(benchmark::State& state, MakeUp make_up, uint64_t capacity, const char* format) {
  const Scratch& scratch = capture_of(make_up, capacity);
  if (scratch.process.account.losses().events_overwritten > 0)
    return state.SkipWithError("the ring wrapped");
  const std::string command =
      std::filesystem::canonical("/proc/self/exe").parent_path() / "../cutrace";
  const std::string output = scratch.folder + "/report";
  rusage usage{};
  for ([[maybe_unused]] auto iteration : state) {
    const pid_t child = fork();
    if (child == 0) {
      _exit(execl(command.c_str(), command.c_str(), "report", "--format", format, "-o",
                  output.c_str(), scratch.folder.c_str(), nullptr));
    }
    int status = 0;
    if (wait4(child, &status, 0, &usage) != child || status != 0) {
      return state.SkipWithError("cutrace report failed");
    }
  }
  const auto bytes = static_cast<double>(scratch.process.writer.used());
  state.counters["user s"] = seconds_in(usage.ru_utime);
  state.counters["processor s"] = seconds_in(usage.ru_utime) + seconds_in(usage.ru_stime);
  state.counters["file MiB"] = bytes / mebibyte;
  state.counters["memory/file"] = static_cast<double>(usage.ru_maxrss) * 1024 / bytes;
}

void add_report(uint64_t mebibytes, const std::string& run, MakeUp make_up, const char* format) {
  const std::string name = "report/" + std::to_string(mebibytes) + '/' + run + '/' + format;
  benchmark::RegisterBenchmark(name.c_str(), report, make_up, mebibytes * mebibyte, format)
      ->Iterations(1)
      ->UseRealTime()
      ->Unit(benchmark::kMillisecond);
}

// 256 MiB, the default, holds 192 MiB of events, and 1,984 MiB holds ten times that.
[[maybe_unused]] const bool are_reports_added = [] {
  for (const auto& [run, make_up] : {std::pair("bursts", &make_up_bursts),
                                     {"training", &make_up_training},
                                     {"light_training", &make_up_light_training}}) {
    for (const char* format : {"text", "json", "html"}) add_report(256, run, make_up, format);
  }
  add_report(1984, "bursts", make_up_bursts, "text");
  return true;
}();

}  // namespace
}  // namespace cutrace
