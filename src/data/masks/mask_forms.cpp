#include <algorithm>
#include <functional>
#include <utility>

#include "data/masks/masks.h"
#include "media/colours.h"

namespace candor::segment {
namespace {

constexpr int32_t kWhiteColour = 0xFFFFFF;

// Undoes a TIFF's white-is-zero inversion. tifffile and ImageJ mark binary masks so, but store the object as high.
bool restore_stored_values(media::RawImage& raw) {
  const float white = std::exchange(raw.inverted_white, 0);
  if (white == 0) return false;
  for (float& value : raw.planes.plane(0)) value = white - value;
  return true;
}

// Index 0 is the background, unless another index is transparent, or the palette is black and white with white first.
bool put_background_first(media::RawImage& raw) {
  std::vector<int32_t>& palette = raw.palette;
  const std::vector<uint8_t> alpha = std::exchange(raw.palette_alpha, {});
  const auto is_clear = [&](size_t index) { return index < alpha.size() && alpha[index] == 0; };
  const size_t first_clear = std::ranges::find(alpha, 0) - alpha.begin();
  const bool is_black_and_white =
      std::ranges::all_of(palette, [](int32_t colour) { return colour == 0 || colour == kWhiteColour; });
  std::vector<float> renumbered(palette.size());
  if (first_clear < alpha.size()) {
    // With a black background and coloured classes, a transparent index is a class of its own, or unlabelled.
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
  for (float& value : raw.planes.plane(0)) value = renumbered[static_cast<size_t>(value)];
  return true;
}

// Merges one-hot planes. Alpha counts as a plane, because TIFF writers label a fourth plane as alpha whatever it holds.
bool merge_one_hot(media::RawImage& raw) {
  const FloatImage& planes = raw.planes;
  if (planes.channels == 1 || planes.channels == 3 || !raw.palette.empty()) return false;
  const float mark = std::ranges::max(planes.values);
  if (mark != 1 && (raw.has_alpha || (mark != 0 && mark != 255))) return false;
  FloatImage numbers(1, planes.height, planes.width);
  for (int channel = 0; channel < planes.channels; ++channel) {
    for (size_t i = 0; i < numbers.values.size(); ++i) {
      const float value = planes.plane(channel)[i];
      if (value == 0) continue;
      if (value != mark || numbers.values[i] != 0) return false;
      numbers.values[i] = static_cast<float>(channel + 1);
    }
  }
  if (raw.has_alpha && std::ranges::count(numbers.values, 0.0F) > 0) return false;
  raw.planes = std::move(numbers);
  raw.has_alpha = false;
  return true;
}

// Transparent pixels become background. A mask that is drawn in a single shade, or in black, is taken from its alpha
// alone. Returns whether that was done because the drawing is black.
bool apply_alpha(media::RawImage& raw) {
  FloatImage& planes = raw.planes;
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

MaskForm to_plain_mask(media::RawImage& raw) {
  MaskForm form{.is_corrected = restore_stored_values(raw)};
  form.is_one_hot = merge_one_hot(raw);
  if (!raw.palette.empty()) {
    form.is_corrected = put_background_first(raw);
  } else if (raw.has_alpha) {
    form.is_corrected = apply_alpha(raw) || form.is_corrected;
  }
  form.is_corrected = form.is_corrected || form.is_one_hot;
  media::remove_alpha(raw, false);
  return form;
}

}  // namespace candor::segment
