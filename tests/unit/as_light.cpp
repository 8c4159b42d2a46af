#include "tests/unit/as_light.hpp"

#include <deque>
#include <random>

#include "analysis/budget_from_events.hpp"
#include "analysis/estimated_timeline.hpp"
#include "probe/event_clock.hpp"
#include "probe/pace.hpp"
#include "record/call_origin.hpp"
#include "support/minus.hpp"

namespace cutrace {
namespace {

// On an H200, each event's time is off by up to `jitter_ns`, and the GPU's clock drifts. A look at
// one takes `look_ns`, and the watcher wakes and sleeps this much too late.
constexpr double taking_up_ns = EventClock::taking_up_ns, jitter_ns = 700, drift = 40e-6;
constexpr uint64_t look_ns = 500, waking_ns = 50'000, oversleeping_ns = 8000;

template <typename Block>
std::vector<Block>& rows_of(Capture& capture) {
  return std::get<std::vector<Block>>(capture.plain_blocks);
}

class Lightener {
 public:
  Lightener(Capture& capture, Timeline& timeline, uint32_t seed)
      : capture_(capture),
        timeline_(timeline),
        full_sites_(std::move(capture.sites.calls)),
        random_(seed),
        work_of_(timeline.calls.size()),
        free_before_(timeline.calls.size()) {
    capture.sites.calls.clear();
    std::map<uint32_t, uint64_t> free_ns;
    for (size_t i = 0; i < timeline.gpu.size(); ++i) {
      const GpuEvent& run = timeline.gpu[i];
      const uint64_t before_ns = std::exchange(free_ns[run.stream], run.end_ns);
      if (timeline.submitter(i) == nullptr) continue;
      std::optional<GpuEvent>& work = work_of_[timeline.submitters[i]];
      if (!work) free_before_[timeline.submitters[i]] = before_ns;
      work = GpuEvent(work.value_or(run));
      work->end_ns = run.end_ns;
    }
    for (const auto& [ref, site] : full_sites_) runs_python_ |= has_python(site.stack);
    for (uint32_t i = 0; i < seed; ++i) pace_.next_try();
  }

  void run() {
    std::vector<TimedCall> calls;
    for (size_t i = 0; i < timeline_.calls.size(); ++i) {
      TimedCall call = timeline_.calls[i];
      // The hooks see only the calls that have a row.
      const Call& type = capture_.calls.at(call.call);
      const std::string_view name = type.api == Api::runtime ? type.runtime_name : type.name;
      const SiteBlock* site = find_in(full_sites_, call.site);
      if (type.category == Category::other && !find_row(name) && !row_behind(name) &&
          (site == nullptr || site->cause != Cause::startup))
        continue;
      take(call, i);
      calls.push_back(call);
    }
    if (!calls.empty()) read(calls.back().end_ns());
    timeline_.calls = std::move(calls);
    timeline_.gpu.clear();
    timeline_.submitters.clear();
    std::ranges::sort(probed(), {}, &ProbeEvent::start_ns);
    std::get<std::vector<OnThread<PagingEvent>>>(timeline_.plain_events).clear();
    forget_records();
    keep_budget();
  }

 private:
  struct Unread {
    ProbeEvent work;
    ProbePace::Kind kind;
    PairTimes times;
    bool is_launch;
    double first, second;  // when they can be seen to have passed
  };
  struct Thread {
    std::map<ProbePace::Kind, uint32_t> until_timed;
    uint64_t launched_ns = 0, anchor_at_ns = 0, timed_start_ns = 0, timed_end_ns = 0;
    uint32_t until_python = 0;
    bool wants_anchor = false;
  };

  std::vector<OnThread<ProbeEvent>>& probed() {
    return std::get<std::vector<OnThread<ProbeEvent>>>(timeline_.plain_events);
  }
  bool has_python(StackRef stack) const { return !capture_.sites.stacks.at(stack).python.empty(); }

