// What a call does to the ledger and to the names of work, read from its arguments.
#pragma once

#include "record/call_table.hpp"
#include "record/ledger.hpp"
#include "record/thread_recorder.hpp"

namespace cutrace {

// One sighting of a call that has a row.
struct Invocation {
  const CallRow* row = nullptr;
  Arguments arguments;
  bool per_thread = false;
  Ledger::Removed removed;
};

void before_call(ThreadRecorder& thread, Invocation& invocation);
void after_call(ThreadRecorder& thread, const Invocation& invocation, int result);

}  // namespace cutrace
