// Any table, in each format. Nothing here knows a particular table.
#pragma once

#include "tools/tables/table.hpp"

namespace cutrace {

// "... and 12 more: --table kernels"
std::string more_rows(size_t hidden, std::string_view table_name);

// Without `work_names`, a table's GPU work is told apart only from the rest of that table's.
Lines table_text(const Table& table, std::string_view name, const View& view,
                 const ShortNames* work_names = nullptr);

// Empty where the default report leaves it out.
Lines table_text(const TableKind& kind, const Analysis& analysis, const View& view);

// A list with an object for each row.
Json table_json(const Table& table);
Json table_json(const TableKind& kind, const Analysis& analysis);

// `columns` and `rows`, for tables.js.
Json table_for_page(const Table& table);

// For CSV and SQLite: a column's name, and a cell as null, a number or a string.
std::string flat_key(const Column& column);
Json flat_cell(const Column& column, const Json& cell);

// "128", or "16x16".
std::string sizes_text(const Json& sizes);

}  // namespace cutrace
