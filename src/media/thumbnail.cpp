#include "media/thumbnail.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "diag/finding.h"
#include "media/codecs.h"
#include "media/resample.h"

namespace candor::media {
namespace {

constexpr int64_t kStripFrames = 4;
// Images up to this size are stored as PNG, because the page enlarges them and JPEG artefacts would show.
constexpr int kMostLosslessPixels = 96 * 96;

std::string base64(std::string_view bytes) {
  constexpr std::string_view kDigits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string text;
  for (size_t at = 0; at < bytes.size(); at += 3) {
    const std::string_view group = bytes.substr(at, 3);
    uint32_t bits = 0;
    for (size_t i = 0; i < 3; ++i) bits = bits << 8U | (i < group.size() ? static_cast<uint8_t>(group[i]) : 0U);
    for (size_t i = 0; i < 4; ++i) text += i <= group.size() ? kDigits[bits >> (18 - (6 * i)) & 63U] : '=';
  }
  return text;
}

std::string data_url(const ImageView& picture) {
  std::string jpeg = picture.width * picture.height > kMostLosslessPixels ? encode_jpeg(picture) : "";
  if (const std::string png = jpeg.empty() ? encode_png(picture) : ""; !png.empty())
    return "data:image/png;base64," + base64(png);
  if (jpeg.empty()) jpeg = encode_jpeg(picture);
  return jpeg.empty() ? "" : "data:image/jpeg;base64," + base64(jpeg);
}

}  // namespace

std::pair<int, int> fitted(int width, int height, int side) {
  const double zoom = std::min(1.0, static_cast<double>(side) / std::max(width, height));
  const auto zoomed = [&](int length) { return std::max(1, static_cast<int>(std::lround(length * zoom))); };
  return {zoomed(width), zoomed(height)};
}

Image shrunk(const ImageView& picture, int side) {
  const auto [width, height] = fitted(picture.width, picture.height, side);
  const int channels = picture.channels;
  std::vector<uint8_t> pixels(static_cast<size_t>(width) * height * channels);
  resample(picture, {}, width, height, false, pixels.data());
  Image image;
  image.reshape(width, height, 3);
  const uint8_t* in = pixels.data();
  for (int y = 0; y < height; ++y) {
    for (uint8_t* out = image.row(y); out != image.row(y) + (3 * width); in += channels) {
      for (int c = 0; c < 3; ++c) *out++ = channels == 1 ? in[0] : c < channels ? in[c] : 128;
    }
  }
  return image;
}

Image shades_of(const FloatImage& planes, float black, float white) {
  Image image;
  image.reshape(planes.width, planes.height, 3);
  const double gain = white > black ? 255 / (static_cast<double>(white) - black) : 0;
  for (int y = 0; y < planes.height; ++y) {
    for (int x = 0; x < planes.width; ++x) {
      uint8_t* out = image.row(y) + (3 * x);
      bool is_finite = true;
      for (int c = 0; c < 3; ++c) {
        const double value = planes.row(planes.channels == 3 ? c : 0, y)[x];
        is_finite = is_finite && std::isfinite(value);
        out[c] = is_finite ? static_cast<uint8_t>(std::lrint(std::clamp((value - black) * gain, 0.0, 255.0))) : 0;
      }
      if (!is_finite) std::ranges::copy(std::array<uint8_t, 3>{255, 0, 255}, out);
    }
  }
  return image;
}

std::pair<float, float> range_of(std::span<const float> values) {
  std::pair range(HUGE_VALF, -HUGE_VALF);
  for (const float value : values) {
    if (std::isfinite(value)) range = {std::min(range.first, value), std::max(range.second, value)};
  }
  return range.first <= range.second ? range : std::pair(0.0F, 0.0F);
}

exhibit::Figure thumbnail(const ImageView& picture, int side, std::string caption) {
  const Image image = shrunk(picture, side);
  const ImageView small = image.view();
  return {data_url(small), small.width, small.height, std::move(caption)};
}

std::vector<exhibit::Figure> film_strip(const ClipFile& clip, int64_t first, int64_t count) {
  ClipFacts facts;
  try {
    facts = inspect(clip);
  } catch (const Fault&) {
    if (clip.storage != Storage::Video) throw;
    facts.frames = kStripFrames;
  }
  if (count == 0 || first + count > facts.frames) std::tie(first, count) = std::pair(0, facts.frames);
  const int64_t shown = std::min(count, kStripFrames);
  std::vector<int64_t> frames(shown);
  for (int64_t i = 0; i < shown; ++i) frames[i] = first + (i * (count - 1) / std::max<int64_t>(shown - 1, 1));
  std::vector<exhibit::Figure> figures;
  try {
    read_frames(clip, facts, frames, [&](int64_t frame, const ImageView& picture) {
      figures.push_back(thumbnail(picture, kFrameSide, fmt::format("frame {}", frame + 1)));
    });
  } catch (const Fault&) {
    if (figures.empty()) throw;
  }
  return figures;
}

}  // namespace candor::media
