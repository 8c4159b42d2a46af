#include "cupti/counters.hpp"

#include <cuda.h>

#include <atomic>
#include <mutex>
#include <optional>
#include <utility>

#include "calls/driver_queries.hpp"
#include "cupti/range_profiler.hpp"
#include "record/recorder.hpp"
#include "support/log.hpp"
#include "support/pattern.hpp"
#include "support/tracer_scope.hpp"

namespace cutrace {
namespace {

// Launches take turns, since the profiler would count any that came while it was on.
class CounterSession {
 public:
  CounterSession(Recorder& process, const Settings& which)
      : process_(process),
        api_(which.cupti, driver_version()),
        profiler_(api_),
        pattern_(which.kernel),
        to_skip_(which.skip),
        to_count_(which.count > 0 ? std::min(which.count, max_counted_launches)
                                  : max_counted_launches) {}

  void subscribe() {
    api_.check(api_.cuptiSubscribe(&subscriber_, on_callback, this), "subscribe");
    for (CUpti_CallbackId id = 1; id < max_callback_id; ++id) {
      const char* symbol = nullptr;
      api_.cuptiGetCallbackName(CUPTI_CB_DOMAIN_DRIVER_API, id, &symbol);
      if (symbol == nullptr) continue;
      const Spelling* spelling = find_spelling(symbol);
      if (spelling != nullptr && spelling->row->type.category == Category::launch) {
        launches_[id] = spelling;
      } else if (plain_name(symbol) != "cuGreenCtxCreate") {
        continue;
      }
      api_.cuptiEnableCallback(1, subscriber_, CUPTI_CB_DOMAIN_DRIVER_API, id);
    }
  }

  void unsubscribe() {
    const std::lock_guard turn(turn_);
    stopped_ = true;
    api_.cuptiUnsubscribe(subscriber_);
  }

  static inline constinit std::atomic<CounterSession*> instance{nullptr};

 private:
  static void CUPTIAPI on_callback(void* self, CUpti_CallbackDomain, CUpti_CallbackId id,
                                   const void* data) {
    [[gnu::tls_model("initial-exec")]] static constinit thread_local CounterSession* holding =
        nullptr;
    if (inside_tracer || id >= max_callback_id) return;
    const TracerScope scope;
    const NoCancellation no_cancellation;
    const auto& details = *static_cast<const CUpti_CallbackData*>(data);
    if (const auto* mine = static_cast<CounterSession*>(self); mine->launches_[id] == nullptr) {
      mine->explain_green_context(details);
    } else if (details.callbackSite == CUPTI_API_EXIT) {
      CounterSession* session = std::exchange(holding, nullptr);
      if (session == nullptr) return;
      session->attempt(
          [&] { session->leave(*static_cast<const int*>(details.functionReturnValue)); });
      session->turn_.unlock();
    } else if (CounterSession* session = instance; session != nullptr && holding == nullptr) {
      session->turn_.lock();
      if (session->stopped_ || session->to_count_ == 0) return session->turn_.unlock();
      holding = session;
      session->attempt([&] { session->enter(*session->launches_[id], details); });
    }
  }

  void explain_green_context(const CUpti_CallbackData& details) const {
    if (details.callbackSite != CUPTI_API_EXIT || !profiler_.has_started() ||
        *static_cast<const int*>(details.functionReturnValue) != CUDA_ERROR_NOT_SUPPORTED) {
      return;
    }
    log(LogLevel::warn,
        "cuGreenCtxCreate failed, since this CUPTI allows none once a kernel has been counted; "
        "choose kernels that run after it, with --kernel or --skip");
  }

  // A launch that cannot be counted still runs, and its block says why.
  template <typename Step>
  void attempt(Step step) noexcept {
    try {
      try {
        step();
      } catch (const CuptiUnavailable& problem) {
        profiler_.release();
        write({}, problem.what());
      }
    } catch (const std::exception&) {
      add_shared(process_.account.losses().gpu_dropped, 1);
    }
  }

  void enter(const Spelling& spelling, const CUpti_CallbackData& details) {
    if (spelling.row->effect != Effect::launch_kernel) return;
    const Arguments arguments(details.functionParams, spelling.row->in_struct);
    const auto* config = arguments.get<const CUlaunchConfig*>(Param::config);
    const uint64_t stream = config != nullptr ? reinterpret_cast<uint64_t>(config->hStream)
                                              : arguments.get(Param::stream);
    if (process_.may_be_capturing() && stream_is_capturing(stream, spelling.per_thread)) return;
    ++launch_number_;
    const Ref work =
        process_.works.named(WorkKind::kernel, kernel_symbol(arguments.get(Param::function)));
    // A collective's second pass would wait for ever for peers that have moved on.
    const std::string name(process_.works.name_of(work));
    if (is_collective(name) || !pattern_.is_found_in(name)) return;
    if (to_skip_ > 0) {
      --to_skip_;
      return;
    }
    open_ = {{}, launch_number_, work, 0, current_device(), green_multiprocessors(stream), {}};
    profiler_.begin(details.context, open_->device);
  }

  void leave(int result) {
    if (!open_) return;
    if (result != 0)
      throw CuptiUnavailable("the launch failed, with error " + std::to_string(result));
    write(profiler_.end(open_->green_multiprocessors), "");
  }

  void write(const CounterValues& values, const char* problem) {
    const std::optional<CountersBlock> launch = std::exchange(open_, std::nullopt);
    if (!launch) return;
    --to_count_;
    const Ref why = process_.writer.intern(problem, Need::essential);
    const auto fill = [&](CountersBlock& fresh) {
      const BlockHeader header = fresh.header;
      fresh = *launch;
      fresh.header = header;
      fresh.problem = why;
      fresh.values = values;
    };
    if (process_.writer.afford_names(mention_cost(process_.works.name_of(launch->work))) &&
        process_.account.append<CountersBlock>(Need::detail, fill) != nullptr) {
      return;
    }
    add_shared(process_.account.losses().gpu_dropped, 1);
    to_count_ = 0;
  }

  Recorder& process_;
  CuptiApi api_;
  RangeProfiler profiler_;
  Pattern pattern_;
  CUpti_SubscriberHandle subscriber_ = nullptr;
  std::array<const Spelling*, max_callback_id> launches_{};

  std::mutex turn_;  // held from a launch's entry to its exit; the rest is under it
  bool stopped_ = false;
  uint64_t to_skip_, to_count_, launch_number_ = 0;
  std::optional<CountersBlock> open_;
};

}  // namespace

std::string Counters::start(const SourceSetup& setup) {
  try {
    // Never destroyed, since a callback may be running on any thread.
    CounterSession::instance = new CounterSession(*setup.recorder, setup.settings);
    CounterSession::instance.load()->subscribe();
    store(setup.account->header().mode_reason, 0);
    return {};
  } catch (const CuptiUnavailable& problem) {
    CounterSession::instance = nullptr;
    return problem.what();
  }
}

void Counters::stop(StopReason reason, std::string_view) {
  if (reason != StopReason::cupti_wanted && reason != StopReason::forked) return;
  CounterSession* session = CounterSession::instance.exchange(nullptr);
  if (session != nullptr && reason == StopReason::cupti_wanted) session->unsubscribe();
}

DataSource::Presence Counters::presence() {
  return CounterSession::instance != nullptr ? Presence::active : Presence::none;
}

}  // namespace cutrace
