#include "memory/ledger.hpp"

#include "support/clock.hpp"

namespace cutrace {

void Ledger::begin_attach(Account& account) {
  const std::lock_guard lock(mutex_);
  if (!attach_log_) attach_log_.emplace(account);
  attach_log_->restart();
  is_attached_ = true;
}

void Ledger::make(Allocation& allocation, uint64_t address, const Origin& origin) {
  allocation.made_ns = origin.time_ns;
  const bool outlives_cupti = is_attached_ && !origin.is_hooked;
  in_logs([&](AllocationLog& log) {
    if (&log != &run_log_ || !outlives_cupti) log.make(allocation, address, origin);
  });
}

void Ledger::enter(Allocation& allocation, uint64_t address, uint64_t time_ns) {
  in_logs([&](AllocationLog& log) { log.enter(allocation, address, time_ns); });
}

void Ledger::leave(const Allocation& allocation, uint64_t time_ns) {
  in_logs([&](AllocationLog& log) { log.leave(allocation, time_ns); });
}

[[gnu::noinline]] void Ledger::make_spare() {
  spare_ = allocations_.extract(allocations_.try_emplace(0).first);
}

// An address that is here already was freed in a way that we did not see.
void Ledger::insert(uint64_t address, const Allocation& allocation, uint64_t time_ns) {
  if (spare_.empty()) [[unlikely]] {
    make_spare();
  }
  spare_.key() = address;
  auto [entry, is_new, unused] = allocations_.insert(std::move(spare_));
  spare_ = std::move(unused);
  if (!is_new) [[unlikely]] {
    leave(entry->second, time_ns);
  }
  entry->second = allocation;
  enter(entry->second, address, time_ns);
}

[[gnu::hot, gnu::flatten]] Allocation Ledger::add(uint64_t address, Allocation allocation,
                                                  const Origin& origin) {
  if (address == 0) return allocation;  // a request for 0 bytes
  const std::lock_guard lock(mutex_);
  make(allocation, address, origin);
  insert(address, allocation, origin.time_ns);
  return allocation;
}

[[gnu::hot, gnu::flatten]] Ledger::Removed Ledger::remove(uint64_t address, uint64_t time_ns) {
  const std::lock_guard lock(mutex_);
  auto entry = allocations_.extract(address);
  if (address != 0 && (entry.empty() || is_attached_)) [[unlikely]] {
    const Allocation known = entry.empty() ? Allocation{} : entry.mapped();
    in_logs([&](const AllocationLog& log) { log.note_free(known); });
  }
  if (entry.empty()) return {};
  leave(entry.mapped(), time_ns);
  spare_ = std::move(entry);
  return {true, spare_.mapped()};
}

void Ledger::put_back(uint64_t address, const Removed& removed) {
  if (!removed.found) return;
  const std::lock_guard lock(mutex_);
  insert(address, removed.allocation, now_ns());
}

void Ledger::drop_context(uint64_t context) {
  if (context == 0) return;
  const uint64_t now = now_ns();
  const std::lock_guard lock(mutex_);
  std::erase_if(allocations_, [&](const auto& entry) {
    if (entry.second.context == context) leave(entry.second, now);
    return entry.second.context == context;
  });
}

std::vector<ManagedSpan> Ledger::take_managed() {
  const std::lock_guard lock(mutex_);
  return run_log_.take_managed();
}

std::vector<MemoryHolder> Ledger::holders_on(DeviceId device) {
  std::map<StackRef, MemoryHolder> by_stack;
  const auto take = [&](const Allocation& allocation) {
    if (allocation.kind != MemoryKind::device || !may_be_same(allocation.device, device)) return;
    const StackRef stack = run_log_.stack_of(allocation);
    MemoryHolder& holder = by_stack[stack];
    holder = {stack, holder.count + 1, holder.bytes + allocation.bytes};
  };
  const std::lock_guard lock(mutex_);
  for (const auto& [address, allocation] : allocations_) take(allocation);
  for (const auto& [number, physical] : physicals_) take(physical.allocation);
  std::vector<MemoryHolder> holders;
  holders.reserve(by_stack.size());
  for (const auto& [stack, holder] : by_stack) holders.push_back(holder);
  return holders;
}

void Ledger::set_pool(uint64_t pool, MemoryKind kind) {
  const std::lock_guard lock(mutex_);
  pools_[pool] = kind;
}

void Ledger::forget_pool(uint64_t pool) {
  const std::lock_guard lock(mutex_);
  pools_.erase(pool);
}

MemoryKind Ledger::pool_kind(uint64_t pool) {
  const std::lock_guard lock(mutex_);
  const auto found = pools_.find(pool);
  return found == pools_.end() ? MemoryKind::device : found->second;
}

void Ledger::reference(uint64_t physical, const Allocation& allocation) {
  Physical& entry = physicals_.try_emplace(physical, Physical{allocation, 0}).first->second;
  if (entry.references++ == 0) enter(entry.allocation, 0, now_ns());
}

void Ledger::unreference(uint64_t physical) {
  Physical& entry = physicals_.at(physical);
  if (--entry.references > 0) return;
  leave(entry.allocation, now_ns());
  physicals_.erase(physical);
}

Allocation Ledger::create_physical(uint64_t handle, Allocation allocation, const Origin& origin) {
  const std::lock_guard lock(mutex_);
  make(allocation, 0, origin);
  reference(++last_physical_, allocation);
  handles_.emplace(handle, last_physical_);
  return allocation;
}

void Ledger::retain_physical(uint64_t handle, uint64_t address) {
  const std::lock_guard lock(mutex_);
  auto mapping = mappings_.upper_bound(address);
  if (mapping == mappings_.begin()) return;
  --mapping;
  Physical& entry = physicals_.at(mapping->second);
  if (address - mapping->first >= entry.allocation.bytes) return;  // memory of another process
  ++entry.references;
  handles_.emplace(handle, mapping->second);
}

Ledger::Removed Ledger::release_physical(uint64_t handle) {
  const std::lock_guard lock(mutex_);
  const auto entry = handles_.extract(handle);
  if (entry.empty()) return {};
  const Removed removed{true, physicals_.at(entry.mapped()).allocation, entry.mapped()};
  unreference(entry.mapped());
  return removed;
}

void Ledger::put_back_physical(uint64_t handle, const Removed& removed) {
  if (!removed.found) return;
  const std::lock_guard lock(mutex_);
  reference(removed.physical, removed.allocation);
  handles_.emplace(handle, removed.physical);
}

void Ledger::map(uint64_t address, uint64_t handle) {
  const std::lock_guard lock(mutex_);
  const auto found = handles_.find(handle);
  if (found != handles_.end() && mappings_.emplace(address, found->second).second) {
    ++physicals_.at(found->second).references;
  }
}

void Ledger::unmap(uint64_t address, uint64_t bytes) {
  const std::lock_guard lock(mutex_);
  auto mapping = mappings_.lower_bound(address);
  while (mapping != mappings_.end() && mapping->first - address < bytes) {
    unreference(mapping->second);
    mapping = mappings_.erase(mapping);
  }
}

}  // namespace cutrace
