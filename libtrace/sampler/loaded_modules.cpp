#include "sampler/loaded_modules.hpp"

#include <link.h>
#include <sys/auxv.h>

#include <climits>

#include "support/hash.hpp"

namespace cutrace {
namespace {

constexpr size_t most_listed = 4096, most_segments = 64, most_note_bytes = 4096;

// Generated code is in no module, and must not have the list read at every look.
constexpr uint64_t list_at_most_every_ns = 20'000'000;

}  // namespace

template <typename T>
bool LoadedModules::fetch(uintptr_t address, T& value) {
  const std::string_view bytes = memory_.read(address, sizeof value);
  bytes.copy(reinterpret_cast<char*>(&value), sizeof value);
  return !bytes.empty();
}

void LoadedModules::list() {
  listed_.clear();
  link_map entry{};
  entry.l_next = _r_debug.r_map;
  do {
    memory_.begin(true);
    if (!fetch(reinterpret_cast<uintptr_t>(entry.l_next), entry)) break;
    listed_.push_back({entry.l_addr, reinterpret_cast<uintptr_t>(entry.l_name),
                       reinterpret_cast<uintptr_t>(entry.l_ld), listed_.empty()});
  } while (listed_.size() < most_listed);
  std::ranges::sort(listed_, {}, &Listed::bias);
}

// Its range is empty unless its headers agree with the list.
Module LoadedModules::describe(Listed& listed) {
  memory_.begin(true);
  uintptr_t segments = getauxval(AT_PHDR);
  size_t count = getauxval(AT_PHNUM);
  if (!listed.is_program) {
    ElfW(Ehdr) header{};
    if (!fetch(listed.bias, header) || std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0) return {};
    segments = listed.bias + header.e_phoff;
    count = header.e_phnum;
  }
  Module module{.path = {}, .begin = UINTPTR_MAX, .bias = listed.bias, .build_id = {}};
  bool agrees = false;
  ElfW(Phdr) segment{};
  for (size_t i = 0; i < std::min(count, most_segments); ++i) {
    if (!fetch(segments + i * sizeof segment, segment)) return {};
    const uintptr_t address = listed.bias + segment.p_vaddr;
    if (segment.p_type == PT_LOAD) {
      module.begin = std::min(module.begin, address);
      module.end = std::max<uintptr_t>(module.end, address + segment.p_memsz);
    } else if (segment.p_type == PT_DYNAMIC) {
      agrees = address == listed.dynamic;
    } else if (segment.p_type == PT_GNU_EH_FRAME) {
      module.unwind_index = reinterpret_cast<const uint8_t*>(address);
    } else if (segment.p_type == PT_NOTE && listed.build_id.empty()) {
      const size_t bytes = std::min<size_t>(segment.p_memsz, most_note_bytes);
      listed.build_id = build_id_in(memory_.read(address, bytes), segment.p_align);
    }
  }
  for (char letter = 0; module.path.size() < PATH_MAX; module.path += letter) {
    if (!fetch(listed.name + module.path.size(), letter)) return {};
    if (letter == '\0') break;
  }
  module.build_id = listed.build_id;
  // The linker's count needs its lock. This tells modules at one address apart just as well.
  module.unloads = hash_bytes(module.path + listed.build_id) | uint64_t{1} << 63;
  return agrees ? module : Module{};
}

LoadedModules::Listed* LoadedModules::find(uintptr_t address) {
  const auto after = std::ranges::upper_bound(listed_, address, {}, &Listed::bias);
  if (after == listed_.begin()) return nullptr;
  Listed& listed = after[-1];
  if (!listed.module) listed.module = describe(listed);
  return listed.module->contains(reinterpret_cast<const void*>(address)) ? &listed : nullptr;
}

const Module* LoadedModules::at(uintptr_t address, uint64_t now_ns) {
  const Listed* found = find(address);
  if (found == nullptr && (listed_.empty() || now_ns >= listed_ns_ + list_at_most_every_ns)) {
    listed_ns_ = now_ns;
    list();
    found = find(address);
  }
  return found != nullptr && found->module ? &*found->module : nullptr;
}

}  // namespace cutrace
