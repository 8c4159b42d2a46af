// One function for each finding, in a file of that name. docs/findings.md gives their rules.
#pragma once

#include "analysis/analysis.hpp"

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

}  // namespace cutrace
