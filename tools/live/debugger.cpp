#include "tools/live/debugger.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <deque>
#include <fstream>
#include <optional>
#include <sstream>
#include <vector>

#include "support/clock.hpp"
#include "text/text.hpp"
#include "tools/common/embedded.hpp"
#include "tools/launch.hpp"
#include "tools/live/processes.hpp"

namespace cutrace {
namespace {

constexpr uint64_t safe_point_patience_ns = 3'000'000'000;
constexpr int no_such_program = 127;

// Every byte is an escape, so that no path can be read as a command.
std::string c_string(std::string_view text) {
  std::string literal = "\"";
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    literal += '\\';
    for (const int shift : {6, 3, 0}) literal += static_cast<char>('0' + (byte >> shift & 7));
  }
  return literal + '"';
}

// A file with no name, which a child inherits.
class Scratch {
 public:
  explicit Scratch(std::string_view text = {}) : descriptor_(memfd_create("cutrace", 0)) {
    if (descriptor_ < 0 || write(descriptor_, text.data(), text.size()) < 0) {
      throw std::runtime_error("cannot make a file in memory for the debugger");
    }
  }
  ~Scratch() { close(descriptor_); }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  int descriptor() const { return descriptor_; }
  std::string path() const { return "/proc/self/fd/" + std::to_string(descriptor_); }

  std::string text() const {
    std::string text(static_cast<size_t>(std::max<off_t>(lseek(descriptor_, 0, SEEK_CUR), 0)),
                     '\0');
    text.resize(
        static_cast<size_t>(std::max<ssize_t>(pread(descriptor_, text.data(), text.size(), 0), 0)));
    return text;
  }

 private:
  int descriptor_;
};

// The commands for one process, and copies of the files that they name. A path would do only
// where the debugger sees the same files as the process.
class GdbScript {
 public:
  GdbScript(int pid, const std::string& library, uint64_t token, const AttachRequest& request,
            bool forced) {
    std::string text(embedded("inject.gdb"));
    const auto fill = [&](std::string_view name, const std::string& value) {
      text.replace(text.find(name), name.size(), value);
    };
    fill("@PID@", std::to_string(pid));
    fill("@SYMBOLS@", symbol_commands(pid));
    fill("@LIBRARY@", c_string(library));
    fill("@ARGUMENTS@", std::to_string(token) + ", " + std::to_string(request.duration_ns) + ", " +
                            std::to_string(request.max_size) + ", " + c_string(request.folder) +
                            ", " + c_string(request.cupti) + (forced ? ", 1" : ", 0"));
    files_.emplace_back(text);
  }

  std::string path() const { return files_.back().path(); }

 private:
  std::string symbol_commands(int pid) {
    std::string commands;
    for (const auto& [path, base] : read_maps(pid).c_library) {
      std::ostringstream bytes;
      if (!(bytes << std::ifstream(path, std::ios::binary).rdbuf())) {
        throw std::runtime_error(
            "cannot read the C library of process " + std::to_string(pid) +
            ", which may have been upgraded since it started; run this as root");
      }
      commands +=
          (files_.empty() ? "symbol-file -o " : "add-symbol-file -o ") + std::to_string(base);
      commands += " " + files_.emplace_back(bytes.str()).path() + "\n";
    }
    if (!commands.empty()) return commands;
    throw std::runtime_error("process " + std::to_string(pid) +
                             " does not use glibc, which libcutrace.so needs");
  }

