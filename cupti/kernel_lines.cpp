#include "cupti/kernel_lines.hpp"

#include <numeric>

#include "calls/driver_queries.hpp"
#include "cupti/line_totals.hpp"
#include "support/clock.hpp"
#include "support/own_stack.hpp"
#include "support/shielded.hpp"

namespace cutrace {
namespace {

// As in NVIDIA's own use of it, CUPTI is polled in its callbacks, on the program's threads.
class LinesSession {
 public:
  LinesSession(Recorder& process, const Settings& settings, KernelSamplingBlock& block)
      : process_(process),
        block_(block),
        api_(settings.cupti, driver_version()),
        totals_(api_, process, settings.kernel) {}

  void subscribe() {
    api_.check(api_.cuptiSubscribe(&subscriber_, on_callback, nullptr), "subscribe");
    for (const CUpti_CallbackId id :
         {CUPTI_CBID_RESOURCE_CONTEXT_CREATED, CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING,
          CUPTI_CBID_RESOURCE_MODULE_LOADED}) {
      api_.cuptiEnableCallback(1, subscriber_, CUPTI_CB_DOMAIN_RESOURCE, id);
    }
    for (CUpti_CallbackId id = 1; id < max_callback_id; ++id) {
      const char* symbol = nullptr;
      api_.cuptiGetCallbackName(CUPTI_CB_DOMAIN_DRIVER_API, id, &symbol);
      const Spelling* spelling = symbol != nullptr ? find_spelling(symbol) : nullptr;
      if (spelling == nullptr) continue;
      const Category category = spelling->row->type.category;
      if (category == Category::launch || category == Category::sync) {
        api_.cuptiEnableCallback(1, subscriber_, CUPTI_CB_DOMAIN_DRIVER_API, id);
      }
    }
  }

  void end_all() {
    process_.writer.check_file();
    {
      const std::lock_guard lock(mutex_);
      while (!samplers_.empty()) end(samplers_.begin()->first);
    }
    api_.cuptiUnsubscribe(subscriber_);
  }

  static inline constinit std::atomic<LinesSession*> instance{nullptr};

 private:
  static void CUPTIAPI on_callback(void*, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                                   const void* data) {
    LinesSession* session = instance;
    if (session == nullptr || inside_tracer) return;
    const bool is_resource = domain == CUPTI_CB_DOMAIN_RESOURCE;
    if (!is_resource &&
        (static_cast<const CUpti_CallbackData*>(data)->callbackSite == CUPTI_API_ENTER ||
         now_ns() < session->next_poll_ns_)) {
      return;
    }
    shielded([&] {
      const NoCancellation no_cancellation;
      session->process_.writer.check_file();
      on_own_stack([&] {
        is_resource ? session->changed(id, *static_cast<const CUpti_ResourceData*>(data))
                    : session->poll();
      });
    });
  }

  void changed(CUpti_CallbackId id, const CUpti_ResourceData& resource) {
    if (id == CUPTI_CBID_RESOURCE_MODULE_LOADED) {
      const auto& module =
          *static_cast<const CUpti_ModuleResourceData*>(resource.resourceDescriptor);
      attempt([&] { totals_.module_loaded({module.pCubin, module.cubinSize}); });
      return poll();  // before this code can be taken for what had its addresses
    }
    const std::lock_guard lock(mutex_);
    if (id == CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING) return end(resource.context);
    // Only a good end destroys it, since CUPTI may write its buffer until then.
    attempt(
        [&] { samplers_.emplace(resource.context, new ContextSampler(api_, resource.context)); });
  }

  void poll() {
    constexpr uint64_t period_ns = 100'000'000;
    const std::unique_lock lock(mutex_, std::try_to_lock);
    if (!lock || process_.may_be_capturing()) return;
    for (const auto& entry : samplers_) {
      attempt([&] { add_shared(block_.lost, entry.second->poll(take_)); });
    }
    next_poll_ns_ = now_ns() + period_ns;
  }

  void end(CUcontext context) {
    const auto entry = samplers_.extract(context);
    if (entry.empty()) return;
    attempt([&] {
      add_shared(block_.lost, entry.mapped()->end(take_));
      delete entry.mapped();
    });
  }

  // The program goes on, and the capture keeps the first problem.
  template <typename Step>
  void attempt(Step step) {
    try {
      step();
    } catch (const CuptiUnavailable& problem) {
      if (has_problem_.exchange(true)) return;
      publish(block_.problem, process_.writer.intern(problem.what(), Need::essential));
    }
  }

  Recorder& process_;
  KernelSamplingBlock& block_;
  CuptiApi api_;
  LineTotals totals_;
  const ContextSampler::Take take_ = [this](const InstructionSamples& instruction) {
    if (totals_.add(instruction)) return;
    add_shared(block_.lost, std::reduce(instruction.samples.begin(), instruction.samples.end()));
  };
  CUpti_SubscriberHandle subscriber_ = nullptr;
  std::atomic<uint64_t> next_poll_ns_{0};
  std::atomic<bool> has_problem_{false};

  std::mutex mutex_;  // for the samplers, and to add to the totals
  std::map<CUcontext, ContextSampler*> samplers_;
};

}  // namespace

std::string KernelLines::start(const SourceSetup& setup) {
  auto* block = setup.account->append<KernelSamplingBlock>(Need::essential, [](auto&) {});
  if (block == nullptr) return "the capture is full; raise CUTRACE_MAX_SIZE";
  try {
    // Never destroyed, since a callback may be running on any thread.
    LinesSession::instance = new LinesSession(*setup.recorder, setup.settings, *block);
    LinesSession::instance.load()->subscribe();
    finisher_.start([this] {
      for (; finisher_.is_to_go_on(); finisher_.sleep(200'000'000)) exit_if_program_has_ended();
      if (LinesSession* session = LinesSession::instance.exchange(nullptr)) session->end_all();
    });
    return {};
  } catch (const CuptiUnavailable& problem) {
    LinesSession::instance = nullptr;
    publish(block->problem, setup.recorder->writer.intern(problem.what(), Need::essential));
    return problem.what();
  }
}

void KernelLines::stop(StopReason reason, std::string_view) {
  if (reason == StopReason::exit_in_a_hurry) return finisher_.stop(350'000'000);
  const bool can_end = reason == StopReason::exit || reason == StopReason::cupti_wanted;
  if (!can_end && reason != StopReason::forked) return;
  LinesSession* session = LinesSession::instance.exchange(nullptr);
  can_end ? finisher_.stop(0) : finisher_.forget_in_child();
  if (session != nullptr && can_end) on_own_stack([&] { session->end_all(); });
}

DataSource::Presence KernelLines::presence() {
  return LinesSession::instance != nullptr ? Presence::active : Presence::none;
}

}  // namespace cutrace
