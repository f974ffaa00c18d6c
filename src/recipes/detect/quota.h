#pragma once

#include <span>

#include "ops/rng.h"
#include "recipes/detect/spec.h"

// What anchors and regions have in common when they are sampled.
namespace candor::detect {

// A box on a difficult object or in a crowd is no example of the background.
inline bool is_excused(const Box& box, std::span<const Object> objects) {
  return std::ranges::any_of(objects,
                             [&](const Object& object) { return !object.is_plain() && object.match(box) >= 0.5; });
}

// Keeps a random part of each. The background makes up what the foreground lacks.
inline void fill_quota(const Quota& quota, std::vector<size_t>& foreground, std::vector<size_t>& background, Rng rng) {
  const auto keep = [&](std::vector<size_t>& all, size_t most) {
    rng.shuffle(all);
    all.resize(std::min(all.size(), most));
  };
  keep(foreground, std::llround(quota.foreground_share * static_cast<double>(quota.count)));
  keep(background, quota.count - foreground.size());
}

}  // namespace candor::detect
