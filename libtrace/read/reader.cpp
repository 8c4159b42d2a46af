#include "read/reader.hpp"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <csignal>
#include <cstring>

#include "format/name_budget.hpp"
#include "read/block_walk.hpp"
#include "read/site_reader.hpp"
#include "support/clock.hpp"

namespace cutrace {
namespace {

using Bytes = std::span<const std::byte>;

// Bounds on what a report can cost, far above what a program gives.
constexpr size_t max_table_blocks = 200'000;
constexpr size_t max_filled_buckets = 250'000;
constexpr size_t max_devices = 256;

// A block refers only to earlier blocks, so one pass resolves everything.
class Builder {
 public:
  explicit Builder(Capture& capture) : capture_(capture), sites_(capture) {}

  void add(Ref ref, BlockType type, Bytes bytes) {
    if (type != BlockType::chunk && (++blocks_ > max_table_blocks || named_bytes_ > name_budget)) {
      return reject();
    }
    switch (type) {
      case BlockType::string:
        return decode<StringBlock>(ref, bytes);
      case BlockType::call:
        return decode<CallBlock>(ref, bytes);
      case BlockType::thread:
        return decode<ThreadBlock>(ref, bytes);
      case BlockType::call_stats:
        return decode<CallStatsBlock>(ref, bytes);
      case BlockType::error_count:
        return decode<ErrorCountBlock>(ref, bytes);
      case BlockType::work:
        return decode<WorkBlock>(ref, bytes);
      case BlockType::call_waits:
        return decode<CallWaitsBlock>(ref, bytes, offsetof(CallWaitsBlock, stalls));
      case BlockType::culprit:
        return decode<CulpritBlock>(ref, bytes);
      case BlockType::live_cell:
        return decode<LiveCellBlock>(ref, bytes);
      case BlockType::live_own_cost:
        return decode<LiveOwnCostBlock>(ref, bytes);
      case BlockType::device:
        return decode<DeviceBlock>(ref, bytes);
      case BlockType::shape:
        return decode<ShapeBlock>(ref, bytes);
      case BlockType::launches:
        return decode<LaunchesBlock>(ref, bytes);
      case BlockType::green_context:
        return decode<GreenContextBlock>(ref, bytes);
      case BlockType::counters:
        return decode<CountersBlock>(ref, bytes);
      default:
        if (is_table(type) && !sites_.read(ref, type, bytes)) reject();
    }
  }

  std::string_view text(Ref ref, std::string_view otherwise = {}) {
    const auto found = capture_.strings->find(ref);
    const bool exists = found != capture_.strings->end();
    return afford(exists ? found->second : otherwise) && exists ? found->second : otherwise;
  }

  void finish() { sites_.finish(); }
  size_t rejected() const { return rejected_; }

 private:
  // An earlier writer's block may end after `least` bytes. The fields that it lacks are then 0.
  template <typename Block>
  void decode(Ref ref, Bytes bytes, size_t least = sizeof(Block)) {
    if (bytes.size() < least) return reject();
    Block block{};
    const size_t size = std::min(bytes.size(), sizeof block);
    std::memcpy(&block, bytes.data(), size);
    take(ref, block, bytes.subspan(size));
  }

  void reject() { ++rejected_; }

  bool afford(std::string_view name) {
    named_bytes_ += mention_cost(name);
    if (named_bytes_ > name_budget) reject();
    return named_bytes_ <= name_budget;
  }

  CallFigures* figures_of(uint64_t id) {
    const auto found =
        id < max_calls ? capture_.calls.find(static_cast<CallId>(id)) : capture_.calls.end();
    if (found != capture_.calls.end()) return &found->second.figures;
    reject();
    return nullptr;
  }

  void take(Ref ref, const StringBlock& block, Bytes rest) {
    if (block.length > std::min(rest.size(), max_string_bytes)) return reject();
    (*capture_.strings)[ref].assign(reinterpret_cast<const char*>(rest.data()), block.length);
  }

  void take(Ref, const CallBlock& block, Bytes) {
    if (block.id == 0 || block.id >= max_calls || capture_.calls.contains(block.id)) {
      return reject();
    }
    Call& call = capture_.calls[block.id];
    call.name = text(block.name, "(unnamed call)").substr(0, 128);
    call.runtime_name = text(block.runtime_name).substr(0, 128);
    call.api = block.api == Api::runtime ? Api::runtime : Api::driver;
    call.category = block.category <= Category::load ? block.category : Category::other;
  }

