// The parts that a finding's sentences are made of.
#pragma once

#include <algorithm>
#include <stdexcept>

#include "findings/finders.hpp"
#include "verdict/analysis.hpp"

namespace cutrace {

struct Wording {
  const Analysis& analysis;
  const Judged& found;

  bool has(std::string_view figure) const { return find(figure) != found.figures.end(); }

  // These throw if the finder gave no such figure.
  template <typename Number = uint64_t>
  Number number(std::string_view figure) const {
    if (!has(figure)) {
      throw std::logic_error(std::string(found.id) + " lacks the figure " + std::string(figure));
    }
    return std::get<Number>(find(figure)->value);
  }
  std::string time(std::string_view figure) const { return analysis.time(number(figure)); }
  std::string bytes(std::string_view figure) const { return format_bytes(number(figure)); }
  std::string count(std::string_view figure) const { return format_count(number(figure)); }
  std::string count(std::string_view figure, std::string_view one, std::string_view many) const {
    return counted(number(figure), one, many);
  }

  std::string time() const { return analysis.time(found.time_ns); }
  std::string call() const { return printable(found.call); }
  std::string culprit() const { return analysis.describe(found.culprit); }

  // A GPU is named only where the process used several.
  bool names_gpu() const { return found.device && analysis.has_several_gpus(); }
  std::string gpu(std::string_view otherwise = "the GPU") const {
    return names_gpu() ? "GPU " + std::to_string(found.device.value_or(0)) : std::string(otherwise);
  }
  // " on GPU 1", or nothing.
  std::string gpu_after(std::string_view preposition) const {
    return names_gpu() ? ' ' + std::string(preposition) + ' ' + gpu() : "";
  }

  // Null unless the finding's times can be given for each step.
  const Steps* steps() const;
  // "The GPU waited 11.2 ms a step", or without steps, in all.
  std::string gpu_waited() const { return gpu("The GPU") + " waited " + time_a_step(); }
  std::string time_a_step() const;
  // How little of the GPU its kernel uses.
  std::string fill() const;
  std::string rate(std::string_view figure) const {
    const auto rate = number<double>(figure);
    return format_fixed(rate, rate < 1 ? 2 : rate < 10 ? 1 : 0) + " GB/s";
  }

  // The advice for the finding's framework, or else the general one.
  using Advice = std::initializer_list<std::pair<Framework, std::string_view>>;
  std::string advice(std::string_view general, Advice by_framework) const;

 private:
  std::vector<NamedFigure>::const_iterator find(std::string_view name) const {
    return std::find_if(found.figures.begin(), found.figures.end(),
                        [&](const NamedFigure& figure) { return figure.name == name; });
  }
};

struct Words {
  std::string summary, advice;
  Lines details{};        // rows that go between the two
  std::string command{};  // that the advice leads up to
};

// For a leak of those things, such as "streams". For CUDA's own allocations, give none.
std::string leak_advice(std::string_view things);

#define CUTRACE_ROW(id, name, ...) Words word_##name(const Wording& w);
CUTRACE_FINDERS(CUTRACE_ROW)
#undef CUTRACE_ROW

}  // namespace cutrace
