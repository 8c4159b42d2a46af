#pragma once

#include "analysis/analysis.hpp"

namespace cutrace {

// `hidden-wait`: a call that is no sync, yet spent its time waiting for earlier GPU work.
std::vector<Finding> find_hidden_waits(const Analysis& analysis);

// The work that an operation's blocked calls waited for, longest first.
std::vector<std::pair<Ref, Culprit>> ranked_culprits(const CallFigures& figures);

}  // namespace cutrace