  void take(Ref, const ThreadBlock& block, Bytes) {
    capture_.last_call_ns = std::max(capture_.last_call_ns, block.since_ns);
    capture_.recording_ns += block.recording_ns;
    if (block.open_call == 0) return;
    capture_.open_calls.push_back(
        {block.tid, static_cast<CallId>(block.open_call), block.since_ns});
  }

  void take(Ref, const CallStatsBlock& block, Bytes) {
    CallFigures* figures = figures_of(block.call);
    if (figures == nullptr || block.count == 0) return;
    for (size_t i = 0; i < Histogram::size; ++i) {
      if (block.histogram.counts[i] != 0 && figures->histogram.counts[i] == 0) ++filled_buckets_;
    }
    if (filled_buckets_ > max_filled_buckets) return reject();
    CallFigures more;
    more.count = block.count;
    more.errors = block.errors;
    more.total_ns = block.total_ns;
    more.min_ns = block.min_ns;
    more.max_ns = block.max_ns;
    more.startup_ns = block.startup_ns;
    more.records_expected = block.records_expected;
    more.total_squares = block.total_squares;
    more.histogram = block.histogram;
    for (size_t i = 0; i < kept_slow_calls; ++i) {
      more.slowest.push_back({block.slowest[i], block.slow_sites[i]});
    }
    figures->merge(more);
  }

  void take(Ref, const ErrorCountBlock& block, Bytes) {
    if (CallFigures* figures = figures_of(block.call)) {
      figures->errors_by_name[text(block.name, "(unnamed error)").substr(0, 128)] += block.count;
    }
  }

  void take(Ref ref, const WorkBlock& block, Bytes rest) {
    if (block.kind > WorkKind::memset || block.members > rest.size() / sizeof(GraphMember)) {
      return reject();
    }
    Work work{block.kind,         text(block.name, "(unnamed)"),
              text(block.symbol), {},
              block.count,        block.total_ns,
              block.min_ns,       block.max_ns,
              block.bytes};
    for (size_t i = 0; i < block.members; ++i) {
      GraphMember member{};
      std::memcpy(&member, rest.data() + i * sizeof member, sizeof member);
      if (!afford(capture_.work(member.kernel).name)) break;
      work.members.push_back(member);
    }
    capture_.works.emplace(ref, std::move(work));
  }

  void take(Ref, const CallWaitsBlock& block, Bytes) {
    CallFigures* figures = figures_of(block.call);
    if (figures == nullptr) return;
    if (!figures->slowest_waits.empty()) return reject();  // a call has one such block
    figures->wait_ns = block.wait_ns;
    figures->blocked_calls = block.blocked_calls;
    figures->blocked_total_ns = block.blocked_total_ns;
    figures->blocked_wait_ns = block.blocked_wait_ns;
    figures->stalls = block.stalls;
    for (size_t i = 0; i < kept_slow_calls; ++i) {
      const KeptWait wait{block.slowest[i], block.slow_stalls[i]};
      if (wait.culprit == 0 || afford(capture_.work(wait.culprit).name)) {
        figures->slowest_waits.push_back(wait);
      }
    }
  }

  void take(Ref, const CulpritBlock& block, Bytes) {
    CallFigures* figures = figures_of(block.call);
    if (figures == nullptr || !afford(capture_.work(block.work).name)) return;
    figures->culprits[block.work] = {block.time_ns, block.calls};
  }

  void take(Ref ref, const LiveCellBlock& block, Bytes) {
    if (block.category != Category::launch && block.category != Category::sync) return reject();
    if (block.count > 0) capture_.live_cells[ref].block = block;
  }

  void take(Ref, const LiveOwnCostBlock& block, Bytes) {
    const auto cell = capture_.live_cells.find(static_cast<Ref>(block.cell));
    const uint64_t samples = block.latency.total();
    if (cell == capture_.live_cells.end() || samples == 0) return;
    cell->second.own_median_ns = block.latency.median();
    cell->second.gpu_mean_ns = static_cast<double>(block.gpu_ns) / static_cast<double>(samples);
  }

