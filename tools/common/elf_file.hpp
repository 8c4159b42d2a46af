#pragma once

#include <libelf.h>

#include <memory>
#include <string>
#include <vector>

#include "model/sites.hpp"

namespace cutrace {

// An executable, a library, or the separate debug file of one.
class ElfFile {
 public:
  // Null unless `path` is a regular ELF file that is the module's, by build id or else by size and
  // date. A capture can name any path, so nothing else is ever read.
  static std::unique_ptr<ElfFile> open_if_same(const std::string& path, const ModuleFile& module);
  ~ElfFile() { elf_end(elf_); }
  ElfFile(const ElfFile&) = delete;
  ElfFile& operator=(const ElfFile&) = delete;

  Elf* elf() const { return elf_; }

  // The mangled name of the function that holds an address, or "".
  std::string_view function_at(uint32_t address);

  // The bytes of a section, or none.
  std::string_view section(std::string_view name) const;

 private:
  // PyTorch has half a million, so they are neither sorted nor named until one is asked for.
  struct Function {
    uint32_t begin, bytes;
    uint32_t names, name;  // a section of strings, and an offset in it
    uint32_t previous;     // in the same page, as `last_in_page_` has it
  };

  explicit ElfFile(Elf* elf) : elf_(elf) {}
  void list_functions();

  Elf* elf_;
  std::vector<Function> functions_;
  std::vector<uint32_t> last_in_page_;  // one more than a place in `functions_`, or 0
  bool listed_ = false;
};

}  // namespace cutrace
