#pragma once

#include <array>
#include <cmath>

#include "data/boxes/box.h"

namespace candor::detect::rfcn {

using Deltas = std::array<double, 4>;

constexpr double kMostGrowth = 7;  // the limit of dw and dh, which keeps a decoded box finite

// Faster R-CNN's box regression targets (dx, dy, dw, dh), relative to an anchor or a proposal: the centre's offset
// divided by that box's size, and the log of the size ratio. Each is normalised by a mean and a standard deviation.
struct BoxCoder {
  Deltas mean = {0, 0, 0, 0};
  Deltas deviation = {1, 1, 1, 1};

  static BoxCoder usual() { return {.deviation = {0.1, 0.1, 0.2, 0.2}}; }

  [[nodiscard]] Deltas encode(const Box& from, const Box& to) const {
    Deltas deltas = {(to.x1 + (to.width() / 2) - from.x1 - (from.width() / 2)) / from.width(),
                     (to.y1 + (to.height() / 2) - from.y1 - (from.height() / 2)) / from.height(),
                     std::log(to.width() / from.width()), std::log(to.height() / from.height())};
    for (size_t i = 0; i < deltas.size(); ++i) deltas[i] = (deltas[i] - mean[i]) / deviation[i];
    return deltas;
  }

  // As in py-R-FCN, whose weights expect it, the far edges come out one pixel beyond what was encoded.
  [[nodiscard]] Box decode(const Box& from, const float* coded) const {
    const auto delta = [&](size_t i) { return (coded[i] * deviation[i]) + mean[i]; };
    const double x = from.x1 + (from.width() * (0.5 + delta(0)));
    const double y = from.y1 + (from.height() * (0.5 + delta(1)));
    const double width = from.width() * std::exp(std::min(delta(2), kMostGrowth));
    const double height = from.height() * std::exp(std::min(delta(3), kMostGrowth));
    return {x - (width / 2), y - (height / 2), x + (width / 2), y + (height / 2)};
  }
};

}  // namespace candor::detect::rfcn
