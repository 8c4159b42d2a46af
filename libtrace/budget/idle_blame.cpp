#include "budget/idle_blame.hpp"

namespace cutrace {
namespace {

constexpr size_t max_feeders = 4;
// A thread that has been silent for this long has ended, as far as the budget cares.
constexpr uint64_t silence_ns = 60'000'000'000;
constexpr size_t max_silent_threads = 1024;

bool is_active(const Doing& doing) {
  return doing.spent != Spent::host_blocked && doing.spent != Spent::unexplained &&
         doing.spent != Spent::syncing;
}

// A thread of a library's, which runs none of the program's own code.
bool is_worker(const Doing& doing) {
  return !doing.has(SampleEvent::is_main) && !doing.has(SampleEvent::in_python);
}

}  // namespace

void Feeders::fed(uint32_t tid) {
  if (latest() == tid) return;
  std::erase(tids_, tid);
  tids_.insert(tids_.begin(), tid);
  if (tids_.size() > max_feeders) tids_.pop_back();
}

void IdleBlame::add(const SampleEvent& sample) {
  if (sample.has(SampleEvent::is_main)) main_thread_ = sample.thread;
  if (sample.has(SampleEvent::is_main) && sample.state == Spent::compiling) {
    compiled_until_ns_ = std::max(compiled_until_ns_, sample.end_ns);
  }
  threads_[sample.thread].add(sample);
}

size_t IdleBlame::size() const {
  size_t sum = 0;
  for (const auto& [tid, history] : threads_) sum += history.size();
  return sum;
}

uint64_t IdleBlame::after_calls(uint64_t time_ns, size_t count) const {
  uint64_t first_ns = UINT64_MAX;
  for (const auto& [tid, history] : threads_) {
    first_ns = std::min(first_ns, history.after_calls(time_ns, count));
  }
  return first_ns;
}

void IdleBlame::put_in_order() {
  for (auto& [tid, history] : threads_) history.put_in_order();
}

void IdleBlame::forget_before(uint64_t time_ns) {
  const uint64_t patience_ns = threads_.size() > max_silent_threads ? 0 : silence_ns;
  for (auto& [tid, history] : threads_) history.forget_before(time_ns);
  std::erase_if(threads_, [&](const auto& entry) {
    return entry.second.last_ns() < time_ns - std::min(time_ns, patience_ns);
  });
  std::erase_if(facts.stalls, [&](const auto& entry) { return entry.second.end_ns < time_ns; });
}

void IdleBlame::explain_thread(uint32_t tid, uint64_t from_ns, uint64_t to_ns,
                               std::vector<Doing>& into) {
  if (const auto found = threads_.find(tid); found != threads_.end()) {
    found->second.explain(from_ns, to_ns, facts, into);
  } else {
    into.push_back({from_ns, to_ns, Spent::unexplained, SampleEvent::parked});
  }
}

// A parked submitter waits for whichever other was running. If none was, and it is only a worker of
// a library's, it waits for the main thread.
void IdleBlame::explain_parked(const Doing& parked, std::span<const uint32_t> others,
                               bool main_feeds) {
  if (others.empty() && !is_worker(parked)) return blamed_.push_back(parked);
  std::vector<Doing> theirs;
  explain_thread(others.empty() ? main_thread_ : others.front(), parked.from_ns, parked.to_ns,
                 theirs);
  for (const Doing& doing : theirs) {
    Doing part = parked;
    part.from_ns = doing.from_ns;
    part.to_ns = doing.to_ns;
    const bool leads =
        doing.has(SampleEvent::in_python) || (main_feeds && !doing.has(SampleEvent::parked));
    if (others.empty()) {
      blamed_.push_back(leads && doing.spent != Spent::unexplained ? doing : part);
    } else if (is_active(doing)) {
      blamed_.push_back(doing);
    } else {
      explain_parked(part, others.subspan(1), main_feeds);
    }
  }
}

// A compiler hands its work to a pool of threads, which try its kernels out too.
void IdleBlame::explain_compilers_worker(const Doing& own) {
  std::vector<Doing> mains;
  explain_thread(main_thread_, own.from_ns, own.to_ns, mains);
  for (const Doing& main : mains) {
    Doing& blamed = blamed_.emplace_back(main.spent == Spent::compiling ? main : own);
    blamed.from_ns = main.from_ns;
    blamed.to_ns = main.to_ns;
  }
}

std::span<const Doing> IdleBlame::explain(uint32_t submitter, const Feeders& feeders,
                                          uint64_t from_ns, uint64_t to_ns) {
  own_.clear();
  blamed_.clear();
  explain_thread(submitter, from_ns, to_ns, own_);
  for (const Doing& doing : own_) {
    if (doing.has(SampleEvent::parked)) {
      explain_parked(doing, feeders.since(submitter), feeders.has(main_thread_));
    } else if (doing.from_ns < compiled_until_ns_ && doing.spent >= Spent::host_work &&
               is_worker(doing)) {
      explain_compilers_worker(doing);
    } else {
      blamed_.push_back(doing);
    }
  }
  return blamed_;
}

bool IdleBlame::is_clear(const Feeders& feeders, uint64_t time_ns) {
  std::optional<std::pair<Spent, StackRef>> blame;
  for (const uint32_t tid : feeders.all()) {
    const Doing doing = explain(tid, feeders, time_ns - 1, time_ns).front();
    if (doing.spent == Spent::unexplained) continue;  // it has ended
    if (blame && *blame != std::pair(doing.spent, doing.stack)) return false;
    blame = {doing.spent, doing.stack};
  }
  return true;
}

}  // namespace cutrace
