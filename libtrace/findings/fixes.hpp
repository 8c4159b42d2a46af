// The parts that finders make their fixes of.
#pragma once

#include "findings/detection.hpp"

namespace cutrace {

using Selector = std::function<bool(const Moment&)>;

// All time of one kind.
Selector spent_on(Spent spent);

// The time inside these calls.
Selector in_calls(const Facts& facts, const std::set<const SiteBlock*>& calls);

// These calls no longer wait for the GPU.
Fix running_ahead(const Facts& facts, const std::set<const SiteBlock*>& calls);

// So much of the selected time, spread evenly over it.
Shares part_of(const Inquiry& inquiry, const Selector& selected, uint64_t time_ns);

// Of each kind of time, the larger share.
Shares either(const Shares& a, const Shares& b);

// Recording makes page faults slower. That part of their time is claimed, but not won.
inline constexpr double untraced_fault_share = 2.0 / 3;

// Has a finding's fix remove this time of page faults from each kernel too, and returns its sum.
uint64_t add_faults(Detection& finding, const Inquiry& inquiry,
                    const std::map<Ref, uint64_t>& fault_ns);

}  // namespace cutrace
