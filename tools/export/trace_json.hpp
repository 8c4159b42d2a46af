// Writes the events of Chrome's trace JSON. A Json object for each would take most of an export's
// time, so text is quoted once, by the library, and an event is put together from such pieces.
#pragma once

#include <charconv>
#include <utility>

#include "text/text.hpp"
#include "tools/common/json_values.hpp"
#include "tools/common/output.hpp"

namespace cutrace {

// A value, or some members of an object, as JSON.
class JsonPiece {
 public:
  static JsonPiece string(std::string_view text) { return JsonPiece(Json(printable(text)).dump()); }

  // Those whose text is not empty.
  static JsonPiece members(std::initializer_list<std::pair<const char*, std::string_view>> texts) {
    Json object = Json::object();
    for (const auto& [key, text] : texts) {
      if (!text.empty()) object[key] = printable(text);
    }
    return members(object);
  }
  static JsonPiece members(const Json& object) {
    const std::string whole = object.dump();
    return JsonPiece(whole.substr(1, whole.size() - 2));
  }

  std::string_view text() const { return text_; }

 private:
  explicit JsonPiece(std::string text) : text_(std::move(text)) {}

  std::string text_;
};

// Keys, phases and categories are this program's own, and need no quoting.
class TraceEvents {
 public:
  explicit TraceEvents(Output& output) : output_(output) {}

  // Then come its other members, then its arguments, and then `end`.
  TraceEvents& begin(std::string_view phase, std::string_view category, const JsonPiece& name,
                     uint32_t pid, uint32_t tid, uint64_t time_ns) {
    output_ << (std::exchange(is_first_, false) ? "\n" : ",\n") << R"({"ph":")" << phase
            << R"(","cat":")" << category << R"(","name":)" << name.text();
    return member("pid", pid).member("tid", tid).time("ts", time_ns);
  }

  TraceEvents& member(std::string_view key, uint64_t value) {
    output_ << ",\"" << key << "\":";
    return number(value);
  }

  TraceEvents& member(std::string_view key, const JsonPiece& value) {
    output_ << ",\"" << key << "\":" << value.text();
    return *this;
  }

  // In microseconds.
  TraceEvents& time(std::string_view key, uint64_t ns) {
    const auto digit = [&](uint64_t unit) { return static_cast<char>('0' + ns / unit % 10); };
    const char fraction[] = {'.', digit(100), digit(10), digit(1)};
    member(key, ns / 1000).output_ << std::string_view(fraction, sizeof fraction);
    return *this;
  }

  TraceEvents& argument(std::string_view key, uint64_t value) {
    next_argument() << "\"" << key << "\":";
    return number(value);
  }

  TraceEvents& arguments(const JsonPiece& members) {
    if (!members.text().empty()) next_argument() << members.text();
    return *this;
  }

  void end() { output_ << (std::exchange(has_arguments_, false) ? "}}" : "}"); }

 private:
  Output& next_argument() {
    return output_ << (std::exchange(has_arguments_, true) ? "," : R"(,"args":{)");
  }

  TraceEvents& number(uint64_t value) {
    char digits[20];
    output_ << std::string_view(digits, std::to_chars(digits, std::end(digits), value).ptr);
    return *this;
  }

  Output& output_;
  bool is_first_ = true, has_arguments_ = false;
};

}  // namespace cutrace
