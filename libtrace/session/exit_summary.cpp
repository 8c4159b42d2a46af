#include "session/exit_summary.hpp"

#include <pthread.h>

#include <csignal>
#include <cstdio>

#include "read/reader.hpp"
#include "read/timeline_reader.hpp"
#include "session/environment.hpp"
#include "summary/summary.hpp"
#include "support/clock.hpp"
#include "support/no_fork.hpp"
#include "support/own_stack.hpp"
#include "support/standard_error.hpp"
#include "support/tracer_scope.hpp"

namespace cutrace {
namespace {

// The C library's own, which outlives fclose.
FILE* const first_stdout = stdout;

// The program's objects are destroyed by now, so one of its threads may crash while the summary is
// remade. Its output is written first. If no one reads that, SIGPIPE comes after the summary.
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

bool is_summary_wanted() {
  return environment().settings.summary && !environment().settings.counters;
}

// A destructor calls CUDA itself, or has a thread do so and joins it. A thread that runs on would
// outdate every draft, so its calls count only if they have freed what might be called a leak.
bool is_current(const SummaryDraft& draft, Recorder& process) {
  const FileHeader& header = process.writer.header();
  for (size_t kind = 0; kind < memory_kinds; ++kind) {
    if (load(header.memory[kind].live) < draft.live[kind]) return false;
  }
  return process.threads.last_return_here_or_on_ended_thread_ns() < draft.begun_ns;
}

}  // namespace

SummaryDraft draft_exit_summary(Recorder& process, uint64_t end_ns) {
  SummaryDraft draft{.text = {}, .path = process.writer.checked_path(), .begun_ns = now_ns()};
  if (!is_summary_wanted()) return draft;
  on_own_stack([&] {
    const NoFork no_fork;
    if (process.writer.is_lost()) return;
    WriterSource source(process.writer);
    Capture capture = read_capture(source);
    // The file must not say so yet, since a destructor may crash.
    capture.state = ProcessState::exited;
    capture.header.flags |= flag_exited;
    capture.header.end_ns = capture.last_ns = std::max(capture.last_ns, end_ns);
    capture.read_ns = 0;
    const std::string start = environment().start_folder + '/';
    capture.path = draft.path.substr(draft.path.starts_with(start) ? start.size() : 0);
    for (size_t kind = 0; kind < memory_kinds; ++kind) {
      draft.live[kind] = capture.header.memory[kind].live;
    }
    const Style style{.unicode = environment().unicode};
    try {
      const Timeline timeline = read_timeline_end(source, capture);
      draft.text = summary_text(capture, &timeline, style);
    } catch (const std::bad_alloc&) {
      // The totals alone need next to no memory.
      draft.text = summary_text(capture, nullptr, style);
    }
  });
  return draft;
}

void print_exit_summary(Recorder& process, const SummaryDraft* draft) {
  const std::string path = process.writer.checked_path();
  if (!is_summary_wanted()) return;
  const OutputFirst output_first;
  const std::string text =
      draft != nullptr && draft->path == path && is_current(*draft, process)
          ? draft->text
          : draft_exit_summary(process, load(process.writer.header().end_ns)).text;
  process.writer.check_file();
  if (!process.writer.is_lost()) write_standard_error(text);
}

}  // namespace cutrace
