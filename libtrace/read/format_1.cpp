// Format 1. The blocks and events that are not named here are the same as today's.
#include <algorithm>
#include <array>

#include "format/events.hpp"
#include "read/version.hpp"

namespace cutrace {
namespace {

static_assert(sizeof(FileHeader) == 648 && sizeof(CallStatsBlock) == 11448);
static_assert(sizeof(CallWaitsBlock) == 672 && sizeof(SiteBlock) == 128);
static_assert(sizeof(LiveCellBlock) == 3288 && sizeof(AllocationSiteBlock) == 1128);

constexpr BlockType last_type{24};
constexpr size_t most_stacks = 32'768;

// Without it, the event of a copy does not say whether the copy waited for its stream.
constexpr uint64_t feature_copy_keys = 16;

struct OldWork {
  static constexpr BlockType type{6};
  BlockHeader header;
  uint32_t kind;
  Ref name, symbol;
  uint32_t members;
  RunFigures figures;
};

// Followed by its native frames and then its Python frames.
struct OldStack {
  static constexpr BlockType type{14};
  BlockHeader header;
  uint8_t native_frames, python_frames, python_site, in_static_runtime;
  uint32_t reserved;
};

struct OldPaging {
  static constexpr BlockType type{20};
  BlockHeader header;
  Ref allocation_site, work;
  std::array<uint64_t, 13> figures;
};

// The first captures end each of these events before `detail`.
struct OldGpuEvent {
  uint8_t type, words, device;
  StreamKind stream_kind;
  uint32_t correlation;
  uint64_t start_ns, end_ns, bytes;
  Ref work;
  uint32_t context, stream, kind, detail;
  MemoryPlace from, to;
};

CopyDirection direction_of(std::string_view label) {
  using enum CopyDirection;
  constexpr std::pair<std::string_view, CopyDirection> labels[] = {
      {"copy host to device", host_to_device},
      {"copy device to host", device_to_host},
      {"copy device to device", device_to_device},
      {"copy host to host", host_to_host},
      {"copy between devices", between_devices}};
  for (const auto& [known, direction] : labels) {
    if (known == label) return direction;
  }
  return unknown;
}

template <typename Item>
bool take_items(std::vector<Item>& items, size_t count, Bytes& rest) {
  if (count > rest.size() / sizeof(Item)) return false;
  items.resize(count);
  if (count > 0) std::memcpy(items.data(), rest.data(), count * sizeof(Item));
  rest = rest.subspan(count * sizeof(Item));
  return true;
}

// Only GPU work had a device, so all else can be placed only where there was one GPU.
DeviceId only_device(const Capture& capture) {
  return capture.devices.size() == 1 ? device_id(capture.devices[0].block.ordinal) : no_device;
}

class Format1 final : public FormatVersion {
 public:
  explicit Format1(const FileHeader& header)
      : has_copy_keys_((header.optional_features & feature_copy_keys) != 0) {}

  // Its writer would not understand a request to attach.
  void upgrade(FileHeader& header) const override { header.control.stamp = 0; }

  bool has_table(BlockType type) const override {
    return type > BlockType{} && type <= last_type && type != ChunkBlock::type;
  }

  void add_block(Ref ref, BlockType type, Bytes bytes, Builder& builder) override {
    const auto read = [&]<typename Block>() {
      if (type != Block::type) return false;
      decode_block<Block>(bytes, builder,
                          [&](const Block& old, Bytes rest) { take(ref, old, rest, builder); });
      return true;
    };
    if (type == CallWaitsBlock::type && bytes.size() >= offsetof(CallWaitsBlock, stalls)) {
      CallWaitsBlock waits{};  // the first captures have no stalls
      std::memcpy(&waits, bytes.data(), std::min(bytes.size(), sizeof waits));
      builder.add(ref, waits);
    } else if (!RecordList<OldWork, OldStack, OldPaging, SiteBlock>::any(read)) {
      builder.add(ref, type, bytes);
    }
  }

  // The GPUs can come anywhere in the file.
  void finish_blocks(Builder& builder) override {
    const DeviceId device = only_device(builder.capture());
    for (RunsBlock& runs : runs_) {
      runs.device = device;
      builder.add(0, runs);
    }
    for (auto& [ref, site] : sites_) {
      site.device = device;
      builder.add(ref, site);
    }
    for (PagingBlock& paging : paging_) {
      paging.device = device;
      builder.add(0, paging);
    }
    builder.add(0, BusyBlock{{}, device, builder.capture().header.gpu_busy_ns});
    // Nothing says that several GPUs were independent.
    for (const Device& known : builder.capture().devices) {
      const DeviceId id = device_id(known.block.ordinal);
      if (device == no_device && id != no_device) builder.add(0, LinkBlock{{}, id, no_device});
    }
  }

  void upgrade(std::vector<uint64_t>& words, const Capture& capture) override {
    upgraded_.clear();
    const auto append = [&](const auto& event) {
      upgraded_.resize(upgraded_.size() + sizeof event / 8);
      std::memcpy(&*(upgraded_.end() - sizeof event / 8), &event, sizeof event);
    };
    split_events(words, [&](EventType type, std::span<const uint64_t> own) {
      if (type == event_type<CallEvent>) {
        if (const auto call = call_event(own, capture)) {
          call->cell != 0 ? append(CallEvent::with_cell(call->packed(), call->cell))
                          : append(call->packed());
        }
      } else if (type == event_type<GpuEvent>) {
        if (own.size() >= 6) append(gpu_event(own));
      } else {
        upgraded_.insert(upgraded_.end(), own.begin(), own.end());
        if (type == event_type<PagingEvent>) add_peer(*(upgraded_.end() - std::ssize(own)));
      }
    });
    words.swap(upgraded_);
  }

