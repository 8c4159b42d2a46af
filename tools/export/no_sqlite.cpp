#include "tools/export/exports.hpp"

namespace cutrace {

bool write_sqlite(Inputs&, Output&) {
  throw std::runtime_error("this cutrace was built without SQLite; install it and build again");
}

}  // namespace cutrace
