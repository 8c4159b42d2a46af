#include "calls/call_table.hpp"

#include "calls/spellings.hpp"

namespace cutrace {

const Spelling* find_spelling(std::string_view symbol) {
  for (const Spelling& spelling : spellings) {
    if (spelling.symbol == symbol) return &spelling;
  }
  return nullptr;
}

const CallRow* find_row(std::string_view name) {
  for (const CallRow& row : call_rows) {
    if (row.type.name == name) return &row;
  }
  return nullptr;
}

std::string_view plain_name(std::string_view symbol) {
  if (symbol.starts_with("__")) symbol.remove_prefix(2);
  return symbol.substr(0, symbol.find('_'));
}

const CallRow* row_behind(std::string_view runtime_name) {
  for (const CallRow& row : call_rows) {
    if (row.type.runtime_name == runtime_name) return &row;
  }
  for (const CallAlias& alias : call_aliases) {
    if (alias.name == runtime_name) return alias.row;
  }
  return nullptr;
}

CallType describe_unlisted_call(std::string_view name, CallId id) {
  CallType type{.name = name, .runtime_name = {}, .id = id, .api = api_of(name)};
  if (type.api == Api::runtime) type.runtime_name = name;
  // The names are for calls of a CUDA that is newer than the table.
  if (const CallRow* row = row_behind(name)) {
    type.category = row->type.category;
    type.scope = row->type.scope;
    type.drains = row->type.drains;
  } else if (name.find("Memcpy") != name.npos && name.find("Graph") == name.npos) {
    type.category = Category::copy;
  } else if (name.ends_with("Synchronize")) {
    type.category = Category::sync;
    type.scope = WaitScope::sync_event;
    type.drains = drains_of(type.scope, Effect::none, "");
  } else if (name.starts_with("cudaLibraryLoad") || name.starts_with("cuLink")) {
    type.category = Category::load;
  }
  return type;
}

}  // namespace cutrace
