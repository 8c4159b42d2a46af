// Which functions of a module were built with nvcc -G.
#include "cupti/debug_code.hpp"

#include <elf.h>
#include <gtest/gtest.h>

#include <cstring>

namespace cutrace {
namespace {

std::string module_with(std::initializer_list<std::string_view> sections) {
  std::string names(1, '\0');
  std::vector<Elf64_Shdr> headers(1);
  for (const std::string_view name : sections) {
    headers.emplace_back().sh_name = static_cast<Elf64_Word>(names.size());
    names.append(name).push_back('\0');
  }
  Elf64_Ehdr file{};
  std::memcpy(file.e_ident, ELFMAG, SELFMAG);
  file.e_shoff = sizeof file + names.size();
  file.e_shnum = static_cast<Elf64_Half>(headers.size());
  headers[0].sh_offset = sizeof file;
  headers[0].sh_size = names.size();
  return std::string(reinterpret_cast<const char*>(&file), sizeof file) + names +
         std::string(reinterpret_cast<const char*>(headers.data()),
                     headers.size() * sizeof(Elf64_Shdr));
}

TEST(DebugCode, IsToldFromCodeWithLineInformation) {
  const std::string debug = module_with({".text.first", ".nv_debug_info_reg_sass", ".text.second"});
  EXPECT_EQ(debug_functions_in(debug), (std::vector<std::string_view>{"first", "second"}));
  EXPECT_TRUE(debug_functions_in(module_with({".text.first", ".nv_debug_line_sass"})).empty());
}

TEST(DebugCode, AModuleThatIsCutShortIsNotReadPastItsEnd) {
  const std::string whole = module_with({".text.first", ".nv_debug_info_reg_sass"});
  for (size_t size = 0; size < whole.size(); ++size) {
    const std::vector<char> part(whole.data(), whole.data() + size);
    EXPECT_TRUE(debug_functions_in({part.data(), size}).empty()) << size;
  }
}

}  // namespace
}  // namespace cutrace
