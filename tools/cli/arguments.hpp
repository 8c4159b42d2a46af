#pragma once

#include <CLI/CLI.hpp>
#include <functional>

#include "tools/verbs.hpp"

namespace cutrace {

// The verbs and their options. The help, the man page and the completion are all made from it.
class CommandLine {
 public:
  CommandLine();

  // Returns the exit status, or throws.
  int dispatch(int argc, char** argv);

 private:
  CLI::App* add_verb(const char* name, const char* purpose, const std::string& examples,
                     std::function<int()> action);
  void add_run();
  void add_report();
  void add_export();
  void add_diff();
  void add_check();
  void add_top();
  void add_attach();
  void add_serve();
  void add_counters();
  void add_lines();
  void add_doctor();
  int own_words(int argc, char** argv);

  CLI::App app_;
  std::map<const CLI::App*, std::function<int()>> actions_;
  RunOptions run_;
  CountersOptions counters_;
  ReportOptions report_;
  ExportOptions export_;
  DiffOptions diff_;
  CheckOptions check_;
  TopOptions top_;
  AttachOptions attach_;
  ServeOptions serve_;
  bool probe_ = false;
  std::string generate_;
};

std::string man_page(const CLI::App& app);
std::string bash_completion(const CLI::App& app);

}  // namespace cutrace
