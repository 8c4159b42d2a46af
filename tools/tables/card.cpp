#include "tools/common/card_figures.hpp"
#include "tools/tables/shared.hpp"

namespace cutrace {
namespace {

template <typename Items, typename Get>
void add_card_figures(TableOf<Items>& table, Get get) {
  for (const CardFigureName& name : card_figure_names) {
    // People see these only where they are not 0.
    const bool is_trouble = name.figure >= card_power_share && name.figure <= card_others_share;
    const unsigned traits =
        when_known |
        (name.figure == card_memory_mhz || name.figure == card_other_processes ? when_wide : 0U);
    const Type type = name.is_share() ? Type::share : Type::count;
    const auto value = [&](const auto& row) -> Json {
      const std::optional<double> known = get(row, name.figure);
      if (!known) return nullptr;
      return name.is_share() ? Json(std::round(*known * 1e4) / 1e4) : Json(std::llround(*known));
    };
    table.add({type, std::string(name.key)}, value);
    table.add({type, "", std::string(name.heading), traits},
              [&](const auto& row) { return is_trouble && value(row) == 0 ? Json() : value(row); });
  }
}

Table card_rows(const Analysis& analysis, const View& view) {
  using Row = const CardMeans&;
  const std::vector<CardMeans> cards = card_means(analysis);
  const auto if_given = [](uint32_t figure) { return known_if(figure != 0, figure); };
  TableOf table(cards, view);
  table.add({Type::id, "device", "card"}, [](Row row) { return row.card.device; });
  table.add({Type::time, "known_ns"}, &CardMeans::known_ns);
  add_card_figures(table, [](Row row, CardFigure figure) { return row.figures[figure]; });
  table.add({Type::count, "max_sm_mhz"}, [&](Row row) { return if_given(row.card.max_sm_mhz); });
  table.add({Type::count, "limit_watts"}, [&](Row row) { return if_given(row.card.limit_watts); });
  table.add({Type::ratio, "step_joules", "J a step", when_known}, [&](Row row) -> Json {
    const std::optional<double> watts = row.figures[card_watts];
    if (!watts || !analysis.budget || !analysis.budget->steps) return nullptr;
    const Steps& steps = *analysis.budget->steps;
    return *watts * share_of(steps.total_ns, steps.count) / 1e9;
  });
  if (std::ranges::any_of(cards, [](Row row) { return row.figures[card_other_processes] > 0; })) {
    table.notes.emplace_back(
        "Other processes use the card, so its power, energy and activity are not this program's "
        "alone.");
  }
  return table;
}

Table card_over_time_rows(const Analysis& analysis, const View& view) {
  using Slice = std::pair<uint32_t, CardState>;
  const Capture& capture = analysis.capture;
  std::vector<Slice> slices;
  for (const CardBlock& card : capture.rows<CardBlock>()) {
    for (const CardState& state : card_states(capture, device_id(card.device))) {
      slices.emplace_back(card.device, state);
    }
  }
  TableOf table(std::move(slices), view);
  table.add({Type::id, "device", "card"}, &Slice::first);
  table.add({Type::time, "from_ns", "from"},
            [&](const Slice& slice) { return capture.elapsed_ns(slice.second.start_ns); });
  table.add({Type::time, "to_ns"},
            [&](const Slice& slice) { return capture.elapsed_ns(slice.second.end_ns); });
  add_card_figures(table, [](const Slice& slice, CardFigure figure) {
    return card_figure(slice.second, figure);
  });
  return table;
}

constexpr std::string_view no_card =
    "The card's state was not read. That takes NVML, and a second of the run.";

}  // namespace

const TableKind card_table{
    .name = "card", .title = "The card", .key = "card", .rows = card_rows, .if_empty = no_card};

const TableKind card_over_time_table{.name = "card-over-time",
                                     .title = "The card over time",
                                     .key = "card_over_time",
                                     .rows = card_over_time_rows,
                                     .if_empty = no_card,
                                     .on_request = true,
                                     .is_of_whole_run = true};

}  // namespace cutrace