  // A look that begins at that time. Returns when it ends.
  static uint64_t look(Unread& pair, uint64_t now) {
    for (auto [sighting, at] :
         {std::pair(&pair.times.first, pair.first), std::pair(&pair.times.second, pair.second)}) {
      if (sighting->by_ns != 0) continue;
      (at <= static_cast<double>(now) + look_ns / 2.0 ? sighting->by_ns = now + look_ns
                                                      : sighting->not_by_ns = now);
    }
    return now + look_ns;
  }

  // As the watcher would, for each pair by itself.
  void read(uint64_t now) {
    std::erase_if(unread_, [&](Unread& pair) {
      if (pair.second > static_cast<double>(now)) return false;
      PairTimes& times = pair.times;
      const uint64_t least_pause_ns = times.second.stamp_ns ? 2'000'000 : 0;
      for (uint64_t at = std::max(times.second.not_by_ns, times.closed_ns) + waking_ns;
           !times.is_over();) {
        at = look(pair, at);
        at += oversleeping_ns +
              std::max(pause_after(at - std::max(times.recorded_ns, times.first.by_ns)),
                       least_pause_ns);
      }
      if (!clock_.place(times, pair.work)) {
        pace_.miss(pair.kind);
        return true;
      }
      pace_.learn(pair.kind, pair.work.ran_ns, pair.times.was_too_quick(pair.work.end_ns));
      probed().push_back({pair.work, 0});
      return true;
    });
  }

  // For a launch that comes right after a timed one.
  void follow(const TimedCall& call, uint64_t start_ns) {
    const auto pair = std::ranges::find_if(unread_, [&](const Unread& one) {
      return one.is_launch && one.work.start_ns == start_ns && one.work.stream == call.stream();
    });
    if (pair == unread_.end() || pair->times.is_over()) return;
    const uint64_t looked_ns = look(*pair, std::max(call.start_ns, pair->times.second.not_by_ns));
    if (pair->times.is_over()) return;
    pair->times.closed_ns = looked_ns + 1500;
    const double passed =
        std::max(pair->second - EventClock::seeing_ns + EventClock::beside_work_ns,
                 static_cast<double>(pair->times.closed_ns) + taking_up_ns);
    pair->times.second.stamp_ns = passed * (1 + drift);
    pair->second = passed + EventClock::seeing_ns;
  }

