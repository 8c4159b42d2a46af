// For a build with no libdw, in which native sites are a module and an offset.
#include "tools/common/dwarf_symbols.hpp"

namespace cutrace {

std::unique_ptr<Symbols> open_symbols(const std::vector<std::string>&) { return nullptr; }

}  // namespace cutrace
