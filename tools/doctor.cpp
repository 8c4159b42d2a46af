#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <filesystem>
#include <iostream>
#include <thread>

#include "analysis/operations.hpp"
#include "calls/driver_queries.hpp"
#include "card/card_reader.hpp"
#include "collect/probing.hpp"
#include "cupti/locate.hpp"
#include "read/reader.hpp"
#include "sampler/abilities.hpp"
#include "settings/settings.hpp"
#include "support/dynamic_linker.hpp"
#include "support/seccomp.hpp"
#include "tools/common/inputs.hpp"
#include "tools/common/terminal.hpp"
#include "tools/driver_check.hpp"
#include "tools/launch.hpp"
#include "tools/torch_check.hpp"
#include "tools/verbs.hpp"

namespace cutrace {
namespace {

namespace fs = std::filesystem;

constexpr unsigned trial_seconds = 60;

class Checklist {
 public:
  void fine(const std::string& what, const std::string& text) const { print(what, text); }

  void problem(const std::string& what, const std::string& text, const std::string& fix) {
    print(what, text);
    print("  fix", fix);
    healthy_ = false;
  }

  // For the library's own messages, which read "cause; fix".
  void problem(const std::string& what, const std::string& message) {
    limit(what, message);
    healthy_ = false;
  }

  // The same for something that cutrace works without.
  void limit(const std::string& what, const std::string& message) const {
    const size_t split = std::min(message.rfind("; "), message.size());
    print(what, message.substr(0, split));
    print("  fix", message.substr(std::min(split + 2, message.size())));
  }

  int status() const { return healthy_ ? 0 : exit_failed; }

 private:
  static void print(const std::string& what, const std::string& text) {
    constexpr size_t label_width = 10;
    Lines lines = wrap(printable(text), output_style(), label_width);
    lines.front().replace(0, what.size(), what);
    std::cout << joined(lines) << std::flush;
  }

