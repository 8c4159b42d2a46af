// What Nsight Systems calls each kind of copy.
#pragma once

#include <string>

#include "model/timeline.hpp"

namespace cutrace {

struct NsysCopyKind {
  int id;
  std::string_view suffix, label;
  std::string_view own_name{};  // of the work, in a capture
};

inline constexpr int nsys_first_migration = 11;

inline constexpr NsysCopyKind nsys_copy_kinds[] = {
    {0, "UNKNOWN", "Unknown"},
    {1, "HTOD", "Host-to-Device", "copy host to device"},
    {2, "DTOH", "Device-to-Host", "copy device to host"},
    {8, "DTOD", "Device-to-Device", "copy device to device"},
    {9, "HTOH", "Host-to-Host", "copy host to host"},
    {10, "PTOP", "Peer-to-Peer", "copy between devices"},
    {nsys_first_migration + PagingEvent::to_device, "UVM_HTOD", "Unified Host-to-Device"},
    {nsys_first_migration + PagingEvent::to_host, "UVM_DTOH", "Unified Device-to-Host"},
};

inline bool is_migration(const PagingEvent& event) { return event.kind <= PagingEvent::to_host; }

inline const NsysCopyKind& nsys_copy_kind(const Work& copy) {
  for (const NsysCopyKind& kind : nsys_copy_kinds) {
    if (kind.own_name == copy.name) return kind;
  }
  return nsys_copy_kinds[0];
}

inline const NsysCopyKind& nsys_copy_kind(const PagingEvent& migration) {
  return std::end(nsys_copy_kinds)[migration.kind == PagingEvent::to_device ? -2 : -1];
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

}  // namespace cutrace
