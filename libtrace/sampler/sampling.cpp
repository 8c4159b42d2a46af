#include "sampler/sampling.hpp"

#include <map>
#include <random>

#include "sampler/thread_watch.hpp"
#include "stacks/python_frames.hpp"
#include "support/clock.hpp"
#include "support/log.hpp"
#include "support/seccomp.hpp"
#include "support/shielded.hpp"

namespace cutrace {
namespace {

constexpr uint64_t shortest_period_ns = 2'000'000;
constexpr uint64_t periods_per_cost = 20;  // so it takes 5% of a core at most
constexpr uint64_t late_after_ns = 5'000'000;

// A process that has slept this long, such as a notebook's, is looked at less often until it wakes.
constexpr uint64_t asleep_after_ns = 1'000'000'000, asleep_period_ns = 10'000'000;

// The looks at all threads, for one account.
class Sampler {
 public:
  Sampler(Recorder& process, const Account& account, SamplerBlock& block, Abilities abilities)
      : lookout_(process, account, std::move(abilities)), block_(block) {
    publish_lacks();
  }

  void look() {
    lookout_.process.writer.check_file();
    heed_new_filter();
    const uint64_t now = now_ns();
    lookout_.interval_ns = static_cast<uint32_t>(std::min<uint64_t>(now - looked_ns_, UINT32_MAX));
    looked_ns_ = now;
    ++lookout_.look;
    judge_delay(now);
    if (lookout_.process.window.contains(now)) {
      follow_threads();
      for (auto& [tid, watch] : watches_) watch.look();
    } else {
      drop_threads();
      lookout_.stirred_ns = now;  // the window may open at any moment
    }
    mark_finalizing(now);
    count_cost();
  }

  // Anything from a half to one and a half periods, so that the looks keep step with no loop.
  uint64_t pause_ns() {
    const bool is_asleep = looked_ns_ > lookout_.stirred_ns + asleep_after_ns;
    const uint64_t period_ns = std::max(usual_cost_ns_ * periods_per_cost,
                                        is_asleep ? asleep_period_ns : shortest_period_ns);
    due_ns_ = looked_ns_ + period_ns / 2 + random_() % period_ns;
    return std::max(due_ns_ - std::min(due_ns_, now_ns()), period_ns / 4);
  }

  void finish() {
    lookout_.process.writer.check_file();
    mark_finalizing(now_ns());
    drop_threads();
    lookout_.events.leave_chunk();
  }

 private:
  void publish_lacks() {
    std::string lacks;
    for (const std::string& lack : lookout_.can.lacks) lacks += (lacks.empty() ? "" : ". ") + lack;
    publish(block_.lacks, lookout_.process.writer.intern(lacks, Need::essential));
  }

  void heed_new_filter() {
    if (!unusual_calls_are_forbidden() || !(lookout_.can.memory || lookout_.can.states)) return;
    drop_threads();
    lookout_.can = abilities_under_filter();
    publish_lacks();
  }

  void judge_delay(uint64_t now) {
    char buffer[TaskFile::longest];
    const uint64_t waited_ns =
        lookout_.can.core_waits ? core_wait_ns(own_schedstat_.read(buffer)).value_or(0) : 0;
    const uint64_t delay_ns = now - std::min(now, due_ns_);
    lookout_.is_late = delay_ns > late_after_ns;
    lookout_.had_no_core = waited_ns > std::exchange(waited_ns_, waited_ns) + delay_ns / 2;
  }

  void follow_threads() {
    const uint64_t changes = lookout_.process.threads.changes();
    if (changes == seen_changes_) return;
    std::map<uint32_t, LiveThread> live;
    live[lookout_.process.pid] = {lookout_.process.pid, main_thread_handle, nullptr};
    for (const LiveThread& thread : lookout_.process.threads.live()) live[thread.tid] = thread;
    std::erase_if(watches_, [&](const auto& entry) {
      if (!live.contains(entry.first)) watches_.at(entry.first).end_run();
      return !live.contains(entry.first);
    });
    for (const auto& [tid, thread] : live) {
      watches_.try_emplace(tid, lookout_, thread).first->second.thread = thread;
    }
    seen_changes_ = changes;
  }

