#include "record/ranges.hpp"

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <memory>
#include <span>
#include <vector>

#include "record/call_flow.hpp"
#include "record/host.hpp"
#include "record/recorder.hpp"
#include "support/clock.hpp"
#include "support/hash.hpp"
#include "support/tracer_scope.hpp"

namespace cutrace {
namespace {

constexpr size_t max_depth = 1024;

constinit std::array<std::atomic<const RangeName*>, 2 * max_range_names> names{};
constinit std::atomic<size_t> names_made{0};

struct Pushed {
  const void* domain;
  const RangeName* name;
  uint64_t start_ns;
};

// Where other threads see a thread's innermost range, since its own storage ends with it.
struct ShownRange {
  std::atomic<uint32_t> tid{0};
  std::atomic<const RangeName*> name{nullptr};
};

constinit std::array<ShownRange, 1024> shown{};
constinit std::atomic<size_t> shown_used{0};

// Null if all are taken.
ShownRange* claim_shown_range() {
  const auto tid = static_cast<uint32_t>(syscall(SYS_gettid));
  for (size_t i = 0; i < shown.size(); ++i) {
    if (uint32_t none = 0; !shown[i].tid.compare_exchange_strong(none, tid)) continue;
    size_t used = shown_used;
    while (used <= i && !shown_used.compare_exchange_weak(used, i + 1)) {
    }
    return &shown[i];
  }
  return nullptr;
}

struct PushedRanges {
  ShownRange* shown = claim_shown_range();
  std::vector<Pushed> open;
  size_t too_deep = 0;
};

[[gnu::tls_model("initial-exec")]] constinit thread_local PushedRanges* pushed = nullptr;

void set_innermost(const RangeName* name) {
  pushed_range = name;
  if (pushed->shown != nullptr) pushed->shown->name.store(name, std::memory_order_release);
}

struct Started {
  std::atomic<uint64_t> id{0}, earlier_id{0}, start_ns{0};
  std::atomic<const RangeName*> name{nullptr};
};

constinit std::array<Started, 4096> started{};
constinit std::atomic<uint64_t> last_id{0}, latest_open_id{0};

void count_in_window(const RangeName& name, int change) {
  if (!name.opens_window) return;
  open_window_ranges += change;
  if (Recorder* process = host().recorder_if_made()) process->window.update();
}

void finish_range(RangeStyle style, const RangeName& name, uint64_t start_ns) {
  record_range(style, name, start_ns, now_ns());
  count_in_window(name, -1);
}

// A range that its thread never pops ends with the thread.
void on_thread_exit(void*) {
  const TracerScope scope;
  pushed->too_deep = 0;
  while (!pushed->open.empty()) pop_range(pushed->open.back().domain);
  if (pushed->shown != nullptr) pushed->shown->tid = 0;
  delete pushed;
  pushed = nullptr;
}

PushedRanges& own_ranges() {
  if (pushed != nullptr) return *pushed;
  pushed = new PushedRanges;
  static constinit pthread_once_t once = PTHREAD_ONCE_INIT;
  static constinit pthread_key_t key = 0;
  static constinit bool has_key = false;
  pthread_once(&once, [] { has_key = pthread_key_create(&key, on_thread_exit) == 0; });
  if (has_key) pthread_setspecific(key, pushed);
  return *pushed;
}

}  // namespace

const RangeName* enclosing_range_of(uint32_t tid) {
  for (const ShownRange& range : std::span(shown.data(), shown_used)) {
    const RangeName* name = range.tid == tid ? range.name.load() : nullptr;
    if (name != nullptr) return name;
  }
  return started_range;
}

void reshow_ranges_in_child() {
  for (ShownRange& range : std::span(shown.data(), shown_used)) {
    range.tid = 0;
    range.name = nullptr;
  }
  if (pushed == nullptr) return;
  pushed->shown = claim_shown_range();
  set_innermost(pushed_range);
}

const RangeName& range_name(std::string_view domain, std::string_view message) {
  constexpr std::string_view others = unnamed_ranges;
  char buffer[max_range_name_bytes];
  size_t length = domain.copy(buffer, sizeof buffer / 2);
  if (length > 0) buffer[length++] = ':';
  length += message.copy(buffer + length, sizeof buffer - length);
  const std::string_view text = length > 0 ? std::string_view(buffer, length) : "(unnamed)";

  for (size_t slot = hash_bytes(text);; ++slot) {
    std::atomic<const RangeName*>& entry = names[slot % names.size()];
    const RangeName* known = entry.load(std::memory_order_acquire);
    if (known == nullptr) {
      const std::string_view wanted = host().settings().range;
      const bool opens_window = !wanted.empty() && (wanted == message || wanted == text);
      const size_t limit = max_range_names - (opens_window ? 1 : 16);
      if (names_made >= limit && text != others) return range_name({}, others);
      auto fresh = std::make_unique<RangeName>(RangeName{std::string(text), opens_window});
      if (entry.compare_exchange_strong(known, fresh.get())) {
        ++names_made;
        return *fresh.release();
      }
    }
    if (known->text == text) return *known;
  }
}

void push_range(const void* domain, const RangeName& name) {
  PushedRanges& ranges = own_ranges();
  if (ranges.open.size() == max_depth) {
    ++ranges.too_deep;
    return;
  }
  ranges.open.push_back({domain, &name, now_ns()});
  set_innermost(&name);
  count_in_window(name, 1);
}

void pop_range(const void* domain) {
  if (pushed == nullptr) return;
  if (pushed->too_deep > 0) {
    --pushed->too_deep;
    return;
  }
  std::vector<Pushed>& open = pushed->open;
  const auto found = std::find_if(open.rbegin(), open.rend(),
                                  [&](const Pushed& range) { return range.domain == domain; });
  if (found == open.rend()) return;
  const Pushed range = *found;
  open.erase(found.base() - 1);
  set_innermost(open.empty() ? nullptr : open.back().name);
  finish_range(RangeStyle::push_pop, *range.name, range.start_ns);
}

uint64_t start_range(const RangeName& name) {
  for (int tries = 0; tries < 64; ++tries) {
    const uint64_t id = ++last_id;
    Started& range = started[id % started.size()];
    if (uint64_t none = 0; !range.id.compare_exchange_strong(none, id)) continue;
    range.name = &name;
    range.start_ns = now_ns();
    range.earlier_id = latest_open_id.exchange(id);
    started_range = &name;
    count_in_window(name, 1);
    return id;
  }
  return 0;
}

void end_range(uint64_t id) {
  Started& range = started[id % started.size()];
  const RangeName* name = range.name;
  const uint64_t start_ns = range.start_ns;
  uint64_t earlier = range.earlier_id;
  if (uint64_t expected = id; id == 0 || !range.id.compare_exchange_strong(expected, 0)) return;
  // Ids only fall along the chain. One that has ended leads on, unless its slot has been reused.
  const auto slot = [](uint64_t of) -> Started& { return started[of % started.size()]; };
  while (earlier != 0 && slot(earlier).id != earlier) {
    const uint64_t next = slot(earlier).earlier_id;
    earlier = next < earlier ? next : 0;
  }
  if (latest_open_id.compare_exchange_strong(id, earlier)) {
    started_range = earlier != 0 ? slot(earlier).name.load() : nullptr;
  }
  if (name != nullptr) finish_range(RangeStyle::start_end, *name, start_ns);
}

void mark(const RangeName& name) {
  const uint64_t now = now_ns();
  record_range(RangeStyle::mark, name, now, now);
}

}  // namespace cutrace
