#include "recipes/segment/samples/mask_forms.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "media/colours.h"

namespace candor::segment {
namespace {

using media::Planes;

constexpr int32_t kWhiteColour = 0xFFFFFF;

// tifffile marks booleans so, and ImageJ its binary masks. Both store the object as the high value.
bool restore_stored_values(media::Raster& raster) {
  const float white = std::exchange(raster.inverted_white, 0);
  if (white == 0) return false;
  for (float& value : raster.planes.plane(0)) value = white - value;
  return true;
}

// Index 0 is the background, unless the palette shows otherwise: it is transparent elsewhere, or has only black and
// white, with white first.
bool put_background_first(media::Raster& raster) {
  std::vector<int32_t>& palette = raster.palette;
  const std::vector<uint8_t> alpha = std::exchange(raster.palette_alpha, {});
  const auto is_clear = [&](size_t index) { return index < alpha.size() && alpha[index] == 0; };
  const size_t first_clear = std::ranges::find(alpha, 0) - alpha.begin();
  const bool is_black_and_white =
      std::ranges::all_of(palette, [](int32_t colour) { return colour == 0 || colour == kWhiteColour; });
  std::vector<float> renumbered(palette.size());
  if (first_clear < alpha.size()) {
    // Beside a black background and coloured classes, what is transparent is a class of its own, or not labelled.
    bool has_colours = false;
    for (size_t index = 1; index < palette.size(); ++index)
      has_colours = has_colours || (palette[index] != 0 && !is_clear(index));
    if (first_clear == 0 || (palette[0] == 0 && has_colours)) return false;
    for (size_t index = 0; index < palette.size(); ++index)
      renumbered[index] = is_clear(index) ? 0 : static_cast<float>(index);
    renumbered[0] = static_cast<float>(first_clear);
    std::swap(palette[0], palette[first_clear]);
  } else if (is_black_and_white && palette[0] == kWhiteColour) {
    std::ranges::transform(palette, renumbered.begin(), [](int32_t colour) { return colour == 0 ? 0.0F : 1.0F; });
    std::ranges::fill(palette, 0);
    palette[1] = kWhiteColour;
  } else {
    return false;
  }
  for (float& value : raster.planes.plane(0)) value = renumbered[static_cast<size_t>(value)];
  return true;
}

// Writers of TIFF label a fourth plane as alpha, whatever it holds.
bool merge_one_hot(media::Raster& raster) {
  const Planes& planes = raster.planes;
  if (planes.channels == 1 || planes.channels == 3 || !raster.palette.empty()) return false;
  const float mark = std::ranges::max(planes.values);
  if (mark != 1 && (raster.has_alpha || (mark != 0 && mark != 255))) return false;
  Planes numbers(1, planes.height, planes.width);
  for (int channel = 0; channel < planes.channels; ++channel) {
    for (size_t i = 0; i < numbers.values.size(); ++i) {
      const float value = planes.plane(channel)[i];
      if (value == 0) continue;
      if (value != mark || numbers.values[i] != 0) return false;
      numbers.values[i] = static_cast<float>(channel + 1);
    }
  }
  if (raster.has_alpha && std::ranges::count(numbers.values, 0.0F) > 0) return false;
  raster.planes = std::move(numbers);
  raster.has_alpha = false;
  return true;
}

// What is transparent is background. A mask that is drawn in one shade, or in black, lies in its alpha alone.
// Returns whether it was the black that told.
bool apply_alpha(media::Raster& raster) {
  Planes& planes = raster.planes;
  const std::span<const float> alpha = planes.plane(planes.channels - 1);
  if (std::ranges::adjacent_find(alpha, std::not_equal_to()) == alpha.end()) return false;
  const std::span colours = std::span(planes.values).first(planes.values.size() - alpha.size());
  const bool is_one_shade = std::ranges::adjacent_find(colours, std::not_equal_to()) == colours.end();
  bool is_black = true;
  for (size_t i = 0; is_black && i < colours.size(); ++i) is_black = colours[i] == 0 || alpha[i % alpha.size()] == 0;
  for (int channel = 0; channel + 1 < planes.channels; ++channel) {
    const std::span<float> plane = planes.plane(channel);
    for (size_t i = 0; i < plane.size(); ++i)
      plane[i] = is_one_shade || is_black || alpha[i] == 0 ? alpha[i] : plane[i];
  }
  return is_black && !is_one_shade;
}

}  // namespace

MaskForm to_plain_mask(media::Raster& raster) {
  MaskForm form{.is_corrected = restore_stored_values(raster)};
  form.is_one_hot = merge_one_hot(raster);
  if (!raster.palette.empty()) {
    form.is_corrected = put_background_first(raster);
  } else if (raster.has_alpha) {
    form.is_corrected = apply_alpha(raster) || form.is_corrected;
  }
  form.is_corrected = form.is_corrected || form.is_one_hot;
  media::remove_alpha(raster, false);
  return form;
}

}  // namespace candor::segment
