// Each verb takes its options and returns the exit status, or throws.
#pragma once

#include <map>
#include <stdexcept>
#include <string>
#include <vector>

namespace cutrace {

inline constexpr int exit_failed = 1;
inline constexpr int exit_usage = 2;

class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

struct RunOptions {
  std::map<std::string, std::string> variables;  // CUTRACE_* settings; empty ones are left alone
  std::vector<std::string> command;
};
int run(const RunOptions& options);

struct ReportOptions {
  std::vector<std::string> paths;
  std::string format = "text";
  std::vector<std::string> tables, calls;
  std::vector<std::string> binaries;
  std::string output;
};
int report(const ReportOptions& options);

int doctor();
// What doctor runs under the library, to see which mode it really gets.
int doctor_probe();

}  // namespace cutrace
