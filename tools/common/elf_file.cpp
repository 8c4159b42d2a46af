#include "tools/common/elf_file.hpp"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <gelf.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

namespace cutrace {

std::unique_ptr<ElfFile> ElfFile::open_if_same(const std::string& path, const ModuleFile& module) {
  struct stat facts {};
  if (stat(path.c_str(), &facts) != 0 || !S_ISREG(facts.st_mode)) return nullptr;
  const auto modified_ns = static_cast<uint64_t>(facts.st_mtim.tv_sec) * 1'000'000'000 +
                           static_cast<uint64_t>(facts.st_mtim.tv_nsec);
  if (module.build_id.empty() && (static_cast<uint64_t>(facts.st_size) != module.file_bytes ||
                                  modified_ns != module.modified_ns)) {
    return nullptr;
  }
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) return nullptr;
  elf_version(EV_CURRENT);
  std::unique_ptr<ElfFile> file(new ElfFile(elf_begin(descriptor, ELF_C_READ_MMAP, nullptr)));
  const bool usable = elf_kind(file->elf_) == ELF_K_ELF && elf_cntl(file->elf_, ELF_C_FDREAD) == 0;
  close(descriptor);
  if (!usable) return nullptr;
  const void* id = nullptr;
  const ssize_t length =
      std::clamp<ssize_t>(dwelf_elf_gnu_build_id(file->elf_, &id), 0, sizeof ModuleBlock::build_id);
  const std::string_view build_id(static_cast<const char*>(id), static_cast<size_t>(length));
  return build_id == module.build_id ? std::move(file) : nullptr;
}

void ElfFile::list_functions() {
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf_, section)) != nullptr;) {
    GElf_Shdr header{};
    if (gelf_getshdr(section, &header) == nullptr ||
        (header.sh_type != SHT_SYMTAB && header.sh_type != SHT_DYNSYM)) {
      continue;
    }
    Elf_Data* data = elf_getdata(section, nullptr);
    GElf_Sym symbol{};
    for (int i = 0; data != nullptr && gelf_getsym(data, i, &symbol) != nullptr; ++i) {
      if (GELF_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_size == 0) continue;
      if (const char* name = elf_strptr(elf_, header.sh_link, symbol.st_name)) {
        functions_.push_back({symbol.st_value, symbol.st_value + symbol.st_size, name});
      }
    }
  }
  std::sort(functions_.begin(), functions_.end(),
            [](const Function& a, const Function& b) { return a.begin < b.begin; });
}

std::string_view ElfFile::function_at(uint64_t address) {
  if (!listed_) list_functions();
  listed_ = true;
  const auto after =
      std::partition_point(functions_.begin(), functions_.end(),
                           [&](const Function& one) { return one.begin <= address; });
  return after != functions_.begin() && address < after[-1].end ? after[-1].name : "";
}

}  // namespace cutrace
