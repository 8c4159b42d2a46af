// Scenarios whose destructors run around the exit summary.
#include <sys/resource.h>
#include <unistd.h>

#include <atomic>
#include <filesystem>
#include <thread>

#include "tests/programs/scenario.hpp"

// Its destructor says whether the file was there by then, and leaves the answer in stdout's buffer.
SCENARIO(looks_for_file_at_exit) {
  static const struct Looker {
    std::string path;
    ~Looker() { std::puts(std::filesystem::exists(path) ? "there" : "missing"); }
  } looker{arguments.at(0)};
  warm_up();
}

// Its destructor leaves memory for a few strings, and none for making a summary.
SCENARIO(starves_at_exit) {
  static const struct Glutton {
    ~Glutton() {
      void* volatile crumb = std::malloc(4096);
      const rlimit none{1, 1};
      OK(setrlimit(RLIMIT_DATA, &none));
      static void* volatile taken = nullptr;
      do {
        taken = std::malloc(512);
      } while (taken != nullptr);
      std::free(crumb);
    }
  } glutton;
  warm_up();
}

// calls_at_exit CALL WHO: a destructor has a `free` or a `sync` made by `itself`, by a thread that
// is then `joined`, or by one that `stays`.
SCENARIO(calls_at_exit) {
  int devices = 0;
  OK(cudaGetDeviceCount(&devices));  // so that the runtime outlives the owner
  static struct Owner {
    std::string call, who;
    void* memory = nullptr;
    std::atomic<bool> is_done{false};
    void work() {
      OK(call == "free" ? cudaFree(memory) : cudaStreamSynchronize(nullptr));
      const bool stays = who == "stays";
      is_done = true;
      if (stays) pause();
    }
    ~Owner() {
      if (who == "itself") {
        work();
      } else {
        std::thread thread([this] { work(); });
        who == "joined" ? thread.join() : thread.detach();
      }
      while (!is_done) usleep(100);
    }
  } owner{arguments.at(0), arguments.at(1)};
  OK(cudaMallocManaged(&owner.memory, mebibyte));
}