  void take(Ref, const DeviceBlock& block, Bytes) {
    if (capture_.devices.size() == max_devices) return reject();
    capture_.devices.push_back({text(block.name, "(unnamed GPU)"), block});
  }

  void take(Ref ref, const ShapeBlock& block, Bytes) { capture_.shapes[ref] = block.shape; }

  void take(Ref, const LaunchesBlock& block, Bytes) {
    if (!capture_.shapes.contains(block.shape) || capture_.launches.size() == max_shapes) {
      return reject();
    }
    if (block.count > 0 && afford(capture_.work(block.work).name))
      capture_.launches.push_back(block);
  }

  void take(Ref, const GreenContextBlock& block, Bytes) {
    capture_.green_contexts[block.context] = block.multiprocessors;
  }

  void take(Ref, CountersBlock block, Bytes) {
    if (capture_.counters.size() == max_counted_launches) return reject();
    for (double& value : block.values) {
      if (!(value >= 0 && value < 1e18)) value = std::nan("");
    }
    if (afford(capture_.work(block.work).name)) capture_.counters.push_back(block);
  }

  Capture& capture_;
  SiteReader sites_;
  uint64_t named_bytes_ = 0;
  size_t blocks_ = 0;
  size_t filled_buckets_ = 0;
  size_t rejected_ = 0;
};

bool is_from_this_host(const Capture& capture) {
  char host[HOST_NAME_MAX + 1] = {};
  return gethostname(host, HOST_NAME_MAX) == 0 && capture.host == host;
}

// Where the file system has no locks, the best evidence left is a process with that pid here.
bool pid_is_alive_here(const Capture& capture) {
  const auto pid = static_cast<pid_t>(capture.header.pid);
  return is_from_this_host(capture) && pid > 0 && (kill(pid, 0) == 0 || errno == EPERM);
}

// Another host's monotonic clock can be reached only through the wall clock.
uint64_t now_on_clock_of(const Capture& capture) {
  if (is_from_this_host(capture)) return read_clock_ns(CLOCK_MONOTONIC);
  const uint64_t wall_ns = read_clock_ns(CLOCK_REALTIME);
  return capture.header.start_ns + wall_ns - std::min(wall_ns, capture.header.start_unix_ns);
}

}  // namespace

Capture read_capture(Source& source) {
  // Asked first: a writer that exits after this has set its flag by the time the header is read.
  const bool locked = source.is_locked();
  Capture capture;
  capture.strings = std::make_unique<std::map<Ref, std::string>>();
  capture.header = read_header(source);
  const FileHeader& header = capture.header;

  Builder builder(capture);
  const std::string stop = walk_blocks(
      source, header, [&](Ref ref, BlockType type, Bytes bytes) { builder.add(ref, type, bytes); });
  builder.finish();
  if (capture.has_flag(flag_file_short)) {
    capture.problems.emplace_back(
        "the file could not grow while the program ran, so some figures are missing");
  } else if (!stop.empty()) {
    capture.problems.push_back(stop);
  }
  if (builder.rejected() > 0) {
    capture.problems.push_back(std::to_string(builder.rejected()) +
                               " entries were corrupt or past the reader's limits, and left out");
  }

  Builder names(capture);
  capture.program = names.text(header.program, "(unknown program)");
  capture.command = names.text(header.command, capture.program);
  capture.host = names.text(header.host);
  capture.mode_reason = names.text(header.mode_reason);
  capture.last_ns = std::max({capture.last_call_ns, header.end_ns, header.start_ns});
  if (capture.has_flag(flag_attached) && capture.has_flag(flag_exited)) {
    // A window closes in the middle of whatever the threads are doing. Only a long call is news.
    constexpr uint64_t long_call_ns = 100'000'000;
    std::erase_if(capture.open_calls, [&](const OpenCall& open) {
      return capture.last_ns - open.start_ns < long_call_ns;
    });
  }
  if ((header.flags & flag_exited) == 0) {
    const bool alive = (header.flags & flag_locked) != 0 ? locked : pid_is_alive_here(capture);
    capture.state = alive ? ProcessState::running : ProcessState::cut_short;
    if (alive) capture.read_ns = std::max(capture.last_ns, now_on_clock_of(capture));
  }
  return capture;
}

Capture read_capture_file(const std::string& path) {
  FileSource source(path);
  Capture capture = read_capture(source);
  capture.path = path;
  return capture;
}

}  // namespace cutrace
