#include "support/log.hpp"

#include <spdlog/details/null_mutex.h>
#include <spdlog/logger.h>
#include <spdlog/sinks/base_sink.h>

#include <atomic>
#include <memory>
#include <string>

#include "support/standard_error.hpp"

namespace cutrace {
namespace {

static_assert(static_cast<int>(LogLevel::warn) == spdlog::level::warn &&
              static_cast<int>(LogLevel::off) == spdlog::level::off);

constinit std::atomic<LogLevel> threshold{LogLevel::warn};

// One write per message, so no lock is needed. It formats the line itself: spdlog's pattern
// formatter reads the time zone, under a C library lock that a forked child may find held.
class StandardErrorSink : public spdlog::sinks::base_sink<spdlog::details::null_mutex> {
  void sink_it_(const spdlog::details::log_msg& message) override {
    write_standard_error(fmt::format("{}: {}: {}\n", message.logger_name,
                                     spdlog::level::to_string_view(message.level),
                                     message.payload));
  }
  void flush_() override {}
};

}  // namespace

void set_log_level(LogLevel level) { threshold.store(level, std::memory_order_relaxed); }

// Messages are rare, so each gets a logger of its own: nothing is shared with the program's spdlog,
// and there is no state to outlive exit or a fork.
void log(LogLevel level, std::string_view message) {
  spdlog::logger logger("cutrace", std::make_shared<StandardErrorSink>());
  logger.set_level(static_cast<spdlog::level::level_enum>(threshold.load()));
  logger.log(static_cast<spdlog::level::level_enum>(level),
             spdlog::string_view_t(message.data(), message.size()));
}

}  // namespace cutrace
