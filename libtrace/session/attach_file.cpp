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

}  // namespace

AttachFile::AttachFile(Recorder& process, const Account& attach, const RecorderOptions& options)
    : source_(process.writer),
      attach_(attach),
      tail_(process.ring, attach.id()),
      writer_(options.folder, options.file_stem(), options.capacity),
      account_(writer_),
      ring_(writer_),
      events_(ring_, account_),
      begins_at_(source_.used()) {
  list_vital_strings();
  update(false);
}

const BlockHeader* AttachFile::next_block(uint64_t& offset, BlockHeader& copy) const {
  const uint64_t left = source_.used() - offset;
  if (left == 0) return nullptr;
  const auto* block = reinterpret_cast<const BlockHeader*>(source_.bytes().data() + offset);
  load_words(&copy, block, sizeof copy);
  if (copy.size == 0 || copy.size % block_alignment != 0 || copy.size > left) return nullptr;
  offset += copy.size;
  return block;
}

void AttachFile::list_vital_strings() {
  const FileHeader& header = attach_.header();
  vital_strings_ = {header.program, header.command, header.host, header.job.id};
  BlockHeader block{};
  for (uint64_t offset = header_bytes; const BlockHeader* at = next_block(offset, block);) {
    if (block.type == CallBlock::type) {
      const auto& call = *reinterpret_cast<const CallBlock*>(at);
      vital_strings_.insert({load(call.name), load(call.runtime_name)});
    } else if (block.type == DeviceBlock::type) {
      vital_strings_.insert(load(reinterpret_cast<const DeviceBlock*>(at)->name));
    }
  }
}

// What a long run has named before the attach must not crowd out the attach's own.
Need AttachFile::need_of(const BlockHeader& block, Ref ref) const {
  if (block.account != every_account || block.type == CallBlock::type) return Need::waits;
  if (block.type == DeviceBlock::type || vital_strings_.contains(ref)) return Need::essential;
  if (uint64_t{ref} * block_alignment < begins_at_) return Need::optional;
  return block.size == block_alignment ? Need::essential : Need::detail;
}

void AttachFile::copy_events() {
  const uint64_t missed = tail_.poll([&](const auto& event, uint32_t tid) {
    if (tid != 0 && tid != tid_) events_.set_thread(tid_ = tid);
    events_.write(event);
  });
  add_shared(account_.losses().events_unwritten, missed);
}

void AttachFile::copy_new_blocks() {
  BlockHeader block{};
  while (const BlockHeader* from = next_block(copied_until_, block)) {
    const bool is_total = block.account == attach_.id();
    if (block.type == ChunkBlock::type || (!is_total && block.account != every_account)) continue;
    const Ref ref = source_.ref_of(from);
    BlockHeader* to = writer_.append_as(ref, block, need_of(block, ref), [&](BlockHeader& fresh) {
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
  FileHeader& file = writer_.header();
  if (load(file.control.stop) == AttachStop::capture_lost) return;
  // What has been copied stands, as a recording that ended when it was copied.
  if (!source_.is_own_file() || source_.is_lost()) {
    store(file.control.stop, AttachStop::capture_lost);
    return account_.mark_ended(updated_ns_);
  }
  // The header comes first, since it names strings, and is written last.
  FileHeader header{};
  load_words(&header, &attach_.header(), sizeof header);
  copy_events();
  if (!is_last && header.mode == file.mode && now_ns() < updated_ns_ + update_every_ns) return;
  copy_new_blocks();
  for (const Copy& copy : changing_) copy_words(copy.to, copy.from, sizeof *copy.to, copy.bytes);
  copy_header(header);
  updated_ns_ = now_ns();
}

}  // namespace cutrace
