// One row for each finding. docs/reference/findings.md gives their rules.
#pragma once

#include "findings/detection.hpp"

// ROW(id, name, what it judges, what it rests on, whether a part of a run will do, the HeaderFlags
// without which it cannot be raised). A row stands for find_NAME in findings/NAME.cpp, and for
// word_NAME in verdict/words.cpp.
// Where two could describe one cause, the more telling comes first, and so is the first to claim.
// clang-format off
#define CUTRACE_FINDERS(ROW)                                                           \
  ROW("first-use",         first_use,         process,  waits,  part, 0)               \
  ROW("launch-blocking",   launch_blocking,   process,  calls,  part, 0)               \
  ROW("queue-full",        queue_full,        each_gpu, waits,  part, 0)               \
  ROW("readback-stall",    readback_stall,    each_gpu, waits,  part, 0)               \
  ROW("pageable-copy",     pageable_copy,     process,  waits,  part, 0)               \
  ROW("pool-release",      pool_release,      process,  calls,  part, 0)               \
  ROW("alloc-churn",       alloc_churn,       process,  calls,  part, 0)               \
  ROW("hidden-wait",       hidden_wait,       process,  waits,  part, 0)               \
  ROW("costly-query",      costly_query,      process,  waits,  part, 0)               \
  ROW("leak",              leak,              process,  calls,  run,  0)               \
  ROW("ping-pong",         ping_pong,         process,  waits,  run,  flag_had_paging) \
  ROW("page-faults",       page_faults,       each_gpu, waits,  run,  flag_had_paging) \
  ROW("managed-count",     managed_count,     process,  calls,  run,  0)               \
  ROW("default-stream",    default_stream,    each_gpu, events, part, flag_had_gpu)    \
  ROW("thread-contention", thread_contention, process,  events, part, 0)               \
  ROW("launch-bound",      launch_bound,      each_gpu, events, part, 0)               \
  ROW("underfilled-gpu",   underfilled_gpu,   each_gpu, waits,  part, flag_had_gpu)
// clang-format on

namespace cutrace {

struct Finder {
  enum Judges { process, each_gpu };
  // Each includes those before it. Where some of that is lost, `check` cannot rule it out.
  enum RestsOn { calls, waits, events };
  // The figures of memory and paging cannot be narrowed afterwards.
  enum Least { part, run };

  std::string_view id;
  std::vector<Detection> (*find)(const Inquiry&);
  Judges judges;
  RestsOn rests_on;
  Least least;
  uint32_t needs;
};

#define CUTRACE_ROW(id, name, ...) std::vector<Detection> find_##name(const Inquiry& inquiry);
CUTRACE_FINDERS(CUTRACE_ROW)
#undef CUTRACE_ROW

#define CUTRACE_ROW(id, name, judges, rests_on, least, needs) \
  {id, find_##name, Finder::judges, Finder::rests_on, Finder::least, needs},
inline constexpr Finder finders[] = {CUTRACE_FINDERS(CUTRACE_ROW)};
#undef CUTRACE_ROW

}  // namespace cutrace
