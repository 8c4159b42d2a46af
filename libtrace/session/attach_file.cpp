#include "session/attach_file.hpp"

#include <array>
#include <bit>

#include "support/clock.hpp"

namespace cutrace {
namespace {

constexpr uint64_t update_every_ns = 100'000'000;

void copy_words(void* to, const void* from, size_t begin, size_t end) {
  for (size_t i = begin / 8; i < end / 8; ++i) {
    store(static_cast<uint64_t*>(to)[i], load(static_cast<const uint64_t*>(from)[i]));
  }
}

// What a long run has named before the attach must not crowd out the attach's own totals.
Need need_of(const BlockHeader& block) {
  if (block.account != every_account || block.type == CallBlock::type) return Need::waits;
  if (block.type == FramesBlock::type) return Need::optional;
  return block.size == block_alignment ? Need::essential : Need::detail;
}

}  // namespace

AttachFile::AttachFile(Recorder& process, const Account& attach, const RecorderOptions& options)
    : source_(process.writer),
      attach_(attach),
      tail_(process.ring, attach.id()),
      writer_(options.folder, options.file_stem(), options.capacity),
      account_(writer_),
      ring_(writer_),
      events_(ring_, account_) {
  update(false);
  next_update_ns_ = 0;
}

void AttachFile::copy_events() {
  const uint64_t missed = tail_.poll([&](const auto& event, uint32_t tid) {
    if (tid != 0 && tid != tid_) events_.set_thread(tid_ = tid);
    events_.write(event);
  });
  add_shared(account_.losses().events_unwritten, missed);
}

void AttachFile::copy_new_blocks() {
  for (const uint64_t used = source_.used(); copied_until_ < used;) {
    const auto* from = reinterpret_cast<const BlockHeader*>(source_.bytes().data() + copied_until_);
    BlockHeader block{};
    load_words(&block, from, sizeof block);
    if (block.size == 0 || block.size % block_alignment != 0 || block.size > used - copied_until_) {
      return;  // someone has overwritten the file
    }
    copied_until_ += block.size;
    const bool is_total = block.account == attach_.id();
    if (block.type == ChunkBlock::type || (!is_total && block.account != every_account)) continue;
    BlockHeader* to =
        writer_.append_as(source_.ref_of(from), block, need_of(block), [&](BlockHeader& fresh) {
          if (is_total) fresh.account = whole_run;
          copy_words(&fresh, from, sizeof block, block.size);
        });
    if (to == nullptr) {
      add_shared(account_.losses().table_entries, 1);
    } else if (is_total || block.type == FramesBlock::type) {
      changing_.push_back({from, to, block.size});
    }
  }
}

void AttachFile::copy_header(FileHeader header) {
  using Counts = std::array<uint64_t, sizeof(Losses) / 8>;
  FileHeader& file = writer_.header();
  auto sum = std::bit_cast<Counts>(file.losses);
  const auto now = std::bit_cast<Counts>(header.losses);
  const auto before = std::bit_cast<Counts>(std::exchange(copied_losses_, header.losses));
  for (size_t i = 0; i < sum.size(); ++i) sum[i] += now[i] - before[i];
  header.losses = std::bit_cast<Losses>(sum);
  const uint32_t flags = header.flags | (load(file.flags) & (flag_locked | flag_file_short));
  header.flags = flags & ~flag_exited;
  copy_words(&file, &header, offsetof(FileHeader, pid), offsetof(FileHeader, control));
  copy_words(&file, &header, offsetof(FileHeader, gpu_busy_ns), sizeof header);
  store(file.control.stop, header.control.stop);
  publish(file.flags, flags);
}

void AttachFile::update(bool is_last) {
  // The header comes first, since it names strings, and is written last.
  FileHeader header{};
  load_words(&header, &attach_.header(), sizeof header);
  const bool is_due = is_last || now_ns() >= next_update_ns_;
  if (source_.is_own_file() && !source_.is_lost()) {
    copy_events();
    if (!is_due) return;
    copy_new_blocks();
    for (const Copy& copy : changing_) copy_words(copy.to, copy.from, sizeof *copy.to, copy.bytes);
  }
  copy_header(header);
  next_update_ns_ = now_ns() + update_every_ns;
}

}  // namespace cutrace
