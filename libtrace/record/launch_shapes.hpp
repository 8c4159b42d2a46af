#pragma once

#include <map>
#include <mutex>

#include "format/account.hpp"
#include "format/event_layout.hpp"
#include "format/kernel_layout.hpp"
#include "record/work_names.hpp"

namespace cutrace {

// Gives each way of launching a kernel one block, and adds up its runs. Safe from any thread.
class LaunchShapes {
 public:
  LaunchShapes(CaptureWriter& writer, const WorkNames& names) : writer_(writer), names_(names) {}

  // 0 when there is no room, which is counted.
  Ref intern(const Account& account, const LaunchShape& shape) {
    const std::lock_guard lock(mutex_);
    if (const auto found = shapes_.find(shape); found != shapes_.end()) return found->second;
    const auto fill = [&](ShapeBlock& fresh) { fresh.shape = shape; };
    const ShapeBlock* block =
        shapes_.size() < max_shapes ? writer_.append<ShapeBlock>(need_in(account), fill) : nullptr;
    if (block != nullptr) return shapes_[shape] = writer_.ref_of(block);
    add_shared(account.losses().table_entries, 1);
    return 0;
  }

  // For the collector thread, once for each kernel that has run.
  void count(Account& account, const GpuEvent& run) {
    const Account::Key key{run.work, run.detail, run.context};
    auto* block = account.find_collected<LaunchesBlock>(key);
    if (block == nullptr) {
      // Each row repeats the kernel's name in a report. Others need most of that budget more.
      const uint64_t cost = mention_cost(names_.name_of(run.work));
      if ((named_bytes_ += cost) > name_budget / 4 || !writer_.afford_names(cost)) {
        return add_shared(account.losses().table_entries, 1);
      }
      block = account.collected<LaunchesBlock>(key, need_in(account), [&](LaunchesBlock& fresh) {
        fresh = {fresh.header, run.work, run.detail, run.device, run.context, 0, 0};
      });
      if (block == nullptr) return;
    }
    add(block->total_ns, run.end_ns - run.start_ns);
    add(block->count, 1);
  }

  void add_green_context(uint32_t context, uint32_t multiprocessors) {
    writer_.append<GreenContextBlock>(Need::optional, [&](GreenContextBlock& fresh) {
      fresh = {fresh.header, context, multiprocessors};
    });
  }

 private:
  // By the time of an attach, a long run may have taken all the room for listings.
  static Need need_in(const Account& account) {
    return account.is_whole_run() ? Need::listing : Need::detail;
  }

  CaptureWriter& writer_;
  const WorkNames& names_;
  uint64_t named_bytes_ = 0;
  std::mutex mutex_;
  std::map<LaunchShape, Ref> shapes_;
};

}  // namespace cutrace
