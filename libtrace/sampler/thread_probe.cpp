#include "sampler/thread_probe.hpp"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <ctime>
#include <string>

#include "format/budget_layout.hpp"

namespace cutrace {
namespace {

// A thread that has slept this long is asked about only now and then. Its clock shows at once when
// it runs, but not when it is woken and gets no core.
constexpr uint32_t reads_until_dormant = 16, dormant_read_every = 4;

// The numbers of a line, in decimal or with 0x. A negative one reads as 0.
struct Numbers {
  explicit Numbers(std::string_view line) {
    while (!line.empty() && count < values.size()) {
      const std::string_view word = line.substr(0, line.find(' '));
      const bool is_hex = word.starts_with("0x");
      std::from_chars(word.data() + (is_hex ? 2 : 0), word.data() + word.size(), values[count++],
                      is_hex ? 16 : 10);
      line.remove_prefix(std::min(word.size() + 1, line.size()));
    }
  }

  std::array<uint64_t, 9> values{};
  size_t count = 0;
};

bool listens(uint32_t tid, uint64_t call, uint64_t descriptor) {
  constexpr uint64_t listening_calls[] = {
#ifdef SYS_poll
      SYS_poll,    SYS_select,   SYS_epoll_wait,
#endif
      SYS_ppoll,   SYS_pselect6, SYS_epoll_pwait, SYS_accept,
      SYS_accept4, SYS_recvfrom, SYS_recvmsg,     SYS_recvmmsg};
  if (call != SYS_read) return std::ranges::count(listening_calls, call) > 0;
  const std::string path =
      "/proc/self/task/" + std::to_string(tid) + "/fd/" + std::to_string(descriptor);
  char target[8] = {};
  return descriptor == STDIN_FILENO || (readlink(path.c_str(), target, sizeof target - 1) > 0 &&
                                        std::string_view(target) == "socket:");
}

uint32_t blocking_call(uint64_t number) {
  constexpr std::pair<uint64_t, std::string_view> names[] = {
#ifdef SYS_poll
      {SYS_poll, "poll"},        {SYS_select, "poll"},     {SYS_epoll_wait, "poll"},
#endif
      {SYS_ppoll, "poll"},       {SYS_pselect6, "poll"},   {SYS_epoll_pwait, "poll"},
      {SYS_read, "read"},        {SYS_pread64, "read"},    {SYS_readv, "read"},
      {SYS_write, "write"},      {SYS_pwrite64, "write"},  {SYS_writev, "write"},
      {SYS_openat, "open"},      {SYS_fsync, "fsync"},     {SYS_flock, "flock"},
      {SYS_recvfrom, "receive"}, {SYS_recvmsg, "receive"}, {SYS_sendto, "send"},
      {SYS_sendmsg, "send"},     {SYS_accept, "accept"},   {SYS_accept4, "accept"},
      {SYS_connect, "connect"},  {SYS_nanosleep, "sleep"}, {SYS_clock_nanosleep, "sleep"},
      {SYS_wait4, "wait"},       {SYS_waitid, "wait"},     {SYS_futex, "futex"}};
  for (const auto& [known, name] : names) {
    if (known != number) continue;
    return static_cast<uint32_t>(std::ranges::find(blocking_calls, name) - blocking_calls);
  }
  return 0;
}

// "running", or the call's number and six arguments, or -1; then the stack pointer and the pc.
ThreadState state_in_syscall_file(uint32_t tid, std::string_view text) {
  if (text.starts_with("running")) return {.kind = ThreadState::running};
  const Numbers line(text);
  ThreadState state{.kind = ThreadState::blocked};
  if (line.count == 9) {
    state.futex = line.values[0] == SYS_futex ? line.values[1] : 0;
    state.listens = listens(tid, line.values[0], line.values[1]);
    state.system_call = blocking_call(line.values[0]);
    state.sp = line.values[7];
    state.pc = line.values[8] - 1;
  } else if (line.count == 3) {
    state.sp = line.values[1];
    state.pc = line.values[2];
  }
  return state;
}

// The letter follows the thread's name, which may hold anything.
ThreadState state_in_stat_file(std::string_view text) {
  const size_t name_end = text.rfind(')');
  if (name_end == std::string_view::npos) return {.kind = ThreadState::unknown};
  return {.kind = text.substr(name_end).starts_with(") R") ? ThreadState::running
                                                           : ThreadState::blocked};
}

}  // namespace

std::string_view TaskFile::read(char (&buffer)[longest]) {
  if (file_) return file_.read(buffer);
  if (file_.error() == EACCES) return {};
  const std::string path = "/proc/self/task/" + std::to_string(tid_) + '/' + name_;
  Descriptor file = Descriptor::open(path.c_str(), O_RDONLY);
  const std::string_view text = file.read(buffer);
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  if (!file || static_cast<rlim_t>(file.number()) < limit.rlim_cur / 2) file_ = std::move(file);
  return text;
}

std::optional<uint64_t> core_wait_ns(std::string_view schedstat) {
  const Numbers line(schedstat);
  return line.values[2] != 0 ? std::optional(line.values[1]) : std::nullopt;
}

ThreadProbe::ThreadProbe(uint32_t tid, const Abilities& can)
    : tid_(tid),
      can_(can),
      syscall_(tid, "syscall"),
      stat_(tid, "stat"),
      schedstat_(tid, "schedstat") {}

// pthread_getcpuclockid would read the thread's own memory, which may be gone.
std::optional<uint64_t> ThreadProbe::read_cpu_ns() const {
  constexpr uint32_t scheduler_clock_of_a_thread = 6;
  timespec time{};
  if (clock_gettime(static_cast<clockid_t>(~tid_ << 3 | scheduler_clock_of_a_thread), &time) != 0) {
    return std::nullopt;
  }
  return static_cast<uint64_t>(time.tv_sec * 1'000'000'000 + time.tv_nsec);
}

ThreadState ThreadProbe::ask_kernel() {
  char buffer[TaskFile::longest];
  const std::string_view call = can_.system_calls ? syscall_.read(buffer) : "";
  return !call.empty() ? state_in_syscall_file(tid_, call)
                       : state_in_stat_file(can_.states ? stat_.read(buffer) : "");
}

ThreadState ThreadProbe::read(uint64_t now_ns, uint64_t interval_ns) {
  const std::optional<uint64_t> cpu_ns = read_cpu_ns();
  if (!cpu_ns) return last_ = {};
  const uint64_t used_ns = *cpu_ns - std::exchange(cpu_ns_, *cpu_ns);
  const bool has_run = used_ns != 0 || last_.kind == ThreadState::gone;
  still_reads_ = has_run ? 0 : still_reads_ + 1;
  const bool is_dormant = last_.kind == ThreadState::blocked && still_reads_ > reads_until_dormant;
  if (!is_dormant || (still_reads_ + tid_) % dormant_read_every == 0) last_ = ask_kernel();
  last_.has_run = has_run;
  last_.used_ns = used_ns;
  if (last_.kind == ThreadState::unknown) {
    if (has_run_since_read()) last_.kind = ThreadState::running;
  } else if (last_.kind == ThreadState::running && is_starved(now_ns, interval_ns, has_run)) {
    last_.kind = ThreadState::starved;
  }
  return last_;
}

// The moment of a look says little: the sampler may have taken the thread's core itself, or have
// been kept from one just as long. So looks are called starved in the proportion that the kernel
// counted. It counts a wait only once that is over, so one that goes on is reported ahead.
bool ThreadProbe::is_starved(uint64_t now_ns, uint64_t interval_ns, bool has_run) {
  char buffer[TaskFile::longest];
  const auto waited_ns = can_.core_waits ? core_wait_ns(schedstat_.read(buffer)) : std::nullopt;
  if (!waited_ns) return false;
  const auto interval = static_cast<double>(interval_ns);
  double share = 0;
  if (waited_at_ns_ != 0 && now_ns > waited_at_ns_) {
    share =
        static_cast<double>(*waited_ns - waited_ns_) / static_cast<double>(now_ns - waited_at_ns_);
  }
  waited_ns_ = *waited_ns;
  waited_at_ns_ = now_ns;
  unreported_wait_ns_ += share * interval;
  const bool starved = has_run ? unreported_wait_ns_ > interval / 2 : !has_run_since_read();
  if (starved) unreported_wait_ns_ -= interval;
  if (has_run) unreported_wait_ns_ = std::clamp(unreported_wait_ns_, -interval, interval);
  return starved;
}

}  // namespace cutrace
