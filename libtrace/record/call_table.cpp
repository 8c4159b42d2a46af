#include "record/call_table.hpp"

#include "record/spellings.hpp"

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

CallType describe_unlisted_call(std::string_view name, CallId id) {
  CallType type{.name = name, .runtime_name = {}, .id = id, .api = api_of(name)};
  if (name.starts_with("cudaMemcpy") || name.starts_with("cuMemcpy"))
    type.category = Category::copy;
  if (name.starts_with("cudaLibraryLoad") || name.starts_with("cuLink"))
    type.category = Category::load;
  if (type.api == Api::driver) return type;
  type.runtime_name = name;
  for (const CallRow& row : call_rows) {
    if (row.type.runtime_name != name) continue;
    type.category = row.type.category;
    type.scope = row.type.scope;
    break;
  }
  return type;
}

}  // namespace cutrace
