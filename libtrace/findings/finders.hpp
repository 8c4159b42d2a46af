// One function for each finding, in a file of that name. docs/findings.md gives their rules.
#pragma once

#include "verdict/analysis.hpp"

namespace cutrace {

std::vector<Finding> find_alloc_churn(const Analysis& analysis);
std::vector<Finding> find_costly_query(const Analysis& analysis);
std::vector<Finding> find_default_stream(const Analysis& analysis);
std::vector<Finding> find_first_use(const Analysis& analysis);
std::vector<Finding> find_hidden_waits(const Analysis& analysis);
std::vector<Finding> find_launch_blocking(const Analysis& analysis);
std::vector<Finding> find_launch_bound(const Analysis& analysis);
std::vector<Finding> find_leak(const Analysis& analysis);
std::vector<Finding> find_managed_count(const Analysis& analysis);
std::vector<Finding> find_page_faults(const Analysis& analysis);
std::vector<Finding> find_pageable_copy(const Analysis& analysis);
std::vector<Finding> find_ping_pong(const Analysis& analysis);
std::vector<Finding> find_pool_release(const Analysis& analysis);
std::vector<Finding> find_queue_full(const Analysis& analysis);
std::vector<Finding> find_readback_stall(const Analysis& analysis);
std::vector<Finding> find_thread_contention(const Analysis& analysis);
std::vector<Finding> find_underfilled_gpu(const Analysis& analysis);

struct Finder {
  std::string_view id;
  std::vector<Finding> (*find)(const Analysis&);
  uint32_t needs = 0;  // the HeaderFlags without which it cannot be raised
};

// Where two could describe one cause, the more telling comes first, and the other gives way.
inline constexpr Finder finders[] = {
    {"first-use", find_first_use},
    {"launch-blocking", find_launch_blocking},
    {"queue-full", find_queue_full},
    {"readback-stall", find_readback_stall},
    {"pageable-copy", find_pageable_copy},
    {"pool-release", find_pool_release},
    {"alloc-churn", find_alloc_churn},
    {"hidden-wait", find_hidden_waits},
    {"costly-query", find_costly_query},
    {"leak", find_leak},
    {"ping-pong", find_ping_pong, flag_had_paging},
    {"page-faults", find_page_faults, flag_had_paging},
    {"managed-count", find_managed_count},
    {"default-stream", find_default_stream, flag_had_gpu},
    {"thread-contention", find_thread_contention},
    {"launch-bound", find_launch_bound},
    {"underfilled-gpu", find_underfilled_gpu, flag_had_gpu},
};

}  // namespace cutrace
