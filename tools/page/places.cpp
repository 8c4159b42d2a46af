#include "tools/page/places.hpp"

#include "model/python_owner.hpp"
#include "text/text.hpp"
#include "tools/common/event_stacks.hpp"

namespace cutrace {

uint32_t Places::text(std::string_view text) {
  if (text.empty()) return 0;
  auto known = text_numbers_.find(text);
  if (known == text_numbers_.end()) {
    known = text_numbers_.emplace(text, static_cast<uint32_t>(texts_.size() + 1)).first;
    texts_.push_back(known->first);
  }
  return known->second;
}

uint32_t Places::node(uint32_t caller, Kind kind, uint32_t function, uint32_t line) {
  const std::array<uint32_t, 4> fields{caller, static_cast<uint32_t>(kind), function, line};
  const auto [known, is_new] = node_numbers_.try_emplace(fields, node_numbers_.size() + 1);
  if (is_new) nodes_.insert(nodes_.end(), fields.begin(), fields.end());
  return known->second;
}

uint32_t Places::node(uint32_t caller, const Frame& frame) {
  constexpr size_t function_columns = 100;
  const auto [function, is_new] = functions_.try_emplace(frame.function);
  if (is_new) function->second = text(shorten_name(frame.function, function_columns));
  const Kind kind = !is_python(frame)                                    ? Kind::native
                    : python_owner(frame.file) == PythonOwner::framework ? Kind::framework
                                                                         : Kind::python;
  // An offset would only split a named function into parts that nobody can tell apart.
  const bool needs_place = !frame.file.empty() || frame.function.empty();
  return node(caller, kind, function->second,
              text(needs_place ? frame.text() : std::string(file_name(frame.module))));
}

uint32_t Places::of(StackRef stack) {
  // Stacks share most of their frames, and reading them is what takes the time.
  constexpr size_t reads_for_each_frame = 8;
  if (stack == 0) return 0;
  const auto [known, is_new] = by_stack_.try_emplace(stack, by_stack_.size() + 1);
  if (!is_new) return known->second;
  const Location& at = locator_.at(stack);
  uint32_t innermost = 0;
  Operator op;
  const bool has_room = node_numbers_.size() < room_ && frames_read_ < reads_for_each_frame * room_;
  if (has_room) {
    const std::vector<Frame> frames = frames_in_order(locator_, stack);
    for (size_t i = frames.size(); i-- > 0;) innermost = node(innermost, frames[i]);
    frames_read_ += frames.size();
    op = locator_.operator_at(stack);
  } else {
    innermost = node(0, Kind::left_out, text("(callers left out)"), 0);
  }
  if (!at.text.empty() && (innermost == 0 || !has_room)) {
    innermost = node(innermost, at.frame);
  }
  places_.insert(places_.end(), {innermost, text(at.text), at.own ? text(at.own->text) : 0,
                                 text(op.name), text(op.backward)});
  return known->second;
}

Json Places::json() const { return {{"texts", texts_}, {"nodes", nodes_}, {"places", places_}}; }

}  // namespace cutrace
