#include "format/account.hpp"

namespace cutrace {

void Account::open_anew(const FileHeader& header) {
  const std::lock_guard lock(mutex_);
  publish_words(&header_, header);
  id_ = std::max(static_cast<AccountId>(id() + 1), first_attach);
  for (const Kept& kept : kept_) {
    auto* words = reinterpret_cast<uint64_t*>(kept.block);
    for (size_t i = 1; i < (kept.bytes + 7) / 8; ++i) {
      store(words[i], i < kept.start.size() ? kept.start[i] : 0);
    }
    store(kept.block->account, id());
  }
}

}  // namespace cutrace
