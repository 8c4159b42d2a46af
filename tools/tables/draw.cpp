#include "tools/tables/draw.hpp"

#include <algorithm>

namespace cutrace {
namespace {

constexpr size_t wide_text_columns = 100;

// The places of the columns that people see.
std::vector<size_t> shown_columns(const Table& table) {
  std::vector<size_t> shown;
  for (size_t i = 0; i < table.columns.size(); ++i) {
    if ((table.columns[i].traits & when_known) == 0 ||
        std::any_of(table.rows.begin(), table.rows.end(),
                    [&](auto& row) { return !row[i].is_null(); })) {
      shown.push_back(i);
    }
  }
  return shown;
}

std::string cell_text(const Column& column, const Json& cell, const Style& style) {
  if (cell.is_null()) {
    return column.type == Type::site ? "(unknown)" : (column.traits & when_known) != 0 ? "" : "-";
  }
  switch (column.type) {
    case Type::flag:
      return cell.get<bool>() ? "yes" : "no";
    case Type::count:
      return cell.is_number_float() ? format_fixed(cell, 0) : format_count(cell);
    case Type::time:
      return format_duration(cell.get<double>(), style);
    case Type::bytes:
      return format_bytes(cell);
    case Type::share:
      return format_share(cell.get<double>(), 1.0);
    case Type::percent:
      return format_share(cell.get<double>(), 100.0);
    case Type::ratio:
      return format_fixed(cell, 2);
    case Type::sizes:
      return sizes_text(cell);
    default:
      return cell.is_string() ? cell.get<std::string>() : json_text(cell);
  }
}

Lines row_lines(const Table& source, size_t count, const Style& style,
                const ShortNames* work_names) {
  const std::vector<size_t> shown = shown_columns(source);
  size_t left = 0;
  Rows rows(count + 1);
  for (size_t place = 0; place < shown.size(); ++place) {
    if ((source.columns[shown[place]].traits & left_aligned) != 0) left = place;
  }
  for (const size_t i : shown) {
    const Column& column = source.columns[i];
    const bool is_cut = i != shown[left] && column.type >= Type::text;
    const size_t room = style.width / (column.type == Type::site ? 5 : 3);
    const auto cut = column.type == Type::site ? cut_site : cut_to;
    rows[0].push_back(column.heading);
    for (size_t row = 0; row < count; ++row) {
      const std::string text = cell_text(column, source.rows[row][i], style);
      rows[row + 1].push_back(is_cut ? cut(text, room) : text);
    }
  }
  Shortener shorten = source.shorten;
  if (!shorten && source.columns[shown[left]].type == Type::site) shorten = cut_site;
  if (!shorten && work_names != nullptr && source.columns[shown[left]].type == Type::work) {
    shorten = [&](std::string_view name, size_t width) { return work_names->of(name, width); };
  }
  return table(std::move(rows), style, left, shorten);
}

}  // namespace

bool Column::is_in(const View& view) const {
  if (view.format == Format::json) return !key.empty() && (traits & not_in_json) == 0;
  if (type == Type::nested) return false;
  if (view.format == Format::sqlite) return !key.empty();
  if (view.format == Format::csv) return !key.empty() && (traits & not_in_csv) == 0;
  if (view.format == Format::page) return !heading.empty();
  return !heading.empty() && (traits & not_in_text) == 0 &&
         ((traits & when_wide) == 0 || view.style.width >= wide_text_columns);
}

std::string more_rows(size_t hidden, std::string_view table_name) {
  return "... and " + format_count(hidden) + " more: --table " + std::string(table_name);
}

Lines table_text(const Table& table, std::string_view name, const View& view,
                 const ShortNames* work_names) {
  const size_t count = std::min(table.rows.size(), view.whole ? SIZE_MAX : table.brief_rows);
  Lines lines = count > 0 ? row_lines(table, count, view.style, work_names) : Lines{};
  if (count < table.rows.size()) lines.push_back(more_rows(table.rows.size() - count, name));
  for (const std::string& note : table.notes) append(lines, wrap(note, view.style));
  return lines;
}

Lines table_text(const TableKind& kind, const Analysis& analysis, const View& view) {
  Lines lines;
  if (kind.text != nullptr) {
    lines = kind.text(analysis, view);
  } else if (const Table table = kind.rows(analysis, view); view.whole || table.is_notable) {
    lines = table_text(table, kind.name, view, &analysis.names);
  }
  if (!lines.empty() && kind.reaches_beyond(analysis.capture)) {
    lines.insert(lines.begin(), "Of the whole run, since this table cannot be narrowed:");
  }
  return lines.empty() && view.whole ? wrap(kind.if_empty, view.style) : lines;
}

Json table_json(const Table& table) {
  return array_of(table.rows, [&](const std::vector<Json>& row) {
    Json object = Json::object();
    object.get_ref<Json::object_t&>().reserve(row.size());
    for (size_t i = 0; i < row.size(); ++i) {
      object[Json::json_pointer('/' + table.columns[i].key)] = row[i];
    }
    return object;
  });
}

Json table_json(const TableKind& kind, const Analysis& analysis) {
  return kind.json != nullptr ? kind.json(analysis)
                              : table_json(kind.rows(analysis, {Format::json}));
}

Json table_for_page(const Table& table) {
  // In the order of Type. They are the keys of `formats` in widgets.js.
  constexpr const char* types[] = {"flag",  "id",    "count", "time",  "bytes", "share", "percent",
                                   "ratio", "sizes", "text",  "prose", "work",  "site"};
  static_assert(std::size(types) == static_cast<size_t>(Type::nested));
  const std::vector<size_t> shown = shown_columns(table);
  const auto column_json = [&](size_t i) {
    const Column& column = table.columns[i];
    return Json{{"heading", column.heading}, {"type", types[static_cast<size_t>(column.type)]}};
  };
  return {{"columns", array_of(shown, column_json)},
          {"notes", table.notes},
          {"rows", array_of(table.rows, [&](const std::vector<Json>& row) {
             return array_of(shown, [&](size_t i) { return row[i]; });
           })}};
}

std::string flat_key(const Column& column) {
  std::string key = column.key;
  std::replace(key.begin(), key.end(), '/', '_');
  return key;
}

Json flat_cell(const Column& column, const Json& cell) {
  if (cell.is_boolean()) return cell.get<bool>() ? 1 : 0;
  return column.type == Type::sizes && !cell.is_null() ? Json(sizes_text(cell)) : cell;
}

std::string sizes_text(const Json& sizes) {
  size_t count = sizes.size();
  while (count > 1 && sizes[count - 1] == 1) --count;
  std::string text;
  for (size_t i = 0; i < count; ++i) text += (i > 0 ? "x" : "") + sizes[i].dump();
  return text;
}

}  // namespace cutrace
