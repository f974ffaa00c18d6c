#include <hwy/highway.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <utility>

#include "media/decoded_image.h"

namespace candor::media {
namespace {

// The two source pixels that an output pixel interpolates, with fixed-point weights that sum to 2048.
struct Neighbours {
  int first = 0;
  int second = 0;
  int first_weight = 0;
  int second_weight = 0;
};

Neighbours neighbours_of(int index, int old_size, int new_size) {
  const auto place = static_cast<float>(((index + 0.5) * old_size / new_size) - 0.5);
  const float floor = std::floor(place);
  const auto weight = static_cast<int>(std::lrint((place - floor) * 2048));
  const auto inside = [&](float position) { return std::clamp(static_cast<int>(position), 0, old_size - 1); };
  return {inside(floor), inside(floor + 1), 2048 - weight, weight};
}

namespace hn = hwy::HWY_NAMESPACE;
constexpr int kShortLanes = 8;
constexpr hn::Full128<int16_t> kValues;
constexpr hn::Full128<int32_t> kSums;
constexpr hn::Full64<int16_t> kPixel;
constexpr hn::Full64<uint8_t> kBytes;

// An image's rows after the horizontal pass, with 7 fractional bits. The last two are cached for the next output rows.
class ResizedRows {
 public:
  ResizedRows(const ImageView& picture, int width)
      : picture_(picture), source_((picture.width * picture.channels) + 16) {
    for (int x = 0; x < width; ++x) columns_.push_back(neighbours_of(x, picture.width, width));
    for (auto& row : rows_) row.resize((width * picture.channels) + kShortLanes);
  }

  const int16_t* at(int y) {
    int16_t* const row = rows_.at(y % 2).data();
    if (std::exchange(held_.at(y % 2), y) == y) return row;
    const int channels = picture_.channels;
    std::memcpy(source_.data(), picture_.pixels + (y * picture_.row_bytes), picture_.width * channels);
    const auto pixel = [channels, all = source_.data()](int x) {
      return hn::PromoteTo(kValues, hn::LoadU(kBytes, all + (x * channels)));
    };
    // Four channels are stored, and the next pixel overwrites any extra ones.
    for (int16_t* out = row; const Neighbours& near : columns_) {
      const auto weights = hn::BitCast(kValues, hn::Set(kSums, near.first_weight | (near.second_weight << 16)));
      const auto sums =
          hn::WidenMulPairwiseAdd(kSums, hn::InterleaveLower(kValues, pixel(near.first), pixel(near.second)), weights);
      hn::StoreU(hn::DemoteTo(kPixel, hn::ShiftRight<4>(sums)), kPixel, out);
      out += channels;
    }
    return row;
  }

 private:
  const ImageView& picture_;
  std::vector<uint8_t> source_;  // with room for a vector after its end
  std::vector<Neighbours> columns_;
  std::array<std::vector<int16_t>, 2> rows_;
  std::array<int, 2> held_ = {-1, -1};
};

}  // namespace

// The rounding follows OpenCV's at each step, so that the result is bit-exact.
Image resized_linearly(const ImageView& picture, int width, int height) {
  ResizedRows rows(picture, width);
  Image image;
  image.reshape(width, height, picture.channels);
  const int count = width * picture.channels;
  for (int y = 0; y < height; ++y) {
    const Neighbours near = neighbours_of(y, picture.height, height);
    const int16_t* upper = rows.at(near.first);
    const int16_t* lower = rows.at(near.second);
    uint8_t* out = image.row(y);
    const auto part = [](const int16_t* row, int weight) {
      return hn::MulHigh(hn::LoadU(kValues, row), hn::Set(kValues, static_cast<int16_t>(weight)));
    };
    for (int x = 0; x < count; x += kShortLanes) {
      const auto sum = hn::Add(part(upper + x, near.first_weight), part(lower + x, near.second_weight));
      hn::StoreU(hn::DemoteTo(kBytes, hn::ShiftRight<2>(hn::Add(sum, hn::Set(kValues, int16_t{2})))), kBytes, out + x);
    }
  }
  return image;
}

}  // namespace candor::media