  void drop_threads() {
    for (auto& [tid, watch] : watches_) watch.end_run();
    watches_.clear();
    seen_changes_.reset();
  }

  void mark_finalizing(uint64_t now) {
    if (has_finalized_ || !lookout_.python.is_finalizing()) return;
    has_finalized_ = true;
    for (auto& [tid, watch] : watches_) watch.end_run();
    lookout_.events.write(SampleEvent{.flags = SampleEvent::finalizing | SampleEvent::is_main,
                                      .thread = lookout_.process.pid,
                                      .start_ns = now,
                                      .end_ns = now,
                                      .reach_ns = lookout_.interval_ns});
  }

  // A look that learns a new module is dear, and says nothing about the next.
  void count_cost() {
    const uint64_t cpu_ns = read_clock_ns(CLOCK_THREAD_CPUTIME_ID);
    const uint64_t cost_ns = cpu_ns - std::exchange(cpu_ns_, cpu_ns);
    const uint64_t most_ns = 4 * usual_cost_ns_ + shortest_period_ns / periods_per_cost;
    usual_cost_ns_ = (15 * usual_cost_ns_ + std::min(cost_ns, most_ns)) / 16;
    lookout_.process.writer.check_file();  // a look can take long
    store(block_.looks, lookout_.look);
    store(block_.cost_ns, cpu_ns);
    store(block_.looked_ns, looked_ns_);
  }

  Lookout lookout_;
  SamplerBlock& block_;
  std::map<uint32_t, ThreadWatch> watches_;
  std::optional<uint64_t> seen_changes_;
  uint64_t looked_ns_ = now_ns(), cpu_ns_ = 0, usual_cost_ns_ = 0;
  uint64_t due_ns_ = UINT64_MAX, waited_ns_ = 0;
  TaskFile own_schedstat_{static_cast<uint32_t>(syscall(SYS_gettid)), "schedstat"};
  std::minstd_rand random_{static_cast<uint32_t>(looked_ns_)};
  bool has_finalized_ = false;
};

}  // namespace

SamplerBlock* Sampling::block_in(Account& account) {
  if (account_ != &account || block_ == nullptr) {
    block_ = account.append<SamplerBlock>(Need::essential, [](SamplerBlock&) {});
    account_ = &account;
  }
  return block_;
}

// Without a budget, there are no gaps to explain.
std::string Sampling::start(const SourceSetup& setup) {
  Recorder& process = *setup.recorder;
  Account& account = *setup.account;
  if (setup.late != is_late_ || !process.has_budget(is_late_, process.coverage.starts())) return {};
  process_runs_python();   // the first answer takes the dynamic linker's lock
  check_seccomp_filter();  // the new thread inherits this one's
  thread_.stop(1'000'000'000);
  if (!thread_.is_over()) return "the sampler's last thread has yet to end; attach again";
  SamplerBlock* block = block_in(account);
  if (block == nullptr) return "the capture is full; raise CUTRACE_MAX_SIZE";
  const int error =
      thread_.start([this, &process, &account, block, start = process.coverage.starts()] {
        run(process, account, *block, start);
      });
  if (error == 0) return {};
  return "cannot start a thread: " + error_text(error) + "; raise the limit on processes";
}

void Sampling::run(Recorder& process, Account& account, SamplerBlock& block, uint32_t start) {
  const Users::Use use(process.users);
  if (!use) return;
  Sampler sampler(process, account, block, claim_abilities());
  while (thread_.is_to_go_on() && process.has_budget(is_late_, start)) {
    shielded([&] { sampler.look(); });
    thread_.sleep(sampler.pause_ns());
  }
  sampler.finish();
}

void Sampling::stop(StopReason reason, std::string_view) {
  if (reason == StopReason::forked) {
    thread_.forget_in_child();
    account_ = nullptr;
    return;
  }
  if (reason == StopReason::not_preloaded) return;
  if (reason == StopReason::attach_over && !is_late_) return;
  thread_.stop(reason == StopReason::exit_in_a_hurry ? 100'000'000 : 3'000'000'000);
}

}  // namespace cutrace
