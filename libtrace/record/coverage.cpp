#include "record/coverage.hpp"

#include "record/recorder.hpp"
#include "support/clock.hpp"
#include "support/tracer_scope.hpp"

namespace cutrace {

Account& Coverage::next_attach() {
  if (attach_ == nullptr) attach_ = std::make_unique<Attach>(process_.writer, process_.call_names);
  const FileHeader& run = process_.account.header();
  FileHeader header{};
  header.pid = process_.pid;
  header.parent_pid = load(run.parent_pid);
  header.mode = Mode::light;
  header.flags = flag_attached;
  header.program = load(run.program);
  header.command = load(run.command);
  header.host = load(run.host);
  header.driver_version = load(run.driver_version);
  load_words(&header.job, &run.job, sizeof header.job);
  CaptureWriter::start_clock(header);
  attach_->account.open_anew(header);
  return attach_->account;
}

void Coverage::start_collecting(Account& account) {
  const bool is_attach = !account.is_whole_run();
  store(account.header().mode_reason, 0);
  store(account.header().mode, Mode::full);
  account.set_flag(flag_had_gpu);
  account.set_flag(flag_every_line);
  if (starts_++ < SpanBlock::most_of_a_kind) {
    span_ = process_.account.append<SpanBlock>(Need::essential, [&](SpanBlock& span) {
      span.kind = is_attach ? SpanKind::attach : SpanKind::gpu_records;
      span.from_ns = now_ns();
    });
  }
  left_to_hooks_ = 0;
  closed_ns = UINT64_MAX;
  (is_attach ? attach_->totals : process_.totals).gets_gpu_records = true;
  if (is_attach) {
    process_.ledger.begin_attach(account);
    process_.writer.attach_losses = &account.losses();
    open_attach_ = &attach_->totals;
  }
  collecting_ = true;
  ++repeats_ended;
}

// It takes no lock, for the sake of a forked child.
void Coverage::stop_collecting() {
  collecting_ = false;
  process_.totals.gets_gpu_records = false;
  open_attach_ = nullptr;
  process_.writer.attach_losses = nullptr;
  process_.ledger.end_attach();
  if (SpanBlock* span = span_.exchange(nullptr)) {
    const TracerScope scope;
    store(span->until_ns, now_ns());
  }
}

void Coverage::fall_back_to_light(Account& account, std::string_view reason) {
  stop_collecting();
  store(account.header().mode_reason, process_.writer.intern(reason, Need::essential));
  store(account.header().mode, Mode::light);
}

}  // namespace cutrace
