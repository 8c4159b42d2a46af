// Folded stacks: the frames from the root, joined by ';', and then a space and a weight.
#include "tools/export/exports.hpp"

namespace cutrace {
namespace {

// It is printable already, and so has no line break.
std::string folded_frame(const ProfileFrame& frame) {
  std::string text;
  for (const char c : frame.name + (frame.site.empty() ? "" : " (" + frame.site + ')')) {
    text += c == ';' ? "\\x3b" : std::string(1, c);
  }
  return text;
}

}  // namespace

bool write_folded(Inputs& inputs, const Measures& wanted, Output& output) {
  std::map<std::string, uint64_t> weights;
  const size_t read = inputs.each_analysis({}, [&](const Analysis& analysis) {
    const std::string root =
        inputs.size() > 1 ? folded_frame({process_title(analysis.capture)}) + ';' : "";
    each_stack(analysis, wanted, [&](const WeightedStack& stack) {
      std::string line = root;
      if (analysis.has_several_gpus() && stack.device != no_device)
        line += "GPU " + std::to_string(stack.device) + ';';
      for (const ProfileFrame& frame : stack.frames) line += folded_frame(frame) + ';';
      line.back() = ' ';
      weights[line] += stack.weight;
    });
  });
  if (read > 0 && weights.empty()) warn(nothing_to_weigh);
  for (const auto& [line, weight] : weights) output << line << std::to_string(weight) << "\n";
  return read > 0;
}

}  // namespace cutrace
