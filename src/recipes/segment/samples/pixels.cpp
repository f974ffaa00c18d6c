#include "recipes/segment/samples/pixels.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include "formats/unchanged.h"
#include "recipes/segment/samples/facts.h"

namespace candor::segment {
namespace {

using media::Depth;

std::string name_of(Depth depth) { return depth == Depth::Floats ? "float" : "integer"; }

// What such files hold when nothing else is said.
PixelRanges::Range usual_range(Depth depth) {
  return {0, depth == Depth::Floats ? 1.0F : depth == Depth::Words ? 65535.0F : 255.0F};
}

// A 12-bit camera fills a sixteenth of its 16-bit file.
PixelRanges::Range range_around(float least, float most, Depth depth) {
  const float low = std::min(least, 0.0F);
  if (depth == Depth::Words && low == 0 && most < 0x1p31F) {
    return {0, static_cast<float>(std::bit_ceil(std::max(static_cast<uint64_t>(most), uint64_t{1}) + 1) - 1)};
  }
  const bool is_unit = depth == Depth::Floats && least >= -0.25F && most <= 1.25F && most > 0.05F;
  return is_unit || most <= low ? PixelRanges::Range{0, 1} : PixelRanges::Range{low, most};
}

Planes with_channels(Planes image, int channels) {
  if (image.channels == channels) return image;
  Planes result(channels, image.height, image.width);
  if (image.channels == 1) {
    for (int channel = 0; channel < channels; ++channel) std::ranges::copy(image.values, result.plane(channel).begin());
    return result;
  }
  for (int64_t i = 0; i < image.area(); ++i) {
    result.values[i] = (0.299F * image.plane(0)[i]) + (0.587F * image.plane(1)[i]) + (0.114F * image.plane(2)[i]);
  }
  return result;
}

}  // namespace

Planes colours_of(media::Raster raster) {
  Planes planes = std::move(raster.planes);
  if (!raster.palette.empty()) {
    Planes colours(3, planes.height, planes.width);
    for (int64_t i = 0; i < planes.area(); ++i) {
      const int32_t rgb = raster.palette[static_cast<size_t>(planes.values[i])];
      for (int channel = 0; channel < 3; ++channel)
        colours.plane(channel)[i] = static_cast<float>((rgb >> (16 - (8 * channel))) & 255);
    }
    planes = std::move(colours);
  } else if (raster.has_alpha) {
    --planes.channels;
  }
  if (planes.channels == 3 && std::ranges::equal(planes.plane(0), planes.plane(1)) &&
      std::ranges::equal(planes.plane(0), planes.plane(2))) {
    planes.channels = 1;
  }
  planes.values.resize(planes.channels * planes.area());
  return planes;
}

PixelRanges::Range PixelRanges::of(Depth depth) const {
  const auto found = ranges.find(name_of(depth));
  return depth == Depth::Bytes || found == ranges.end() ? usual_range(depth) : found->second;
}

void PixelRanges::learn(const Samples& samples, bool is_settled, Findings& findings) {
  for (const Depth depth : {Depth::Words, Depth::Floats}) {
    const Sample* brightest = nullptr;
    float least = 0;
    for (const Sample& sample : samples) {
      if (sample.image.depth != depth) continue;
      least = std::min(least, sample.image.least);
      if (brightest == nullptr || sample.image.most > brightest->image.most) brightest = &sample;
    }
    if (brightest == nullptr) continue;
    const float most = brightest->image.most;
    const auto [entry, is_new] = ranges.try_emplace(name_of(depth), range_around(least, most, depth));
    const auto [low, high] = entry->second;
    const float span = high - low;
    const bool is_doubtful = is_new ? entry->second != usual_range(depth)
                                    : most > high + span || least < low - span || most < low + (span / 32);
    if (!is_settled || !is_doubtful) continue;
    findings.add({.code = Code::PixelScaleMismatch,
                  .where = brightest->image_origin(),
                  .message = fmt::format(
                      "the images' values reach from {:g} to {:g}, and {:g} is taken as black and {:g} as white", least,
                      most, low, high),
                  .cause = is_new ? "the model was trained on images of another bit depth"
                                  : "that is the range of the images that the model was trained on",
                  .fix = "store them as the training images were stored"});
  }
}

Fault changed_since_audit(const Source& source) {
  return media::fault_at(Code::SampleChanged, source.place(), "is not what it was when it was checked",
                         "it has changed since", "run the command again, and leave the data as it is meanwhile");
}

Planes read_image(const Sample& sample, int channels, const PixelRanges& ranges) {
  const Source& source = sample.image_source;
  require_unchanged(
      source.file, [&] { return facts_of_image(source).digest == sample.image.digest; }, source.place().text());
  media::Raster raster = source.read();
  const auto [low, high] = ranges.of(raster.depth);
  Planes image = colours_of(std::move(raster));
  if (image.height != sample.image.height || image.width != sample.image.width ||
      image.channels != sample.image.channels) {
    throw changed_since_audit(sample.image_source);
  }
  for (float& value : image.values) value = (value - low) / (high - low);
  return with_channels(std::move(image), channels);
}

}  // namespace candor::segment
