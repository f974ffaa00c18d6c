#include "data/masks/volume_facts.h"

#include <fmt/format.h>

#include <algorithm>

#include "data/masks/masks.h"
#include "formats/digest.h"
#include "media/sketch.h"
#include "ops/rng.h"
#include "ranks/stop_signal.h"

namespace candor::segment {
namespace {

using media::Geometry;

constexpr size_t kSpotsPerValue = 64;

std::string shape_text(const Geometry& geometry) {
  return fmt::format("{}x{}x{}", geometry.sides[2], geometry.sides[1], geometry.sides[0]);
}

std::string spacing_text(const Geometry& geometry) {
  const auto [z, y, x] = geometry.spacing();
  return fmt::format("{:.4g}x{:.4g}x{:.4g}", x, y, z);
}

std::string voxel_text(float value, int64_t voxel, const Geometry& geometry) {
  return fmt::format("{} at voxel {}, {}, {}", std::isnan(value) ? "NaN" : fmt::format("{:g}", value),
                     voxel % geometry.sides[2], voxel % geometry.slice_area() / geometry.sides[2],
                     voxel / geometry.slice_area());
}

// How one volume's voxels lie otherwise than another's.
struct Misfit {
  std::string own;
  std::string other;
  bool is_doubtful = false;
};

std::optional<Misfit> misfit_of(const Geometry& own, const Geometry& other) {
  if (own.sides != other.sides) return Misfit{"the shape " + shape_text(own), shape_text(other)};
  // A volume that was saved from a bare array has the identity for its affine, which says nothing.
  const auto is_bare = [](const Geometry& each) {
    return each.steps == Geometry().steps && each.corner == Geometry().corner;
  };
  const bool is_doubtful = is_bare(own) || is_bare(other);
  if (!std::ranges::equal(own.spacing(), other.spacing(),
                          [](double a, double b) { return std::abs(a / b - 1) < 0.01; }))
    return Misfit{"the spacing " + spacing_text(own), spacing_text(other), is_doubtful};
  if (!own.is_placed || !other.is_placed) return std::nullopt;
  if (own.orientation() != other.orientation())
    return Misfit{"the orientation " + own.orientation(), other.orientation(), is_doubtful};
  // The first voxel shows a shift, and the last one a turn.
  for (const double share : {0, 1}) {
    media::Axes<double> apart{};
    for (int world = 0; world < 3; ++world) {
      apart[world] = own.corner[world] - other.corner[world];
      for (int axis = 0; axis < 3; ++axis)
        apart[world] += share * (own.sides[axis] - 1) * (own.steps[axis][world] - other.steps[axis][world]);
    }
    const double distance = std::hypot(apart[0], apart[1], apart[2]);
    if (distance > std::ranges::max(other.spacing()) / 2)
      return Misfit{fmt::format("a position that is {:.3g} mm away", distance), "its own", true};
  }
  return std::nullopt;
}

// Keeps a uniform sample of the voxels of one value.
void offer_run(int64_t first, int64_t length, int64_t& seen, std::vector<int64_t>& spots, Rng& rng) {
  for (int64_t voxel = first; voxel < first + length; ++voxel) {
    const auto place = static_cast<size_t>(rng.below(++seen));
    if (spots.size() < kSpotsPerValue) {
      spots.push_back(voxel);
    } else if (place < kSpotsPerValue) {
      spots[place] = voxel;
    }
  }
}

void inspect_mask(const Source& source, std::optional<double> threshold, Facts& mask, VolumeFacts& volume) {
  MaskSlices slices(source, threshold);
  const Geometry& geometry = volume.mask_geometry = slices.reader->geometry;
  mask = {.height = geometry.sides[1], .width = geometry.sides[2], .channels = slices.reader->channels};
  Digest digest;
  Rng rng(0);
  for (int64_t slice = 0, most_marked = 0; slice < geometry.sides[0]; ++slice) {
    throw_if_stopped();
    const std::span<const int32_t> values = slices.next();
    const int64_t start = slice * geometry.slice_area();
    const auto is_odd = [&](float value) { return threshold ? !std::isfinite(value) : !is_whole(value); };
    if (const auto odd = std::ranges::find_if(slices.stored, is_odd); odd != slices.stored.end()) {
      (std::isfinite(*odd) ? mask.fraction : mask.non_finite) =
          voxel_text(*odd, start + (odd - slices.stored.begin()), geometry);
      return;
    }
    digest.add({reinterpret_cast<const char*>(values.data()), values.size_bytes()});
    for (auto run = values.begin(); run != values.end() && std::ssize(mask.pixels) <= kMostClasses;) {
      const auto end = std::find_if(run, values.end(), [&](int32_t value) { return value != *run; });
      int64_t& count = mask.pixels[*run];
      if (*run == 0) count += end - run;
      if (*run != 0) offer_run(start + (run - values.begin()), end - run, count, volume.spots[*run], rng);
      run = end;
    }
    if (const int64_t marked = std::ssize(values) - std::ranges::count(values, 0); marked > most_marked)
      std::tie(most_marked, volume.fullest_slice) = std::pair(marked, static_cast<int>(slice));
  }
  mask.digest = digest.hex();
  mask.levels = static_cast<int>(mask.pixels.size());
  // An image that is given as a mask has no solid regions.
  if (mask.levels > kManyLevels * 8) mask.scattered_levels = mask.levels;
}

// `spots` are sorted.
ChannelFacts inspect_channel(media::VolumeReader& reader, std::span<const int64_t> spots, Digest& digest, Facts& image,
                             VolumeFacts& volume) {
  const Geometry& geometry = reader.geometry;
  ChannelFacts channel{.least = std::numeric_limits<float>::max()};
  std::vector<float> values(geometry.slice_area());
  double sum = 0;
  double squares = 0;
  int64_t zeros = 0;
  const int64_t voxels = geometry.sides[0] * geometry.slice_area();
  for (int64_t start = 0; start < voxels; start += geometry.slice_area()) {
    throw_if_stopped();
    reader.read(values);
    for (const float value : values) {
      sum += value;
      squares += double{value} * value;
      zeros += value == 0 ? 1 : 0;
      channel.least = std::min(channel.least, value);
    }
    if (!std::isfinite(sum)) {
      const auto odd = std::ranges::find_if(values, [](float value) { return !std::isfinite(value); });
      image.non_finite = voxel_text(*odd, start + (odd - values.begin()), geometry);
      return {};
    }
    if (volume.channels.empty() && start == geometry.sides[0] / 2 * geometry.slice_area()) {
      media::FloatImage slice(1, geometry.sides[1], geometry.sides[2]);
      slice.values = values;
      volume.sketch = media::sketch_of(slice);
    }
    volume.fits_16_bits = volume.fits_16_bits && std::ranges::all_of(values, [](float value) {
                            return std::abs(value) <= INT16_MAX && value == static_cast<float>(static_cast<int>(value));
                          });
    digest.add({reinterpret_cast<const char*>(values.data()), values.size() * sizeof(float)});
    for (; !spots.empty() && spots[0] < start + geometry.slice_area(); spots = spots.subspan(1))
      channel.foreground.push_back(values[spots[0] - start]);
  }
  channel.is_masked = 4 * zeros >= voxels && zeros < voxels;
  const auto count = static_cast<double>(voxels - (channel.is_masked ? zeros : 0));
  channel.mean = sum / count;
  channel.deviation = std::sqrt(std::max((squares / count) - (channel.mean * channel.mean), 0.0));
  return channel;
}

}  // namespace

MaskSlices::MaskSlices(const Source& source, std::optional<double> threshold)
    : reader(media::open_volume(source.file)),
      stored(reader->geometry.slice_area()),
      threshold_(threshold),
      values_(stored.size()) {}

std::span<int32_t> MaskSlices::next() {
  reader->read(stored);
  std::ranges::transform(stored, values_.begin(), [&](float value) {
    if (threshold_) return value >= static_cast<float>(*threshold_) ? 255 : 0;
    return static_cast<int32_t>(std::abs(value) < kLargestValue ? value + std::copysign(0.5F, value) : kLargestValue);
  });
  return values_;
}

VolumeFacts inspect_volume(const MaskSample& sample, std::optional<double> threshold, Facts& image, Facts& mask) {
  VolumeFacts volume;
  if (sample.mask_source) inspect_mask(*sample.mask_source, threshold, mask, volume);
  std::vector<int64_t> spots;
  for (const auto& [value, own] : volume.spots) spots.insert(spots.end(), own.begin(), own.end());
  std::ranges::sort(spots);
  Digest digest;
  for (const Path& file : sample.image_source.files()) {
    const auto reader = media::open_volume(file);
    if (volume.channels.empty()) volume.geometry = reader->geometry;
    if (const auto misfit = misfit_of(reader->geometry, volume.geometry); misfit && !misfit->is_doubtful) {
      throw media::fault_at(Code::ChannelMismatch, {file}, "has " + misfit->own,
                            fmt::format("{} has {}", sample.image_source.place().text(), misfit->other),
                            "register a case's modalities, and resample them to one grid");
    }
    for (int channel = 0; channel < reader->channels && image.non_finite.empty(); ++channel)
      volume.channels.push_back(inspect_channel(*reader, spots, digest, image, volume));
  }
  image.height = volume.geometry.sides[1];
  image.width = volume.geometry.sides[2];
  image.channels = static_cast<int>(volume.channels.size());
  image.digest = digest.add(shape_text(volume.geometry)).hex();
  image.levels = std::ranges::max(volume.channels, {}, &ChannelFacts::deviation).deviation > 0 ? kManyLevels : 1;
  return volume;
}

std::optional<Finding> misplaced_mask(const MaskSample& sample) {
  const auto misfit = misfit_of(sample.volume->mask_geometry, sample.volume->geometry);
  if (!misfit) return std::nullopt;
  Finding finding{.code = Code::MaskSizeMismatch,
                  .where = sample.mask_origin(),
                  .message = fmt::format("the mask {} has {}, and its image has {}", sample.mask_source->place().text(),
                                         misfit->own, misfit->other),
                  .fix =
                      "resample the mask to its image's grid, with the nearest neighbour; if the voxels already match, "
                      "give it the image's affine",
                  .related = {{sample.image_origin(), "is the image"}}};
  if (misfit->is_doubtful) {
    finding.cause = "they have one shape, so they are taken to match voxel for voxel";
    finding.fix = "look at the pair in the report; if they match, give the mask its image's affine";
    finding.severity = Severity::Warning;
  }
  return finding;
}

}  // namespace candor::segment
