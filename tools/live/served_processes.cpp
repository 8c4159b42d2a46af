#include "tools/live/served_processes.hpp"

#include <algorithm>

#include "read/reader.hpp"

namespace cutrace {
namespace {

constexpr size_t max_ended = 1024;

}  // namespace

// Containers can have the same host name and the same pids, at once or one after the other.
std::string ServedProcesses::free_labels(const Capture& capture) const {
  for (size_t run = 1;; ++run) {
    std::string labels = labels_of(capture, run);
    const auto has_them = [&](const auto& entry) { return entry.second.labels == labels; };
    if (std::ranges::none_of(running_, has_them) && std::ranges::none_of(ended_, has_them))
      return labels;
  }
}

void ServedProcesses::note_end(const Key& key, Process& process, uint64_t now_ns) {
  if (ended_.size() >= max_ended) return;
  try {
    if (const Capture last = read_capture_file(process.path); last.header.start_ns == key.second) {
      process.metrics = {};
      process.metrics.add(process.labels, last);
    }
  } catch (const CaptureError&) {
    // It was deleted, or went with its container. The last reading stands.
  }
  if (auto kept = process.metrics.after_exit(process.labels))
    ended_[key] = {process.labels, process.path, std::move(*kept), now_ns};
}

Metrics ServedProcesses::update(const std::map<int, Capture>& running, uint64_t now_ns) {
  std::erase_if(ended_, [&](auto& entry) { return now_ns - entry.second.ended_ns > kept_for_ns; });
  for (auto& [key, process] : running_) {
    const Capture* capture = find_in(running, key.first);
    if (capture != nullptr && capture->header.start_ns == key.second) continue;
    note_end(key, process, now_ns);
    process.labels.clear();
  }
  std::erase_if(running_, [](auto& entry) { return entry.second.labels.empty(); });

  Metrics all;
  for (const auto& [pid, capture] : running) {
    const Key key{pid, capture.header.start_ns};
    running_.insert(ended_.extract(key));  // its capture was only out of reach, as while it moved
    Process& process = running_[key];
    if (process.labels.empty()) process.labels = free_labels(capture);
    process.path = capture.path;
    process.metrics = {};
    process.metrics.add(process.labels, capture);
    all.add(process.metrics);
  }
  for (const auto& [key, process] : ended_) all.add(process.metrics);
  return all;
}

}  // namespace cutrace
