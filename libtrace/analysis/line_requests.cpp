#include "analysis/line_requests.hpp"

#include <algorithm>
#include <cstring>

#include "analysis/frame_kinds.hpp"

namespace cutrace {
namespace {

constexpr size_t max_asked_addresses = 32'768;
constexpr size_t frames_near_site = 12;  // a site is nearly always among so many

enum class Question : uint64_t { module, frames, operators };

// A message is a run of 64-bit numbers and of texts, each after its length.
void put_field(std::string& message, uint64_t number) {
  message.append(reinterpret_cast<const char*>(&number), sizeof number);
}

void put_field(std::string& message, std::string_view text) {
  put_field(message, text.size());
  message += text;
}

template <typename... Fields>
void put_fields(std::string& message, const Fields&... fields) {
  (put_field(message, fields), ...);
}

class MessageReader {
 public:
  explicit MessageReader(std::string_view bytes) : rest_(bytes) {}

  uint64_t number() {
    uint64_t value = 0;
    take(sizeof value).copy(reinterpret_cast<char*>(&value), sizeof value);
    return value;
  }
  uint32_t small_number() { return static_cast<uint32_t>(number()); }
  std::string_view text() { return take(number()); }
  bool is_whole() const { return is_whole_; }

 private:
  std::string_view take(uint64_t bytes) {
    is_whole_ = is_whole_ && bytes <= rest_.size();
    const std::string_view taken = is_whole_ ? rest_.substr(0, bytes) : "";
    rest_.remove_prefix(taken.size());
    return taken;
  }

  std::string_view rest_;
  bool is_whole_ = true;
};

class LineRequest {
 public:
  explicit LineRequest(const Sites& sites) : sites_(sites) {
    for (const auto& [ref, module] : sites.modules) {
      if (!is_nvidia_library(module.path)) wanted_modules_.insert(ref);
      if (has_operators(module.path)) operator_modules_.insert(ref);
    }
  }

  void ask_frames(const NativeFrame& address) {
    if (wanted_modules_.contains(address.module)) ask(Question::frames, address);
  }
  void ask_operators(const NativeFrame& address) {
    if (operator_modules_.contains(address.module)) ask(Question::operators, address);
  }

  std::string message;

 private:
  void ask(Question question, const NativeFrame& address) {
    if (asked_.size() >= max_asked_addresses || asked_.contains({address, Question::frames}) ||
        !asked_.insert({address, question}).second || sites_.lines.contains(address)) {
      return;
    }
    if (described_.insert(address.module).second) {
      const ModuleFile& module = sites_.modules.at(address.module);
      put_fields(message, static_cast<uint64_t>(Question::module), address.module, module.path,
                 module.build_id, module.file_bytes, module.modified_ns);
    }
    put_fields(message, static_cast<uint64_t>(question), address.module, address.offset);
  }

