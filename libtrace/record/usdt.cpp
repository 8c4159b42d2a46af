#include "record/usdt.hpp"

#include "support/minus.hpp"

namespace cutrace {

[[gnu::section(".probes")]] volatile Listeners usdt_listeners{};

// From this byte's address, a listener sees whether the library has been relinked. It must be the
// same byte as that of libstdc++'s probes.
[[gnu::visibility("hidden")]] extern const char probes_base asm("_.stapsdt.base");
asm(R"(.pushsection .stapsdt.base, "aG", %progbits, .stapsdt.base, comdat
       .weak _.stapsdt.base
       .hidden _.stapsdt.base
       _.stapsdt.base: .space 1
       .popsection)");

namespace {

// A `nop`, and the ELF note that sys/sdt.h would make for it. conda-forge lacks that header.
#define CUTRACE_PROBE(name, text, a, b, c, device)                                                \
  if (usdt_listeners.name != 0)                                                                   \
  asm volatile(                                                                                   \
      "990: nop\n"                                                                                \
      ".pushsection .note.stapsdt, \"\", %%note\n"                                                \
      ".balign 4\n"                                                                               \
      ".4byte 8, 992f - 991f, 3\n"                                                                \
      ".asciz \"stapsdt\"\n"                                                                      \
      "991: .8byte 990b, _.stapsdt.base, cutrace_listeners + %c5\n"                               \
      ".asciz \"cutrace\", \"" #name                                                              \
      "\", \"8@%0 8@%1 8@%2 -8@%3 -8@%4\"\n"                                                      \
      "992: .balign 4\n"                                                                          \
      ".popsection" ::"r"((text).data()),                                                         \
      "r"(uint64_t{a}), "r"(uint64_t{b}), "r"(int64_t{c}),                                        \
      "r"((device) == no_device ? int64_t{-1} : int64_t{device}), "i"(offsetof(Listeners, name)), \
      "r"(&probes_base) /* or the linker would drop it */                                         \
      : "memory")

// BPF can read only a page that is present, as the stack's is.
std::array<char, 200> on_stack(std::string_view text) {
  std::array<char, 200> copy{};
  text.copy(copy.data(), copy.size() - 1);
  return copy;
}

}  // namespace

[[gnu::cold, gnu::noinline]] void announce_call(const CurrentCall& current, int result,
                                                uint64_t end_ns) {
  const CallType& type = *current.type;
  const auto name =
      on_stack(current.in_runtime && !type.runtime_name.empty() ? type.runtime_name : type.name);
  CUTRACE_PROBE(call, name, current.start_ns, minus(end_ns, current.start_ns), result,
                current.device);
  if (result != 0 || current.captured || current.bytes == 0) return;
  const int kind = current.memory == MemoryKind::device    ? 0
                   : current.memory == MemoryKind::managed ? 1
                                                           : 2;
  if (type.category == Category::allocate) {
    CUTRACE_PROBE(alloc, name, current.address, current.bytes, kind, current.device);
  } else if (type.category == Category::free) {
    CUTRACE_PROBE(free, name, current.address, current.bytes, kind, current.device);
  }
}

[[gnu::cold, gnu::noinline]] void announce_kernel(const GpuEvent& run, std::string_view kernel) {
  const auto name = on_stack(kernel);
  CUTRACE_PROBE(kernel, name, run.start_ns, run.end_ns - run.start_ns, run.stream, run.device);
}

}  // namespace cutrace
