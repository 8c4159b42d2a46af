// The library holds no libdw, so at exit it asks this command about its addresses.
#include <iostream>
#include <sstream>

#include "analysis/line_requests.hpp"
#include "tools/common/dwarf_symbols.hpp"
#include "tools/verbs.hpp"

namespace cutrace {

int look_up_lines() {
  std::ios::sync_with_stdio(false);
  const std::unique_ptr<Symbols> symbols = open_symbols({});
  if (symbols == nullptr) return exit_failed;
  std::ostringstream request;
  request << std::cin.rdbuf();
  // Each answer goes out at once, since the library keeps what has come by its deadline.
  answer_line_request(request.view(), *symbols,
                      [](std::string_view answer) { std::cout << answer << std::flush; });
  return 0;
}

}  // namespace cutrace
