// Asks a process to record in `full` for a while, waits, and reports on it. The process itself
// stops recording, so nothing here needs to run to its end.
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <filesystem>
#include <random>

#include "read/reader.hpp"
#include "settings/settings.hpp"
#include "support/clock.hpp"
#include "tools/common/inputs.hpp"
#include "tools/common/output.hpp"
#include "tools/common/terminal.hpp"
#include "tools/launch.hpp"
#include "tools/live/debugger.hpp"
#include "tools/live/processes.hpp"
#include "tools/report/report_text.hpp"

namespace cutrace {
namespace {

constexpr uint64_t second_ns = 1'000'000'000;

volatile std::sig_atomic_t interrupted = 0;

// The first page of a capture, mapped, so that each word is written in one step.
class ControlPage {
 public:
  explicit ControlPage(const std::string& path) {
    const int descriptor = open(path.c_str(), O_RDWR | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    const bool is_whole = descriptor >= 0 && lseek(descriptor, 0, SEEK_END) >= off_t{header_bytes};
    if (is_whole)
      page_ = mmap(nullptr, header_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    error_ = errno;
    if (descriptor >= 0) close(descriptor);
  }
  ~ControlPage() {
    if (is_open()) munmap(page_, header_bytes);
  }
  ControlPage(const ControlPage&) = delete;
  ControlPage& operator=(const ControlPage&) = delete;

  bool is_open() const { return page_ != MAP_FAILED; }
  std::string error() const { return std::strerror(error_); }
  FileHeader& header() const { return *static_cast<FileHeader*>(page_); }
  Control& control() const { return header().control; }
  AttachRequest& request() const {
    return *reinterpret_cast<AttachRequest*>(static_cast<char*>(page_) + attach_request_offset);
  }

 private:
  void* page_ = MAP_FAILED;
  int error_ = 0;
};

template <typename Condition>
bool wait_for(uint64_t patience_ns, Condition holds) {
  const uint64_t until_ns = read_clock_ns(CLOCK_MONOTONIC) + patience_ns;
  for (; !holds(); usleep(5000)) {
    if (read_clock_ns(CLOCK_MONOTONIC) > until_ns) return false;
  }
  return true;
}

class Attachment {
 public:
  explicit Attachment(const AttachOptions& options)
      : options_(options), name_("process " + std::to_string(options.pid)) {
    request_.duration_ns = parse_time(options.duration).value_or(0);
    request_.max_size = parse_size(options.max_size).value_or(0);
    if (request_.duration_ns < 10'000'000 || request_.duration_ns > 24 * 3600 * second_ns) {
      throw UsageError("--for must be from 10ms to 24h");
    }
    const bool is_path = options.cupti.find('/') != std::string::npos;
    fill(request_.cupti,
         is_path ? std::filesystem::absolute(options.cupti).string() : options.cupti);
    fill(request_.folder, std::filesystem::absolute(
                              options.folder.empty() ? default_capture_folder() : options.folder)
                              .lexically_normal());
  }

  int run() {
    const ProcessMaps maps = read_maps(options_.pid);
    if (!maps.capture.empty() && read_capture_file(maps.capture).header.mode == Mode::full) {
      say(name_ + " is traced in full already, so this is its whole run so far");
      return print_report(maps.capture);
    }
    if (!maps.has_driver) throw std::runtime_error(name_ + " has not started CUDA");
    list_folder();
    // The first signal stops recording early, and the second ends the command.
    struct sigaction action {};
    action.sa_handler = [](int) { interrupted = 1; };
    action.sa_flags = static_cast<int>(SA_RESETHAND);
    for (const int signal : {SIGINT, SIGTERM}) sigaction(signal, &action, nullptr);
    std::signal(SIGBUS, [](int) {
      constexpr std::string_view message = "cutrace: a capture was emptied while attach used it\n";
      [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, message.data(), message.size());
      _exit(exit_failed);
    });

    check(maps.capture.empty() ? ask_through_debugger(maps) : ask_through(maps.capture));
    const std::string file = find_file();
    follow(file);
    const int status = print_report(file);
    if (!maps.capture.empty() && options_.format == "text") print_whole_ledger(maps.capture);
    return status;
  }

 private:
  template <size_t Size>
  static void fill(char (&field)[Size], const std::string& path) {
    if (path.size() >= Size)
      throw UsageError("a path is longer than " + counted(Size - 1, "", "bytes"));
    path.copy(field, Size);
  }

  static uint64_t new_token() { return std::random_device()() | uint64_t{1} << 32; }

  bool is_gone() const {
    const std::string state = status_of(options_.pid, "State");
    return state.empty() || state == "Z";
  }

  void list_folder() {
    std::error_code error;
    std::filesystem::create_directories(request_.folder, error);
    for (const auto& entry : std::filesystem::directory_iterator(request_.folder, error)) {
      earlier_files_.insert(entry.path());
    }
    if (error)
      throw std::runtime_error("cannot use " + std::string(request_.folder) + ": " +
                               error.message());
  }

  AttachAnswer ask_through_debugger(const ProcessMaps& maps) {
    token_ = new_token();
    const auto [answer, held_ns] =
        inject(options_.pid, maps.library.empty() ? find_library() : maps.library, token_, request_,
               options_.force, options_.debugger);
    say("a debugger paused " + name_ + " for at most " + format_duration(held_ns, output_style()));
    return answer;
  }

  // The process looks at each CUDA call. That very call may be what ends an earlier attach, so
  // "busy" is asked again.
  AttachAnswer ask_through(const std::string& capture) {
    const ControlPage page(capture);
    if (!page.is_open()) {
      throw std::runtime_error("cannot write " + capture + ": " + page.error() +
                               "; run this as its owner");
    }
    if (read_capture_file(capture).header.control.stamp == 0) {
      throw std::runtime_error(name_ + " runs an older libcutrace.so; restart it with this one");
    }
    Control& control = page.control();
    for (int tries = 0;; ++tries) {
      page.request() = request_;
      store(control.forced, options_.force ? 1 : 0);
      publish(control.request, token_ = new_token());
      const auto is_answered = [&] { return load(control.answered) == token_; };
      wait_for(std::max(request_.duration_ns, 2 * second_ns), [&] {
        return is_answered() || load(control.request) != token_ || interrupted != 0 || is_gone();
      });
      if (!is_answered()) return give_up(control, capture);
      if (load(control.answer) != AttachAnswer::busy || tries == 5) return load(control.answer);
      usleep(100'000);
    }
  }

  AttachAnswer give_up(Control& control, const std::string& capture) const {
    uint64_t mine = token_;
    if (!std::atomic_ref(control.request).compare_exchange_strong(mine, load(control.answered))) {
      return AttachAnswer::busy;
    }
    if (is_gone()) throw std::runtime_error(name_ + " has ended");
    throw std::runtime_error(name_ + " began no CUDA call meanwhile, so it is idle or stuck; see " +
                             "which with: cutrace report " + shell_word(capture));
  }

  void check(AttachAnswer answer) const {
    if (answer == AttachAnswer::accepted) return;
    throw std::runtime_error(
        name_ +
        (answer == AttachAnswer::busy ? " is being recorded by another attach, or CUPTI has not "
                                        "yet ended after the last; try again later"
         : answer == AttachAnswer::cupti_taken
             ? " uses CUPTI itself, or was forked after CUDA had started; it stays in light"
         : answer == AttachAnswer::capture_lost
             ? " records nothing any more, since its capture was emptied or overwritten; restart it"
         : answer == AttachAnswer::bad_folder
             ? " cannot write in " + std::string(request_.folder) + "; choose a folder with -o"
             : " could not start a thread; raise its limits on threads and memory"));
  }

  std::string find_file() const {
    std::string found;
    wait_for(10 * second_ns, [&] {
      std::error_code error;
      for (const auto& entry : std::filesystem::directory_iterator(request_.folder, error)) {
        if (entry.path().extension() != ".cutrace" || earlier_files_.contains(entry.path()))
          continue;
        const ControlPage page(entry.path());
        if (page.is_open() && load(page.control().token) == token_) found = entry.path();
      }
      return !found.empty() || is_gone();
    });
    if (!found.empty()) return found;
    throw std::runtime_error(name_ + " made no capture in " + request_.folder +
                             "; choose a local folder with free space that it sees too, with -o");
  }

  void follow(const std::string& file) const {
    const ControlPage page(file);
    if (!page.is_open()) throw std::runtime_error("cannot open " + file + ": " + page.error());
    const auto state = [&] { return load(page.control().state); };
    Progress progress;
    progress.show("recording " + name_ + " (Ctrl-C stops early)");
    const bool closed = wait_for(request_.duration_ns + 60 * second_ns, [&] {
      if (interrupted != 0) publish(page.control().close_now, 1);
      return state() == AttachState::failed || state() >= AttachState::closed || is_gone();
    });
    const auto reason = [&] { return std::string(read_capture_file(file).mode_reason); };
    if (state() == AttachState::failed) {
      const std::string why = reason();
      unlink(file.c_str());
      throw std::runtime_error(
          name_ + " cannot be traced in full: " + why +
          (why.find("CUTRACE_CUPTI") != why.npos ? " (here, with --cupti)" : ""));
    }
    wait_for(closed ? 2 * second_ns : 0,
             [&] { return state() >= AttachState::released || is_gone(); });
    if (load(page.control().stop) == AttachStop::graphs) refuse_graphs(file, page.header());
    if (load(page.control().stop) == AttachStop::cupti)
      warn("recording stopped early: " + reason());
    if (load(page.control().stop) == AttachStop::capture_lost) {
      warn("recording stopped early: the capture of " + name_ + " was emptied or overwritten");
    }
    if (state() == AttachState::cupti_stays) {
      warn("launches stay slower: ending CUPTI under its graphs could crash " + name_);
    }
    say((state() >= AttachState::released ? name_ + " is released"
         : is_gone()                      ? name_ + " has ended"
         : closed
             ? "recording has stopped; CUPTI ends at the next CUDA call that finds the GPU idle"
             : "recording stops when " + name_ + " runs again") +
        "; the capture is " + shell_word(file));
  }

  [[noreturn]] void refuse_graphs(const std::string& file, const FileHeader& header) const {
    const bool is_old = header.cupti_version < first_cupti_safe_under_graphs;
    const bool has_calls = !read_capture_file(file).calls.empty();
    if (!has_calls) unlink(file.c_str());
    throw std::runtime_error(
        name_ +
        " uses CUDA graphs, and tracing them could crash it or slow it until it exits, since " +
        (is_old ? "its CUPTI is older than 12.6" : "cutrace cannot pause its threads") +
        ". So recording was stopped, with no harm done. Restart it with cutrace run" +
        (is_old ? "" : " --mode light and attach again") + ", or add --force to take the risk" +
        (has_calls ? ". What came before the first graph is in " + shell_word(file) : ""));
  }

  int print_report(const std::string& capture) const {
    ReportOptions options;
    options.input.paths = {capture};
    options.format = options_.format;
    return report(options);
  }

  static void print_whole_ledger(const std::string& capture) {
    Output output("");
    output << "\n"
           << joined(memory_table(read_capture_file(capture).header.memory, "whole run",
                                  output_style()));
    output.commit();
  }

  const AttachOptions& options_;
  std::string name_;
  AttachRequest request_{};
  uint64_t token_ = 0;
  std::set<std::filesystem::path> earlier_files_;
};

}  // namespace

int attach(const AttachOptions& options) { return Attachment(options).run(); }

}  // namespace cutrace
