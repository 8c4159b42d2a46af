#include "analysis/out_of_memory.hpp"

#include "analysis/tensors.hpp"

namespace cutrace {
namespace {

// What a context, its code and its libraries' handles can take.
constexpr uint64_t cudas_own_bytes = uint64_t{3} << 29;

// More than a program makes while it saves its state and leaves.
constexpr uint64_t launches_of_going_on = 50;

bool has_gone_on(const Facts& facts, const OutOfMemoryBlock& block) {
  const Location& line = facts.locator.at(block.failed.stack);
  const auto made_up_for_it = [&](const auto& site) {
    return site.last_ns > block.failed.time_ns &&
           ((site.stack != 0 && &facts.locator.at(site.stack) == &line) ||
            (block.wanted_bytes != 0 && site.totals.peak_bytes >= block.wanted_bytes / 2));
  };
  for (const auto& [ref, site] : facts.capture.sites.allocations) {
    if (made_up_for_it(site.block)) return true;
  }
  for (const HeldSiteBlock& site : facts.capture.rows<HeldSiteBlock>()) {
    if (site.kind == Held::tensor && made_up_for_it(site)) return true;
  }
  if (facts.whole == nullptr)
    return facts.capture.last_call_ns > block.failed.time_ns + 1'000'000'000;
  const auto later = starting_in(facts.whole->calls, block.failed.time_ns, UINT64_MAX);
  // A context that is made after all, on this GPU or another, is a way on too.
  const bool was_starting = facts.operation_of(block.failed.call).category == Category::startup;
  return static_cast<uint64_t>(std::ranges::count_if(later, [&](const TimedCall& call) {
           return call.submits;
         })) >= (was_starting ? 1 : launches_of_going_on);
}

std::vector<HolderRow> holders_of(const Facts& facts, const OutOfMemoryBlock& block,
                                  std::span<const Growth> growths) {
  std::map<std::pair<const Location*, bool>, size_t> places;
  std::vector<HolderRow> rows;
  const auto row_of = [&](StackRef stack, bool are_tensors) -> HolderRow& {
    const auto [place, is_new] =
        places.try_emplace({&facts.locator.at(stack), are_tensors}, rows.size());
    if (is_new) rows.push_back({stack, are_tensors});
    return rows[place->second];
  };
  const auto add_all = [&](std::span<const MemoryHolder> holders, bool are_tensors, uint64_t left) {
    for (const MemoryHolder& holder : holders) {
      if (holder.bytes == 0 || (!are_tensors && fills_tensor_cache(facts.capture, holder.stack))) {
        continue;
      }
      row_of(holder.stack, are_tensors).held += {holder.count, holder.bytes};
      left = minus(left, holder.bytes);
    }
    if (left > 0) row_of(0, are_tensors).held.bytes += left;
  };
  add_all(block.tensors, true, block.tensor_bytes);
  add_all(block.allocations, false, minus(block.allocated_bytes, block.cache_bytes));
  for (const Growth& growth : growths) {
    const bool are_tensors = growth.held == Held::tensor;
    const auto place = places.find({&facts.locator.at(growth.where.stack), are_tensors});
    if (place == places.end() || (growth.held && !are_tensors)) continue;
    rows[place->second].grows = true;
    rows[place->second].bytes_a_step = growth.bytes_a_step(facts);
  }
  std::ranges::stable_sort(rows, std::greater(),
                           [](const HolderRow& row) { return row.held.bytes; });
  return rows;
}

void find_cause(const Facts& facts, std::span<const Growth> growths, OutOfMemory& found) {
  const OutOfMemoryBlock& block = found.block;
  if (found.knows_gpu() && block.wanted_bytes > block.total_bytes) return;
  uint64_t held_bytes = 0, grown_bytes = 0;
  for (const HolderRow& row : found.holders) {
    held_bytes += row.held.bytes;
    grown_bytes += row.grows ? row.held.bytes : 0;
  }
  const uint64_t others_bytes = minus(found.elsewhere_bytes(), cudas_own_bytes);
  const bool others_have_much = !found.met_limit() && others_bytes > block.total_bytes / 10 &&
                                others_bytes >= minus(block.wanted_bytes, block.free_bytes);
  const bool got_no_context = facts.operation_of(block.failed.call).category == Category::startup;
  // Streams, graphs and modules take memory that no allocation shows.
  const auto handles = std::ranges::find_if(
      growths, [](const Growth& growth) { return growth.held && growth.held != Held::tensor; });
  if (others_have_much && handles != growths.end()) {
    found.leak = *handles;
  } else if (grown_bytes > held_bytes / 4 && grown_bytes >= block.wanted_bytes &&
             (!others_have_much || grown_bytes > others_bytes)) {
    found.leak = growths.front();
  }
  const uint64_t unused_bytes = found.unused_cache_bytes();
  if (found.leak) {
    found.cause = Shortage::leak;
  } else if (others_have_much || got_no_context) {
    found.cause = Shortage::neighbour;
  } else if (block.failed.call == 0 && unused_bytes >= block.wanted_bytes &&
             unused_bytes >= block.cache_bytes / 10) {
    found.cause = Shortage::fragmentation;
  }
}

}  // namespace

bool OutOfMemory::met_limit() const {
  constexpr uint64_t rounding_bytes = 64 << 20;
  return block.failed.call == 0 && block.free_bytes > block.wanted_bytes + rounding_bytes;
}

std::optional<OutOfMemory> out_of_memory(const Facts& facts) {
  const auto& blocks = facts.capture.rows<OutOfMemoryBlock>();
  if (blocks.empty() || blocks.front().count == 0) return std::nullopt;
  OutOfMemory found{blocks.front(), has_gone_on(facts, blocks.front())};
  std::vector<Growth> growths = growths_in(facts, true);
  std::erase_if(growths, [&](const Growth& growth) {
    return growth.kind != MemoryKind::device ||
           !may_be_same(growth.device, found.block.failed.device);
  });
  found.holders = holders_of(facts, found.block, growths);
  find_cause(facts, growths, found);
  return found;
}

}  // namespace cutrace
