#pragma once

#include "engine/dataset.h"
#include "recipes/detect/frame.h"

// The tensors that carry images to the model.
namespace candor::detect {

enum Part : std::uint8_t {
  kPixels,   // [H, W, 3], scaled, and 0 beyond the image
  kFrame,    // its width, height and zoom
  kObjects,  // [objects, 6]: a box, its label and its kind
  kAnchors,  // [quota, 8]: a row, a column, an anchor, 1 for an object or -1 for padding, and the deltas
  kGiven,    // [proposals, 4]; with no rows, the RPN makes them
};

// The model sees (pixel - mean) * gain, in RGB order.
struct PixelScale {
  static PixelScale of(const Spec& spec);

  std::array<float, 3> mean;
  std::array<float, 3> gain;
};

// The lengths that lists are padded to.
struct Capacity {
  static Capacity of(const Samples& samples);

  int64_t objects = 0;
  int64_t proposals = 0;
};

// Throws Fault if the image is not what the check saw.
Tensors load_sample(const Sample& sample, const Spec& spec, int64_t scale, bool mirrors, Capacity capacity, Rng rng);
// Stacks them, on the canvas that holds them all.
Tensors collate_samples(const std::vector<Tensors>& samples);

// Of one image's tensors, on the CPU.
Frame frame_from(const Tensor& frame);
std::vector<Object> objects_from(const Tensor& objects);

}  // namespace candor::detect
