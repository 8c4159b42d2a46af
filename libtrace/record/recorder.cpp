#include "record/recorder.hpp"

#include <unistd.h>

namespace cutrace {
namespace {

// The names come from the program and the machine, so keep only what is safe in a file name.
std::string name_part(std::string_view text) {
  std::string part(text.substr(0, 64));
  for (char& c : part) {
    const bool plain = (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9');
    const bool inner = &c != part.data() && (c == '-' || c == '.' || c == '+');
    if (!plain && !inner) c = '_';
  }
  return part.empty() ? "unknown" : part;
}

}  // namespace

std::string RecorderOptions::file_stem() const {
  return name_part(program) + '.' + name_part(host) + '.' + std::to_string(getpid());
}

Recorder::Recorder(const RecorderOptions& options)
    : pid(static_cast<uint32_t>(getpid())),
      begins_late(options.begins_late),
      writer(options.folder, options.file_stem(), options.capacity),
      ring(writer),
      call_names(writer),
      works(writer),
      shapes(writer, works),
      stacks(writer),
      devices(writer, begins_late),
      account(writer),
      totals(account, call_names),
      window(account, options.window),
      ledger(account),
      coverage(*this),
      probe(ring, account),
      threads(*this) {
  FileHeader& file = writer.header();
  file.pid = pid;
  if (begins_late) writer.set_flag(flag_attached);
  file.parent_pid = static_cast<uint32_t>(getppid());
  file.mode = options.mode;
  file.job = options.job;
  file.job.id = writer.intern(options.job_id);
  file.program = writer.intern(options.program);
  file.command = writer.intern(options.command);
  file.host = writer.intern(options.host);
}

}  // namespace cutrace
