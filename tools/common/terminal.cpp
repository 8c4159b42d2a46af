#include "tools/common/terminal.hpp"

#include <sys/ioctl.h>
#include <unistd.h>
#include <utf8proc.h>

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <cstdlib>

namespace cutrace {
namespace {

std::atomic<bool> progress_is_shown{false};

// Before main(), so that no verb measures text without it.
[[gnu::constructor]] void use_unicodes_widths() {
  character_columns = [](char32_t point) {
    return static_cast<size_t>(utf8proc_charwidth(static_cast<utf8proc_int32_t>(point)));
  };
}

std::string_view variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

}  // namespace

bool takes_escapes(int descriptor) { return isatty(descriptor) != 0 && variable("TERM") != "dumb"; }

Style output_style(bool to_stdout) {
  winsize size{};
  size_t width = to_stdout && ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 ? size.ws_col : 0;
  if (const long asked = std::atol(std::string(variable("COLUMNS")).c_str()); asked > 0) {
    width = static_cast<size_t>(asked);
  }
  return {locale_is_utf8(), width > 0 ? std::clamp<size_t>(width, 60, 160) : 120,
          to_stdout && takes_escapes(STDOUT_FILENO) && variable("NO_COLOR").empty()};
}

void say(std::string_view message) {
  Progress::clear();
  const std::string line = in_alphabet(printable(message), {locale_is_utf8()});
  std::fprintf(stderr, "cutrace: %s\n", line.c_str());
}

Progress::Progress() {
  if (takes_escapes(STDERR_FILENO)) ticker_ = std::thread(&Progress::tick, this);
}

Progress::~Progress() {
  if (!ticker_.joinable()) return;
  {
    const std::lock_guard lock(mutex_);
    done_ = true;
  }
  finished_.notify_all();
  ticker_.join();
  clear();
}

void Progress::show(std::string activity) {
  const std::lock_guard lock(mutex_);
  activity_ = std::move(activity);
}

void Progress::clear() {
  if (progress_is_shown.exchange(false)) std::fputs("\r\x1b[K", stderr);
}

void Progress::tick() {
  std::unique_lock lock(mutex_);
  for (int halves = 1;
       !finished_.wait_for(lock, std::chrono::milliseconds(500), [&] { return done_; }); ++halves) {
    std::fprintf(stderr, "\rcutrace: %s, %d s\x1b[K", activity_.c_str(), halves / 2);
    progress_is_shown = true;
  }
}

}  // namespace cutrace
