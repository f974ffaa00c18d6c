#pragma once

#include "media/image.h"
#include "recipes/segment/samples/masks.h"

// Masks, made visible.
namespace candor::segment {

// The longer side of the report's pictures.
constexpr int kPanelSide = 256;

// 0xRRGGBB. The background, which has none, is black, and what is ignored is grey.
int32_t tint_of(int32_t label);

// Tints each region, and draws its edge in the full colour. The two are of one size.
void lay_over(media::Image& image, const Grid& classes);

// Each new cell takes the class at its centre.
Grid sampled(const Grid& classes, int height, int width);

// A small copy of a mask, as its height, its width, and then each run's class and length.
std::vector<int32_t> miniature_of(const Grid& classes);
Grid grid_from_miniature(std::span<const int32_t> runs);

}  // namespace candor::segment
