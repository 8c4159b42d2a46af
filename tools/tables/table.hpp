// A table is declared once, as typed columns. Text, CSV, JSON, SQLite and the page draw from that.
// The keys are an interface, listed in docs/reference/json.md: a released one keeps its meaning.
#pragma once

#include <functional>

#include "tools/common/json_values.hpp"
#include "verdict/analysis.hpp"

namespace cutrace {

enum class Format { text, page, json, csv, sqlite };

// What a table is being drawn for.
struct View {
  Format format;
  Style style{};
  bool whole = true;  // false in the default text report, which cuts long tables short

  bool is_for_people() const { return format == Format::text || format == Format::page; }
};

// How a cell is printed, sorted and stored. Any cell may be null, for unknown.
enum class Type {
  flag,
  id,  // a number that names something, and so has no commas
  count,
  time,  // in nanoseconds
  bytes,
  share,    // from 0 to 1
  percent,  // from 0 to 100
  ratio,
  sizes,   // a grid's or a block's three
  text,    // a few words
  prose,   // any number of them
  work,    // the name of GPU work
  site,    // a source line
  nested,  // a list or an object, which only JSON can hold
};

enum ColumnTrait : unsigned {
  not_in_text = 1,
  not_in_json = 2,
  not_in_csv = 4,     // it would move the columns of a released CSV table
  when_wide = 8,      // text has it only where there is room
  when_known = 16,    // people see it only if some row has a value
  left_aligned = 32,  // in text, in place of the first column; it is shortened to fit
};

struct Column {
  Type type;
  std::string key;        // for JSON, CSV and SQLite, or empty. "a/b" is b inside a, or else a_b.
  std::string heading{};  // for text and the page, or empty
  unsigned traits = 0;

  bool is_in(const View& view) const;
};

// It has only the columns of the view that it was made for. For CSV and SQLite, those must not
// depend on the capture.
struct Table {
  std::vector<Column> columns;
  std::vector<std::vector<Json>> rows;

  // For people.
  std::vector<std::string> notes;  // sentences that follow it, even if it has no rows
  bool is_notable = true;          // if not, this capture's report has it only on request
  size_t brief_rows = 20;          // in the default text report
  Shortener shorten;               // for the left-aligned column, where its type does not say how
};

// Makes a table with a row for each item, one column at a time.
template <typename Items>
class TableOf : public Table {
 public:
  TableOf(Items&& items, const View& view) : items_(std::forward<Items>(items)), view_(view) {
    rows.resize(std::size(items_));
  }

  // `get` is a member or a function of an item. It is not called if the view lacks the column.
  template <typename Get>
  void add(Column column, Get get) {
    if (!column.is_in(view_)) return;
    columns.push_back(std::move(column));
    auto row = rows.begin();
    for (const auto& item : items_) {
      const auto& value = std::invoke(get, item);
      if constexpr (requires { value.has_value(); }) {
        (row++)->push_back(or_null(value));
      } else {
        (row++)->emplace_back(value);
      }
    }
  }

  // `site`, `own_site`, `function` and `range`, from a Where. People see only the first two.
  template <typename Get>
  void add_place(const Analysis& analysis, const char* heading, Get get,
                 unsigned range_traits = 0) {
    const auto location = [&](const auto& item) -> const Location& {
      return analysis.locator.at(std::invoke(get, item).stack);
    };
    add({Type::site, "site", heading}, [&](auto& item) { return or_null(location(item).text); });
    add({Type::text, "own_site", *heading != '\0' ? "called from" : "", not_in_csv | when_known},
        [&](auto& item) {
          const Location* own = location(item).own;
          return own != nullptr ? Json(own->text) : Json();
        });
    add({Type::prose, "function"}, [&](auto& item) {
      return or_null(std::string_view(location(item).frame.function).substr(0, 256));
    });
    add({Type::prose, "range", "", range_traits},
        [&](auto& item) { return or_null(analysis.capture.text(std::invoke(get, item).range)); });
  }

 private:
  Items items_;  // a reference, unless it was given a temporary
  View view_;
};

template <typename Items>
TableOf(Items&&, const View&) -> TableOf<Items>;

struct TableKind {
  std::string_view name;   // for --table. SQLite's is CUTRACE_ and this, in capitals.
  std::string_view title;  // on the page
  std::string_view key;    // in the JSON report; empty if its rows are inside another table's
  Table (*rows)(const Analysis&, const View&);
  std::string_view if_empty{};   // what --table says then
  bool on_request = false;       // so the default report leaves it out
  bool is_of_counters = false;   // the default report of `cutrace counters` has these alone
  bool is_of_whole_run = false;  // even in a report on a part, which has it only on request

  // Only where plain columns, or a plain list, will not do.
  Lines (*text)(const Analysis&, const View&) = nullptr;
  Json (*json)(const Analysis&) = nullptr;

  bool is_default_for(const Capture& capture) const {
    return !on_request && is_of_counters == capture.has_flag(flag_counters) &&
           !reaches_beyond(capture);
  }
  bool reaches_beyond(const Capture& capture) const { return is_of_whole_run && capture.part; }
};

#define TABLE(name) extern const TableKind name##_table;
#include "tools/tables/tables.def"
#undef TABLE

inline constexpr const TableKind* table_kinds[] = {
#define TABLE(name) &name##_table,
#include "tools/tables/tables.def"
#undef TABLE
};

}  // namespace cutrace
