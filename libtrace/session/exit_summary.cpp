#include "session/exit_summary.hpp"

#include <pthread.h>

#include <csignal>
#include <cstdio>

#include "read/reader.hpp"
#include "session/environment.hpp"
#include "summary/summary.hpp"
#include "support/no_fork.hpp"
#include "support/own_stack.hpp"
#include "support/standard_error.hpp"
#include "support/tracer_scope.hpp"

namespace cutrace {
namespace {

// The C library's own, which outlives fclose.
FILE* const first_stdout = stdout;

// The program's objects are destroyed by now, so one of its threads may crash while the summary is
// made. Its output is written first. If no one reads that, SIGPIPE comes after the summary.
class OutputFirst {
 public:
  OutputFirst() {
    sigset_t broken_pipe;
    sigemptyset(&broken_pipe);
    sigaddset(&broken_pipe, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &broken_pipe, &previous_);
    if (first_stdout == nullptr || ftrylockfile(first_stdout) != 0) return;
    fflush_unlocked(first_stdout);
    funlockfile(first_stdout);
  }
  ~OutputFirst() { pthread_sigmask(SIG_SETMASK, &previous_, nullptr); }
  OutputFirst(const OutputFirst&) = delete;
  OutputFirst& operator=(const OutputFirst&) = delete;

 private:
  const NoCancellation no_cancellation_;
  sigset_t previous_{};
};

}  // namespace

void print_exit_summary(Recorder& process) {
  const std::string path = process.writer.checked_path();
  if (!environment().settings.summary || environment().settings.counters) return;
  const OutputFirst output_first;
  std::string text;
  on_own_stack([&] {
    const NoFork no_fork;
    if (process.writer.is_lost()) return;
    WriterSource source(process.writer);
    Capture capture = read_capture(source);
    const std::string start = environment().start_folder + '/';
    capture.path = path.starts_with(start) ? path.substr(start.size()) : path;
    text = summary_text(capture, {.unicode = environment().unicode});
  });
  process.writer.check_file();
  if (!process.writer.is_lost()) write_standard_error(text);
}

}  // namespace cutrace
