// The command line of `cutrace`.
#include <CLI/CLI.hpp>
#include <iostream>

#include "analysis/text.hpp"
#include "preload/settings.hpp"
#include "tools/report_text.hpp"
#include "tools/verbs.hpp"

namespace cutrace {
namespace {

template <typename Parse>
CLI::Validator accepted_by(Parse parse, const char* expected) {
  return {[=](const std::string& text) {
            return parse(text) ? std::string() : "'" + text + "' is not " + expected;
          },
          ""};
}

CLI::App* add_run(CLI::App& app, RunOptions& options) {
  CLI::App* verb = app.add_subcommand("run", "Trace a command, and return its exit status");
  const auto setting = [&](const char* flags, const char* variable, const char* type,
                           const std::string& help) {
    return verb->add_option(flags, options.variables[variable], help)->type_name(type);
  };
  setting("--mode", "CUTRACE_MODE", "MODE", "full (default), light or off")
      ->check(accepted_by(parse_mode, expected_mode));
  setting("-o,--output", "CUTRACE_OUTPUT", "DIR", "Folder for captures (default: this one)");
  setting("--max-size", "CUTRACE_MAX_SIZE", "SIZE", "Cap on one capture (default: 256M)")
      ->check(accepted_by(parse_size, expected_size));
  setting("--summary", "CUTRACE_SUMMARY", "0|1", "Print the exit summary (default: 1)")
      ->check(accepted_by(parse_switch, expected_switch));
  setting("--log", "CUTRACE_LOG", "LEVEL", "Level of diagnostics (default: warn)")
      ->check(accepted_by(parse_log_level, expected_log_level));
  setting("--graphs", "CUTRACE_GRAPHS", "HOW", "Time graphs whole (default) or by their nodes")
      ->check(accepted_by(parse_graphs, expected_graphs));
  setting("--paging", "CUTRACE_PAGING", "0|1", "Record page faults and migrations (default: 1)")
      ->check(accepted_by(parse_switch, expected_switch));
  setting("--nvtx", "CUTRACE_NVTX", "0|1", "Record NVTX ranges and marks (default: 1)")
      ->check(accepted_by(parse_switch, expected_switch));
  setting("--range", "CUTRACE_RANGE", "NAME", "Record only while this NVTX range is open");
  setting("--profiler-api", "CUTRACE_PROFILER_API", "0|1",
          "Record only from cudaProfilerStart to Stop (default: 0)")
      ->check(accepted_by(parse_switch, expected_switch));
  setting("--delay", "CUTRACE_DELAY", "TIME",
          "Record only from this long after the first CUDA call")
      ->check(accepted_by(parse_time, expected_time));
  setting("--duration", "CUTRACE_DURATION", "TIME", "Record only for this long")
      ->check(accepted_by(parse_time, expected_time));
  setting("--cupti", "CUTRACE_CUPTI", "FILE", "The libcupti to load (default: searched)");
  verb->footer(
      "The command follows the options, after --.\n\nExamples:\n"
      "  cutrace run -- ./app --size 64\n"
      "  cutrace run --mode light -o traces -- python train.py\n"
      "  cutrace run --delay 30s --duration 5s -- ./server");
  return verb;
}

CLI::App* add_report(CLI::App& app, ReportOptions& options) {
  CLI::App* verb = app.add_subcommand("report", "Report on captures");
  verb->add_option("path", options.paths,
                   "Captures, or folders of them (default: the newest here)");
  verb->add_option("--format", options.format, "text (default) or json")
      ->transform(CLI::IsMember({"text", "json"}, CLI::ignore_case));
  verb->add_option("--table", options.tables, "Print only this part of the text; may be repeated")
      ->allow_extra_args(false)
      ->transform(CLI::IsMember(report_table_names(), CLI::ignore_case));
  verb->add_option("--call", options.calls,
                   "Print this call's histogram and slowest calls; may be repeated, or 'all'")
      ->type_name("NAME")
      ->allow_extra_args(false);
  verb->add_option("--binaries", options.binaries,
                   "Look here too for the program and its libraries; may be repeated")
      ->type_name("DIR")
      ->allow_extra_args(false);
  verb->add_option("-o,--output", options.output, "Write to this file")->type_name("FILE");
  verb->footer(
      "Examples:\n"
      "  cutrace report\n"
      "  cutrace report traces --table live-count\n"
      "  cutrace report app.node1.4121.cutrace --call cudaFree\n"
      "  cutrace report traces --format json -o report.json");
  return verb;
}

int dispatch(int argc, char** argv) {
  CLI::App app(
      "Times the CUDA calls of an unmodified program, and says why the slow ones were slow.",
      "cutrace");
  app.set_version_flag("--version", "cutrace " CUTRACE_VERSION);
  app.require_subcommand(0, 1);
  RunOptions run_options;
  ReportOptions report_options;
  bool probe = false;
  CLI::App* run_verb = add_run(app, run_options);
  CLI::App* report_verb = add_report(app, report_options);
  CLI::App* doctor_verb =
      app.add_subcommand("doctor", "Check the driver, the GPU and CUPTI, and say how to fix them");
  doctor_verb->add_flag("--probe", probe)->group("");

  // The traced command's words never pass through the parser. Each option of `run` takes a value.
  int own = argc;
  if (argc > 1 && std::string_view(argv[1]) == "run") {
    for (own = 2; own < argc && argv[own][0] == '-' && std::string_view(argv[own]) != "--";) {
      const CLI::Option* option = run_verb->get_option_no_throw(argv[own]);
      own = std::min(argc, own + (option != nullptr && option != run_verb->get_help_ptr() ? 2 : 1));
    }
    const bool has_marker = own < argc && std::string_view(argv[own]) == "--";
    run_options.command.assign(argv + own + (has_marker ? 1 : 0), argv + argc);
  }
  try {
    app.parse(own, argv);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    throw UsageError(error.what());
  }
  if (run_verb->parsed()) return run(run_options);
  if (report_verb->parsed()) return report(report_options);
  if (doctor_verb->parsed()) return probe ? doctor_probe() : doctor();
  std::cerr << app.help();
  return exit_usage;
}

}  // namespace
}  // namespace cutrace

int main(int argc, char** argv) {
  using namespace cutrace;
  try {
    return dispatch(argc, argv);
  } catch (const UsageError& error) {
    std::cerr << "cutrace: " << printable(error.what()) << "; see cutrace --help\n";
    return exit_usage;
  } catch (const std::exception& error) {
    std::cerr << "cutrace: " << printable(error.what()) << '\n';
    return exit_failed;
  }
}
