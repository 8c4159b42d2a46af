#include "session/kept_lines.hpp"

#include <sys/stat.h>

#include <climits>
#include <cstdlib>

#include "analysis/line_requests.hpp"
#include "read/reader.hpp"
#include "session/environment.hpp"
#include "session/unseen_child.hpp"
#include "support/dynamic_linker.hpp"
#include "support/log.hpp"
#include "support/no_fork.hpp"
#include "support/own_stack.hpp"
#include "support/seccomp.hpp"

namespace cutrace {
namespace {

// Beside the library in a build folder, or where it is installed. A library that was copied to a
// shared folder must not run what someone else has put there.
std::string own_command() {
  std::string loaded = own_module().path;
  if (!loaded.starts_with('/')) loaded.insert(0, environment().start_folder + '/');
  char path[PATH_MAX];
  struct stat library {};
  if (realpath(loaded.c_str(), path) == nullptr || stat(path, &library) != 0) return {};
  const std::string folder(path, file_name(path).data() - path);
  for (std::string command : {folder + "cutrace", folder + CUTRACE_LIB_TO_BIN "/cutrace"}) {
    struct stat file {};
    if (stat(command.c_str(), &file) == 0 && S_ISREG(file.st_mode) &&
        (file.st_uid == library.st_uid || file.st_uid == 0)) {
      return command;
    }
  }
  return {};
}

// The command may need the search path for its own libraries. It gets no other variable, so it is
// not traced, and loads no other tool.
std::vector<std::string> command_variables() {
  const char* folders = secure_getenv("LD_LIBRARY_PATH");
  if (folders == nullptr) return {};
  return {std::string("LD_LIBRARY_PATH=") + folders};
}

void append_lines(const std::vector<LineAnswer>& answers, uint64_t cost, CaptureWriter& writer) {
  std::vector<FoundFrame> waiting;
  bool has_room = true;
  const auto append_block = [&] {
    const auto fill = [&](LinesBlock& block) {
      block.count = waiting.size();
      std::ranges::copy(waiting, block.frames);
    };
    const bool is_kept =
        waiting.empty() || writer.append<LinesBlock>(Need::detail, fill) != nullptr;
    waiting.clear();
    return is_kept;
  };
  // Strings get less room than their block, so the last of them are never left without one.
  const auto intern = [&](std::string_view text) {
    const Ref ref = has_room ? writer.intern_if_room(text, Need::optional) : 0;
    has_room = has_room && (ref != 0 || text.empty());
    return ref;
  };
  for (const auto& [address, frames] : answers) {
    std::vector<FoundFrame> found;
    for (const KeptFrame& frame : frames) {
      has_room = has_room && (cost += frame.cost()) <= LinesBlock::name_budget;
      found.push_back(
          {address, intern(frame.function), intern(frame.file), frame.line, intern(frame.op)});
    }
    if (!has_room) break;
    if (waiting.size() + found.size() > LinesBlock::size && !append_block()) return;
    waiting.insert(waiting.end(), found.begin(), found.end());
  }
  append_block();
}

}  // namespace

void keep_lines(const CaptureWriter& asking, CaptureWriter& keeping) {
  ChildOrder order{.limit_ns = environment().settings.lines_time_ns,
                   .max_output_bytes = LinesBlock::name_budget};
  if (order.limit_ns == 0 || !asking.is_own_file() || asking.is_lost()) return;
  on_own_stack([&] {
    check_seccomp_filter();
    if (unusual_calls_are_forbidden()) return;
    uint64_t cost = 0;
    {
      const NoFork no_fork;
      order.words = {own_command(), look_up_flag};
      if (order.words.front().empty()) return;
      WriterSource source(asking);
      const Capture capture = read_capture(source);
      order.input = line_request(capture);
      order.variables = command_variables();
      cost = capture.sites.lines_cost;
    }
    const UnusualCalls allowed;
    if (!allowed || order.input.empty()) return;
    const ChildOutput output = run_unseen_child(order);
    append_lines(read_line_answers(output.bytes), cost, keeping);
    if (output.is_late) {
      log(LogLevel::info, "not all source lines were found in time; raise CUTRACE_LINES_TIME");
    }
  });
}

}  // namespace cutrace
