#pragma once

#include <cstring>
#include <span>
#include <type_traits>
#include <utility>

#include "format/records.hpp"

namespace cutrace {

// Makes one visitor of several lambdas.
template <typename... Lambdas>
struct Overloaded : Lambdas... {
  using Lambdas::operator()...;
};
template <typename... Lambdas>
Overloaded(Lambdas...) -> Overloaded<Lambdas...>;

// Passes each event's words to `step`, and returns how many events there were. Stops at one that is
// malformed.
template <typename Step>
uint64_t split_events(std::span<const uint64_t> words, Step&& step) {
  uint64_t count = 0;
  while (!words.empty()) {
    const size_t length = (words[0] >> 8) & 0xff;
    if (length == 0 || length > words.size()) break;
    step(static_cast<EventType>(words[0] & 0xff), words.first(length));
    words = words.subspan(length);
    ++count;
  }
  return count;
}

// Every event that has a time has it in its second word. 0 for any other.
inline uint64_t start_of_event(std::span<const uint64_t> words) {
  return words.size() > 1 && (words[0] >> 8 & 0xff) > 1 ? words[1] : 0;
}

// False if the words are too few.
template <typename Event>
bool decode_event(std::span<const uint64_t> words, Event& event) {
  if (words.size_bytes() < sizeof event) return false;
  std::memcpy(static_cast<void*>(&event), words.data(), sizeof event);
  return true;
}

inline bool decode_event(std::span<const uint64_t> words, CallEvent& call) {
  if (words.size() < CallEvent::least_words) return false;
  call = CallEvent::unpacked(words);
  return true;
}

template <typename Event, typename Visitor>
void offer_event(std::span<const uint64_t> words, uint32_t tid, Visitor& visitor) {
  if constexpr (std::is_invocable_v<Visitor&, const Event&, uint32_t>) {
    if (Event event; decode_event(words, event)) visitor(std::as_const(event), tid);
  }
}

// Calls `visitor(event, tid)` for each event of a type that it takes, and returns how many there
// were in all. `words` were copied from one chunk, and `tid` follows that chunk's thread.
template <typename Visitor>
uint64_t visit_events(std::span<const uint64_t> words, uint32_t& tid, Visitor&& visitor) {
  return split_events(words, [&](EventType type, std::span<const uint64_t> own) {
    if (type == event_type<ThreadEvent>) tid = static_cast<uint32_t>(own[0] >> 32);
    Events::any([&]<typename Event>() {
      if (type == event_type<Event>) offer_event<Event>(own, tid, visitor);
      return type == event_type<Event>;
    });
  });
}

}  // namespace cutrace
