#pragma once

#include <filesystem>

#include "record/recorder.hpp"

namespace cutrace {

inline constexpr uint64_t mebibyte = 1 << 20;

// A recorder whose file goes with it.
class Scratch {
 public:
  explicit Scratch(uint64_t capacity)
      : process({new_folder(), "bench", "bench", "host", capacity}) {}
  ~Scratch() { std::filesystem::remove_all(folder); }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  std::string folder;
  Recorder process;

 private:
  std::string new_folder() {
    folder = std::filesystem::temp_directory_path() / "cutrace-bench-XXXXXX";
    if (mkdtemp(folder.data()) == nullptr) throw std::runtime_error("cannot make " + folder);
    return folder;
  }
};

}  // namespace cutrace