 private:
  void take(Ref ref, const OldWork& old, Bytes rest, Builder& builder) {
    const auto kind = static_cast<WorkKind>(std::min<uint32_t>(old.kind, UINT8_MAX));
    const CopyDirection direction = kind == WorkKind::copy
                                        ? direction_of(builder.capture().text(old.name))
                                        : CopyDirection::unknown;
    builder.add(ref, WorkBlock{{}, kind, direction, 0, 0, old.name, old.symbol, old.members}, rest);
    if (builder.capture().works.contains(ref)) runs_.push_back({{}, ref, 0, old.figures});
  }

  void take(Ref ref, const OldStack& old, Bytes rest, Builder& builder) {
    Stack stack{{}, {}, old.in_static_runtime != 0};
    const bool is_sound = old.native_frames <= 32 && old.python_frames <= 3 &&
                          ++stacks_ <= most_stacks &&
                          take_items(stack.native, old.native_frames, rest) &&
                          take_items(stack.python, old.python_frames, rest);
    is_sound ? builder.add(ref, stack) : builder.reject();
  }

  void take(Ref, const OldPaging& old, Bytes, Builder&) {
    PagingBlock& block =
        paging_.emplace_back(PagingBlock{{}, old.allocation_site, old.work, {}, 0});
    std::memcpy(&block.figures, old.figures.data(), sizeof old.figures);
  }

  void take(Ref ref, const SiteBlock& site, Bytes, Builder&) { sites_.emplace_back(ref, site); }

  std::optional<CallEvent> call_event(std::span<const uint64_t> words,
                                      const Capture& capture) const {
    if (words.size() < 4 || (words[0] >> 16 & 0xffff) >= max_calls) return std::nullopt;
    const auto scope = static_cast<WaitScope>(
        std::min<uint64_t>(words[2] >> 60 & 7, static_cast<uint64_t>(WaitScope::sync_event)));
    const auto detail = static_cast<Ref>(words[3] >> 32);
    CallEvent call{.start_ns = words[1],
                   .duration_ns = words[2] & ((uint64_t{1} << 48) - 1),
                   .call = static_cast<CallId>(words[0] >> 16),
                   .correlation = static_cast<uint32_t>(words[0] >> 32),
                   .subject = static_cast<uint32_t>(words[3]),
                   .site = is_sync(scope) ? 0 : detail,
                   .cell = is_sync(scope) ? detail : 0,
                   .outcome = static_cast<uint16_t>(words[2] >> 48 & 0xfff),
                   .device = only_device(capture),
                   .scope = scope,
                   .submits = words[2] >> 63 != 0};
    const auto known = capture.calls.find(call.call);
    if (call.result() == 0 && !call.submits && known != capture.calls.end()) {
      set_drains(call, known->second);
    }
    return call;
  }

  // Its writer did not say, so the call's name must.
  void set_drains(CallEvent& event, const Call& call) const {
    const std::string_view name = call.runtime_name;
    if (!has_copy_keys_ && call.category == Category::copy && name.starts_with("cudaMemcpy") &&
        name.find("Async") == name.npos && call.name != "cuMemcpyDtoD") {
      event.outcome = stream_key(legacy_stream);
    }
    if (event.stream() != 0) {
      if (call.category != Category::launch) event.drains = Drains::stream;
    } else if (event.scope == WaitScope::context || event.scope == WaitScope::sync_context) {
      event.drains = Drains::device;
    } else if (is_sync(event.scope) || name == "cudaEventQuery") {
      event.drains = Drains::any;
    }
  }

  static GpuEvent gpu_event(std::span<const uint64_t> words) {
    OldGpuEvent old{};
    std::memcpy(&old, words.data(), std::min(sizeof old, words.size_bytes()));
    return {.device = device_id(old.device),
            .stream_kind = old.stream_kind,
            .correlation = old.correlation,
            .start_ns = old.start_ns,
            .end_ns = old.end_ns,
            .bytes = old.bytes,
            .work = old.work,
            .context = old.context,
            .stream = old.stream,
            .detail = old.detail,
            .kind = static_cast<WorkKind>(std::min<uint32_t>(old.kind, UINT8_MAX)),
            .from = old.from,
            .to = old.to};
  }

  // The device had all 32 bits.
  static void add_peer(uint64_t& first_word) {
    const DeviceId device = device_id(static_cast<int64_t>(first_word >> 32));
    first_word = (first_word & UINT32_MAX) | uint64_t{device} << 32 | uint64_t{no_device} << 40;
  }

  const bool has_copy_keys_;
  size_t stacks_ = 0;
  std::vector<RunsBlock> runs_;
  std::vector<std::pair<Ref, SiteBlock>> sites_;
  std::vector<PagingBlock> paging_;
  std::vector<uint64_t> upgraded_;
};

}  // namespace

std::unique_ptr<FormatVersion> format_1(const FileHeader& header) {
  return std::make_unique<Format1>(header);
}

}  // namespace cutrace
