#include "session/exit_summary.hpp"

#include "read/reader.hpp"
#include "session/environment.hpp"
#include "session/kept_lines.hpp"
#include "summary/summary.hpp"
#include "support/no_fork.hpp"
#include "support/own_stack.hpp"
#include "support/standard_error.hpp"

namespace cutrace {

void print_exit_summary(Recorder& process) {
  const std::string path = process.writer.checked_path();
  keep_lines(process.writer, process.writer);
  if (!environment().settings.summary || environment().settings.counters) return;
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