  bool is_timed(const TimedCall& call, ProbePace::Kind kind) {
    Thread& thread = threads_[call.tid];
    const auto [until_timed, is_new] = thread.until_timed.try_emplace(kind, 1);
    if (is_new && call.submits) return false;
    if (call.submits && call.start_ns < thread.timed_end_ns + 100'000)
      follow(call, thread.timed_start_ns);
    const bool is_due = --until_timed->second == 0;
    if (!std::exchange(thread.wants_anchor, false) && !is_due) return false;
    read(call.start_ns);
    const bool has_room = pace_.admits(call.start_ns) && unread_.size() < 128;
    until_timed->second = has_room ? pace_.next_of(kind) : pace_.next_try();
    return has_room;
  }

  void time(const TimedCall& call, size_t index, ProbePace::Kind kind, Category category) {
    const GpuEvent& run = *work_of_[index];
    const auto jittered = [&](double ns) {
      return ns + std::uniform_real_distribution(-jitter_ns, jitter_ns)(random_);
    };
    const uint64_t ready_ns = work_ready_ns(category, call.start_ns, call.end_ns());
    const double reached =
        jittered(std::max(static_cast<double>(call.start_ns) + (call.submits ? taking_up_ns : 0),
                          static_cast<double>(free_before_[index])));
    // A probe's event delays a kernel in an idle stream.
    const uint64_t end_ns =
        call.submits ? std::max(run.start_ns, ready_ns + 2000) + run.end_ns - run.start_ns
                     : run.end_ns;
    Unread pair{
        .work = {.stream = call.stream(),
                 .thread = call.tid,
                 .start_ns = call.start_ns,
                 .site = call.site,
                 .device = call.device},
        .kind = kind,
        .times = {call.start_ns, ready_ns, call.end_ns()},
        .is_launch = call.submits,
        .first = reached + EventClock::seeing_ns,
        .second = std::max(jittered(static_cast<double>(end_ns)), reached) + EventClock::seeing_ns};
    if (call.submits) pair.times.first.stamp_ns = reached * (1 + drift);
    for (uint64_t at = look(pair, call.end_ns());
         !pair.times.is_over() && at < pair.times.own_looks_until_ns(pace_.seems_quick(kind));) {
      at = look(pair, at);
    }
    if (const LaunchShape* shape =
            find_in(capture_.shapes, run.kind == WorkKind::kernel ? run.detail : 0)) {
      pair.work.blocks = static_cast<uint32_t>(shape->blocks());
      pair.work.threads_per_block = static_cast<uint16_t>(shape->threads_per_block());
    }
    unread_.push_back(pair);
  }

  Ref work_of_copy(const GpuEvent& copy) {
    const bool is_pageable = copy.bytes >= 128 << 10 && (copy.from == MemoryPlace::pageable ||
                                                         copy.to == MemoryPlace::pageable);
    if (!is_pageable) return copy.work;
    const Ref twin = copy.work | 1U << 31;
    capture_.works.try_emplace(twin, capture_.work(copy.work)).first->second.is_pageable = true;
    return twin;
  }

  bool keeps_python(const TimedCall& call, bool timed) {
    Thread& thread = threads_[call.tid];
    const uint64_t apart_ns = call.start_ns - std::exchange(thread.launched_ns, call.start_ns);
    if (timed || call.duration_ns >= slow_call_ns || apart_ns >= CallOrigin::python_after_ns)
      return true;
    if (thread.until_python-- != 0) return false;
    thread.until_python = CallOrigin::python_every - 1;
    return true;
  }

  Cause cause_of(const TimedCall& call, const SiteBlock& site, Category category) const {
    const uint64_t bytes = site.bytes / site.count;
    const uint64_t own_ns = category == Category::free ? 1'000'000 + bytes / 32 : 200'000 + bytes;
    const bool is_held = site.cause == Cause::none && category != Category::sync &&
                         call.drains != Drains::nothing && call.duration_ns > own_ns &&
                         has_unsynced_;
    return is_held ? Cause::behind_launches : site.cause;
  }

  void take(TimedCall& call, size_t index) {
    const Category category = capture_.calls.at(call.call).category;
    const std::optional<GpuEvent>& work = work_of_[index];
    const bool is_copy = category == Category::copy && work;
    if (is_copy && call.stream() == 0) call.outcome = stream_keys_[work->stream];
    if (work && call.stream() != 0) stream_keys_[work->stream] = call.stream();
    const ProbePace::Kind kind =
        is_copy ? log_linear_bucket(work->bytes, 1) << 48 | uint64_t{work->work} : call.subject;
    const bool is_async = capture_.call_name(call.call).find("Async") != std::string_view::npos;
    const bool timed = work && (call.submits || (is_copy && is_async)) && is_timed(call, kind);

    if (const SiteBlock* full = find_in(full_sites_, call.site)) {
      SiteBlock site{.header = {},
                     .call = full->call,
                     .cause = cause_of(call, *full, category),
                     .device = full->device,
                     .stack = full->stack,
                     .range = full->range,
                     .subject = is_copy ? work_of_copy(*work) : full->subject,
                     .count = 0,
                     .total_ns = 0,
                     .bytes = 0,
                     .unsynced = {last_launched_},
                     .wait_ns = 0,
                     .blocked_wait_ns = 0,
                     .stalls = {},
                     .queue_calls = 0,
                     .culprit = 0,
                     .culprit_lead = 0};
      if (call.submits && has_python(site.stack) && !keeps_python(call, timed)) site.stack = 0;
      const auto number = static_cast<Ref>(numbers_.size() + 1);
      call.site =
          numbers_
              .try_emplace({site.call, site.cause, site.stack, site.range, site.subject}, number)
              .first->second;
      SiteBlock& sum = capture_.sites.calls.try_emplace(call.site, site).first->second;
      ++sum.count;
      sum.total_ns += call.duration_ns;
      sum.bytes += full->bytes / full->count;
    }
    if (timed) time(call, index, kind, category);
    Thread& thread = threads_[call.tid];
    thread.timed_start_ns = call.start_ns;
    thread.timed_end_ns = timed ? call.end_ns() : 0;
    call.correlation = 0;
    if (call.submits) last_launched_ = call.subject;
    has_unsynced_ = call.submits || (has_unsynced_ && call.drains == Drains::nothing);
    if (call.drains == Drains::nothing || category == Category::other) return;
    if (call.end_ns() >= thread.anchor_at_ns && call.drains != Drains::any) {
      thread.anchor_at_ns = call.end_ns() + 100'000'000;
      thread.wants_anchor = true;
    }
  }

  void forget_records() {
    FileHeader& header = capture_.header;
    header.mode = Mode::light;
    header.flags &= ~(flag_had_gpu | flag_had_paging | flag_had_stalls | flag_every_line);
    header.flags |= flag_estimated;
    header.gpu_busy_ns = 0;
    for (Device& device : capture_.devices) device.busy_ns.reset();
    for (auto& [ref, work] : capture_.works) {
      static_cast<RunFigures&>(work) = {};
      work.by_device.clear();
    }
    for (auto& [id, call] : capture_.calls) {
      CallFigures& figures = call.figures;
      figures.wait_ns = figures.blocked_calls = figures.blocked_total_ns = figures.blocked_wait_ns =
          0;
      figures.records_expected = 0;
      figures.stalls = {};
      figures.culprits.clear();
      figures.slowest_waits.clear();
    }
    capture_.launches.clear();
    capture_.shapes.clear();
    rows_of<PagingBlock>(capture_).clear();
    rows_of<BudgetRowsBlock>(capture_).clear();
    std::erase_if(rows_of<DebugBlock>(capture_),
                  [](auto& block) { return block.aid == DebugAid::device_code; });
    rows_of<ProbeBlock>(capture_) = {{{}, probed().size(), 0, 0, runs_python_ ? 1U : 0U}};
  }

  // As the collector would have, up to the same moment.
  void keep_budget() {
    const Timeline estimated = estimated_timeline(capture_, timeline_, probed(), {}, SIZE_MAX);
    const auto budgeter = budget_from_events(capture_, estimated, nullptr);
    const BudgetTotals totals = budgeter->totals();
    rows_of<BudgetBlock>(capture_) = totals.devices;
    rows_of<StepsBlock>(capture_).clear();
    if (totals.steps != nullptr) rows_of<StepsBlock>(capture_).push_back(*totals.steps);
    for (size_t i = 0; i < totals.rows.size(); ++i) {
      if (i % BudgetRowsBlock::size == 0) rows_of<BudgetRowsBlock>(capture_).emplace_back();
      rows_of<BudgetRowsBlock>(capture_).back().rows[i % BudgetRowsBlock::size] = totals.rows[i];
    }
  }

  Capture& capture_;
  Timeline& timeline_;
  const std::map<Ref, SiteBlock> full_sites_;
  std::minstd_rand random_;
  std::vector<std::optional<GpuEvent>> work_of_;  // by call
  std::vector<uint64_t> free_before_;             // when that work's stream had done all before it
  bool runs_python_ = false, has_unsynced_ = false;
  Ref last_launched_ = 0;
  ProbePace pace_;
  EventClock clock_;
  std::deque<Unread> unread_;
  std::map<uint32_t, Thread> threads_;
  std::map<uint32_t, StreamKey> stream_keys_;
  std::map<std::tuple<CallId, Cause, StackRef, Ref, Ref>, Ref> numbers_;
};

}  // namespace

void turn_into_light(Capture& capture, Timeline& timeline, uint32_t seed) {
  Lightener(capture, timeline, seed).run();
}

}  // namespace cutrace
