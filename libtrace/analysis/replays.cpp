#include "analysis/replays.hpp"

#include <cmath>

namespace cutrace {
namespace {

uint64_t whole_ns(double time_ns, uint64_t most_ns) {
  return time_ns > 0 ? static_cast<uint64_t>(std::min(time_ns, static_cast<double>(most_ns))) : 0;
}

struct MeanShare {
  double part = 0, whole = 0;

  void add(double share, uint64_t time_ns) {
    part += share * static_cast<double>(time_ns);
    whole += static_cast<double>(time_ns);
  }
  double value() const { return whole > 0 ? part / whole : 0; }
};

double time_in_rows(const Budget& budget, const Shares& shares, DeviceId device, bool is_queued) {
  MeanShare sum;
  for (const BudgetRow& row : budget.rows) {
    if (row.key.device == device && (row.key.spent == Spent::queued) == is_queued) {
      sum.add(shares({row.key}), row.time_ns);
    }
  }
  return sum.part;
}

}  // namespace

Replays::Replays(const Facts& facts)
    : capture_(facts.capture),
      budget_(facts.budget ? &*facts.budget : nullptr),
      scripts_(scripts_of(facts)) {
  for (const auto& [device, script] : scripts_) untraced_[device] = replay(script);
}

// The events have a graph as one piece of work. It takes the mean share of its nodes.
std::vector<double> Replays::shares_in(const Script& script, const Shares& shares) const {
  std::vector<double> all(script.kinds.size());
  if (!shares) return all;
  std::map<Ref, MeanShare> graphs;
  for (const BudgetRow& row : budget_->rows) {
    if (row.key.graph != 0) graphs[row.key.graph].add(shares({row.key}), row.time_ns);
  }
  for (size_t i = 0; i < all.size(); ++i) {
    const Moment& moment = script.kinds[i].moment;
    const MeanShare* nodes = find_in(graphs, moment.work);
    all[i] = std::max(shares(moment), nodes != nullptr ? nodes->value() : 0);
  }
  return all;
}

Shares Replays::for_rows(const Shares& shares) const {
  std::map<Moment::Row, MeanShare> means;
  for (const auto& [device, script] : scripts_) {
    for (const Script::Kind& kind : script.kinds) {
      if (kind.budget_ns > 0) means[kind.moment.row()].add(shares(kind.moment), kind.budget_ns);
    }
  }
  return [shares, means = std::move(means)](const Moment& row) {
    const MeanShare* mean = find_in(means, row.row());
    return mean != nullptr ? mean->value() : shares(row);
  };
}

// Where a script is not all of the steps, it stands for the rest.
double Replays::scale_of(const Script& script) const {
  return static_cast<double>(budget_->steady_ns()) /
         std::max(static_cast<double>(script.steady_ns()), 1.0);
}

// A collective may be all waiting for a rank that has nothing to hide its own host time behind. So
// this is what the fix wins if collectives take no time. It is infinite where there are none.
double Replays::won_by_last_rank(const Script& script, const Fix& fix, Changes changes) const {
  const size_t kinds = script.kinds.size();
  Changes before{std::vector<double>(kinds), std::vector<bool>(kinds), changes.from_ns};
  bool has_collectives = false;
  for (size_t i = 0; i < kinds; ++i) {
    const Moment& moment = script.kinds[i].moment;
    if (moment.spent != Spent::busy || !is_collective(capture_.work(moment.work).name)) continue;
    before.removed[i] = changes.removed[i] = 1;
    has_collectives = true;
  }
  if (!has_collectives) return INFINITY;
  return replay(script, {}, before).all_ns - replay(script, fix, changes).all_ns;
}

std::optional<Replays::Gain> Replays::gain_on(const Fix& fix, DeviceId device) const {
  const uint64_t steady_ns = budget_->steady_ns();
  const Shares of_rows = fix.removes ? for_rows(fix.removes) : [](const Moment&) { return 0.0; };
  double in_rows_ns = time_in_rows(*budget_, of_rows, device, false);
  const Script* script = this->script(device);
  if (script == nullptr) {
    return fix.unblocks ? std::nullopt : std::optional(Gain{whole_ns(in_rows_ns, steady_ns)});
  }

  Changes changes{shares_in(*script, fix.removes), {}, script->steady_from_ns};
  double in_script_ns = 0;
  for (size_t i = 0; i < script->kinds.size(); ++i) {
    const Script::Kind& kind = script->kinds[i];
    changes.unblocked.push_back(fix.unblocks && fix.unblocks(kind.moment));
    in_script_ns += changes.removed[i] * static_cast<double>(kind.budget_ns);
  }
  const double after_ns = replay(*script, fix, changes).all_ns;
  double won_ns = untraced_.at(device).all_ns - after_ns;
  if (fix.unblocks) won_ns = std::min(won_ns, won_by_last_rank(*script, fix, changes));
  changes.from_ns = 0;
  const double in_warm_up_ns = script->steady_from_ns > script->from_ns
                                   ? after_ns - replay(*script, fix, changes).all_ns
                                   : 0;

  // The end of a run can have much more or less of a cause than the rest had, or none of it.
  const double scale = scale_of(*script), expected_ns = in_script_ns * scale;
  // A script has no `queued` time: it has what the host was doing meanwhile, which may go too.
  in_rows_ns = std::clamp(expected_ns, in_rows_ns,
                          in_rows_ns + time_in_rows(*budget_, of_rows, device, true));
  const bool is_typical =
      scale < 1.02 || fix.unblocks || std::abs(expected_ns - in_rows_ns) <= in_rows_ns / 4;
  const double gain_ns = is_typical                     ? won_ns * scale
                         : expected_ns > in_rows_ns / 8 ? won_ns * in_rows_ns / in_script_ns
                                                        : in_rows_ns;
  return Gain{whole_ns(gain_ns, untraced_ns(device)), whole_ns(in_warm_up_ns, budget_->warm_up_ns)};
}

std::optional<Replays::Gain> Replays::gain(const Fix& fix, DeviceId device) const {
  std::optional<Gain> most;
  if (budget_ == nullptr || !fix) return most;
  for (const DeviceBudget& one : budget_->devices) {
    const auto gain = may_be_same(one.ordinal, device) ? gain_on(fix, one.ordinal) : std::nullopt;
    if (gain && (!most || gain->in_steps_ns > most->in_steps_ns)) most = gain;
  }
  return most;
}

uint64_t Replays::time_in(const Shares& shares, DeviceId device) const {
  uint64_t most_ns = 0;
  for (const auto& [ordinal, script] : scripts_) {
    if (!may_be_same(ordinal, device)) continue;
    MeanShare sum;
    for (const Script::Kind& kind : script.kinds) sum.add(shares(kind.moment), kind.time_ns);
    most_ns = std::max(most_ns, whole_ns(sum.part * scale_of(script), UINT64_MAX / 2));
  }
  return most_ns;
}

uint64_t Replays::untraced_ns(DeviceId device) const {
  if (budget_ == nullptr) return 0;
  uint64_t time_ns = budget_->steady_ns();
  for (const auto& [ordinal, played] : untraced_) {
    if (!may_be_same(ordinal, device)) continue;
    time_ns =
        whole_ns((played.all_ns - played.warm_up_ns) * scale_of(scripts_.at(ordinal)), time_ns);
  }
  return time_ns;
}

Shares shares_within(const Script& script, std::span<const TimeSpan> spans) {
  const RunPart part{{spans.begin(), spans.end()}};
  std::map<Moment::Row, MeanShare> means;
  const auto add = [&](uint32_t kind, uint64_t from_ns, uint64_t to_ns) {
    from_ns = std::max(from_ns, script.steady_from_ns);
    if (from_ns >= to_ns) return;
    MeanShare& mean = means[script.kinds[kind].moment.row()];
    mean.part += static_cast<double>(part.time_within(from_ns, to_ns));
    mean.whole += static_cast<double>(to_ns - from_ns);
  };
  for (size_t i = 0; i < script.pieces.size(); ++i) {
    add(script.pieces[i].kind, script.start_of(i), script.pieces[i].end_ns);
  }
  for (const Script::Work& work : script.work) add(work.kind, work.start_ns, work.end_ns);
  return [means = std::move(means)](const Moment& moment) {
    const MeanShare* mean = find_in(means, moment.row());
    return mean != nullptr ? mean->value() : 0;
  };
}

}  // namespace cutrace
