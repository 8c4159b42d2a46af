// A stand-in for NVML, whose card is in the state that the DOUBLE_CARD_* variables give.
#include "card/nvml.hpp"

#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <cstring>
#include <vector>

using namespace cutrace::nvml;

namespace {

constexpr int not_supported = 3;

unsigned setting(const char* name, unsigned otherwise) {
  const char* value = std::getenv(name);
  return value != nullptr ? static_cast<unsigned>(std::strtoul(value, nullptr, 0)) : otherwise;
}

// Only one of several cards is in that state.
unsigned state_of(Card card, const char* name, unsigned usual) {
  const bool is_meant = *static_cast<unsigned*>(card) == setting("DOUBLE_CARD", 0);
  return is_meant ? setting(name, usual) : usual;
}

template <typename Value>
int answer(Value* place, unsigned value) {
  *place = value;
  return setting("DOUBLE_CARD_IS_MUTE", 0) != 0 ? not_supported : 0;
}

// This process first, and then each neighbour with its share.
std::vector<ProcessUse> uses_of(Card card) {
  const unsigned others = state_of(card, "DOUBLE_CARD_NEIGHBOURS", 0);
  const unsigned theirs = state_of(card, "DOUBLE_CARD_THEIR_PERCENT", 0);
  const unsigned own_pid = setting("DOUBLE_CARD_HOST_PID", static_cast<unsigned>(getpid()));
  std::vector<ProcessUse> uses{{own_pid, 1, 100 - others * theirs, {}}};
  for (unsigned i = 0; i < others; ++i) uses.push_back({5'000'000 + i, 1, theirs, {}});
  return uses;
}

std::atomic<bool> is_inside{false}, has_ended{false};

// As the real one's would, its teardown must not meet a call.
[[gnu::destructor]] void tear_down() {
  has_ended = true;
  if (is_inside) std::abort();
}

}  // namespace

extern "C" {

int nvmlInit_v2() {
  if (is_inside.exchange(true)) std::abort();  // in a child, a lock that nobody will release
  usleep(1000 * setting("DOUBLE_CARD_START_MS", 0));
  is_inside = false;
  return static_cast<int>(setting("DOUBLE_CARD_START_ERROR", 0));
}

int nvmlDeviceGetHandleByPciBusId_v2(const char* id, Card* card) {
  static unsigned cards[] = {0, 1};
  if (std::strlen(id) != 12) return not_found;
  *card = &cards[id[6] == '1'];
  return 0;
}

int nvmlDeviceGetClockInfo(Card card, int clock, unsigned* mhz) {
  if (has_ended) std::abort();
  return answer(mhz, clock == sm_clock ? state_of(card, "DOUBLE_CARD_MHZ", 2000) : 2600);
}
int nvmlDeviceGetMaxClockInfo(Card, int, unsigned* mhz) { return answer(mhz, 2000); }
int nvmlDeviceGetCurrentClocksThrottleReasons(Card card, uint64_t* reasons) {
  return answer(reasons, state_of(card, "DOUBLE_CARD_REASONS", 0));
}
int nvmlDeviceGetPowerUsage(Card, unsigned* milliwatts) { return answer(milliwatts, 300'000); }
int nvmlDeviceGetEnforcedPowerLimit(Card card, unsigned* milliwatts) {
  return answer(milliwatts, 1000 * state_of(card, "DOUBLE_CARD_LIMIT", 700));
}
int nvmlDeviceGetPowerManagementDefaultLimit(Card, unsigned* milliwatts) {
  return answer(milliwatts, 700'000);
}
int nvmlDeviceGetTemperature(Card, int, unsigned* celsius) { return answer(celsius, 88); }

int nvmlDeviceGetComputeRunningProcesses_v3(Card card, unsigned* count, Process* processes) {
  const std::vector<ProcessUse> uses = uses_of(card);
  for (const ProcessUse& use : uses) *processes++ = {use.pid, 0, 0, 0};
  return answer(count, static_cast<unsigned>(uses.size()));
}

int nvmlDeviceGetProcessUtilization(Card card, ProcessUse* found, unsigned* count,
                                    uint64_t since_us) {
  const char* their_end_us = std::getenv("DOUBLE_CARD_THEIR_END_US");
  const bool have_ended =
      their_end_us != nullptr && since_us > std::strtoull(their_end_us, nullptr, 10);
  *count = 0;
  for (const ProcessUse& use : uses_of(card)) {
    const bool is_over = have_ended && use.pid != static_cast<unsigned>(getpid());
    if (use.sm_percent > 0 && !is_over) found[(*count)++] = use;
  }
  return *count > 0 ? 0 : not_found;
}

int nvmlGpmQueryDeviceSupport(Card, ActivitySupport* support) {
  return answer(&support->is_supported, 1);
}
int nvmlGpmSampleAlloc(Sample* sample) {
  *sample = new unsigned(0);
  return 0;
}
int nvmlGpmSampleFree(Sample sample) {
  delete static_cast<unsigned*>(sample);
  return 0;
}
int nvmlGpmSampleGet(Card, Sample sample) {
  static std::atomic<unsigned> taken = 0;
  return answer(static_cast<unsigned*>(sample), ++taken);
}
// Each metric's percentage is five times its id.
int nvmlGpmMetricsGet(Activities* asked) {
  if (*static_cast<unsigned*>(asked->earlier) >= *static_cast<unsigned*>(asked->later))
    std::abort();
  for (unsigned i = 0; i < asked->count; ++i) asked->metrics[i].percent = 5 * asked->metrics[i].id;
  return 0;
}
}
