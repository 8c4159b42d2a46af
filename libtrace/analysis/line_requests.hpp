// What the library asks the command about a capture's addresses, and what it is told.
#pragma once

#include <functional>

#include "analysis/locator.hpp"

namespace cutrace {

// The number changes with the messages, so that a command of another version refuses.
inline constexpr char look_up_flag[] = "--look-up-lines-1";

// The stacks that the capture's totals name, those with the most time first.
std::vector<StackRef> stacks_by_time(const Capture& capture);

// For the addresses that the capture has no lines of, the most telling first. Empty if none is
// worth asking about.
std::string line_request(const Capture& capture);

void answer_line_request(std::string_view request, Symbols& symbols,
                         const std::function<void(std::string_view)>& send);

struct LineAnswer {
  NativeFrame address;
  std::vector<KeptFrame> frames;  // they point into the answers' bytes, and fit one LinesBlock
};

// Those that are whole.
std::vector<LineAnswer> read_line_answers(std::string_view bytes);

}  // namespace cutrace
