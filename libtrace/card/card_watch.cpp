#include "card/card_watch.hpp"

#include <bit>
#include <map>

#include "calls/driver_queries.hpp"
#include "card/card_log.hpp"
#include "card/card_reader.hpp"
#include "record/recorder.hpp"
#include "support/log.hpp"
#include "support/no_fork.hpp"
#include "support/seccomp.hpp"

namespace cutrace {
namespace {

// NVML takes 20 ms to start, and locks that CUDA's own start-up needs.
constexpr uint64_t after_start_up_ns = 500'000'000;
constexpr uint64_t shortest_period_ns = 200'000'000;
constexpr uint64_t periods_per_cost = 200;

// Without the collector, there is no budget to explain, and nothing that would end this thread
// after the program's last.
bool has_collector(const Recorder& process) {
  return process.coverage.collecting() || process.probe.is_on();
}

class Cards {
 public:
  Cards(Recorder& process, const nvml::Library& nvml, bool reads_activity)
      : process_(process), nvml_(nvml), reads_activity_(reads_activity) {}

  void read() {
    for (auto& [device, card] : cards_) {
      const CardState state = card.reader.read();
      process_.writer.check_file();
      publish_words(&card.block.latest, state);
      card.log.add(state);
      if (!std::isnan(state.figures[card_slowed_share])) process_.account.set_flag(flag_had_clocks);
      if (!std::isnan(state.figures[card_others_share])) process_.account.set_flag(flag_had_others);
    }
  }

  void find_new() {
    for (uint64_t fresh = process_.devices.used() & ~tried_; fresh != 0; fresh &= fresh - 1) {
      const auto device = static_cast<DeviceId>(std::countr_zero(fresh));
      tried_ |= uint64_t{1} << device;
      nvml::Card card = nullptr;
      if (device == no_device || !nvml_.find_card(bus_id_of(device).c_str(), &card)) continue;
      const CardReader reader(nvml_, card, reads_activity_);
      process_.writer.check_file();
      CardBlock* block = process_.account.append<CardBlock>(
          Need::detail, [&](CardBlock& made) { made.device = device; });
      if (block == nullptr) continue;
      reader.read_limits(*block);
      cards_.emplace(device, Card{reader, *block, {process_.account, device}});
    }
  }

 private:
  struct Card {
    CardReader reader;
    CardBlock& block;
    CardLog log;
  };

  Recorder& process_;
  const nvml::Library& nvml_;
  const bool reads_activity_;
  uint64_t tried_ = 0;
  std::map<DeviceId, Card> cards_;
};

}  // namespace

std::string CardWatch::start(const SourceSetup& setup) {
  Recorder& process = *setup.recorder;
  if (setup.late || !has_collector(process) || !thread_.is_over()) return {};
  // Its thread would take 72 MiB of what ulimit -v allows.
  if (is_address_space_limited()) return {};
  const int error = thread_.start(
      [this, &process, alone = setup.other_tool.empty() && !setup.settings.kernel_lines] {
        run(process, alone);
      });
  if (error == 0) return {};
  return "cannot start a thread: " + error_text(error) + "; raise the limit on processes";
}

bool CardWatch::goes_on_after(uint64_t pause_ns, const Recorder& process) {
  thread_.sleep(pause_ns);
  return thread_.is_to_go_on() && has_collector(process);
}

// A forked child may use NVML too, so a fork waits while this thread is inside it.
void CardWatch::run(Recorder& process, bool reads_activity) {
  for (bool had_context = false; !had_context;) {
    had_context = process.devices.used() != 0;
    if (!goes_on_after(had_context ? after_start_up_ns : shortest_period_ns / 4, process)) return;
  }
  nvml::Library nvml;
  Cards cards(process, nvml, reads_activity);
  uint64_t usual_cost_ns = 0;
  bool is_loaded = false;
  do {
    const NoFork no_fork;
    const UnusualCalls allowed;
    if (!allowed) return;
    is_loaded = is_loaded || nvml.load();
    if (!is_loaded) return;
    const uint64_t before_ns = read_clock_ns(CLOCK_THREAD_CPUTIME_ID);
    cards.read();
    usual_cost_ns = (3 * usual_cost_ns + read_clock_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns) / 4;
    cards.find_new();
  } while (goes_on_after(std::max(shortest_period_ns, usual_cost_ns * periods_per_cost), process));
}

void CardWatch::stop(StopReason reason, std::string_view) {
  if (reason == StopReason::forked) thread_.forget_in_child();
  // The program's own profiler may want the card's counters.
  if (reason == StopReason::exit || reason == StopReason::cupti_wanted) thread_.stop(3'000'000'000);
}

}  // namespace cutrace
