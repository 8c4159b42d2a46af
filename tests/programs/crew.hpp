// Threads that go on until the program's input ends.
#pragma once

#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <functional>
#include <thread>

#include "tests/programs/scenario.hpp"

inline std::atomic<bool> input_has_ended{false};

inline void step() {
  launch(Kernel::spin, 0);
  OK(cudaStreamSynchronize(nullptr));
}

inline void announce(const char* role) {
  std::printf("%s %ld\n", role, syscall(SYS_gettid));
  std::fflush(stdout);
}

// Threads that each make a CUDA call, and then do one thing over and over.
class Crew {
 public:
  void add(const std::string& role, const std::function<void()>& work, bool feeds_gpu = true) {
    threads_.emplace_back([this, role, work, feeds_gpu] {
      if (feeds_gpu) step();
      announce(role.c_str());
      ++started_;
      while (!input_has_ended) work();
    });
  }

  void serve() {
    while (started_ < threads_.size()) usleep(1000);
    std::puts("ready");
    std::fflush(stdout);
    for (char letter = 0; read(STDIN_FILENO, &letter, 1) > 0;) {  // reads
    }
    input_has_ended = true;
  }

  ~Crew() {
    for (std::thread& thread : threads_) thread.join();
  }

 private:
  std::vector<std::thread> threads_;
  std::atomic<size_t> started_{0};
};
