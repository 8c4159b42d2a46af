#pragma once

#include <cmath>
#include <optional>
#include <vector>

namespace cutrace {

struct Point {
  double x = 0, y = 0;
};

struct Slope {
  double value = 0;
  double margin = 0;  // half of the 95% interval

  double low() const { return value - margin; }
  double high() const { return value + margin; }
};

// Student's t, two-sided, at 95%.
inline double t_95(size_t degrees) {
  constexpr double first[] = {12.706, 4.303, 3.182, 2.776, 2.571,
                              2.447,  2.365, 2.306, 2.262, 2.228};
  if (degrees <= std::size(first)) return first[degrees - 1];
  const auto n = static_cast<double>(degrees);
  return 1.96 + 2.372 / n + 2.82 / (n * n);  // within 0.2% from here on
}

// Least squares, with one slope for all groups and an intercept for each. Nothing if x never
// varies within a group, or no point is left over to judge the error by.
inline std::optional<Slope> fit_shared_slope(const std::vector<std::vector<Point>>& groups) {
  double xx = 0;
  double xy = 0;
  double yy = 0;
  size_t free_points = 0;
  for (const std::vector<Point>& group : groups) {
    if (group.empty()) continue;
    Point mean;
    for (const Point& point : group) mean = {mean.x + point.x, mean.y + point.y};
    mean = {mean.x / static_cast<double>(group.size()), mean.y / static_cast<double>(group.size())};
    for (const Point& point : group) {
      xx += (point.x - mean.x) * (point.x - mean.x);
      xy += (point.x - mean.x) * (point.y - mean.y);
      yy += (point.y - mean.y) * (point.y - mean.y);
    }
    free_points += group.size() - 1;
  }
  if (xx <= 0 || free_points < 2) return std::nullopt;
  const size_t degrees = free_points - 1;
  const double residual = std::max(0.0, yy - xy * xy / xx);
  return Slope{xy / xx, t_95(degrees) * std::sqrt(residual / static_cast<double>(degrees) / xx)};
}

}  // namespace cutrace
