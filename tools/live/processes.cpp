#include "tools/live/processes.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <fstream>
#include <utility>

#include "read/block_walk.hpp"
#include "read/reader.hpp"
#include "support/dynamic_linker.hpp"

namespace cutrace {
namespace {

std::string proc(int pid) { return "/proc/" + std::to_string(pid); }

// A process in a container has its own files, which its `root` leads to.
std::string path_here(int pid, const std::string& path) {
  const std::string through_root = proc(pid) + "/root" + path;
  std::error_code error;
  const bool is_there = std::filesystem::exists(through_root, error);
  return !is_there || std::filesystem::equivalent(path, through_root, error) ? path : through_root;
}

bool is_own_capture(const std::string& path) {
  try {
    FileSource source(path);
    return (read_header(source).flags & flag_attached) == 0;
  } catch (const CaptureError&) {
    return false;
  }
}

bool is_library(std::string_view path, const std::string& name) {
  return file_name(path).starts_with(name + ".so") || file_name(path).starts_with(name + "-2.");
}

// `start` is the range that holds the file's first byte. An upgrade may have put another file at
// the path, and only root can open the one that is mapped.
void note_c_library(int pid, const std::string& path, bool was_deleted, const std::string& start,
                    std::vector<LoadedLibrary>& files) {
  const bool is_libc = is_library(path, "libc");
  if (!is_libc && !is_library(path, "libdl") && !is_library(path, "libpthread")) return;
  files.insert(is_libc ? files.begin() : files.end(),
               LoadedLibrary{was_deleted ? proc(pid) + "/map_files/" + start : path_here(pid, path),
                             std::stoull(start, nullptr, 16)});
}

}  // namespace

ProcessMaps read_maps(int pid) {
  std::ifstream file(proc(pid) + "/maps");
  const int error = errno;
  const std::string name = "process " + std::to_string(pid);
  if (status_of(pid, "State").empty() || status_of(pid, "State") == "Z") {
    throw std::runtime_error("there is no " + name);
  }
  if (!file.is_open()) {
    throw std::runtime_error("cannot look into " + name + ": " +
                             std::generic_category().message(error) + "; run this as its owner");
  }
  ProcessMaps maps;
  for (std::string line, start; std::getline(file, line);) {
    if (line.find('/') == line.npos) continue;
    std::string path = line.substr(line.find('/'));
    constexpr std::string_view deleted = " (deleted)";
    const bool was_deleted = path.ends_with(deleted);
    if (was_deleted) path.resize(path.size() - deleted.size());
    maps.has_driver |= file_name(path).starts_with("libcuda.so");
    if (file_name(path).starts_with("libcutrace.so")) maps.library = path;
    if (line.find("p 00000000 ") != line.npos) start = line.substr(0, line.find(' '));
    if (line.find(" r-xp ") != line.npos && !start.empty())
      note_c_library(pid, path, was_deleted, std::exchange(start, {}), maps.c_library);
    if (!path.ends_with(".cutrace") || line.find(" rw-s ") == line.npos) continue;
    maps.capture_was_deleted |= was_deleted;
    if (!was_deleted && is_own_capture(path = path_here(pid, path))) maps.capture = path;
  }
  return maps;
}

std::string status_of(int pid, const std::string& key) {
  std::ifstream file(proc(pid) + "/status");
  for (std::string line; std::getline(file, line);) {
    if (!line.starts_with(key + ":\t")) continue;
    line.erase(0, key.size() + 2);
    return line.substr(0, line.find_first_of(" \t"));
  }
  return {};
}

TracedProcesses::TracedProcesses(const std::vector<int>& pids) : searches_(pids.empty()) {
  for (const int pid : pids) {
    const ProcessMaps maps = read_maps(pid);
    captures_[pid] = maps.capture;
    if (!maps.capture.empty()) continue;
    throw std::runtime_error(
        "process " + std::to_string(pid) +
        (maps.capture_was_deleted ? "'s capture has been deleted; try cutrace attach"
         : maps.library.empty()
             ? " is not traced; use cutrace run, or cutrace attach"
             : " has no capture: it has not called CUDA, or could make no file"));
  }
}

void TracedProcesses::search() {
  std::error_code error;
  for (const auto& entry : std::filesystem::directory_iterator("/proc", error)) {
    const int pid = std::atoi(entry.path().filename().c_str());
    struct stat status {};
    if (pid <= 0 || captures_.contains(pid) || captures_.size() >= most ||
        stat(entry.path().c_str(), &status) != 0 || status.st_uid != geteuid()) {
      continue;
    }
    try {
      if (std::string path = read_maps(pid).capture; !path.empty())
        captures_[pid] = std::move(path);
    } catch (const std::runtime_error&) {
      continue;  // it has just exited, or has made itself unreadable
    }
  }
}

std::map<int, Capture> TracedProcesses::read() {
  if (searches_) search();
  std::map<int, Capture> running;
  for (const auto& [pid, path] : captures_) {
    try {
      Capture capture = read_capture_file(path);
      if (capture.state == ProcessState::running) running.emplace(pid, std::move(capture));
    } catch (const CaptureError&) {
      continue;  // it was moved or deleted
    }
  }
  std::erase_if(captures_, [&](const auto& entry) { return !running.contains(entry.first); });
  return running;
}

}  // namespace cutrace
