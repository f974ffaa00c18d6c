#include "tasks/segment/window_store.h"

#include <fcntl.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <span>
#include <utility>

namespace candor::segment {
namespace {

// Returns -1 if no folder can hold the file.
int open_scratch_file() {
  std::error_code ignored;
  std::filesystem::create_directories(cache_folder(), ignored);
  for (const Path& folder : {cache_folder(), std::filesystem::temp_directory_path(ignored)}) {
    std::string name = folder / ".windows-XXXXXX";
    const int file = ::mkostemp(name.data(), O_CLOEXEC);
    if (file < 0) continue;
    ::unlink(name.c_str());
    return file;
  }
  return -1;
}

bool write_all_at(int file, std::span<const std::byte> bytes, int64_t offset) {
  while (!bytes.empty()) {
    const ssize_t written = ::pwrite(file, bytes.data(), bytes.size(), offset);
    if (written <= 0) return false;
    bytes = bytes.subspan(written);
    offset += written;
  }
  return true;
}

// Reads the crop of a plane of `Stored` at `offset`.
template <class Stored, class Value>
void read_crop(int file, int64_t offset, const Crop& crop, Value* out) {
  std::vector<Stored> row(crop.width);
  const auto bytes = static_cast<ssize_t>(row.size() * sizeof(Stored));
  for (int64_t y = crop.top; y < crop.top + crop.height; ++y) {
    if (::pread(file, row.data(), bytes, offset + (((y * crop.image_width) + crop.left) * int64_t{sizeof(Stored)})) !=
        bytes)
      throw_unreadable(cache_folder(), EIO);
    out = std::ranges::copy(row, out).out;
  }
}

}  // namespace

WindowStore::~WindowStore() {
  if (file_ >= 0) ::close(file_);
}

void WindowStore::store(const MaskSample& sample, const Spec& spec, Entry& entry) {
  std::call_once(opened_, [&] { file_ = open_scratch_file(); });
  const Grid classes = spec.label_map.read(sample);
  const std::vector<int16_t> labels(classes.cells.begin(), classes.cells.end());
  const FloatImage image = spec.input_of(sample);
  // Most images have 8 bits, and are stored as bytes, which take a quarter of the space.
  std::vector<uint8_t> levels(image.values.size());
  std::ranges::transform(image.values, levels.begin(), [](float value) {
    return static_cast<uint8_t>(std::nearbyint(std::clamp(value, 0.0F, 1.0F) * 255));
  });
  entry.is_bytes =
      std::ranges::equal(levels, image.values, {}, [](uint8_t level) { return static_cast<float>(level) / 255; });
  const auto of_classes = std::as_bytes(std::span(labels));
  const auto of_image = entry.is_bytes ? std::as_bytes(std::span(levels)) : std::as_bytes(std::span(image.values));
  const int64_t bytes = std::ssize(of_classes) + std::ssize(of_image);
  const int64_t offset = size_.fetch_add(bytes);
  // It leaves room for checkpoints, which may go to the same disk.
  constexpr int64_t kSpareBytes = 2'000'000'000;
  struct statvfs disk{};
  const bool has_room =
      ::fstatvfs(file_, &disk) == 0 && std::cmp_greater(disk.f_bavail * disk.f_frsize, bytes + kSpareBytes);
  if (has_room && write_all_at(file_, of_classes, offset) &&
      write_all_at(file_, of_image, offset + std::ssize(of_classes))) {
    entry.offset = offset;
  } else if (!is_full_.exchange(true)) {
    std::fputs(
        "the cache's disk has no room for the decoded images, so some are decoded again for each window; CANDOR_CACHE "
        "names another folder\n",
        stderr);
  }
}

std::optional<WindowStore::Part> WindowStore::read(size_t index, const MaskSample& sample, const Spec& spec,
                                                   const Crop& crop) {
  Entry& entry = entries_[index];
  if (const std::scoped_lock lock(entry.mutex); !entry.was_tried && !is_full_) {
    store(sample, spec, entry);
    entry.was_tried = true;
  }
  if (!entry.offset) return std::nullopt;
  Part part{FloatImage(spec.channels, crop.height, crop.width),
            {crop.height, crop.width, std::vector<int32_t>(int64_t{crop.height} * crop.width)}};
  read_crop<int16_t>(file_, *entry.offset, crop, part.classes.cells.data());
  const int64_t area = int64_t{crop.image_height} * crop.image_width;
  for (int channel = 0; channel < spec.channels; ++channel) {
    const int64_t offset = *entry.offset + (2 * area) + (channel * area * (entry.is_bytes ? 1 : 4));
    (entry.is_bytes ? read_crop<uint8_t, float> : read_crop<float, float>)(file_, offset, crop,
                                                                           part.image.row(channel, 0));
  }
  for (float& value : part.image.values) value /= entry.is_bytes ? 255 : 1;
  return part;
}

}  // namespace candor::segment