  std::deque<Scratch> files_;
};

// A debugger that died would leave its breakpoints behind, and the next one hit would kill the
// process. So it runs in a session of its own, out of reach of whatever ends the command, under a
// parent that sees to its one time limit.
[[noreturn]] void supervise(const std::string& debugger, int pid, const GdbScript& script,
                            const Scratch& output) {
  setsid();
  dup2(open("/dev/null", O_RDONLY), STDIN_FILENO);
  dup2(output.descriptor(), STDOUT_FILENO);
  dup2(output.descriptor(), STDERR_FILENO);
  const pid_t child = fork();
  if (child == 0) {
    unsetenv("DEBUGINFOD_URLS");
    unsetenv("LD_PRELOAD");
    execlp(debugger.c_str(), debugger.c_str(), "-nx", "-batch", "-readnever", "-iex",
           "set auto-load off", "-x", script.path().c_str(), nullptr);
    _exit(no_such_program);
  }
  int status = 0;
  for (uint64_t waited_ns = 0; child > 0 && waitpid(child, &status, WNOHANG) == 0; usleep(10'000)) {
    const std::string said = output.text();
    if (said.find("cutrace:waiting") == said.npos || said.find("cutrace:stopped") != said.npos)
      continue;
    waited_ns += 10'000'000;
    // It is ignored by default, so one that comes too late does no harm.
    if (waited_ns % safe_point_patience_ns == 0) kill(pid, SIGURG);
  }
  _exit(WIFEXITED(status) ? WEXITSTATUS(status) : 1);
}

struct Session {
  bool started = false;
  std::string output;

  // The rest of the line that begins so.
  std::optional<std::string> said(const std::string& word) const {
    const size_t at = output.find("cutrace:" + word);
    if (at == output.npos) return std::nullopt;
    const size_t from = at + word.size() + std::string_view("cutrace:").size();
    return output.substr(from, output.find('\n', from) - from);
  }

  // Its last lines but those about detaching.
  std::string complaint() const {
    std::string text = output.substr(0, output.rfind("[Inferior"));
    if (const size_t at = text.rfind("command file:\n"); at != text.npos)
      text.erase(0, text.find('\n', at));
    std::replace(text.begin(), text.end(), '\n', ' ');
    const std::string_view end = trimmed(text);
    return std::string(end.substr(end.size() - std::min<size_t>(end.size(), 200)));
  }
};

Session debug(const std::string& debugger, int pid, const GdbScript& script) {
  const Scratch output;
  const pid_t supervisor = fork();
  if (supervisor == 0) supervise(debugger, pid, script, output);
  int status = 0;
  while (waitpid(supervisor, &status, 0) < 0 && errno == EINTR) {
  }
  return {supervisor > 0 && WEXITSTATUS(status) != no_such_program, output.text()};
}

// Some debuggers cannot restore a newer processor's registers after a call, and ruin the process.
// So each first does the whole thing to a process of ours. Returns what went wrong, or "".
std::string rehearse(const std::string& debugger, const std::string& library) {
  const pid_t stand_in = fork();
  if (stand_in < 0) return "cannot start a process";
  if (stand_in == 0) {
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (;;) poll(nullptr, 0, 5);
  }
  const Session session = debug(debugger, stand_in, GdbScript(stand_in, library, 1, {}, false));
  usleep(20'000);
  const bool survived = waitpid(stand_in, nullptr, WNOHANG) == 0;
  if (survived && kill(stand_in, SIGKILL) == 0) waitpid(stand_in, nullptr, 0);
  if (!session.started) return "not found";
  return survived && session.said("answer") ? "" : "failed a trial: " + session.complaint();
}

std::string working_debugger(const std::string& chosen, const std::string& library) {
  std::vector<std::string> debuggers{"gdb", "cuda-gdb", "/usr/local/cuda/bin/cuda-gdb"};
  if (!chosen.empty()) debuggers = {chosen};
  std::string problems;
  for (const std::string& debugger : debuggers) {
    const std::string problem = rehearse(debugger, library);
    if (problem.empty()) return debugger;
    problems.append(problems.empty() ? "" : "; ").append(debugger).append(": ").append(problem);
  }
  throw std::runtime_error(
      "a process that was started without cutrace needs a debugger that may attach (" + problems +
      "). Install gdb 14 or later, name one with --debugger, or in a container allow SYS_PTRACE");
}

// What keeps a debugger out, as far as it can be seen beforehand.
void check_may_debug(int pid) {
  const std::string name = "process " + std::to_string(pid);
  if (const std::string other = status_of(pid, "TracerPid"); !other.empty() && other != "0") {
    throw std::runtime_error(name + " is being debugged by process " + other + "; end that first");
  }
  if (status_of(pid, "State") == "T") {
    throw std::runtime_error(name + " is stopped; let it go on with kill -CONT first");
  }
}

std::string ptrace_advice() {
  int scope = 0;
  std::ifstream("/proc/sys/kernel/yama/ptrace_scope") >> scope;
  return (scope > 0 ? "kernel.yama.ptrace_scope is " + std::to_string(scope) + "; " : "") +
         "run this as root, or start the process with cutrace run --mode light, which needs no "
         "debugger";
}

}  // namespace

Injection inject(int pid, const std::string& library, uint64_t token, const AttachRequest& request,
                 bool forced, const std::string& debugger) {
  check_may_debug(pid);
  const std::string name = "process " + std::to_string(pid);
  const std::string working = working_debugger(debugger, find_library());
  const GdbScript script(pid, library, token, request, forced);
  const uint64_t begin_ns = read_clock_ns(CLOCK_MONOTONIC);
  const Session session = debug(working, pid, script);
  if (const auto answer = session.said("answer")) {
    return {static_cast<AttachAnswer>(std::stoi(*answer)),
            read_clock_ns(CLOCK_MONOTONIC) - begin_ns};
  }
  if (const auto why = session.said("unloadable")) {
    throw std::runtime_error(name + " could not load the library:" + *why +
                             "; install cutrace where that process can read it");
  }
  if (session.said("unsafe")) {
    throw std::runtime_error("no thread of " + name +
                             " paused where the library could be loaded in 3 s, so it was " +
                             "left alone; try again while it is at work");
  }
  const bool was_refused = session.output.find("ptrace: ") != std::string::npos;
  throw std::runtime_error(working + " could not attach to " + name + " (" + session.complaint() +
                           (was_refused ? "); " + ptrace_advice() : ")"));
}

}  // namespace cutrace
