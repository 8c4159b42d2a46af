// As much of SQLite as an export needs. Values are always bound, never written into a statement.
#pragma once

#include <sqlite3.h>

#include <map>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "tools/common/json_values.hpp"

namespace cutrace {

class Database {
 public:
  // It is a draft until it is whole, so it needs no journal.
  explicit Database(const std::string& path) {
    sqlite3* handle = nullptr;
    const int result = sqlite3_open(path.c_str(), &handle);
    handle_.reset(handle);
    check(result);
    run("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; BEGIN");
  }

  void run(const std::string& statements) {
    check(sqlite3_exec(handle_.get(), statements.c_str(), nullptr, nullptr, nullptr));
  }

  // `into` is such as "Names (id, value)", with a column for each value.
  template <typename... Values>
  void insert(std::string_view into, const Values&... values) {
    sqlite3_stmt* statement = insert_statement(into, sizeof...(values));
    int column = 0;
    (check(bind(statement, ++column, values)), ...);
    finish(statement);
  }

  // Each is null, a number or a string.
  void insert_row(std::string_view into, const std::vector<Json>& values) {
    sqlite3_stmt* statement = insert_statement(into, values.size());
    int column = 0;
    for (const Json& value : values) {
      ++column;
      check(value.is_string()         ? bind(statement, column, value.get_ref<const std::string&>())
            : value.is_number_float() ? bind(statement, column, value.get<double>())
            : value.is_number()       ? bind(statement, column, value.get<int64_t>())
                                      : sqlite3_bind_null(statement, column));
    }
    finish(statement);
  }

 private:
  struct Close {
    void operator()(sqlite3* handle) const { sqlite3_close(handle); }
    void operator()(sqlite3_stmt* statement) const { sqlite3_finalize(statement); }
  };
  using Statement = std::unique_ptr<sqlite3_stmt, Close>;

  sqlite3_stmt* insert_statement(std::string_view into, size_t values) {
    if (const auto known = inserts_.find(into); known != inserts_.end()) return known->second.get();
    std::string text = "INSERT OR IGNORE INTO " + std::string(into) + " VALUES (?";
    for (size_t i = 1; i < values; ++i) text += ",?";
    sqlite3_stmt* prepared = nullptr;
    check(sqlite3_prepare_v2(handle_.get(), (text + ')').c_str(), -1, &prepared, nullptr));
    return inserts_.emplace(into, prepared).first->second.get();
  }

  void finish(sqlite3_stmt* statement) const {
    check(sqlite3_step(statement));
    check(sqlite3_reset(statement));
  }

  template <typename Value>
  static int bind(sqlite3_stmt* statement, int column, const Value& value) {
    if constexpr (std::is_convertible_v<Value, std::string_view>) {
      const std::string_view text = value;
      return sqlite3_bind_text(statement, column, text.empty() ? "" : text.data(),
                               static_cast<int>(text.size()), SQLITE_STATIC);
    } else if constexpr (std::is_floating_point_v<Value>) {
      return sqlite3_bind_double(statement, column, value);
    } else if constexpr (requires { value.has_value(); }) {
      return value ? bind(statement, column, *value) : sqlite3_bind_null(statement, column);
    } else {
      return sqlite3_bind_int64(statement, column, static_cast<sqlite3_int64>(value));
    }
  }

  void check(int result) const {
    if (result == SQLITE_OK || result == SQLITE_DONE) return;
    throw std::runtime_error("cannot write the database: " +
                             std::string(sqlite3_errmsg(handle_.get())));
  }

  std::unique_ptr<sqlite3, Close> handle_;
  std::map<std::string, Statement, std::less<>> inserts_;
};

}  // namespace cutrace
