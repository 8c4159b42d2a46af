#include "tools/verbs.hpp"

namespace cutrace {

int serve(const ServeOptions&) {
  throw std::runtime_error(
      "this cutrace was built without libmicrohttpd; install it and build again");
}

}  // namespace cutrace
