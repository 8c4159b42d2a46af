#include "read/reader.hpp"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <csignal>
#include <cstring>

#include "format/command_line.hpp"
#include "read/block_walk.hpp"
#include "support/clock.hpp"

namespace cutrace {
namespace {

bool is_from_this_host(const Capture& capture) {
  char host[HOST_NAME_MAX + 1] = {};
  return gethostname(host, HOST_NAME_MAX) == 0 && capture.host == host;
}

// Where the file system has no locks, the best evidence left is a process with that pid here.
bool pid_is_alive_here(const Capture& capture) {
  const auto pid = static_cast<pid_t>(capture.header.pid);
  return is_from_this_host(capture) && pid > 0 && (kill(pid, 0) == 0 || errno == EPERM);
}

// Another host's monotonic clock can be reached only through the wall clock.
uint64_t now_on_clock_of(const Capture& capture) {
  if (is_from_this_host(capture)) return read_clock_ns(CLOCK_MONOTONIC);
  const uint64_t wall_ns = read_clock_ns(CLOCK_REALTIME);
  return capture.header.start_ns + wall_ns - std::min(wall_ns, capture.header.start_unix_ns);
}

}  // namespace

Capture read_capture(Source& source) {
  // Asked first: a writer that exits after this has set its flag by the time the header is read.
  const bool locked = source.is_locked();
  Capture capture;
  capture.strings = std::make_unique<std::map<Ref, std::string>>();
  capture.header = read_header(source);
  const FileHeader& header = capture.header;

  Builder builder(capture);
  const auto version = version_of(header);
  const std::string stop = walk_blocks(source, header, *version, [&](const FoundBlock& block) {
    if (block.is_table && block.header.account <= whole_run && builder.admits_block()) {
      version->add_block(block.ref, block.header.type, block.bytes, builder);
    }
  });
  version->finish_blocks(builder);
  builder.finish();
  if (capture.has_flag(flag_file_short)) {
    capture.problems.emplace_back(
        "the file could not grow while the program ran, so some figures are missing");
  } else if (!stop.empty()) {
    capture.problems.push_back(stop);
  }
  if (builder.rejected() > 0) {
    capture.problems.push_back(std::to_string(builder.rejected()) +
                               " entries were corrupt or past the reader's limits, and left out");
  }

  Builder names(capture);
  capture.program = names.text(header.program, "(unknown program)");
  capture.command = command_as_text(names.text(header.command, capture.program));
  capture.command_words = words_of_command(capture.text(header.command, max_command_bytes));
  capture.host = names.text(header.host);
  capture.mode_reason = names.text(header.mode_reason);
  capture.last_ns = std::max({capture.last_call_ns, header.end_ns, header.start_ns});
  if (capture.has_flag(flag_attached) && capture.has_flag(flag_exited)) {
    // An attach ends in the middle of whatever the threads are doing. Only a long call is news.
    constexpr uint64_t long_call_ns = 100'000'000;
    std::erase_if(capture.open_calls, [&](const OpenCall& open) {
      return capture.last_ns - open.start_ns < long_call_ns;
    });
  }
  if ((header.flags & flag_exited) == 0) {
    const bool alive = (header.flags & flag_locked) != 0 ? locked : pid_is_alive_here(capture);
    capture.state = alive ? ProcessState::running : ProcessState::cut_short;
    if (alive) capture.read_ns = std::max(capture.last_ns, now_on_clock_of(capture));
  }
  return capture;
}

Capture read_capture_file(const std::string& path) {
  FileSource source(path);
  Capture capture = read_capture(source);
  capture.path = path;
  return capture;
}

}  // namespace cutrace
