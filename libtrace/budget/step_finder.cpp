#include "budget/step_finder.hpp"

namespace cutrace {
namespace {

constexpr size_t max_loops = 4;

uint64_t median_of(std::vector<uint64_t> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

}  // namespace

bool StepFinder::Cutter::cuts_before(const StartedWork& work, uint64_t place) {
  const bool cuts = has_marker && work.site == entry;
  if (cuts) {
    has_marker = false;
    since_cut = own_since_cut = 0;
    cut_at = place;
  }
  has_marker |= work.site == pattern.marker;
  if (static_cast<double>(since_cut++) < 2 * pattern.period && pattern.sites.contains(work.site)) {
    end_ns = std::max(end_ns, work.end_ns);
    computes |= work.computes;
    ++in_steps;
    ++own_since_cut;
  }
  return cuts;
}

// A loop of copies alone is mostly the loading of a model.
double StepFinder::weight_of(const Followed& followed) const {
  const Loop& loop = followed.loop;
  return loop.weight() * (!followed.cutter            ? ranges_.trust_in(loop.steps().range)
                          : followed.cutter->computes ? 1
                                                      : 0.1);
}

bool StepFinder::can_recount(const Followed& followed) const {
  const uint64_t held_from = followed.cutter ? history_.work.begin() : history_.ranges.begin();
  return followed.first_ns >= history_.whole_from_ns && followed.first_place >= held_from;
}

void StepFinder::keep(Followed followed) {
  const uint64_t count = followed.loop.steps().count;
  // A young loop is counted again each time that it doubles, to see which steps were warm-up.
  followed.recount_at = count < steps_judged_for_warm_up ? 2 * count + 1 : UINT64_MAX;
  if (loops_.size() == max_loops)
    loops_.erase(
        std::ranges::min_element(loops_, {}, [&](const Followed& one) { return weight_of(one); }));
  loops_.push_back(std::move(followed));
}

void StepFinder::follow(Cycle pattern) {
  const auto& work = history_.work;
  const uint64_t held_from =
      work.first_not([&](const StartedWork& one) { return one.start_ns < history_.whole_from_ns; });
  uint64_t first = std::max(pattern.first, held_from);
  while (first < work.end() && work[first].site != pattern.marker) ++first;
  if (first == work.end()) return;
  // The step may begin with sites that come several times in it.
  const uint64_t earliest =
      first - std::min(first - held_from, static_cast<uint64_t>(pattern.period) - 1);
  while (first > earliest && pattern.sites.contains(work[first - 1].site)) --first;

  Cutter cutter{std::move(pattern), work[first].site};
  std::vector<uint64_t> bounds{0}, gaps;
  for (uint64_t place = first; place < work.end(); ++place) {
    if (!cutter.cuts_before(work[place], place)) continue;
    bounds.push_back(std::max(bounds.back(), work[place].idle_from_ns));
    gaps.push_back(work[place].start_ns - work[place].idle_from_ns);
  }
  if (gaps.empty()) gaps.push_back(0);  // the history is shorter than a step
  // A step has the gap before its first work. The first step's also holds the end of the set-up.
  const StartedWork& entry = work[first];
  bounds[0] = entry.start_ns - std::min(median_of(gaps), entry.start_ns - entry.idle_from_ns);
  bounds[0] = std::max(bounds[0], history_.whole_from_ns);
  for (uint64_t& bound : bounds) bound = std::max(bound, bounds[0]);
  repetition_.look_no_sooner_than((work.end() - first) / 8);
  keep({Loop(history_, rows_, bounds, 0, is_limited_), std::move(cutter), bounds[0], first});
}

// A library picks other kernels as shapes grow, so a marker can vanish from a loop that goes on.
void StepFinder::change_marker(Followed& followed, Cycle pattern) {
  Cutter& cutter = *followed.cutter;
  const uint64_t from = std::max(cutter.cut_at, history_.work.begin());
  if (!pattern.sites.contains(cutter.entry)) cutter.entry = pattern.marker;
  cutter.pattern = std::move(pattern);
  cutter.has_marker = false;
  for (uint64_t place = from; place < history_.work.end(); ++place) {
    const StartedWork& work = history_.work[place];
    if (cutter.cuts_before(work, place)) followed.loop.end_step(work.idle_from_ns);
  }
}

void StepFinder::look() {
  std::optional<Cycle> pattern = repetition_.look();
  loops_.remove_if([&](const Followed& one) {
    return one.cutter && can_recount(one) && repetition_.is_inner(one.cutter->pattern.marker);
  });
  if (!pattern) return;
  for (Followed& one : loops_) {
    if (!one.cutter) continue;
    const Cycle& own = one.cutter->pattern;
    const bool is_going =
        repetition_.is_going(own.marker) && repetition_.is_going(one.cutter->entry);
    const auto shared = std::ranges::count_if(
        pattern->markers, [&](uint64_t site) { return own.markers.contains(site); });
    // A backward pass has the same sites whichever line ran it, so sharing some is not enough.
    if (4 * static_cast<size_t>(shared) >= 3 * own.markers.size() &&
        (is_going || !can_recount(one) || pattern->sites.contains(one.cutter->entry) ||
         own.markers.contains(pattern->marker))) {
      if (!is_going && !repetition_.is_going(pattern->marker)) return;
      if (!pattern->sites.contains(own.marker) || !pattern->sites.contains(one.cutter->entry)) {
        change_marker(one, std::move(*pattern));
      }
      return;
    }
    if (own.marker == pattern->marker || (is_going && !can_recount(one))) return;
  }
  loops_.remove_if([&](const Followed& one) {
    return one.cutter && can_recount(one) && pattern->markers.contains(one.cutter->pattern.marker);
  });
  follow(std::move(*pattern));
}

// A wait is a site of its own, since it may be all that sets one step's launches apart from the
// next.
void StepFinder::add(const StartedWork& work) {
  if (work.follows_wait)
    add_site({~work.site, work.idle_from_ns, work.start_ns, work.start_ns, false, false, true});
  add_site(work);
}

void StepFinder::add_site(const StartedWork& work) {
  const uint64_t place = history_.work.end();
  history_.work.push(work);
  repetition_.add(work);
  std::vector<Cycle> again;
  for (auto one = loops_.begin(); one != loops_.end();) {
    const bool cuts = one->cutter && one->cutter->cuts_before(work, place);
    if (cuts) one->loop.end_step(work.idle_from_ns);
    if (cuts && one->loop.steps().count >= one->recount_at && can_recount(*one)) {
      again.push_back(std::move(one->cutter->pattern));
      one = loops_.erase(one);
    } else {
      ++one;
    }
  }
  for (Cycle& pattern : again) follow(std::move(pattern));
  if (repetition_.is_due()) look();
}

void StepFinder::follow_range(Ref family) {
  const auto& ranges = history_.ranges;
  std::vector<uint64_t> bounds;
  uint64_t first = 0;
  for (uint64_t place = ranges.begin(); place < ranges.end(); ++place) {
    const EndedRange& range = ranges[place];
    if (range.family != family || range.start_ns < history_.whole_from_ns) continue;
    if (bounds.empty()) {
      first = place;
      bounds.push_back(range.start_ns);
    }
    bounds.push_back(range.end_ns);
  }
  if (!bounds.empty())
    keep({Loop(history_, rows_, bounds, family, is_limited_), {}, bounds[0], first});
}

void StepFinder::add_range(Ref name, uint64_t start_ns, uint64_t end_ns,
                           uint64_t submitted_before_start, uint64_t submitted_before_end) {
  const EndedRange range{ranges_.family_of(name), start_ns, end_ns};
  if (!ranges_.add(range, submitted_before_start, submitted_before_end)) return;
  history_.ranges.push(range);
  const auto family_of = [](const Followed& one) { return one.loop.steps().range; };
  if (const auto own = std::ranges::find(loops_, range.family, family_of); own != loops_.end()) {
    own->loop.end_step(end_ns);
    if (own->loop.steps().count < own->recount_at || !can_recount(*own)) return;
    loops_.erase(own);
  } else {
    if (!ranges_.marks_steps(range.family)) return;
    const auto is_rival = [&](const Followed& one) {
      return !one.cutter && ranges_.is_going(family_of(one));
    };
    loops_.remove_if([&](const Followed& one) { return is_rival(one) && can_recount(one); });
    if (std::ranges::any_of(loops_, is_rival)) return;
  }
  follow_range(range.family);
}

void StepFinder::forget_old_history() {
  const uint64_t kept = history_.slices.due_begin();
  for (Followed& one : loops_) one.loop.take_slices_before(kept);
  for (uint64_t place = history_.slices.begin(); place < kept; ++place) {
    history_.whole_from_ns = std::max(history_.whole_from_ns, history_.slices[place].end_ns);
  }
  history_.slices.forget_before(kept);
  history_.work.forget_before(history_.work.due_begin());
  history_.ranges.forget_before(history_.ranges.due_begin());
}

void StepFinder::finish() {
  look();
  for (Followed& one : loops_) {
    // A loop that was entered in the middle ends with a part of a step.
    if (!one.cutter) continue;
    const auto own = static_cast<double>(std::exchange(one.cutter->own_since_cut, 0));
    if (2 * own >= one.cutter->pattern.period) {
      one.loop.end_step(one.cutter->end_ns);
    }
  }
}

// The layers of a model that has run only twice are a loop too, but little of what came since.
bool StepFinder::is_much_of_the_rest(const Followed& followed) const {
  const uint64_t since_ns = std::max(until_ns_, followed.first_ns) - followed.first_ns;
  return !followed.cutter ||
         4 * followed.cutter->in_steps >= history_.work.end() - followed.first_place ||
         4 * followed.loop.weight() >= static_cast<double>(since_ns);
}

const Loop* StepFinder::chosen() const {
  const Followed* best = nullptr;
  double most = 0;
  for (const Followed& one : loops_) {
    const double weight = weight_of(one);
    if (weight <= most || !one.loop.is_worth_its_warm_up() || !is_much_of_the_rest(one)) continue;
    best = &one;
    most = weight;
  }
  return best != nullptr ? &best->loop : nullptr;
}

}  // namespace cutrace
