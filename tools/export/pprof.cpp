// pprof's profile.proto, gzipped.
#include <unistd.h>
#include <zlib.h>

#include "tools/common/varint.hpp"
#include "tools/export/exports.hpp"

namespace cutrace {
namespace {

// A protocol buffer whose fields are numbers and bytes.
struct Message {
  Message& add(uint32_t field, uint64_t number) {
    put(uint64_t{field} << 3);
    put(number);
    return *this;
  }
  Message& add(uint32_t field, std::string_view content) {
    put(uint64_t{field} << 3 | 2);
    put(content.size());
    bytes += content;
    return *this;
  }
  void put(uint64_t number) { put_number(bytes, number); }

  std::string bytes;
};

class Profile {
 public:
  explicit Profile(const Measures& wanted) : wanted_(wanted) {
    text("");
    for (size_t i = 0; i < wanted.size(); ++i) {
      if (!wanted[i]) continue;
      message_.add(sample_type,
                   Message().add(1, text(measures[i].name)).add(2, text(measures[i].unit)).bytes);
    }
    const auto first = static_cast<size_t>(std::ranges::find(wanted, true) - wanted.begin());
    message_.add(default_sample_type, text(measures[first].name));
    // It says that the names are whole, so that pprof looks for no binary.
    message_.add(mapping, Message().add(1, 1).add(7, 1).add(8, 1).add(9, 1).add(10, 1).bytes);
  }

  void add(const Capture& capture, const WeightedStack& stack) {
    Message places, weights, one;
    for (auto frame = stack.frames.rbegin(); frame != stack.frames.rend(); ++frame)
      places.put(place_of(*frame));
    for (size_t i = 0; i < wanted_.size(); ++i) {
      if (wanted_[i])
        weights.put(i == stack.measure ? std::min<uint64_t>(stack.weight, INT64_MAX) : 0);
    }
    one.add(1, places.bytes).add(2, weights.bytes);
    const auto label = [&](std::string_view key, std::string_view value) {
      if (!value.empty())
        one.add(3, Message().add(1, text(key)).add(2, text(printable(value))).bytes);
    };
    label("host", capture.host);
    label("pid", std::to_string(capture.header.pid));
    if (const auto rank = capture.rank()) label("rank", std::to_string(*rank));
    if (stack.device != no_device) label("gpu", std::to_string(stack.device));
    label("range", stack.range);
    message_.add(sample, one.bytes);
    has_samples = true;
  }

  std::string finish(uint64_t start_unix_ns, uint64_t length_ns) {
    return std::move(message_.add(time_nanos, start_unix_ns).add(duration_nanos, length_ns).bytes);
  }

  bool has_samples = false;

 private:
  enum Field : uint32_t {
    sample_type = 1,
    sample = 2,
    mapping = 3,
    location = 4,
    function = 5,
    string_table = 6,
    time_nanos = 9,
    duration_nanos = 10,
    default_sample_type = 14,
  };

  uint64_t text(std::string_view content) {
    const auto [known, is_new] = texts_.try_emplace(std::string(content), texts_.size());
    if (is_new) message_.add(string_table, content);
    return known->second;
  }

  uint64_t function_of(const ProfileFrame& frame) {
    const std::pair names(text(frame.name), text(frame.file));
    const auto [known, is_new] = functions_.try_emplace(names, functions_.size() + 1);
    if (is_new)
      message_.add(function,
                   Message().add(1, known->second).add(2, names.first).add(4, names.second).bytes);
    return known->second;
  }

  uint64_t place_of(const ProfileFrame& frame) {
    const std::pair line(function_of(frame), frame.line);
    const auto [known, is_new] = places_.try_emplace(line, places_.size() + 1);
    if (!is_new) return known->second;
    const std::string in_function = Message().add(1, line.first).add(2, line.second).bytes;
    message_.add(location, Message().add(1, known->second).add(2, 1).add(4, in_function).bytes);
    return known->second;
  }

  const Measures wanted_;
  Message message_;
  std::map<std::string, uint64_t> texts_;
  std::map<std::pair<uint64_t, uint64_t>, uint64_t> functions_, places_;
};

std::string gzipped(std::string plain) {
  constexpr int gzip_window = 16 + MAX_WBITS;
  z_stream stream{};
  if (plain.size() > INT32_MAX || deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED,
                                               gzip_window, 8, Z_DEFAULT_STRATEGY) != Z_OK) {
    throw std::runtime_error("the profile is too large; choose fewer processes with --rank");
  }
  std::string packed(deflateBound(&stream, plain.size()), '\0');
  stream.next_in = reinterpret_cast<Bytef*>(plain.data());
  stream.avail_in = static_cast<uInt>(plain.size());
  stream.next_out = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_out = static_cast<uInt>(packed.size());
  deflate(&stream, Z_FINISH);
  packed.resize(stream.total_out);
  deflateEnd(&stream);
  return packed;
}

}  // namespace

bool write_pprof(Inputs& inputs, const Measures& wanted, Output& output) {
  if (Output::is_stdout(output.path()) && isatty(STDOUT_FILENO) != 0) {
    throw UsageError("pprof's format is not text; name a file with -o");
  }
  Profile profile(wanted);
  uint64_t length_ns = 0;
  const size_t read = inputs.each_analysis({}, [&](const Analysis& analysis) {
    length_ns = std::max(length_ns, analysis.budget ? analysis.budget->steady_ns() : 0);
    each_stack(analysis, wanted,
               [&](const WeightedStack& stack) { profile.add(analysis.capture, stack); });
  });
  if (read == 0) return false;
  if (!profile.has_samples) warn(nothing_to_weigh);
  output << gzipped(profile.finish(inputs.origin_unix_ns(), length_ns));
  return true;
}

}  // namespace cutrace
