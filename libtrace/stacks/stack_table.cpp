#include "stacks/stack_table.hpp"

#include <sys/stat.h>

#include <array>
#include <bit>
#include <climits>
#include <cstdlib>
#include <cstring>

#include "support/own_stack.hpp"

namespace cutrace {
namespace {

constexpr size_t nodes_in_block = sizeof(FramesBlock::nodes) / sizeof(FrameNode);

template <typename Item>
std::string_view bytes_of(std::span<const Item> items) {
  return {reinterpret_cast<const char*>(items.data()), items.size_bytes()};
}

}  // namespace

Ref StackTable::module(const Module& loaded) {
  const std::string key = std::to_string(loaded.unloads) + ' ' + std::to_string(loaded.begin);
  const std::lock_guard lock(mutex_);
  if (const auto found = modules_.find(key); found != modules_.end()) return found->second;

  Ref ref = 0;
  on_own_stack([&] { ref = describe(loaded); });
  return modules_.size() < max_modules ? modules_[key] = ref : ref;
}

Ref StackTable::describe(const Module& loaded) {
  const char* name = loaded.path.empty() ? "/proc/self/exe" : loaded.path.c_str();
  char resolved[PATH_MAX];
  struct stat file {};
  stat(name, &file);
  ModuleBlock facts{};
  facts.path = writer_.intern(realpath(name, resolved) != nullptr ? resolved
                              : loaded.path.empty()               ? program_invocation_name
                                                                  : name);
  facts.build_id_bytes = static_cast<uint32_t>(
      loaded.build_id.copy(reinterpret_cast<char*>(facts.build_id), sizeof facts.build_id));
  facts.file_bytes = static_cast<uint64_t>(file.st_size);
  facts.modified_ns =
      static_cast<uint64_t>(file.st_mtim.tv_sec * 1'000'000'000 + file.st_mtim.tv_nsec);

  // The same file again, after something was unloaded, keeps its block.
  Ref& ref = modules_[std::string(bytes_of<ModuleBlock>({&facts, 1}))];
  if (ref == 0) {
    const auto* block = writer_.append<ModuleBlock>(Need::detail, [&](ModuleBlock& fresh) {
      facts.header = fresh.header;
      fresh = facts;
    });
    if (block != nullptr) ref = writer_.ref_of(block);
  }
  return ref;
}

bool StackTable::add_block() {
  const auto append = [&](Need need, size_t most) {
    const bool has_room = nodes_.size() + nodes_in_block <= most;
    return has_room ? writer_.append<FramesBlock>(need, [](FramesBlock&) {}) : nullptr;
  };
  FramesBlock* fresh = is_crowded_ ? nullptr : append(Need::listing, max_frames / 2);
  if (fresh == nullptr) {
    is_crowded_ = true;
    fresh = append(Need::optional, max_frames);
  }
  if (fresh == nullptr) {
    writer_.count_lost_entry();
    return false;
  }
  block_ = fresh;
  used_ = 0;
  return true;
}

StackRef StackTable::node(const FrameNode& frame) {
  const auto [first, second] = std::bit_cast<std::array<uint64_t, 2>>(frame);
  if (const StackRef known = nodes_.find({first, second})) return known;
  if ((block_ == nullptr || used_ == nodes_in_block) && !add_block()) return 0;
  const auto number =
      static_cast<StackRef>(FramesBlock::first_node(writer_.ref_of(block_)) + used_);
  nodes_.insert({first, second}, number);
  auto* words = reinterpret_cast<uint64_t*>(&block_->nodes[used_++]);
  store(words[1], second);
  publish(words[0], first);
  return number;
}

StackRef StackTable::native(std::span<const NativeFrame> frames, bool in_static_runtime) {
  const std::lock_guard lock(mutex_);
  StackRef stack = 0;
  for (size_t i = frames.size(); i-- > 0;) {
    stack = node(FrameNode::of(stack, frames[i], i == 0 && in_static_runtime));
    if (stack == 0) break;
  }
  return stack;
}

StackRef StackTable::python(StackRef caller, std::string_view file, std::string_view function,
                            uint32_t line) {
  const PythonFrame frame{writer_.intern(file), writer_.intern(function), line};
  const std::lock_guard lock(mutex_);
  return frame.file != 0 ? node(FrameNode::of(caller, frame)) : 0;
}

StackRef StackTable::under(StackRef python, StackRef native) {
  const std::lock_guard lock(mutex_);
  chain_.clear();
  while (native != 0 && chain_.size() < max_native_frames) {
    const uint64_t offset = uint64_t{native} * sizeof(FrameNode);
    if (offset + sizeof(FrameNode) > writer_.used()) return 0;  // the file has been overwritten
    load_words(&chain_.emplace_back(), writer_.bytes().data() + offset, sizeof(FrameNode));
    native = chain_.back().caller;
  }
  for (size_t i = chain_.size(); i-- > 0 && python != 0;) {
    chain_[i].caller = python;
    python = node(chain_[i]);
  }
  return python;
}

}  // namespace cutrace
