// What every output that is JSON shares.
#pragma once

#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <string_view>

namespace cutrace {

using Json = nlohmann::ordered_json;

inline constexpr int json_schema = 1;

// Escaped to ASCII, so that no name can drive a terminal; invalid UTF-8 becomes U+FFFD.
inline std::string json_text(const Json& json, int indent = -1) {
  return json.dump(indent, ' ', true, Json::error_handler_t::replace);
}

template <typename Value>
Json known_if(bool known, const Value& value) {
  return known ? Json(value) : Json(nullptr);
}

template <typename Value>
Json or_null(const std::optional<Value>& value) {
  return value ? Json(*value) : Json(nullptr);
}

inline Json or_null(std::string_view text) { return known_if(!text.empty(), text); }

template <typename Range, typename Convert>
Json array_of(const Range& range, Convert convert) {
  Json array = Json::array();
  for (const auto& item : range) array.push_back(convert(item));
  return array;
}

// Json's own update() copies both sides whole, since its members cannot be moved as it grows.
inline void add_members(Json& object, Json more) {
  Json::object_t all;
  all.reserve(object.size() + more.size());
  for (Json* part : {&object, &more}) {
    for (auto& [key, value] : part->get_ref<Json::object_t&>()) {
      all.emplace_back(key, std::move(value));
    }
  }
  object = std::move(all);
}

}  // namespace cutrace
