#include "tools/common/dwarf_symbols.hpp"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <elfutils/libdwelf.h>

#include <algorithm>
#include <map>

#include "analysis/frame_kinds.hpp"
#include "support/dynamic_linker.hpp"
#include "text/text.hpp"
#include "tools/common/elf_file.hpp"
#include "tools/common/operator_names.hpp"

namespace cutrace {
namespace {

constexpr size_t max_modules = 512;
constexpr size_t max_scope_depth = 128;

std::string function_name(Dwarf_Die& function) {
  Dwarf_Attribute attribute{};
  for (const unsigned which : {DW_AT_linkage_name, DW_AT_name}) {
    if (const char* name = dwarf_formstring(dwarf_attr_integrate(&function, which, &attribute))) {
      return demangle(name);
    }
  }
  return {};
}

Dwarf_Word number_of(Dwarf_Die& die, unsigned which) {
  Dwarf_Attribute attribute{};
  Dwarf_Word value = 0;
  return dwarf_formudata(dwarf_attr(&die, which, &attribute), &value) == 0 ? value : 0;
}

// The address ranges of some entries, for finding the one that holds an address.
class RangeIndex {
 public:
  void add(Dwarf_Die& die) {
    Dwarf_Addr base = 0, begin = 0, end = 0;
    for (ptrdiff_t next = 0; (next = dwarf_ranges(&die, next, &base, &begin, &end)) > 0;) {
      // The linker leaves code that it has dropped at address 0.
      if (begin != 0 && begin < end) ranges_.try_emplace(begin, end, die);
    }
  }

  Dwarf_Die* find(Dwarf_Addr address) {
    auto after = ranges_.upper_bound(address);
    return after != ranges_.begin() && address < (--after)->second.first ? &after->second.second
                                                                         : nullptr;
  }

 private:
  std::map<Dwarf_Addr, std::pair<Dwarf_Addr, Dwarf_Die>> ranges_;
};

// Functions can be nested anywhere: in namespaces, in classes, and as lambdas in other functions.
void index_functions(Dwarf_Die parent, RangeIndex& index, size_t depth = 0) {
  Dwarf_Die child{};
  if (depth > max_scope_depth || dwarf_child(&parent, &child) != 0) return;
  do {
    if (dwarf_tag(&child) == DW_TAG_subprogram) index.add(child);
    index_functions(child, index, depth + 1);
  } while (dwarf_siblingof(&child, &child) == 0);
}

// The function, and then each that is inlined into the last at this address.
std::vector<Dwarf_Die> inline_chain(Dwarf_Die scope, Dwarf_Addr address) {
  std::vector<Dwarf_Die> chain{scope};
  for (size_t depth = 0; depth < max_scope_depth && dwarf_child(&scope, &scope) == 0; ++depth) {
    while (dwarf_haspc(&scope, address) <= 0) {
      if (dwarf_siblingof(&scope, &scope) != 0) return chain;
    }
    if (dwarf_tag(&scope) == DW_TAG_inlined_subroutine) chain.push_back(scope);
  }
  return chain;
}

class ModuleSymbols {
 public:
  ModuleSymbols(const ModuleFile& module, const std::vector<std::string>& folders) {
    std::vector<std::string> paths;
    paths.reserve(folders.size());
    for (const std::string& folder : folders) {
      paths.push_back(folder + '/' + std::string(file_name(module.path)));
    }
    paths.emplace_back(module.path);
    if (module.build_id.size() > 1) paths.push_back(system_debug_path(module.build_id));
    // A stripped file may name its debug file, which is then tried in its turn.
    for (size_t i = 0; i < std::min(paths.size(), folders.size() * 4 + 8) && !dwarf_; ++i) {
      const std::string path = paths[i];
      // NOLINTNEXTLINE(clang-analyzer-cplusplus.NewDeleteLeaks): it loses track of the unique_ptr
      std::unique_ptr<ElfFile> file = ElfFile::open_if_same(path, module);
      if (!file) continue;
      // No site is in the C library, and its debug file takes long to unpack.
      if (is_system_library(module.path)) {
        files_.push_back(std::move(file));
        break;
      }
      dwarf_.reset(dwarf_begin_elf(file->elf(), DWARF_C_READ, nullptr));
      GElf_Word checksum = 0;
      if (const char* link = dwelf_elf_gnu_debuglink(file->elf(), &checksum)) {
        const std::string folder = path.substr(0, path.rfind('/') + 1);
        paths.insert(paths.end(), {folder + link, folder + ".debug/" + link});
      }
      files_.push_back(std::move(file));
    }
    Dwarf_CU* unit = nullptr;
    for (Dwarf_Die die{}; dwarf_ && dwarf_get_units(dwarf_.get(), unit, &unit, nullptr, nullptr,
                                                    &die, nullptr) == 0;) {
      units_.add(die);
    }
  }

