#include "record/call_totals.hpp"

#include "calls/error_names.hpp"

namespace cutrace {

bool CallNames::declare(const CallType& type) {
  const std::lock_guard lock(mutex_);
  if (declared_[type.id]) return true;
  categories_[type.id] = type.category;
  const Ref name = writer_.intern(type.name, Need::essential);
  const Ref runtime_name = writer_.intern(type.runtime_name, Need::essential);
  return declared_[type.id] = writer_.append<CallBlock>(Need::essential, [&](CallBlock& block) {
    block = {block.header, name, runtime_name, type.id, type.api, type.category, 0};
  }) != nullptr;
}

CallStatsBlock* CallTotals::append_stats(const CallType& type, Need need) {
  if (!names_.declare(type)) return nullptr;
  return account.append<CallStatsBlock>(need, [&](CallStatsBlock& block) {
    block.call = type.id;
    block.min_ns = UINT64_MAX;
  });
}

CallStatsBlock* CallTotals::shared_stats(const CallType& type) {
  const std::lock_guard lock(mutex_);
  CallStatsBlock*& block = shared_stats_[type.id];
  if (block == nullptr) block = append_stats(type, Need::essential);
  return block;
}

[[gnu::cold, gnu::noinline]] void CallTotals::count_error(const CallType& type, int code) {
  const std::lock_guard lock(mutex_);
  ErrorCountBlock*& block = errors_[{type.id, code}];
  if (block == nullptr && names_.declare(type)) {
    const Ref name = account.writer.intern(error_name(type.api, code), Need::essential);
    block = account.append<ErrorCountBlock>(Need::essential, [&](ErrorCountBlock& fresh) {
      fresh = {fresh.header, type.id, code, name, 0, 0};
    });
  }
  if (block != nullptr) {
    add(block->count, 1);
  } else {
    add_shared(account.losses().table_entries, 1);
  }
}

}  // namespace cutrace
