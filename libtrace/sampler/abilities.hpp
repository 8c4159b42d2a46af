#pragma once

#include <string>
#include <vector>

namespace cutrace {

// What the kernel lets the sampler see in this process.
struct Abilities {
  bool states = false;        // whether a thread sleeps
  bool system_calls = false;  // which one it sleeps in, and where
  bool core_waits = false;
  bool memory = false;  // other threads' stacks and frames
  bool perf = false;
  bool perf_in_kernel = false;  // perf events come during system calls and page faults too

  // One sentence for each thing that it cannot see, with the fix.
  std::vector<std::string> lacks;
};

// Call it on a thread that has no use for the process's descriptors: it is left without them.
Abilities claim_abilities();

// What is left once unusual system calls are forbidden.
Abilities abilities_under_filter();

}  // namespace cutrace