  bool healthy_ = true;
};

void check_output(Checklist& list, const std::string& setting) {
  const fs::path folder = fs::absolute(setting.empty() ? "." : setting).lexically_normal();
  std::error_code error;
  fs::path existing = folder;
  while (!fs::exists(existing, error) && existing.has_relative_path())
    existing = existing.parent_path();
  if (access((existing / ".").c_str(), W_OK | X_OK) == 0) return list.fine("output", folder);
  list.problem("output", "cannot write in " + existing.string() + ": " + std::strerror(errno),
               "set CUTRACE_OUTPUT to a folder that you can write in");
}

void check_sampler(const Checklist& list, const Settings& settings) {
  if (!settings.sample) return list.fine("sampler", "CUTRACE_SAMPLE is off");
  check_seccomp_filter();
  Abilities can;
  std::thread([&] { can = claim_abilities(); }).join();
  if (can.lacks.empty())
    list.fine("sampler", "sees each thread's state, and its C++ or Python line");
  for (const std::string& lack : can.lacks) list.limit("sampler", lack);
}

void check_stream_probe(const Checklist& list, const Settings& settings) {
  if (!settings.probe) return list.fine("probe", "CUTRACE_PROBE is off, so light has no budget");
  const std::string problem = probe_problem();
  if (!problem.empty()) list.limit("probe", "light has no budget: " + problem);
}

void check_card(const Checklist& list, const Settings& settings) {
  if (!settings.card) return list.fine("card", "CUTRACE_CARD is off");
  nvml::Library nvml;
  nvml::Card card = nullptr;
  if (!nvml.load()) {
    return list.limit("card",
                      "its state is not read, since NVML is missing or does not start; check that "
                      "nvidia-smi works, and give a container NVIDIA's utility capability");
  }
  if (!nvml.find_card(bus_id_of(0).c_str(), &card) ||
      std::isnan(CardReader(nvml, card, false).read().figures[card_sm_mhz])) {
    return list.limit("card",
                      "its state is not read, since NVML gives no clocks for GPU 0; check that "
                      "nvidia-smi -q shows them");
  }
  list.fine("card", "NVML gives its state");
}

void check_frameworks(const Checklist& list, const Settings& settings) {
  if (!settings.tensors) {
    list.fine("tensors", "CUTRACE_TENSORS is off");
  } else if (const std::optional<TorchCheck> torch = check_torch(); torch && torch->is_known) {
    list.fine("tensors", "are followed in the PyTorch at " + torch->folder);
  } else if (torch) {
    list.limit("tensors", "are not followed: the PyTorch at " + torch->folder +
                              " is of an unknown version; use PyTorch 2, or a newer cutrace");
  }
  const char* plugin = getenv("NCCL_PROFILER_PLUGIN");
  if (!settings.nccl) {
    list.fine("NCCL", "CUTRACE_NCCL is off");
  } else if (plugin != nullptr && !file_name(plugin).starts_with("libcutrace")) {
    list.limit("NCCL",
               "collectives are not recorded, since NCCL takes only one profiler plug-in; "
               "unset NCCL_PROFILER_PLUGIN");
  }
}

// Runs this command's probe under the library, and returns its wait status.
int run_probe(const std::string& folder) {
  const std::string self = fs::read_symlink("/proc/self/exe");
  const pid_t child = fork();
  if (child < 0) throw std::system_error(errno, std::generic_category(), "fork");
  if (child == 0) {
    alarm(trial_seconds);
    _exit(exec_traced({self, "doctor", "--probe"}, {{"CUTRACE_MODE", "full"},
                                                    {"CUTRACE_OUTPUT", folder},
                                                    {"CUTRACE_COUNTERS", "0"},
                                                    {"CUTRACE_KERNEL_LINES", "0"},
                                                    {"CUTRACE_SUMMARY", "0"},
                                                    {"CUTRACE_LOG", "off"}}));
  }
  int status = 0;
  waitpid(child, &status, 0);
  return status;
}

void judge_trial(Checklist& list, int status, const std::vector<std::string>& captures) {
  if (WIFSIGNALED(status)) {
    return list.problem(
        "mode", std::string("a trial in full mode ended with: ") + strsignal(WTERMSIG(status)),
        "set CUTRACE_CUPTI to another libcupti, or CUTRACE_MODE=light");
  }
  if (captures.empty()) {
    return list.problem("mode", "none: a trial left no capture",
                        "check that libcutrace.so loads, and that TMPDIR has free space");
  }
  const Capture capture = read_capture_file(captures.front());
  for (const Operation& operation : operations_of(capture)) {
    if (operation.figures.errors_by_name.empty()) continue;
    return list.problem("mode",
                        "unknown: in a trial, " + std::string(operation.name) + " returned " +
                            std::string(operation.figures.errors_by_name.begin()->first),
                        "check with nvidia-smi that the first GPU is not full or reserved");
  }
  if (capture.header.mode != Mode::full) {
    return list.problem("mode", "light only: " + std::string(capture.mode_reason));
  }
  if (works_of(capture, {WorkKind::memset}).empty()) {
    return list.problem("mode", "light only: CUPTI started, but gave no GPU records",
                        "set CUTRACE_CUPTI to the libcupti of the driver's CUDA version");
  }
  list.fine("mode",
            "full and light both work; a trial recorded calls and GPU work, with CUPTI version " +
                std::to_string(capture.header.cupti_version));
}

void try_full_mode(Checklist& list) {
  std::string folder = fs::temp_directory_path() / "cutrace-doctor-XXXXXX";
  if (mkdtemp(folder.data()) == nullptr) {
    return list.problem("mode", "unknown: cannot create " + folder + ": " + std::strerror(errno),
                        "set TMPDIR to a folder that you can write in");
  }
  const int status = run_probe(folder);
  try {
    judge_trial(list, status, Inputs({.paths = {folder}}).files());
  } catch (const CaptureError& error) {
    list.problem("mode", std::string("unknown: the trial's capture: ") + error.what(),
                 "make sure that the command and libcutrace.so are from one build");
  }
  fs::remove_all(folder);
}

}  // namespace

int doctor() {
  Checklist list;
  bool has_library = true;
  try {
    list.fine("library", find_library());
  } catch (const std::runtime_error& error) {
    list.problem("library", error.what());
    has_library = false;
  }
  const Settings settings = read_settings([](const char* name) { return getenv(name); });
  for (const std::string& complaint : settings.complaints) {
    list.problem("setting", complaint, "correct or unset it");
  }
  if (settings.mode != Mode::full) {
    list.fine("setting",
              settings.mode == Mode::off ? "CUTRACE_MODE is off" : "CUTRACE_MODE is light");
  }
  check_output(list, expand_output(settings.output, getenv).path);

  const DriverCheck driver = check_driver();
  if (driver.version == 0) {
    list.problem("driver", "none: " + driver.problem, driver.fix);
  } else {
    list.fine("driver", "for CUDA " + std::to_string(driver.version / 1000) + '.' +
                            std::to_string(driver.version % 1000 / 10));
    if (driver.gpus.empty()) list.problem("GPU", "none: " + driver.problem, driver.fix);
  }
  for (size_t i = 0; i < driver.gpus.size(); ++i)
    list.fine("GPU " + std::to_string(i), driver.gpus[i]);

  const CuptiLocation cupti = locate_cupti(
      settings.cupti, driver.version != 0 ? driver.version : 1000 * newest_cupti_major);
  if (cupti.path.empty()) {
    list.problem("CUPTI", cupti.problem);
  } else {
    list.fine("CUPTI", cupti.path);
  }

  if (driver.gpus.empty()) {
    list.fine(
        "mode",
        "light only: without a GPU, calls to a shared runtime are recorded with their errors");
  } else if (has_library) {
    try_full_mode(list);
  }
  check_sampler(list, settings);
  check_stream_probe(list, settings);
  if (!driver.gpus.empty()) check_card(list, settings);
  check_frameworks(list, settings);
  return list.status();
}

int doctor_probe() { return touch_gpu() == 0 ? 0 : exit_failed; }

}  // namespace cutrace
