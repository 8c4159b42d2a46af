#include "tools/cli/arguments.hpp"

#include <iostream>

#include "tools/cli/options.hpp"
#include "tools/report/formats.hpp"
#include "tools/report/report_text.hpp"

namespace cutrace {

CommandLine::CommandLine()
    : app_("Explains where an unmodified CUDA program spends its time, and what to fix.",
           "cutrace") {
  app_.set_version_flag("--version", "cutrace " CUTRACE_VERSION);
  app_.require_subcommand(0, 1);
  app_.add_option("--generate", generate_)->check(one_of({"man", "bash"}))->group("");
  add_run();
  add_report();
  add_export();
  add_diff();
  add_check();
  add_top();
  add_attach();
  add_serve();
  add_counters();
  add_lines();
  add_doctor();
  app_.footer("Examples:\n  cutrace run -- ./app\n  cutrace report\n  cutrace report --help");
}

CLI::App* CommandLine::add_verb(const char* name, const char* purpose, const std::string& examples,
                                std::function<int()> action) {
  CLI::App* verb = app_.add_subcommand(name, purpose)->footer("Examples:\n" + examples);
  actions_[verb] = std::move(action);
  return verb;
}

void CommandLine::add_run() {
  CLI::App* verb = add_verb("run", "Trace the command after --, and return its exit status",
                            "  cutrace run -- ./app --size 64\n"
                            "  cutrace run --mode light -o traces -- python train.py\n"
                            "  cutrace run --delay 30s --duration 5s -- ./server",
                            [this] { return run(run_); });
  add_settings(verb, run_.variables);
}

void CommandLine::add_report() {
  CLI::App* verb = add_verb("report", "Report on captures",
                            "  cutrace report\n"
                            "  cutrace report -o report.html\n"
                            "  cutrace report --range step --from 10s --table budget\n"
                            "  cutrace report traces --table processes\n"
                            "  cutrace report app.node1.4121.cutrace --call cudaFree\n"
                            "  cutrace report traces --format csv --table cuda_api_sum",
                            [this] { return report(report_); });
  std::vector<std::string> tables = report_table_names();
  for (const std::string& name : csv_table_names()) {
    if (std::count(tables.begin(), tables.end(), name) == 0) tables.push_back(name);
  }
  add_paths(verb, report_.input);
  add_format(verb, report_.format, {"text", "summary", "json", "csv", "html"}, format_by_ending);
  verb->add_flag("--all", report_.all, "Print every process of a large job");
  add_repeated(verb, "--table", report_.tables, "NAME", "Print only this table")
      ->transform(one_of(tables));
  add_repeated(verb, "--call", report_.calls, "NAME",
               "Print this call's histogram and slowest calls, or those of 'all'");
  add_span(verb, report_.input, "the report");
  verb->add_option("--range", report_.input.range, "Report only on the NVTX ranges of this name")
      ->type_name("NAME");
  add_binaries(verb, report_.input.binaries);
  add_output(verb, report_.output);
}

void CommandLine::add_export() {
  CLI::App* verb = add_verb("export", "Write captures in another tool's format",
                            "  cutrace export -o trace.json\n"
                            "  cutrace export --from 2s --to 2.5s -o part.json\n"
                            "  cutrace export traces --job 4242 -o job.sqlite\n"
                            "  cutrace export -o run.pprof\n"
                            "  cutrace export --format folded --measure idle\n"
                            "  cutrace export traces --format prometheus",
                            [this] { return export_captures(export_); });
  add_paths(verb, export_.input);
  add_format(verb, export_.format, export_format_names(),
             "What to write (default: by the ending of -o)");
  add_repeated(verb, "--measure", export_.measures, "NAME", "What pprof's or folded stacks weigh")
      ->transform(one_of(measure_names()));
  add_span(verb, export_.input, "the events");
  add_output(verb, export_.output);
}

void CommandLine::add_diff() {
  CLI::App* verb = add_verb("diff", "Show what changed between two runs, beyond noise",
                            "  cutrace diff old.cutrace new.cutrace\n"
                            "  cutrace diff main branch --fail-over 10\n"
                            "  cutrace diff runs/before runs/after --all",
                            [this] { return diff(diff_); });
  for (const auto& [name, path] : {std::pair("before", &diff_.before), {"after", &diff_.after}}) {
    verb->add_option(name, *path, "A capture, or a folder of runs")->type_name("PATH")->required();
  }
  const auto is_percent = [](const std::string& text) {
    double value = 0;
    return CLI::detail::lexical_cast(text, value) && value >= 0 && value <= 1000;
  };
  verb->add_option("--noise", diff_.noise_percent,
                   "Ignore changes in time below this (default: 15)")
      ->type_name("PERCENT")
      ->check(accepted_by(is_percent, "a number from 0 to 1000"));
  verb->add_option("--fail-over", diff_.fail_over_percent,
                   "Exit 1 if the median step is slower by more than this")
      ->type_name("PERCENT")
      ->check(accepted_by(is_percent, "a number from 0 to 1000"));
  verb->add_flag("--all", diff_.all, "List the figures that did not change too");
  add_format(verb, diff_.format, {"text", "json"}, format_by_ending);
  add_binaries(verb, diff_.binaries);
  add_output(verb, diff_.output);
}

void CommandLine::add_check() {
  CLI::App* verb =
      add_verb("check", "Exit 1 unless every rule holds in every process",
               "  cutrace check --limit 'cudaFree.p99<1ms' --limit 'managed.live==0'\n"
               "  cutrace check --limit 'gpu.busy>80%' --limit 'step.p50<15ms'\n"
               "  cutrace check traces --limit 'findings.hidden-wait==0'\n"
               "  cutrace check --limit 'kernel.fill.max<=200ms' --limit 'device.peak_bytes<2GiB'",
               [this] { return check(check_); });
  add_paths(verb, check_.input);
  add_repeated(verb, "--limit", check_.limits, "RULE", "A figure, a comparison and a value")
      ->required();
  verb->add_flag("--allow-crash", check_.allow_crash,
                 "Judge what was recorded of a process that crashed, was killed or failed");
  verb->add_flag("--allow-running", check_.allow_running,
                 "Judge what a running process has done so far");
  add_format(verb, check_.format, {"text", "json"});
  verb->footer(rule_help() + verb->get_footer());
}

void CommandLine::add_top() {
  CLI::App* verb = add_verb("top", "Watch your traced processes, live",
                            "  cutrace top\n"
                            "  cutrace top 4121 --once --call cudaFree",
                            [this] { return top(top_); });
  verb->add_option("pid", top_.pids, "Only these processes")
      ->type_name("PID")
      ->check(a_process_id());
  verb->add_flag("--once", top_.once, "Print one frame, after one interval");
  add_time(verb, "--interval", top_.interval, "Time between frames (default: 1s)");
  verb->add_option("--call", top_.call, "Show this call's histogram")->type_name("NAME");
}

void CommandLine::add_attach() {
  CLI::App* verb =
      add_verb("attach", "Trace a running process in full mode for a while, and report",
               "  cutrace attach 4121\n"
               "  cutrace attach 4121 --for 30s -o traces --format json",
               [this] { return attach(attach_); });
  verb->add_option("pid", attach_.pid, "A process in light mode, or one started without cutrace")
      ->type_name("PID")
      ->required()
      ->check(a_process_id());
  add_time(verb, "--for", attach_.duration, "How long to record (default: 5s)");
  verb->add_option("-o,--output", attach_.folder, "Folder for the capture (default: this one)")
      ->type_name("DIR");
  add_format(verb, attach_.format, {"text", "json"});
  of_kind(verb->add_option("--max-size", attach_.max_size,
                           "Largest size of the capture (default: 256M)"),
          a_size);
  verb->add_option("--cupti", attach_.cupti, "The libcupti to load (default: searched)")
      ->type_name("FILE");
  verb->add_option("--debugger", attach_.debugger,
                   "What loads the library (default: gdb or cuda-gdb)")
      ->type_name("FILE");
  verb->add_flag("--force", attach_.force, "Attach even if the program may stay slower afterwards");
}

void CommandLine::add_serve() {
  add_verb("serve", "Offer /metrics of your traced processes to Prometheus",
           "  cutrace serve\n"
           "  cutrace serve --listen 0.0.0.0:9776",
           [this] { return serve(serve_); })
      ->add_option("--listen", serve_.listen, "Where to listen (default: 127.0.0.1:9776)")
      ->type_name("ADDR:PORT");
}

void CommandLine::add_counters() {
  CLI::App* verb =
      add_verb("counters", "Replay the kernels of the command after --, and say what limits each",
               "  cutrace counters -- ./app\n"
               "  cutrace counters --kernel 'gemm|softmax' --skip 10 --count 2 -- python train.py",
               [this] { return counters(counters_); });
  add_settings(verb, counters_.run.variables);
  add_format(verb, counters_.format, {"text", "json"});
}

void CommandLine::add_lines() {
  CLI::App* verb =
      add_verb("lines", "Run the command after --, and find each kernel's hottest lines",
               "  cutrace lines -- ./app\n"
               "  cutrace lines --kernel softmax -- python train.py",
               [this] { return lines(counters_); });
  add_settings(verb, counters_.run.variables);
  add_format(verb, counters_.format, {"text", "json"});
}

void CommandLine::add_doctor() {
  add_verb("doctor", "Check the driver, the GPU and CUPTI, and say how to fix them",
           "  cutrace doctor\n"
           "  CUTRACE_CUPTI=/opt/cuda/lib64/libcupti.so.13 cutrace doctor",
           [this] { return probe_ ? doctor_probe() : doctor(); })
      ->add_flag("--probe", probe_)
      ->group("");
}

// The traced command's words never pass through the parser. Each option before them takes a value.
int CommandLine::own_words(int argc, char** argv) {
  const std::string_view name = argc > 1 ? argv[1] : "";
  if (name != "run" && name != "counters" && name != "lines") return argc;
  const CLI::App* verb = app_.get_subcommand(argv[1]);
  int own = 2;
  while (own < argc && argv[own][0] == '-' && std::string_view(argv[own]) != "--") {
    const CLI::Option* option = verb->get_option_no_throw(argv[own]);
    own = std::min(argc, own + (option != nullptr && option != verb->get_help_ptr() ? 2 : 1));
  }
  const bool has_marker = own < argc && std::string_view(argv[own]) == "--";
  (name == "run" ? run_ : counters_.run)
      .command.assign(argv + own + (has_marker ? 1 : 0), argv + argc);
  return own;
}

int CommandLine::dispatch(int argc, char** argv) {
  try {
    app_.parse(own_words(argc, argv), argv);
  } catch (const CLI::Success& request) {
    return app_.exit(request);
  } catch (const CLI::ParseError& error) {
    throw UsageError(error.what());
  }
  for (const CLI::App* verb : app_.get_subcommands()) return actions_.at(verb)();
  if (generate_.empty()) {
    std::cerr << app_.help();
    return exit_usage;
  }
  std::cout << (generate_ == "man" ? man_page(app_) : bash_completion(app_));
  return 0;
}

}  // namespace cutrace
