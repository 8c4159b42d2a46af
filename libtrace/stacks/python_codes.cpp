#include "stacks/python_codes.hpp"

namespace cutrace {
namespace {

constexpr size_t max_code_bytes = size_t{4} << 20;
constexpr size_t max_known_frames = 16'384;

}  // namespace

void PythonCodes::add_witnesses(const PythonCode& code) {
  for (const Witness& witness : code.witnesses) witnesses_.push_back(&witness);
}

// All at once, since on most threads each comparison is a system call.
void PythonCodes::forget_changed_code(MemoryReader& memory, std::span<const PythonStep> steps) {
  known_.clear();
  witnesses_.clear();
  for (const PythonStep& step : steps) {
    Code* code = known_.emplace_back(by_address_.find({step.code, 0}));
    if (code == nullptr || code->last_walk == walks_ || code->witnesses.empty()) continue;
    code->last_walk = walks_;
    add_witnesses(*code);
  }
  knew_all_ = memory.confirms(witnesses_);
  if (knew_all_) return;
  for (Code* code : known_) {
    if (code == nullptr) continue;
    witnesses_.clear();
    add_witnesses(*code);
    if (!memory.confirms(witnesses_)) code->last_walk = 0;
  }
}

const PythonCodes::Code* PythonCodes::code_at(uintptr_t address) {
  Code* code = by_address_.find({address, 0});
  if (code != nullptr && code->last_walk == walks_) return code;
  knew_all_ = false;
  MemoryReader& memory = new_code_;
  memory.forget();
  PythonCode read = read_python_code(memory, address);
  // Code that is alive and the same afterwards has owned its names throughout.
  if (may_be_freed_) {
    memory.forget();
    witnesses_.clear();
    add_witnesses(read);
    if (!python_object_is_alive(memory, address) || !memory.confirms(witnesses_)) return nullptr;
  }
  code = &codes_.emplace_back(Code{std::move(read), static_cast<uint32_t>(codes_.size())});
  code->owner = python_owner(code->file);
  code->role = python_role(code->file, code->function);
  code->last_walk = walks_;
  code_bytes_ += 512 + 2 * (code->file.size() + code->line_table.size());
  by_address_.insert({address, 0}, code);
  return code;
}

std::span<const PythonCodes::Frame> PythonCodes::frames_of(MemoryReader& memory,
                                                           std::span<const PythonStep> steps) {
  if (code_bytes_ > max_code_bytes || nodes_.size() > max_known_frames) {
    by_address_.clear();
    nodes_.clear();
    path_.clear();
    codes_.clear();
    code_bytes_ = 0;
  }
  ++walks_;
  forget_changed_code(memory, steps);
  frames_.clear();
  for (size_t i = 0; i < steps.size(); ++i) {
    const Code* code = known_[i];
    if (code == nullptr || code->last_walk != walks_) code = code_at(steps[i].code);
    if (code == nullptr) {
      frames_.clear();
    } else if (!code->file.empty()) {
      frames_.push_back({steps[i], code});
    }
  }
  return frames_;
}

// The innermost, the first outside the frameworks, and the first outside all packages.
std::span<const PythonCodes::Frame> PythonCodes::telling_frames(std::span<const Frame> frames) {
  telling_.clear();
  for (const Frame& frame : frames) {
    if (telling_.empty() || frame.code->owner > telling_.back().code->owner) {
      telling_.push_back(frame);
    }
  }
  return telling_;
}

// A frame that is outside its code was read as it was being set up. The stack ends before it.
StackRef PythonCodes::node_for(StackRef caller, const Frame& frame) {
  const Code& code = *frame.code;
  const FlatMap<StackRef>::Key key{uint64_t{caller} << 32 | code.number, frame.step.instruction};
  StackRef node = nodes_.find(key);
  if (node != 0) return node;
  const uint32_t line = code.line_at(frame.step);
  if (line == 0 && may_be_freed_) return caller;
  node = table_.python(caller, code.file, code.function, line);
  if (node != 0) nodes_.insert(key, node);
  return node;
}

StackRef PythonCodes::stack_of(std::span<const Frame> frames, StackRef root) {
  frames = frames.first(std::min(frames.size(), max_python_frames));
  if (table_.is_crowded()) frames = telling_frames(frames);
  if (path_.size() < frames.size()) path_.resize(frames.size());
  StackRef stack = root;
  for (size_t depth = 0; depth < frames.size(); ++depth) {
    const Frame& frame = frames[frames.size() - 1 - depth];
    Node& node = path_[depth];
    if (node.code != frame.code || node.instruction != frame.step.instruction ||
        node.caller != stack) {
      node = {frame.code, frame.step.instruction, stack, node_for(stack, frame)};
    }
    stack = node.stack;
    if (stack == 0 || stack == node.caller) break;
  }
  return stack;
}

}  // namespace cutrace