  const std::vector<Frame>& resolve(uint32_t address) {
    const auto [entry, is_new] = resolved_.try_emplace(address);
    std::vector<Frame>& frames = entry->second;
    if (!is_new) return frames;
    frames = from_dwarf(address);
    for (const auto& file : files_) {
      if (!frames.empty() && !frames.back().function.empty()) break;
      const std::string_view name = file->function_at(address);
      if (name.empty()) continue;
      if (frames.empty()) frames.emplace_back();
      frames.back().function = demangle(std::string(name));
    }
    for (Frame& frame : frames) frame.op = operator_of(frame.function);
    return frames;
  }

 private:
  std::string operator_of(std::string_view function) {
    const std::string_view symbol = operator_symbol(function);
    if (symbol.empty()) return {};
    if (!operators_) {
      operators_.emplace();
      for (const auto& file : files_) operators_->add_schemas(file->section(".rodata"));
    }
    return operators_->name_of(symbol);
  }

  static std::string system_debug_path(std::string_view build_id) {
    std::string path = "/usr/lib/debug/.build-id/";
    for (const char& byte : build_id) {
      for (const int shift : {4, 0}) path += "0123456789abcdef"[byte >> shift & 15];
      if (&byte == build_id.data()) path += '/';
    }
    return path + ".debug";
  }

  static Frame frame_at(const char* file, Dwarf_Word line) {
    if (file == nullptr || line == 0) return {};
    return {.file = file, .line = static_cast<uint32_t>(line)};
  }

  std::vector<Frame> from_dwarf(Dwarf_Addr address) {
    Dwarf_Die* unit = units_.find(address);
    Dwarf_Line* row = unit != nullptr ? dwarf_getsrc_die(unit, address) : nullptr;
    int line = 0;
    if (row == nullptr || dwarf_lineno(row, &line) != 0) return {};
    std::vector<Frame> frames{
        frame_at(dwarf_linesrc(row, nullptr, nullptr), static_cast<Dwarf_Word>(line))};

    const auto [functions, is_new] = functions_.try_emplace(dwarf_dieoffset(unit));
    if (is_new) index_functions(*unit, functions->second);
    const Dwarf_Die* function = functions->second.find(address);
    Dwarf_Files* files = nullptr;
    if (function == nullptr || dwarf_getsrcfiles(unit, &files, nullptr) != 0) return frames;
    for (std::vector<Dwarf_Die> chain = inline_chain(*function, address);; chain.pop_back()) {
      Dwarf_Die& scope = chain.back();
      frames.back().function = function_name(scope);
      if (chain.size() == 1) return frames;
      frames.push_back(
          frame_at(dwarf_filesrc(files, number_of(scope, DW_AT_call_file), nullptr, nullptr),
                   number_of(scope, DW_AT_call_line)));
    }
  }

  std::vector<std::unique_ptr<ElfFile>> files_;
  std::unique_ptr<Dwarf, int (*)(Dwarf*)> dwarf_{nullptr, dwarf_end};
  std::optional<OperatorNames> operators_;
  RangeIndex units_;
  std::map<Dwarf_Off, RangeIndex> functions_;  // by unit
  std::map<uint32_t, std::vector<Frame>> resolved_;
};

class DwarfSymbols final : public Symbols {
 public:
  explicit DwarfSymbols(std::vector<std::string> folders) : folders_(std::move(folders)) {}

  std::vector<Frame> resolve(const ModuleFile& module, uint32_t offset) override {
    const Key key{module.path, module.build_id, module.file_bytes, module.modified_ns};
    if (modules_.size() >= max_modules && !modules_.contains(key)) return {};
    return modules_.try_emplace(key, module, folders_).first->second.resolve(offset);
  }

 private:
  using Key = std::tuple<std::string, std::string, uint64_t, uint64_t>;

  std::vector<std::string> folders_;
  std::map<Key, ModuleSymbols> modules_;  // shared by all the captures of a report
};

}  // namespace

std::unique_ptr<Symbols> open_symbols(const std::vector<std::string>& folders) {
  return std::make_unique<DwarfSymbols>(folders);
}

}  // namespace cutrace
