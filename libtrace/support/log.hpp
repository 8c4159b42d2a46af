// Diagnostics. log.cpp is the only source file that sees spdlog.
#pragma once

#include <string>
#include <string_view>

namespace cutrace {

// In spdlog's order.
enum class LogLevel { trace, debug, info, warn, error, critical, off };

void set_log_level(LogLevel level);
void log(LogLevel level, std::string_view message);

// What an errno means.
std::string error_text(int error);

}  // namespace cutrace
