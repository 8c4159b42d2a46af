#include <unistd.h>

#include <thread>
#include <utility>

#include "settings/settings.hpp"
#include "support/clock.hpp"
#include "tools/common/dwarf_symbols.hpp"
#include "tools/common/output.hpp"
#include "tools/common/terminal.hpp"
#include "tools/live/processes.hpp"
#include "tools/live/screen.hpp"
#include "tools/live/top_view.hpp"
#include "tools/verbs.hpp"

namespace cutrace {
namespace {

constexpr const char* no_process =
    "no traced process of yours is running; start one with cutrace run";

class Top {
 public:
  Top(const TopOptions& options, uint64_t interval_ns)
      : processes_(options.pids),
        interval_ns_(interval_ns),
        ends_with_them_(!options.pids.empty()),
        call_(options.call) {
    refresh();
  }

  int once() {
    if (now_.empty()) throw std::runtime_error(no_process);
    std::this_thread::sleep_for(std::chrono::nanoseconds(interval_ns_));
    refresh();
    if (now_.empty()) throw std::runtime_error(news_);
    const Style style = output_style();
    Lines lines{title(style), ""};
    append(lines, process_list(intervals_, 0, TracedProcesses::most, style));
    for (const Interval& interval : intervals_) {
      lines.emplace_back();
      append(lines, process_detail(interval, call_, 4 * max_calls, style));
    }
    Output output("");
    (output << joined(lines)).commit();
    return 0;
  }

  int watch() {
    for (Screen screen; !(ends_with_them_ && now_.empty());) {
      screen.draw(frame(screen));
      const uint64_t left_ns = minus(read_ns_ + interval_ns_, read_clock_ns(CLOCK_MONOTONIC));
      const Screen::Input input = screen.wait(static_cast<int>(left_ns / 1'000'000));
      if (input == Screen::Input::quit) return 0;
      if (input == Screen::Input::timeout || left_ns == 0) refresh();
      move(input);
    }
    say(news_);
    return 0;
  }

 private:
  void refresh() {
    const std::map<int, Capture> before = std::exchange(now_, processes_.read());
    read_ns_ = read_clock_ns(CLOCK_MONOTONIC);
    intervals_.clear();
    for (const auto& [pid, capture] : now_) {
      intervals_.emplace_back(pid, capture, before.contains(pid) ? &before.at(pid) : nullptr,
                              symbols_.get());
    }
    for (const auto& [pid, capture] : before) {
      if (now_.contains(pid)) continue;
      news_ = cut_to(capture.program, 32) + " (pid " + std::to_string(pid) + ") has ended";
    }
    if (!now_.contains(pid_) && !now_.empty()) pid_ = now_.begin()->first;
  }

  size_t chosen() const {
    return static_cast<size_t>(std::distance(now_.begin(), now_.find(pid_)));
  }

  void move(Screen::Input input) {
    using enum Screen::Input;
    if (intervals_.empty()) return;
    if (input == next || input == previous) {
      const size_t count = intervals_.size();
      pid_ = intervals_[(chosen() + (input == next ? 1 : count - 1)) % count].pid;
    }
    const Interval& interval = intervals_[chosen()];
    if ((input != up && input != down) || interval.calls.empty()) return;
    const Operation* call = chosen_call(interval, call_);
    const auto row = call != nullptr ? static_cast<size_t>(call - interval.calls.data()) : 0;
    call_ =
        interval.calls[input == up ? minus(row, 1) : std::min(row + 1, interval.calls.size() - 1)]
            .name;
  }

  std::string title(const Style& style) const {
    return "cutrace top: " + counted(now_.size(), "process", "processes") + ", over the last " +
           format_duration(interval_ns_, style);
  }

  Lines frame(const Screen& screen) const {
    const Style style = screen.style();
    const size_t height = std::max<size_t>(screen.height(), 4);
    Lines lines{title(style), in_alphabet(news_, style)};
    if (intervals_.empty()) {
      append(lines, wrap(no_process, style));
    } else {
      append(lines, process_list(intervals_, pid_, std::max<size_t>(height / 5, 1), style));
      lines.emplace_back();
      append(lines,
             process_detail(intervals_[chosen()], call_, minus(height, lines.size() + 1), style));
    }
    lines.resize(height - 1);
    lines.emplace_back("q quit   up, down: call   tab: process");
    return lines;
  }

  TracedProcesses processes_;
  std::unique_ptr<Symbols> symbols_ = open_symbols({});
  uint64_t interval_ns_, read_ns_ = 0;
  bool ends_with_them_;
  std::map<int, Capture> now_;
  std::vector<Interval> intervals_;  // these point into `now_`
  int pid_ = 0;
  std::string call_, news_;
};

}  // namespace

int top(const TopOptions& options) {
  const uint64_t interval_ns = parse_time(options.interval).value_or(0);
  if (interval_ns < 100'000'000 || interval_ns > 3'600'000'000'000) {
    throw UsageError("--interval must be from 100ms to 1h");
  }
  Top view(options, interval_ns);
  const bool has_terminal = isatty(STDIN_FILENO) != 0 && takes_escapes(STDOUT_FILENO);
  return options.once || !has_terminal ? view.once() : view.watch();
}

}  // namespace cutrace
