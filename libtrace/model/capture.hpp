// A capture as the analysis sees it: checked, with references resolved and threads added up.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "format/records.hpp"
#include "model/device_links.hpp"
#include "model/run_part.hpp"
#include "model/sites.hpp"

namespace cutrace {

enum class ProcessState { exited, running, cut_short };

// Its figures are those of all devices together.
struct Work : RunFigures {
  WorkKind kind = WorkKind::kernel;
  CopyDirection direction = CopyDirection::unknown;
  std::string_view name{}, symbol{};
  std::vector<GraphMember> members{};
  std::map<DeviceId, RunFigures> by_device{};
  bool is_pageable = false;  // as in WorkBlock
};

struct Culprit {
  uint64_t time_ns = 0, calls = 0;
};

struct KeptCall : SlowCall {
  Ref site = 0;
};

struct KeptWait : SlowWait {
  Stalls stalls{};
};

// The figures of one call, or of several added together.
struct CallFigures {
  uint64_t count = 0, errors = 0, total_ns = 0, min_ns = UINT64_MAX, max_ns = 0;
  uint64_t startup_ns = 0, records_expected = 0;
  double total_squares = 0;
  Histogram histogram{};
  std::map<std::string_view, uint64_t> errors_by_name;
  std::vector<KeptCall> slowest;  // longest first

  uint64_t wait_ns = 0, blocked_calls = 0, blocked_total_ns = 0, blocked_wait_ns = 0;
  std::vector<KeptWait> slowest_waits;  // longest call first
  std::map<Ref, Culprit> culprits;
  Stalls stalls{};

  void merge(const CallFigures& other);
  // Within 2% of the sample of that rank.
  uint64_t quantile(double fraction) const;
};

struct Call {
  std::string_view name, runtime_name;
  Api api = Api::runtime;
  Category category = Category::other;
  CallFigures figures;
};

struct LiveCell {
  LiveCellBlock block{};
  std::optional<double> own_median_ns;  // a sync with the GPU's running time taken out
  double gpu_mean_ns = 0;
};

struct Device {
  std::string_view name;
  DeviceBlock block{};
  std::optional<uint64_t> busy_ns{};  // if GPU work was recorded, and told apart by device
};

struct OpenCall {
  uint32_t tid = 0;
  CallId call = 0;
  uint64_t start_ns = 0;
};

// Its string views point into `strings`, so it can be moved but not copied.
struct Capture {
  std::string path;
  FileHeader header{};
  ProcessState state = ProcessState::exited;
  uint64_t last_ns = 0;       // the exit, or the last moment at which a call began or ended
  uint64_t last_call_ns = 0;  // the latter
  uint64_t read_ns = 0;       // when it was read, if its process is running
  std::string_view program, host, mode_reason;
  std::string command;
  std::vector<std::string_view> command_words;  // none unless all are known
  std::map<CallId, Call> calls;
  std::map<Ref, Work> works;
  std::map<Ref, LaunchShape> shapes;
  std::vector<LaunchesBlock> launches;
  std::map<uint32_t, uint32_t> green_contexts;  // each one's SMs
  std::vector<CountersBlock> counters;
  std::map<Ref, LiveCell> live_cells;
  std::vector<Device> devices;
  DeviceLinks links;
  std::vector<OpenCall> open_calls;
  Sites sites;
  uint64_t recording_ns = 0;
  std::optional<RunPart> part;  // that the figures of calls, sites, work and ranges are narrowed to
  std::vector<std::string> problems;  // damage that the reader worked around
  std::unique_ptr<std::map<Ref, std::string>> strings;
  TableBlocks::Vectors<std::type_identity_t> plain_blocks;

  // The blocks of a type that has no member above, as they stand in the file.
  template <typename Block>
  const std::vector<Block>& rows() const {
    return std::get<std::vector<Block>>(plain_blocks);
  }

  bool has_gpu_records() const { return has_flag(flag_had_gpu); }
  bool is_estimated() const { return has_flag(flag_estimated); }
  // Null unless the stream probe was wanted.
  const ProbeBlock* probe() const {
    return rows<ProbeBlock>().empty() ? nullptr : rows<ProbeBlock>().data();
  }
  // Why it never began, or had to stop, with the fix. Empty if neither.
  std::string_view probe_problem() const {
    return text(probe() != nullptr ? probe()->problem : 0, max_string_bytes);
  }
  bool has_flag(HeaderFlag flag) const { return (header.flags & flag) != 0; }
  std::optional<uint32_t> rank() const {
    return header.job.rank != 0 ? std::optional(header.job.rank - 1) : std::nullopt;
  }
  // A process that is cut short, and has one, left through _exit. A killed one has none.
  std::optional<uint32_t> exit_status() const {
    return header.exit_status != 0 ? std::optional(header.exit_status - 1) : std::nullopt;
  }
  // Cut to `limit` bytes; empty if the capture lacks it.
  std::string_view text(Ref ref, size_t limit = max_range_name_bytes) const;
  const MemoryTotals& memory(MemoryKind kind) const {
    return header.memory[static_cast<size_t>(kind)];
  }
  const Device* device(int64_t ordinal) const;  // null if the capture lacks it
  // When any GPU was running recorded work. It is added up later than the work itself.
  std::optional<uint64_t> gpu_busy_ns() const;
  // When GPU records ended before the process did, if they did.
  std::optional<uint64_t> gpu_records_end_ns() const;
  std::string_view call_name(CallId id) const;
  const Work& work(Ref ref) const;  // a placeholder if the capture lacks it
  uint64_t elapsed_ns(uint64_t time_ns) const {
    return time_ns > header.start_ns ? time_ns - header.start_ns : 0;
  }
};

}  // namespace cutrace
