#include "stacks/python_walker.hpp"

namespace cutrace {
namespace {

constexpr size_t max_code_bytes = size_t{4} << 20;
constexpr size_t max_known_frames = 16'384;

}  // namespace

// All at once, since on most threads each comparison is a system call.
void PythonWalker::forget_changed_code() {
  const auto add_witnesses = [&](const Code& code) {
    for (const Witness& witness : code.witnesses) witnesses_.push_back(&witness);
  };
  known_.clear();
  witnesses_.clear();
  for (const PythonStep& step : steps_) {
    Code* code = by_address_.find({step.code, 0});
    if (code == nullptr || code->last_walk == walks_ || code->witnesses.empty()) continue;
    code->last_walk = walks_;
    known_.push_back(code);
    add_witnesses(*code);
  }
  if (memory_.confirms(witnesses_)) return;
  for (Code* code : known_) {
    witnesses_.clear();
    add_witnesses(*code);
    if (!memory_.confirms(witnesses_)) code->last_walk = 0;
  }
}

const PythonWalker::Code& PythonWalker::code_at(uintptr_t address) {
  Code* code = by_address_.find({address, 0});
  if (code != nullptr && code->last_walk == walks_) return *code;
  const auto number = static_cast<uint32_t>(codes_.size());
  code = &codes_.emplace_back(Code{read_python_code(memory_, address), number, {}, walks_});
  code->owner = python_owner(code->file);
  code_bytes_ += 512 + 2 * (code->file.size() + code->line_table.size());
  by_address_.insert({address, 0}, code);
  return *code;
}

// The innermost, the first outside the frameworks, and the first outside all packages.
void PythonWalker::keep_telling_frames() {
  size_t kept = 0;
  for (const Frame& frame : frames_) {
    if (kept == 0 || frame.code->owner > frames_[kept - 1].code->owner) frames_[kept++] = frame;
  }
  frames_.resize(kept);
}

StackRef PythonWalker::node_for(StackRef caller, const Frame& frame) {
  const Code& code = *frame.code;
  const FlatMap<StackRef>::Key key{uint64_t{caller} << 32 | code.number, frame.step.instruction};
  StackRef node = nodes_.find(key);
  if (node != 0) return node;
  node = table_.python(caller, code.file, code.function, code.line_at(frame.step));
  if (node != 0) nodes_.insert(key, node);
  return node;
}

StackRef PythonWalker::walk(bool is_main_thread) {
  if (code_bytes_ > max_code_bytes || nodes_.size() > max_known_frames) {
    by_address_.clear();
    nodes_.clear();
    codes_.clear();
    code_bytes_ = 0;
  }
  ++walks_;
  memory_.begin(!is_main_thread);
  read_python_steps(memory_, steps_);
  forget_changed_code();
  frames_.clear();
  for (const PythonStep& step : steps_) {
    const Code& code = code_at(step.code);
    if (!code.file.empty()) frames_.push_back({step, &code});
    if (frames_.size() == max_python_frames) break;
  }
  if (frames_.empty() || !python_is_running()) return 0;
  if (table_.is_crowded()) keep_telling_frames();
  StackRef node = 0;
  for (size_t i = frames_.size(); i-- > 0;) {
    node = node_for(node, frames_[i]);
    if (node == 0) break;
  }
  return node;
}

}  // namespace cutrace
