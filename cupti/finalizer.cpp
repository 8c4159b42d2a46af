#include "cupti/finalizer.hpp"

#include <algorithm>

#include "support/clock.hpp"
#include "support/tracer_scope.hpp"

namespace cutrace {
namespace {

constexpr uint64_t second_ns = 1'000'000'000;

// Each thread has its own copy of that variable.
const void* this_thread() { return &inside_tracer; }

}  // namespace

// The wait is bounded, since enabling waits for the GPU, which may be waiting for this thread.
bool Finalizer::take_records_from(Records from) {
  for (int tries = 0; tries < 10'000 && records_ == Records::changing; ++tries) CallGate::pause();
  return records_.compare_exchange_strong(from, Records::changing);
}

void Finalizer::turn_records_on(const std::function<void()>& enable) {
  if (!take_records_from(Records::not_yet)) return;
  try {
    enable();
  } catch (...) {
    records_ = Records::on;
    throw;
  }
  records_ = Records::on;
}

void Finalizer::turn_records_off() {
  if (Records unused = Records::not_yet; records_.compare_exchange_strong(unused, Records::off)) {
    return;
  }
  if (!take_records_from(Records::on)) return;
  if (traced_graph_) forbidden = true;
  activity_.disable();
  records_ = Records::off;
}

void Finalizer::graph_call_began() {
  if (records_ == Records::off) return;
  const TracerScope scope;
  const bool is_held = terms_.hooked != nullptr && is_inside_hook();
  if (!(is_held && terms_.graphs_can_be_undone) && terms_.stops_at_graphs && !traced_graph_) {
    stopped_at_graph_ = true;
    turn_records_off();
    if (records_ == Records::off) return;
  }
  traced_graph_ = true;
  if (!terms_.graphs_can_be_undone) forbidden = true;
  const void* first = nullptr;
  if (!is_held && !lone_graph_thread_.compare_exchange_strong(first, this_thread()) &&
      first != this_thread()) {
    forbidden = true;
  }
}

void Finalizer::call_ended(const CallbackCall& call, int result) {
  const Effect effect = call.spelling != nullptr ? call.spelling->row->effect : Effect::none;
  if (effect == Effect::begin_capture && result == 0) stream_captures_.begin();
  if (effect == Effect::end_capture && ended_capture(result)) stream_captures_.end();
}

bool Finalizer::close() {
  closed_ns_ = now_ns();
  if (terms_.hooked == nullptr && !traced_graph_) turn_records_off();
  return records_ != Records::off;
}

// A thread that waits for the GPU comes out by itself, once nobody gives it more work. Each try
// waits twice as long as the last, up to 8 s, and so does the pause after it, up to 17 minutes.
bool Finalizer::others_come_to_rest() {
  const uint64_t patience_ns = second_ns << std::min<uint64_t>(failed_tries_, 3);
  terms_.hooked->threads.gate.hold_for(patience_ns + 10 * second_ns);
  for (const uint64_t until_ns = now_ns() + patience_ns; now_ns() < until_ns; CallGate::pause()) {
    if (!terms_.hooked->threads.any_other_in_hook() && activity_.is_drained()) return true;
  }
  next_try_ns_ = now_ns() + (second_ns << std::min<uint64_t>(failed_tries_++, 10));
  return false;
}

// Finalising waits for the GPU, whose work may be waiting for one of the threads that are held. So
// it comes only once the GPU is at rest. Threads cannot be held inside a callback instead of a
// hook: CUPTI then corrupts the heap.
//
// It does a stream capture no harm in the versions tried. It still waits for one, for a while.
void Finalizer::when_safe(const std::function<void()>& finalize) {
  Recorder* const hooked = terms_.hooked;
  const bool is_capturing =
      stream_captures_.any() || (hooked != nullptr && hooked->open_stream_captures.any());
  const void* lone = lone_graph_thread_;
  if (is_forbidden() || (is_capturing && now_ns() < closed_ns_ + 5 * second_ns) ||
      (lone != nullptr && lone != this_thread()) || now_ns() < next_try_ns_ ||
      trying_.exchange(true)) {
    return;
  }
  if ((hooked == nullptr || others_come_to_rest()) && !is_forbidden()) finalize();
  if (hooked != nullptr) hooked->threads.gate.open();
  trying_ = false;
}

}  // namespace cutrace
