#include "card/card_watch.hpp"

#include "card/cards.hpp"
#include "support/log.hpp"
#include "support/no_fork.hpp"
#include "support/seccomp.hpp"

namespace cutrace {
namespace {

constexpr uint64_t shortest_period_ns = 200'000'000;
constexpr uint64_t periods_per_cost = 200;

}  // namespace

// Without a budget there is nothing to explain, and no collector that would end this thread after
// the program's last.
std::string CardWatch::start(const SourceSetup& setup) {
  Recorder& process = *setup.recorder;
  const uint32_t start = process.coverage.starts();
  if (setup.late != is_late_ || !process.has_budget(is_late_, start) || !thread_.is_over())
    return {};
  // Its thread would take 72 MiB of what ulimit -v allows.
  if (is_address_space_limited()) return {};
  const bool is_alone = setup.other_tool.empty() && !setup.settings.kernel_lines;
  const int error = thread_.start([this, &process, account = setup.account, start, is_alone] {
    run(process, *account, start, is_alone);
  });
  if (error == 0) return {};
  return "cannot start a thread: " + error_text(error) + "; raise the limit on processes";
}

// A forked child may use NVML too, so a fork waits while this thread is inside it.
void CardWatch::run(Recorder& process, Account& account, uint32_t start, bool reads_activity) {
  const Users::Use use(process.users);
  if (!use) return;
  const auto goes_on_after = [&](uint64_t pause_ns) {
    thread_.sleep(pause_ns);
    return thread_.is_to_go_on() && process.has_budget(is_late_, start);
  };
  for (bool had_context = false; !had_context;) {
    had_context = process.devices.used() != 0;
    if (!goes_on_after(had_context ? CardReader::after_start_up_ns : shortest_period_ns / 4))
      return;
  }
  uint64_t usual_cost_ns = 0;
  bool has_begun = false;
  do {
    const NoFork no_fork;
    const UnusualCalls allowed;
    if (!allowed) return;
    if (cards_ == nullptr || !cards_->are_of(account)) {
      delete std::exchange(cards_, new Cards(process, account));
    }
    if (!std::exchange(has_begun, true) && !cards_->begin(reads_activity)) return;
    const uint64_t before_ns = read_clock_ns(CLOCK_THREAD_CPUTIME_ID);
    cards_->read();
    usual_cost_ns = (3 * usual_cost_ns + read_clock_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns) / 4;
    cards_->find_new();
  } while (goes_on_after(std::max(shortest_period_ns, usual_cost_ns * periods_per_cost)));
}

void CardWatch::stop(StopReason reason, std::string_view) {
  if (reason == StopReason::forked) {
    thread_.forget_in_child();
    cards_ = nullptr;
  }
  // The program's own profiler may want the card's counters.
  if (reason == StopReason::exit || reason == StopReason::cupti_wanted ||
      (reason == StopReason::attach_over && is_late_)) {
    thread_.stop(3'000'000'000);
  }
}

}  // namespace cutrace
