// NVTX's interface for tools. Each copy of NVTX in a process loads the library that
// NVTX_INJECTION64_PATH names, and lets it fill in a table of functions. No CUPTI is involved, so
// ranges work in both modes. The interface is fixed, and declared here so that the build needs no
// NVTX headers.
#include "hooks/nvtx.hpp"

#include <cstddef>
#include <span>

#include "format/site_layout.hpp"
#include "record/ranges.hpp"
#include "support/shielded.hpp"
#include "support/utf8.hpp"

namespace cutrace {
namespace {

// nvtxEventAttributes_t
struct Attributes {
  uint16_t version, size;
  uint32_t category, color_type, color, payload_type, reserved;
  uint64_t payload;
  int32_t message_type;
  const void* message;
};

// A domain's handle and a registered string's are both a name.
using Handle = const RangeName*;

// What a push or a pop returns when no tool is attached.
constexpr int depth_not_tracked = -2;

std::string_view text_of(Handle domain) {
  return domain != nullptr ? std::string_view(domain->text) : std::string_view();
}

const RangeName& name_of(Handle domain, const char* message) {
  return range_name(text_of(domain), message != nullptr ? message : "");
}

const RangeName& name_of(Handle domain, const wchar_t* message) {
  std::string text;
  for (; message != nullptr && *message != 0 && text.size() < max_range_name_bytes; ++message) {
    append_utf8(text, static_cast<uint32_t>(*message));
  }
  return range_name(text_of(domain), text);
}

const RangeName& name_of(Handle domain, const Attributes* event) {
  const bool has_message =
      event != nullptr && event->size >= sizeof *event && event->message != nullptr;
  switch (has_message ? event->message_type : 0) {
    case 1:
      return name_of(domain, static_cast<const char*>(event->message));
    case 2:
      return name_of(domain, static_cast<const wchar_t*>(event->message));
    case 3:
      return *static_cast<Handle>(event->message);
    default:
      return name_of(domain, "");
  }
}

template <typename Step>
void guarded(Step&& step) noexcept {
  if (!inside_tracer) shielded(step);
}

template <typename Message>
void on_mark(Handle domain, Message message) {
  guarded([&] { mark(name_of(domain, message)); });
}

template <typename Message>
uint64_t on_start(Handle domain, Message message) {
  uint64_t id = 0;
  guarded([&] { id = start_range(name_of(domain, message)); });
  return id;
}

void on_end(Handle, uint64_t id) {
  guarded([&] { end_range(id); });
}

template <typename Message>
int on_push(Handle domain, Message message) {
  guarded([&] { push_range(domain, name_of(domain, message)); });
  return depth_not_tracked;
}

int on_pop(Handle domain) {
  guarded([&] { pop_range(domain); });
  return depth_not_tracked;
}

template <typename Message>
Handle on_register(Handle domain, Message message) {
  Handle name = nullptr;
  guarded([&] { name = &name_of(domain, message); });
  return name;
}

template <auto Function, typename... Args>
auto in_default_domain(Args... args) {
  return Function(nullptr, args...);
}

// One module's table: the address of each of NVTX's function pointers, by callback id.
class Table {
 public:
  using Getter = int (*)(int module, void**** slots, unsigned* last);

  Table(Getter get, int module) {
    if (get(module, &slots_, &last_) == 0) slots_ = nullptr;
  }

  template <typename Result, typename... Args>
  void set(unsigned id, Result (*function)(Args...)) const {
    if (slots_ != nullptr && id <= last_ && slots_[id] != nullptr) {
      *slots_[id] = reinterpret_cast<void*>(function);
    }
  }

 private:
  void*** slots_ = nullptr;
  unsigned last_ = 0;
};

// The forms of one call with attributes, with text and with wide text come in that order.
template <typename Message>
void set_core(const Table& core, unsigned form) {
  core.set(1 + form, in_default_domain<on_mark<Message>, Message>);
  core.set(4 + form, in_default_domain<on_start<Message>, Message>);
  core.set(8 + form, in_default_domain<on_push<Message>, Message>);
}

// A payload's schema is not read, so a range that begins with one has no name.
template <auto Function>
auto without_name(Handle domain, const void* /*payloads*/, size_t /*count*/) {
  return Function(domain, static_cast<const char*>(nullptr));
}

}  // namespace

// nvtxExtModuleInfo_t
struct NvtxExtension {
  struct Segment {
    size_t id, count;
    void** slots;
  };

  uint16_t version, size, module, compatibility;
  size_t segment_count;
  const Segment* segments;
};

// A range can begin in the core and end here, as NCCL's do.
void hook_nvtx_extension(const NvtxExtension& extension) {
  constexpr uint16_t payloads = 2;
  if (extension.module != payloads || extension.segment_count == 0) return;
  const std::span slots(extension.segments->slots, extension.segments->count);
  const auto set = [&]<typename Result, typename... Args>(size_t id, Result (*function)(Args...)) {
    if (id < slots.size()) slots[id] = reinterpret_cast<void*>(function);
  };
  set(2, without_name<on_mark<const char*>>);
  set(3, without_name<on_push<const char*>>);
  set(
      4, +[](Handle domain, const void*, size_t) { return on_pop(domain); });
  set(5, without_name<on_start<const char*>>);
  set(
      6, +[](Handle domain, uint64_t id, const void*, size_t) { on_end(domain, id); });
}

bool hook_nvtx(const void* (*get_export_table)(uint32_t id)) {
  struct Callbacks {
    size_t size;
    Table::Getter get_table;
  };
  const auto* callbacks = static_cast<const Callbacks*>(get_export_table(1));
  if (callbacks == nullptr || callbacks->size < sizeof *callbacks) return false;

  const Table core(callbacks->get_table, 1);
  set_core<const Attributes*>(core, 0);
  set_core<const char*>(core, 1);
  set_core<const wchar_t*>(core, 2);
  core.set(7, in_default_domain<on_end, uint64_t>);
  core.set(11, in_default_domain<on_pop>);

  const Table domains(callbacks->get_table, 5);
  domains.set(1, on_mark<const Attributes*>);
  domains.set(2, on_start<const Attributes*>);
  domains.set(3, on_end);
  domains.set(4, on_push<const Attributes*>);
  domains.set(5, on_pop);
  domains.set(10, on_register<const char*>);
  domains.set(11, on_register<const wchar_t*>);
  domains.set(12, in_default_domain<on_register<const char*>, const char*>);
  domains.set(13, in_default_domain<on_register<const wchar_t*>, const wchar_t*>);
  return true;
}

}  // namespace cutrace
