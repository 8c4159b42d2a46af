// One row for each finding. docs/reference/findings.md gives their rules.
#pragma once

#include "findings/detection.hpp"

// ROW(id, name, what it judges, what it rests on, whether a part of a run will do, the HeaderFlags
// of which it needs one, if any). A row stands for find_NAME in findings/NAME.cpp, and for
// word_NAME in one of verdict/words_*.cpp.
// Where two could describe one cause, the more specific comes first, and so is the first to claim.
// clang-format off
#define CUTRACE_FINDERS(ROW)                                                            \
  ROW("gpu-fault",         gpu_fault,         process,  calls,   run,  0)               \
  ROW("out-of-memory",     out_of_memory,     process,  calls,   run,  0)               \
  ROW("debug-setting",     debug_setting,     each_gpu, waits,   part, any_budget)      \
  ROW("launch-blocking",   launch_blocking,   process,  calls,   part, 0)               \
  ROW("autotuning",        autotuning,        each_gpu, events,  part, any_budget)      \
  ROW("recompiling",       recompiling,       each_gpu, events,  part, any_budget)      \
  ROW("first-use",         first_use,         process,  waits,   part, 0)               \
  ROW("python-gc",         python_gc,         each_gpu, samples, part, any_budget)      \
  ROW("gil-wait",          gil_wait,          each_gpu, samples, part, any_budget)      \
  ROW("cpu-starved",       cpu_starved,       each_gpu, samples, part, any_budget)      \
  ROW("throttled",         throttled,         each_gpu, waits,   part, flag_had_clocks) \
  ROW("shared-gpu",        shared_gpu,        each_gpu, waits,   part, flag_had_others) \
  ROW("queue-full",        queue_full,        each_gpu, waits,   part, 0)               \
  ROW("pool-release",      pool_release,      process,  calls,   part, 0)               \
  ROW("alloc-churn",       alloc_churn,       process,  calls,   part, 0)               \
  ROW("small-copies",      small_copies,      each_gpu, events,  part, any_budget)      \
  ROW("pageable-copy",     pageable_copy,     process,  waits,   part, 0)               \
  ROW("hidden-wait",       hidden_wait,       process,  waits,   part, 0)               \
  ROW("costly-query",      costly_query,      process,  waits,   part, 0)               \
  ROW("leak",              leak,              process,  calls,   run,  0)               \
  ROW("ping-pong",         ping_pong,         process,  waits,   run,  flag_had_paging) \
  ROW("page-faults",       page_faults,       each_gpu, waits,   run,  flag_had_paging) \
  ROW("managed-count",     managed_count,     process,  calls,   run,  0)               \
  ROW("default-stream",    default_stream,    each_gpu, events,  part, flag_had_gpu)    \
  ROW("thread-contention", thread_contention, process,  events,  part, 0)               \
  ROW("host-blocked",      host_blocked,      each_gpu, samples, part, any_budget)      \
  ROW("readback-stall",    readback_stall,    each_gpu, waits,   part, 0)               \
  ROW("needless-sync",     needless_sync,     each_gpu, events,  part, any_budget)      \
  ROW("host-work",         host_work,         each_gpu, samples, part, any_budget)      \
  ROW("launch-bound",      launch_bound,      each_gpu, events,  part, 0)               \
  ROW("no-tensor-cores",   no_tensor_cores,   each_gpu, waits,   part, any_budget)      \
  ROW("underfilled-gpu",   underfilled_gpu,   each_gpu, waits,   part, any_budget)      \
  ROW("hot-line",          hot_line,          each_gpu, waits,   part, flag_had_gpu)
// clang-format on

namespace cutrace {

inline constexpr uint32_t any_budget = flag_had_gpu | flag_estimated;

struct Finder {
  enum Judges { process, each_gpu };
  // Each includes calls, and the last two include waits. Where some of that is lost, `check` cannot
  // rule it out.
  enum RestsOn { calls, waits, samples, events };
  // The figures of memory and paging cannot be narrowed afterwards.
  enum Least { part, run };

  std::string_view id;
  std::vector<Detection> (*find)(const Inquiry&);
  Judges judges;
  RestsOn rests_on;
  Least least;
  uint32_t needs;

  bool can_judge(const Capture& capture) const {
    return needs == 0 || (capture.header.flags & needs) != 0;
  }
};

#define CUTRACE_ROW(id, name, ...) std::vector<Detection> find_##name(const Inquiry& inquiry);
CUTRACE_FINDERS(CUTRACE_ROW)
#undef CUTRACE_ROW

#define CUTRACE_ROW(id, name, judges, rests_on, least, needs) \
  {id, find_##name, Finder::judges, Finder::rests_on, Finder::least, needs},
inline constexpr Finder finders[] = {CUTRACE_FINDERS(CUTRACE_ROW)};
#undef CUTRACE_ROW

}  // namespace cutrace
