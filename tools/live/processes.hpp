// Finds traced processes by what they have mapped, which needs no privilege for one's own.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/capture.hpp"

namespace cutrace {

struct LoadedLibrary {
  std::string path;  // one that opens here, if this user may
  uint64_t base = 0;
};

struct ProcessMaps {
  std::string capture;  // a path that opens here; never an attached window's
  std::string library;  // libcutrace.so, as the process knows it
  bool has_driver = false, capture_was_deleted = false;
  std::vector<LoadedLibrary> c_library;  // libc first; before glibc 2.34, libdl and libpthread too
};

// Throws, with the cause and the fix, for a process that is gone or someone else's.
ProcessMaps read_maps(int pid);

// The first word after a key such as "State" in /proc/PID/status, or "".
std::string status_of(int pid, const std::string& key);

class TracedProcesses {
 public:
  // With no ids, all of this user's. Throws if one that is named is not traced.
  explicit TracedProcesses(const std::vector<int>& pids = {});

  // Those that are running, by pid. It takes a lock of a process only to find its capture.
  std::map<int, Capture> read();

  static constexpr size_t most = 256;

 private:
  void search();

  bool searches_;
  std::map<int, std::string> captures_;
};

}  // namespace cutrace
