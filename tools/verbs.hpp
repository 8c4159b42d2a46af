// Each verb takes its options and returns the exit status, or throws.
#pragma once

#include <map>
#include <optional>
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

struct CountersOptions {
  RunOptions run;
  std::string format = "text";
};
int counters(const CountersOptions& options);
int lines(const CountersOptions& options);

struct InputOptions {
  std::vector<std::string> paths{}, binaries{};
  std::string from{}, to{};            // times since the first CUDA call, or empty
  std::string range{};                 // an NVTX range that a report is narrowed to, or empty
  std::string job{}, ranks{};          // only these, or empty for all
  bool newest_brings_its_job = false;  // with no path
};

struct ReportOptions {
  InputOptions input;
  std::string format;  // empty for the one that `output` ends in; so for the other verbs
  std::vector<std::string> tables, calls;
  bool all = false;
  std::string output;
};
int report(const ReportOptions& options);

struct ExportOptions {
  InputOptions input;
  std::string format, output;
  std::vector<std::string> measures;
};
int export_captures(const ExportOptions& options);
std::vector<std::string> measure_names();
std::vector<std::string> export_format_names();
// "sqlite" for ".db". Empty for an ending that no export has.
std::string export_format_of(const std::string& ending);

struct DiffOptions {
  std::string before, after;
  std::vector<std::string> binaries;
  std::string format;
  double noise_percent = 15;
  std::optional<double> fail_over_percent;
  bool all = false;
  std::string output;
};
int diff(const DiffOptions& options);

struct CheckOptions {
  InputOptions input;
  std::vector<std::string> limits;
  std::string format = "text";
  bool allow_crash = false, allow_running = false;
};
int check(const CheckOptions& options);
// The figures that a rule can name, for the help.
std::string rule_help();

struct TopOptions {
  std::vector<int> pids;
  std::string interval = "1s", call;
  bool once = false;
};
int top(const TopOptions& options);

struct AttachOptions {
  int pid = 0;
  std::string duration = "5s", max_size;
  std::string folder, cupti, debugger;
  std::string format = "text";
  bool force = false;
};
int attach(const AttachOptions& options);

struct ServeOptions {
  std::string listen = "127.0.0.1:9776";
};
int serve(const ServeOptions& options);

// What the library runs at exit, to learn the lines of its addresses.
int look_up_lines();

int doctor();
// What doctor runs under the library, to see which mode it really gets.
int doctor_probe();

}  // namespace cutrace
