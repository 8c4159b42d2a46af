#include "tools/common/elf_file.hpp"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <gelf.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

namespace cutrace {
namespace {

constexpr size_t page_bytes = 4096;
constexpr size_t longest_function_pages = 4096;

}  // namespace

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
      if (GELF_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_size == 0 ||
          std::max(symbol.st_value, symbol.st_size) > UINT32_MAX) {
        continue;
      }
      const size_t page = symbol.st_value / page_bytes;
      if (page >= last_in_page_.size()) last_in_page_.resize(page + 1);
      functions_.push_back({static_cast<uint32_t>(symbol.st_value),
                            static_cast<uint32_t>(symbol.st_size), header.sh_link, symbol.st_name,
                            last_in_page_[page]});
      last_in_page_[page] = static_cast<uint32_t>(functions_.size());
    }
  }
}

std::string_view ElfFile::function_at(uint32_t address) {
  if (!std::exchange(listed_, true)) list_functions();
  const Function* nearest = nullptr;
  const size_t end = address / page_bytes + 1;
  for (size_t page = std::min(end, last_in_page_.size());
       nearest == nullptr && page > 0 && end - page < longest_function_pages; --page) {
    for (uint32_t place = last_in_page_[page - 1]; place != 0;) {
      const Function& one = functions_[place - 1];
      if (one.begin <= address && (nearest == nullptr || one.begin > nearest->begin))
        nearest = &one;
      place = one.previous;
    }
  }
  if (nearest == nullptr || address - nearest->begin >= nearest->bytes) return "";
  const char* name = elf_strptr(elf_, nearest->names, nearest->name);
  return name != nullptr ? name : "";
}

std::string_view ElfFile::section(std::string_view name) const {
  size_t names = 0;
  if (elf_getshdrstrndx(elf_, &names) != 0) return {};
  for (Elf_Scn* one = nullptr; (one = elf_nextscn(elf_, one)) != nullptr;) {
    GElf_Shdr header{};
    const char* found =
        gelf_getshdr(one, &header) != nullptr ? elf_strptr(elf_, names, header.sh_name) : nullptr;
    if (found == nullptr || found != name) continue;
    const Elf_Data* data = elf_rawdata(one, nullptr);
    if (data != nullptr && data->d_buf != nullptr) {
      return {static_cast<const char*>(data->d_buf), data->d_size};
    }
  }
  return {};
}

}  // namespace cutrace
