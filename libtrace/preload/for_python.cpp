// What the Python module calls, besides cutrace_attach.
#include <atomic>

#include "record/ranges.hpp"
#include "session/attach.hpp"
#include "session/session.hpp"
#include "support/shielded.hpp"

namespace cutrace {
namespace {

// Its address keeps these ranges on a stack apart from NVTX's.
constexpr char own_domain = 0;

constinit std::atomic<uint64_t> open_step{0};

}  // namespace

extern "C" {

[[gnu::visibility("default")]] void cutrace_push(const char* name) {
  shielded([&] { push_range(&own_domain, range_name({}, name)); });
}

[[gnu::visibility("default")]] void cutrace_pop() {
  shielded([] { pop_range(&own_domain); });
}

[[gnu::visibility("default")]] void cutrace_step() {
  shielded([] {
    end_range(open_step.exchange(0));
    open_step = start_range(range_name({}, "step"));
  });
}

[[gnu::visibility("default")]] void cutrace_standing(int of_attach, Standing* standing) {
  shielded([&] { *standing = of_attach != 0 ? standing_of_attach() : standing_of_run(); });
}

[[gnu::visibility("default")]] void cutrace_close_attach() { shielded(close_attach); }
}

}  // namespace cutrace
