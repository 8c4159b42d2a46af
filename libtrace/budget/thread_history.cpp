#include "budget/thread_history.hpp"

#include <algorithm>
#include <bit>

#include "support/ordering.hpp"

namespace cutrace {
namespace {

// How many calls away one with a stack is looked for.
constexpr size_t max_search = 16;
constexpr size_t max_stalls_in_call = 64;
constexpr size_t max_held = 8192;

// The sampler can miss a pause that is no longer than this.
constexpr uint64_t missable_ns = 2'500'000;
// So short a pause is taken for the making of the next call, until a sample says otherwise.
constexpr uint64_t preparing_ns = 50'000;

constexpr SampleEvent no_sample{.state = Spent::unexplained};

uint64_t at_most(uint64_t time_ns, uint64_t more_ns, uint64_t limit_ns) {
  return time_ns < limit_ns && more_ns < limit_ns - time_ns ? time_ns + more_ns : limit_ns;
}

// A thread does one thing at a time. Only a damaged capture, or a clock's step, says otherwise.
template <typename Item>
void order_apart(std::deque<Item>& items) {
  order_by(items.begin(), items.end(), &Item::start_ns);
  uint64_t until_ns = 0;
  for (Item& item : items) {
    item.start_ns = std::max(item.start_ns, until_ns);
    until_ns = item.end_ns = std::max(item.end_ns, item.start_ns);
  }
}

template <typename Item>
size_t first_ending_after(const std::deque<Item>& items, uint64_t time_ns) {
  const auto is_over = [&](const Item& item) { return item.end_ns <= time_ns; };
  return static_cast<size_t>(std::ranges::partition_point(items, is_over) - items.begin());
}

template <typename Item>
void keep_from(std::deque<Item>& items, uint64_t time_ns, size_t earlier) {
  const size_t first = first_ending_after(items, time_ns);
  items.erase(items.begin(),
              items.begin() + static_cast<ptrdiff_t>(first - std::min(first, earlier)));
}

}  // namespace

// A program can make millions of quick queries a second. Those in a row are kept as one.
void ThreadHistory::add(const HostCall& call) {
  constexpr uint64_t max_apart_ns = 1000, max_joined_ns = 20'000;
  const auto is_query = [](const HostCall& one) {
    return one.stack == 0 && one.spent == Spent::other_call && !one.waits;
  };
  if (!calls_.empty() && is_query(call) && is_query(calls_.back()) &&
      call.start_ns - calls_.back().end_ns <= max_apart_ns &&
      call.end_ns - calls_.back().start_ns <= max_joined_ns) {
    calls_.back().end_ns = call.end_ns;
  } else {
    calls_.push_back(call);
  }
}

void ThreadHistory::put_in_order() {
  order_apart(calls_);
  order_apart(samples_);
  // It may have ended since it was seen open.
  ends_with_open_ = open_ && (calls_.empty() || calls_.back().end_ns <= open_->start_ns);
  if (open_ && ends_with_open_) calls_.push_back(*open_);
  open_.reset();
}

void ThreadHistory::forget_before(uint64_t time_ns) {
  if (std::exchange(ends_with_open_, false)) calls_.pop_back();
  keep_from(calls_, time_ns, max_search);
  keep_from(samples_, time_ns, 1);
}

uint64_t ThreadHistory::last_ns() const {
  return std::max(calls_.empty() ? 0 : calls_.back().end_ns,
                  samples_.empty() ? 0 : samples_.back().end_ns);
}

uint64_t ThreadHistory::after_calls(uint64_t time_ns, size_t count) const {
  const size_t index = first_ending_after(calls_, time_ns) + count;
  return index < calls_.size() ? calls_[index].end_ns : UINT64_MAX;
}

const HostCall* ThreadHistory::placed_from(size_t index) const {
  for (size_t i = index; i < std::min(calls_.size(), index + max_search); ++i) {
    if (calls_[i].stack != 0) return &calls_[i];
  }
  return nullptr;
}

const HostCall* ThreadHistory::placed_before(size_t index) const {
  for (size_t i = index; i-- > index - std::min(index, max_search);) {
    if (calls_[i].stack != 0) return &calls_[i];
  }
  return nullptr;
}

void ThreadHistory::explain_call(size_t index, uint64_t from_ns, uint64_t to_ns,
                                 const HostFacts& facts, std::vector<Doing>& into) const {
  const HostCall& call = calls_[index];
  // A quick call has no stack, and mostly prepares the one that follows.
  const HostCall* placed = placed_from(index);
  if (placed != &call && (placed == nullptr || placed->start_ns - call.start_ns > preparing_ns)) {
    placed = &call;
  }
  const auto [first, last] = facts.stalls.equal_range(call.correlation);
  while (from_ns < to_ns) {
    Doing doing{from_ns, to_ns, call.spent, 0, placed->stack, 0, placed->range};
    size_t seen = 0;
    for (auto entry = first; entry != last && seen++ < max_stalls_in_call; ++entry) {
      const CallStall& stall = entry->second;
      if (stall.end_ns <= from_ns) continue;
      const bool has_begun = stall.start_ns <= from_ns;
      doing.to_ns = std::min(doing.to_ns, has_begun ? stall.end_ns : stall.start_ns);
      if (has_begun && doing.spent != Spent::tracer) doing.spent = stall.spent;
    }
    doing.waits = call.waits && doing.spent == call.spent;
    into.push_back(doing);
    from_ns = doing.to_ns;
  }
}

Doing ThreadHistory::doing_in(const Pause& pause, const SampleEvent& sample, uint64_t from_ns,
                              uint64_t to_ns) {
  Doing doing{from_ns, to_ns, sample.state, sample.flags, sample.stack, 0, sample.range};
  if (&sample == &no_sample) doing.range = pause.range;
  // The lock's holder is another thread, so this one's calls say nothing of its line.
  if (sample.stack == 0 && pause.after != 0 && sample.state != Spent::gil_wait) {
    doing.stack = pause.before;
    doing.after = pause.after;
  }
  return doing;
}

// Each moment takes the nearest sample of its own pause, if one is near enough.
void ThreadHistory::explain_by_samples(const Pause& pause, uint64_t from_ns, uint64_t to_ns,
                                       std::vector<Doing>& into) const {
  const auto add = [&](const SampleEvent& sample, uint64_t until_ns) {
    until_ns = std::min(until_ns, to_ns);
    if (until_ns <= from_ns) return;
    into.push_back(doing_in(pause, sample, from_ns, until_ns));
    from_ns = until_ns;
  };
  const auto reach = [](const SampleEvent& sample) { return 2 * uint64_t{sample.reach_ns}; };
  for (size_t i = first_ending_after(samples_, from_ns); from_ns < to_ns; ++i) {
    const bool has_next = i < samples_.size() && samples_[i].start_ns <= pause.to_ns;
    if (i > 0 && samples_[i - 1].end_ns >= pause.from_ns) {
      const SampleEvent& last = samples_[i - 1];
      const uint64_t half_ns = has_next ? (samples_[i].start_ns - last.end_ns) / 2 : UINT64_MAX;
      add(last, at_most(last.end_ns, std::min(half_ns, reach(last)), to_ns));
    }
    if (!has_next) return add(no_sample, to_ns);
    const SampleEvent& next = samples_[i];
    add(no_sample, next.start_ns - std::min(next.start_ns, reach(next)));
    add(next, next.end_ns);
  }
}

void ThreadHistory::explain_pause(size_t next, uint64_t from_ns, uint64_t to_ns, HostFacts& facts,
                                  std::vector<Doing>& into) const {
  const HostCall* earlier = placed_before(next);
  const HostCall* later = placed_from(next);
  const bool is_in_one_range =
      earlier != nullptr && later != nullptr && earlier->range == later->range;
  const Pause pause{next > 0 ? calls_[next - 1].end_ns : 0,
                    next < calls_.size() ? calls_[next].start_ns : UINT64_MAX,
                    earlier != nullptr ? earlier->stack : 0, later != nullptr ? later->stack : 0,
                    is_in_one_range ? later->range : 0};
  if (next > 0 && earlier == &calls_[next - 1]) {
    const uint64_t until_ns = at_most(pause.from_ns, facts.recording_ns, to_ns);
    if (from_ns < until_ns) into.push_back({from_ns, until_ns, Spent::tracer});
    from_ns = std::max(from_ns, until_ns);
    if (from_ns == to_ns) return;
  }

  const size_t first = first_ending_after(samples_, pause.from_ns);
  const bool has_sample = first < samples_.size() && samples_[first].start_ns < pause.to_ns;
  const uint64_t length_ns = pause.to_ns - pause.from_ns;
  const uint64_t period_ns = samples_.empty() ? 0 : samples_.back().reach_ns;
  if (!facts.is_sampled || length_ns > std::max(missable_ns, 2 * period_ns)) {
    explain_by_samples(pause, from_ns, to_ns, into);
    // A thread that has yet to be seen was not what the GPU lacked, any more than a parked one.
    if (next == 0 && samples_.empty()) into.back().flags = SampleEvent::parked;
    return;
  }

  // Most short pauses have no sample. They take the latest from a pause of about their length
  // between the same two calls, so each line gets the share that it has of those samples.
  const FlatMap<HostFacts::Held>::Key kind{uint64_t{pause.after} << 32 | pause.before,
                                           std::bit_width(length_ns)};
  if (has_sample) {
    if (facts.held.size() >= max_held) facts.held.clear();
    facts.held.insert(kind, {samples_[first]});
    explain_by_samples(pause, from_ns, to_ns, into);
  } else if (HostFacts::Held held = facts.held.find(kind)) {
    if (is_in_one_range) held.range = pause.range;
    into.push_back(doing_in(pause, held, from_ns, to_ns));
  } else {
    const StackRef stack = length_ns <= preparing_ns ? pause.before : 0;
    into.push_back(doing_in(pause, {.stack = stack, .range = pause.range}, from_ns, to_ns));
  }
}

void ThreadHistory::explain(uint64_t from_ns, uint64_t to_ns, HostFacts& facts,
                            std::vector<Doing>& into) const {
  for (size_t i = first_ending_after(calls_, from_ns); from_ns < to_ns; ++i) {
    const uint64_t paused_until_ns =
        i < calls_.size() ? std::min(calls_[i].start_ns, to_ns) : to_ns;
    if (from_ns < paused_until_ns) explain_pause(i, from_ns, paused_until_ns, facts, into);
    from_ns = std::max(from_ns, paused_until_ns);
    if (from_ns == to_ns) return;
    const uint64_t until_ns = std::min(calls_[i].end_ns, to_ns);
    explain_call(i, from_ns, until_ns, facts, into);
    from_ns = until_ns;
  }
}

}  // namespace cutrace
