#include "support/log.hpp"

#include <spdlog/details/null_mutex.h>
#include <spdlog/logger.h>
#include <spdlog/sinks/base_sink.h>

#include <atomic>
#include <memory>
#include <system_error>

#include "support/no_fork.hpp"
#include "support/own_stack.hpp"
#include "support/standard_error.hpp"

namespace cutrace {
namespace {

static_assert(static_cast<int>(LogLevel::warn) == spdlog::level::warn &&
              static_cast<int>(LogLevel::off) == spdlog::level::off);

constinit std::atomic<LogLevel> threshold{LogLevel::warn};

// It formats the line itself: spdlog's pattern formatter reads the time zone, under a C library
// lock that a forked child may find held.
class LineSink : public spdlog::sinks::base_sink<spdlog::details::null_mutex> {
  void sink_it_(const spdlog::details::log_msg& message) override {
    line = fmt::format("{}: {}: {}\n", message.logger_name,
                       spdlog::level::to_string_view(message.level), message.payload);
  }
  void flush_() override {}

 public:
  std::string line;
};

}  // namespace

void set_log_level(LogLevel level) { threshold.store(level, std::memory_order_relaxed); }

// Messages are rare, so each gets a logger of its own: nothing is shared with the program's spdlog,
// and there is no state to outlive exit or a fork.
void log(LogLevel level, std::string_view message) {
  const auto sink = std::make_shared<LineSink>();
  on_own_stack([&] {
    spdlog::logger logger("cutrace", sink);
    logger.set_level(static_cast<spdlog::level::level_enum>(threshold.load()));
    logger.log(static_cast<spdlog::level::level_enum>(level),
               spdlog::string_view_t(message.data(), message.size()));
  });
  if (!sink->line.empty()) write_standard_error(sink->line);
}

std::string error_text(int error) {
  const NoFork no_fork;
  return std::generic_category().message(error);
}

}  // namespace cutrace
