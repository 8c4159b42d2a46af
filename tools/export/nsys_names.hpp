// What Nsight Systems calls each kind of copy, and ranges.
#pragma once

#include <string>

#include "model/timeline.hpp"

namespace cutrace {

struct NsysCopyKind {
  int id;
  std::string_view suffix, label;
};

// In the order of CopyDirection, and then the three ways that managed memory moves.
inline constexpr NsysCopyKind nsys_copy_kinds[] = {
    {0, "UNKNOWN", "Unknown"},
    {1, "HTOD", "Host-to-Device"},
    {2, "DTOH", "Device-to-Host"},
    {8, "DTOD", "Device-to-Device"},
    {9, "HTOH", "Host-to-Host"},
    {10, "PTOP", "Peer-to-Peer"},
    {11, "UVM_HTOD", "Unified Host-to-Device"},
    {12, "UVM_DTOH", "Unified Device-to-Host"},
    {13, "UVM_DTOD", "Unified Device-to-Device"},
};

inline const NsysCopyKind& nsys_copy_kind(const Work& copy) {
  return nsys_copy_kinds[static_cast<size_t>(copy.direction)];
}

inline const NsysCopyKind& nsys_copy_kind(const PagingEvent& migration) {
  return std::end(nsys_copy_kinds)[migration.kind == PagingEvent::to_device ? -3
                                   : migration.kind == PagingEvent::to_host ? -2
                                                                            : -1];
}

inline std::string nsys_operation(const NsysCopyKind& kind) {
  return "[CUDA memcpy " + std::string(kind.label) + ']';
}

inline std::string nsys_operation(const PagingEvent& migration) {
  return nsys_operation(nsys_copy_kind(migration));
}

// Empty for a kernel or a graph.
inline std::string nsys_operation(const Work& work) {
  if (work.kind == WorkKind::copy) return nsys_operation(nsys_copy_kind(work));
  return work.kind == WorkKind::memset ? "[CUDA memset]" : "";
}

inline std::string nsys_range_name(std::string_view name) { return ':' + std::string(name); }

inline const char* nsys_range_style(RangeStyle style) {
  return style == RangeStyle::push_pop ? "PushPop" : "StartEnd";
}

}  // namespace cutrace
