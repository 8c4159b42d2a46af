#include "hooks/forward.hpp"

#include "calls/spellings.hpp"
#include "hooks/hook_pool.hpp"
#include "hooks/hooks.hpp"
#include "record/call_flow.hpp"
#include "record/host.hpp"
#include "record/repeats.hpp"
#include "support/shielded.hpp"

namespace cutrace {
namespace {

// cuGetProcAddress(name, &function, cuda_version, flags), and in _v2 a status after those.
[[gnu::cold, gnu::noinline]] void hook_entry_point(const Words& words) noexcept {
  constexpr uint64_t per_thread_flag = 2;
  constexpr int first_64_bit_version = 3020;
  const TracerScope scope;
  const auto* name = reinterpret_cast<const char*>(words[0]);
  auto* function = reinterpret_cast<void**>(words[1]);
  if (name == nullptr || function == nullptr || *function == nullptr) return;
  const bool per_thread = (words[3] & per_thread_flag) != 0;

  const Spelling* chosen = nullptr;
  for (const Spelling& spelling : spellings) {
    if (spelling.row->type.name != name) continue;
    if (chosen == nullptr || (chosen->per_thread != per_thread && spelling.per_thread)) {
      chosen = &spelling;
    }
  }
  // A call that the table knows only from its _v2 on had 32-bit sizes and addresses before that.
  if (chosen == nullptr || (chosen->symbol.find("_v2") != std::string_view::npos &&
                            static_cast<int>(words[2]) < first_64_bit_version)) {
    return;
  }
  *function = hook_for({chosen, *function, true});
}

[[gnu::cold, gnu::noinline]] void claim_cupti(const Target& target) noexcept {
  // Out of memory, CUPTI will tell the program that it is taken.
  shielded([&] { host().program_wants_cupti(target.spelling->row->type.name.data()); });
}

}  // namespace

[[gnu::hot]] int forward(const Target& target, const Words& words) {
  const CallRow& row = *target.spelling->row;
  if (row.is_recorded() && hooks_source.are_on()) [[likely]]
    return record_call(target, words);
  const bool by_program = !inside_tracer && hooks_source.are_on();
  if (by_program && row.effect == Effect::claim_cupti) claim_cupti(target);
  const int result = call_with(target.function, words);
  if (by_program && row.effect == Effect::look_up && result == 0) hook_entry_point(words);
  return result;
}

CallRoute route_for(const CallRow& row) {
  const CallRoute repeat = hooks_source.are_on() ? repeat_route(row) : nullptr;
  return repeat != nullptr ? repeat : forward;
}

}  // namespace cutrace