  const Sites& sites_;
  std::set<Ref> wanted_modules_, operator_modules_, described_;
  std::set<std::pair<NativeFrame, Question>> asked_;
};

bool names_operator(const Frame& frame) {
  return !frame.op.empty() || !backward_function(frame.function).empty();
}

std::string answer_message(const NativeFrame& address, std::span<const Frame> frames) {
  // Of a chain too long to keep, the outer frames are the program's.
  frames = frames.last(std::min(frames.size(), LinesBlock::size));
  std::string message;
  put_fields(message, address.module, address.offset, frames.size());
  for (const Frame& frame : frames) {
    put_fields(message, frame.function, frame.file, frame.op, frame.line);
  }
  return message;
}

}  // namespace

std::vector<StackRef> stacks_by_time(const Capture& capture) {
  std::map<StackRef, uint64_t> time_ns;
  for (const auto& [ref, site] : capture.sites.calls) time_ns[site.stack] += site.total_ns;
  for (const auto& [ref, site] : capture.sites.allocations) time_ns[site.block.stack] += 0;
  for (const BudgetRowsBlock& block : capture.rows<BudgetRowsBlock>()) {
    for (const BudgetRow& row : block.rows) {
      for (const StackRef stack : {row.key.stack, row.key.after}) time_ns[stack] += row.time_ns;
    }
  }
  for (const StepsBlock& block : capture.rows<StepsBlock>()) {
    for (const SlowStep& step : block.slowest) {
      for (const StepPart& part : step.parts) {
        for (const StackRef stack : {part.stack, part.after}) time_ns[stack] += part.time_ns;
      }
    }
  }
  for (const HeldSiteBlock& site : capture.rows<HeldSiteBlock>()) time_ns[site.stack] += 0;
  for (const auto& site : capture.rows<CollectiveSiteBlock>()) time_ns[site.stack] += 0;
  // A failure's line is the one that matters most.
  for (const auto& block : capture.rows<OutOfMemoryBlock>())
    time_ns[block.failed.stack] = UINT64_MAX;
  for (const auto& block : capture.rows<FaultBlock>()) time_ns[block.failed.stack] = UINT64_MAX;
  time_ns.erase(0);
  std::vector<std::pair<StackRef, uint64_t>> timed(time_ns.begin(), time_ns.end());
  std::stable_sort(timed.begin(), timed.end(),
                   [](const auto& a, const auto& b) { return a.second > b.second; });
  std::vector<StackRef> stacks;
  stacks.reserve(timed.size());
  for (const auto& [stack, ns] : timed) stacks.push_back(stack);
  return stacks;
}

// Under Python the site is known already, and only the operator is not. That spares the symbols of
// the interpreter and of its hundreds of libraries.
std::string line_request(const Capture& capture) {
  const FrameTree& tree = capture.sites.stacks;
  LineRequest request(capture.sites);
  std::vector<NativeFrame> callers;
  for (const StackRef ref : stacks_by_time(capture)) {
    const Stack stack = tree.at(ref);
    for (size_t i = 0; i < stack.native.size(); ++i) {
      if (stack.python.empty() && i < frames_near_site) {
        request.ask_frames(stack.native[i]);
      } else {
        request.ask_operators(stack.native[i]);
        if (stack.python.empty()) callers.push_back(stack.native[i]);
      }
    }
  }
  for (const NativeFrame& address : callers) request.ask_frames(address);
  // The timeline's events have stacks that no total names.
  if (std::ranges::none_of(tree.nodes(), [](auto& node) { return node.is(FrameKind::python); })) {
    for (const FrameNode& node : tree.nodes()) request.ask_frames(node.native());
  }
  return std::move(request.message);
}

void answer_line_request(std::string_view request, Symbols& symbols,
                         const std::function<void(std::string_view)>& send) {
  std::map<Ref, ModuleFile> modules;
  std::set<NativeFrame> answered;
  for (MessageReader reader(request);;) {
    const auto question = static_cast<Question>(reader.number());
    const Ref ref = reader.small_number();
    if (!reader.is_whole()) return;
    if (question == Question::module) {
      modules[ref] = {reader.text(), std::string(reader.text()), reader.number(), reader.number()};
      continue;
    }
    const NativeFrame address{ref, reader.small_number()};
    const ModuleFile* module = find_in(modules, ref);
    if (module == nullptr || !reader.is_whole()) return;
    const std::vector<Frame> frames = symbols.resolve(*module, address.offset);
    const bool is_news = question == Question::frames ? !frames.empty()
                                                      : std::ranges::any_of(frames, names_operator);
    if (is_news && answered.insert(address).second) send(answer_message(address, frames));
  }
}

std::vector<LineAnswer> read_line_answers(std::string_view bytes) {
  std::vector<LineAnswer> answers;
  for (MessageReader reader(bytes);;) {
    LineAnswer answer{{reader.small_number(), reader.small_number()}, {}};
    const uint64_t count = reader.number();
    if (count > LinesBlock::size) return answers;
    for (uint64_t i = 0; i < count; ++i) {
      answer.frames.push_back({reader.text().substr(0, LinesBlock::max_function_bytes),
                               reader.text().substr(0, LinesBlock::max_file_bytes), reader.text(),
                               reader.small_number()});
    }
    if (!reader.is_whole()) return answers;
    answers.push_back(std::move(answer));
  }
}

}  // namespace cutrace
