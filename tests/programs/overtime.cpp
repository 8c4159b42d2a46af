// A program whose other threads fail once it would have ended untraced.
#include <sys/syscall.h>
#include <unistd.h>

#include <fstream>
#include <thread>

#include "tests/programs/scenario.hpp"

namespace {

bool main_writes_standard_error() {
  std::string line;
  std::getline(std::ifstream("/proc/self/syscall"), line);
  return line.starts_with(std::to_string(SYS_write) + " 0x2 ");
}

}  // namespace

// Exits with 3. While standard error holds up the summary, two threads fail in the given way.
SCENARIO(fails_in_overtime) {
  warm_up();
  for (int i = 0; i < 2; ++i) {
    std::thread([how = arguments.at(0)] {
      while (!main_writes_standard_error()) usleep(1000);
      EXPECT(8, static_cast<int>(write(STDOUT_FILENO, "failing\n", 8)));
      if (how == "exit") std::exit(1);
      if (how == "_exit") _exit(1);
      if (how == "abort") std::abort();
      if (how == "trap") __builtin_trap();
      volatile int* volatile nowhere = nullptr;
      *nowhere = 0;  // NOLINT(clang-analyzer-core.NullDereference)
    }).detach();
  }
  std::exit(3);
}
