// Scenarios under a seccomp filter.
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/prctl.h>

#include "tests/programs/crew.hpp"

namespace {

// HOW is fail, kill or trap. The call `fork` is any clone that makes no thread.
void add_filter(const std::string& calls, const std::string& how, unsigned flags = 0) {
  const std::map<std::string, uint32_t> numbers{{"perf_event_open", SYS_perf_event_open},
                                                {"process_vm_readv", SYS_process_vm_readv},
                                                {"unshare", SYS_unshare},
                                                {"close_range", 436},
                                                {"memfd_create", SYS_memfd_create},
                                                {"execve", SYS_execve}};
  const uint32_t refusal = how == "kill"   ? SECCOMP_RET_KILL_PROCESS
                           : how == "trap" ? SECCOMP_RET_TRAP
                                           : SECCOMP_RET_ERRNO | EPERM;
  std::vector<sock_filter> filter{BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr))};
  for (const auto& [name, number] : numbers) {
    if (calls.find(name) == std::string::npos) continue;
    filter.push_back(BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1));
    filter.push_back(BPF_STMT(BPF_RET | BPF_K, refusal));
  }
  if (calls.find("fork") != std::string::npos) {
    filter.push_back(BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_clone, 0, 3));
    filter.push_back(BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, args)));
    filter.push_back(BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, CLONE_THREAD, 1, 0));
    filter.push_back(BPF_STMT(BPF_RET | BPF_K, refusal));
  }
  filter.push_back(BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW));
  const sock_fprog program{static_cast<uint16_t>(filter.size()), filter.data()};
  OK(static_cast<int>(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &program)));
}

}  // namespace

// refusing CALL,CALL... HOW COMMAND...: runs the command under a seccomp filter.
SCENARIO(refusing) {
  OK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
  add_filter(arguments.at(0), arguments.at(1));
  std::vector<char*> words;
  for (size_t i = 2; i < arguments.size(); ++i)
    words.push_back(const_cast<char*>(arguments[i].c_str()));
  words.push_back(nullptr);
  OK(static_cast<int>(syscall(SYS_execveat, AT_FDCWD, words[0], words.data(), environ, 0)));
}

// sandboxes CALL,CALL... WHEN: adds a filter that kills. It does so `first` or `last` with raw
// system calls, or `midway` for all threads, as libseccomp does.
SCENARIO(sandboxes) {
  const auto add_raw_filter = [&] {
    OK(static_cast<int>(syscall(SYS_prctl, PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L)));
    add_filter(arguments.at(0), "kill");
  };
  if (arguments.at(1) == "first") add_raw_filter();
  warm_up();
  Crew crew;
  crew.add("sleeps", [] { usleep(100); });
  if (arguments[1] == "midway") {
    usleep(20'000);
    OK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
    add_filter(arguments[0], "kill", SECCOMP_FILTER_FLAG_TSYNC);
  }
  crew.serve();
  if (arguments[1] == "last") add_raw_filter();
}
