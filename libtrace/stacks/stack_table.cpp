#include "stacks/stack_table.hpp"

#include <sys/stat.h>

#include <climits>
#include <cstdlib>
#include <cstring>

#include "support/own_stack.hpp"

namespace cutrace {
namespace {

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
  return modules_.size() < max_stacks ? modules_[key] = ref : ref;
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

Ref StackTable::intern(const StackBlock& head, std::string_view native, std::string_view python) {
  std::string content(bytes_of<StackBlock>({&head, 1}).substr(sizeof(BlockHeader)));
  content.append(native).append(python);
  const std::lock_guard lock(mutex_);
  if (const auto found = stacks_.find(content); found != stacks_.end()) return found->second;
  const auto body = [](StackBlock& block) { return reinterpret_cast<char*>(&block.header + 1); };
  StackBlock* block =
      stacks_.size() >= max_stacks
          ? nullptr
          : writer_.append<StackBlock>(
                Need::optional,
                [&](StackBlock& fresh) { content.copy(body(fresh), content.size()); },
                native.size() + python.size());
  if (block == nullptr) {
    add_shared(writer_.header().losses.table_entries, 1);
    return 0;
  }
  return stacks_[{body(*block), content.size()}] = writer_.ref_of(block);
}

Ref StackTable::stack(std::span<const NativeFrame> frames, bool in_static_runtime) {
  if (frames.empty()) return 0;
  return intern({{}, static_cast<uint8_t>(frames.size()), 0, 0, in_static_runtime, 0},
                bytes_of(frames), {});
}

Ref StackTable::with_python(Ref native, const PythonStack& python) {
  StackBlock head{};
  std::string_view frames;
  if (native != 0) {
    const auto& block = writer_.at<StackBlock>(native);
    head = block;
    frames = writer_.bytes_after(block, head.native_frames * sizeof(NativeFrame));
  }
  PythonFrame lines[max_python_frames] = {};
  for (size_t i = 0; i < python.size; ++i) {
    const PythonLine& line = python.lines[i];
    lines[i] = {writer_.intern(line.file.utf8()), writer_.intern(line.function.utf8()), line.line};
    if (lines[i].file == 0) return native;
  }
  head.python_frames = static_cast<uint8_t>(python.size);
  head.python_site = static_cast<uint8_t>(python.site);
  const Ref stack = intern(head, frames, bytes_of<PythonFrame>({lines, python.size}));
  return stack != 0 ? stack : native;
}

}  // namespace cutrace
