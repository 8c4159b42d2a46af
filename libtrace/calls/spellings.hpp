// Every exported symbol of the call table.
#pragma once

#include "calls/call_table.hpp"

#if defined(CUDA_VERSION) || defined(CUDART_VERSION)
#error "CUDA's headers rename these symbols, so this header cannot follow them"
#endif

namespace cutrace {

enum class Symbol : uint16_t {
#define SYMBOL(symbol) symbol,
#define CALL(name, spellings, ...) spellings(name)
#include "calls/calls.def"
  count
};

inline constexpr auto spellings = [] {
  std::array<Spelling, static_cast<size_t>(Symbol::count)> all{};
  size_t next = 0;
  const CallRow* row = nullptr;
#define SYMBOL(symbol) \
  all[next++] = {#symbol, row, std::string_view(#symbol).find("_pt") != std::string_view::npos};
#define CALL(name, expand, ...)  \
  row = &row_of(Row::of_##name); \
  expand(name)
#include "calls/calls.def"
  return all;
}();

}  // namespace cutrace
