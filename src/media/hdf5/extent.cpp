#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>

#include "diag/phrases.h"
#include "media/hdf5/library.h"
#include "media/limits.h"

namespace candor::media::hdf5 {
namespace {

constexpr double kMostExpansion = 2000;  // gzip's highest ratio is 1032
constexpr double kSpareSetBytes = 64e9;
constexpr double kSpareRows = 1e6;
constexpr double kMostSetRows = 1e8;
constexpr double kMostRowValues = 1 << 28;
constexpr double kMostPackedChunkBytes = 1 << 30;
constexpr double kMostValuesAtOnce = 0x1p31;  // Caffe's own limit for a blob

double bytes_in_file(hid_t file) {
  hsize_t bytes = 0;
  H5Fget_filesize(file, &bytes);
  return static_cast<double>(bytes);
}

// Uses doubles so that it cannot overflow. An empty axis counts as 1, so that it cannot hide a huge one.
double product_of(const auto& lengths) {
  return std::accumulate(lengths.begin(), lengths.end(), 1.0, [](double product, auto length) {
    return product * std::max(static_cast<double>(length), 1.0);
  });
}

}  // namespace

void require_plausible_extent(hid_t file, hid_t data_set, const Place& place) {
  const Hdf5Id space(H5Dget_space(data_set));
  std::vector<hsize_t> lengths(std::max(H5Sget_simple_extent_ndims(space), 0));
  if (lengths.empty()) return;
  H5Sget_simple_extent_dims(space, lengths.data(), nullptr);
  const auto value_bytes = static_cast<double>(H5Tget_size(Hdf5Id(H5Dget_type(data_set))));
  const auto rows = static_cast<double>(lengths[0]);
  const double file_bytes = bytes_in_file(file);
  const auto refusal = [&](const std::string& reason, std::string fix) {
    return too_large(place, fmt::format("it is {}, {}", fmt::join(lengths, "x"), reason), std::move(fix));
  };
  if (product_of(std::span(lengths).subspan(1)) > kMostRowValues)
    throw refusal(fmt::format("and a row may have {} values", kMostRowValues), "put the samples along its first axis");
  if (rows > kSpareRows + (10 * file_bytes) ||
      product_of(lengths) * value_bytes > kSpareSetBytes + (kMostExpansion * file_bytes)) {
    throw refusal(fmt::format("far more than a file of {} can hold", bytes_text(static_cast<int64_t>(file_bytes))),
                  "write the data that it declares, or resize it to what was written");
  }
  if (rows > kMostSetRows)
    throw refusal(fmt::format("and may have {} rows", kMostSetRows), "split it into several files");

  // To read one value of a compressed chunk, HDF5 unpacks all of it.
  const Hdf5Id creation(H5Dget_create_plist(data_set));
  std::vector<hsize_t> chunk(lengths.size());
  if (H5Pget_nfilters(creation) <= 0 || H5Pget_chunk(creation, static_cast<int>(chunk.size()), chunk.data()) < 0)
    return;
  if (product_of(chunk) * value_bytes > kMostPackedChunkBytes) {
    throw refusal(fmt::format("in compressed chunks of {}, and one may have 1 GiB", fmt::join(chunk, "x")),
                  "write it with chunks of a few rows");
  }
}

void require_readable_at_once(hid_t file, std::span<const int64_t> shape, const Place& place) {
  const double most = std::min(kMostValuesAtOnce, kMostRowValues + (kMostExpansion * bytes_in_file(file) / 4));
  if (product_of(shape) <= most) return;
  throw too_large(place, fmt::format("{} is wanted at once, and {:.0f} values can be", shape_text(shape), most),
                  "use smaller batches or a smaller data set, and see that all of it was written");
}

}  // namespace candor::media::hdf5
