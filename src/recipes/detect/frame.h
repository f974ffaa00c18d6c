#pragma once

#include "recipes/detect/spec.h"

namespace candor::detect {

// An image as the model sees it.
struct Frame {
  // Each new shape has its kernels verified, so images are padded to a few: the multiples of this.
  static int64_t canvas_step(int64_t scale) { return std::max(scale / 6, kStride); }

  // The short side becomes `scale`, unless the long one would pass the spec's limit.
  static Frame of(Size image, int64_t scale, const Spec& spec) {
    const double zoom = std::min(static_cast<double>(scale) / std::min(image.width, image.height),
                                 static_cast<double>(spec.max_size) / std::max(image.width, image.height));
    const auto side = [&](int length) { return std::max(1, static_cast<int>(std::lrint(length * zoom))); };
    const auto padded = [&](int length) {
      const int64_t step = canvas_step(scale);
      return static_cast<int>(length == scale ? length : std::max<int64_t>((length + step - 1) / step, 2) * step);
    };
    const Size size{side(image.width), side(image.height)};
    return {size, zoom, {padded(size.width), padded(size.height)}};
  }

  // Never less than a pixel across, so that it has a logarithm.
  [[nodiscard]] Box place(const Box& own) const {
    const Box box = own.scaled(zoom);
    return {box.x1, box.y1, std::max(box.x1, box.x2), std::max(box.y1, box.y2)};
  }

  Size size;
  double zoom = 1;
  Size canvas;
};

}  // namespace candor::detect
