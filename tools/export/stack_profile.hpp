// A process as weighted stacks, for the formats of profile viewers.
#pragma once

#include <array>

#include "verdict/analysis.hpp"

namespace cutrace {

struct StackMeasure {
  std::string_view name, unit;
};

inline constexpr StackMeasure measures[] = {
    {"gpu", "nanoseconds"}, {"idle", "nanoseconds"}, {"memory", "bytes"}, {"tensor-peak", "bytes"}};

// Each of `measures` that is wanted.
using Measures = std::array<bool, std::size(measures)>;

struct ProfileFrame {
  std::string name{}, file{};  // the file is empty where there is no line
  uint32_t line = 0;
  std::string site{};  // as reports have it

  auto operator<=>(const ProfileFrame&) const = default;  // NOLINT(modernize-use-nullptr)
};

struct WeightedStack {
  std::vector<ProfileFrame> frames;  // from the root; the leaf is the work, the cause or the memory
  size_t measure = 0;
  uint64_t weight = 0;
  DeviceId device = no_device;
  std::string_view range{};
};

void each_stack(const Analysis& analysis, const Measures& wanted,
                const std::function<void(const WeightedStack&)>& visit);

}  // namespace cutrace
