#include "cupti/debug_code.hpp"

#include <elf.h>

#include <algorithm>
#include <cstring>

#include "format/debug_layout.hpp"

namespace cutrace {
namespace {

// Zeros if it does not lie inside.
template <typename Struct>
Struct struct_in(std::string_view bytes, uint64_t offset) {
  Struct found{};
  if (offset <= bytes.size() && sizeof found <= bytes.size() - offset) {
    std::memcpy(&found, bytes.data() + offset, sizeof found);
  }
  return found;
}

std::string_view bytes_from(std::string_view bytes, uint64_t offset) {
  return bytes.substr(std::min<uint64_t>(offset, bytes.size()));
}

}  // namespace

// Only -G says which register holds each variable. -lineinfo has the other debug sections too.
std::vector<std::string_view> debug_functions_in(std::string_view cubin) {
  constexpr std::string_view marker = ".nv_debug_info_reg_sass", code = ".text.";
  if (!cubin.starts_with(ELFMAG)) return {};
  const auto file = struct_in<Elf64_Ehdr>(cubin, 0);
  const auto section = [&](size_t index) {
    return struct_in<Elf64_Shdr>(bytes_from(cubin, file.e_shoff), index * sizeof(Elf64_Shdr));
  };
  const Elf64_Shdr table = section(file.e_shstrndx);
  const std::string_view names = bytes_from(cubin, table.sh_offset).substr(0, table.sh_size);
  const auto name_of = [&](size_t index) { return bytes_from(names, section(index).sh_name); };
  bool is_debug = false;
  for (size_t i = 0; i < file.e_shnum && !is_debug; ++i) is_debug = name_of(i).starts_with(marker);
  std::vector<std::string_view> functions;
  for (size_t i = 0; i < file.e_shnum && is_debug; ++i) {
    const std::string_view name = name_of(i);
    if (!name.starts_with(code)) continue;
    functions.push_back(name.substr(0, name.find('\0')).substr(code.size()));
  }
  return functions;
}

void DebugCode::module_loaded(std::string_view cubin) {
  for (const std::string_view function : debug_functions_in(cubin)) {
    const std::lock_guard lock(mutex_);
    if (noted_.size() == DebugBlock::most / 2) return;
    const Ref symbol = writer_.intern_if_room(function, Need::optional);
    if (symbol == 0 || !noted_.insert(symbol).second) continue;
    writer_.append<DebugBlock>(Need::optional, [&](DebugBlock& block) {
      block = {block.header, DebugAid::device_code, symbol};
    });
  }
}

}  // namespace cutrace
