#include "media/frame_files.h"

#include <dirent.h>
#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <memory>
#include <tuple>

#include "diag/phrases.h"
#include "formats/paths.h"
#include "media/faults.h"

namespace candor::media {
namespace {

constexpr std::string_view kDigits = "0123456789";
constexpr size_t kNone = std::string_view::npos;

struct NumberedName {
  std::string_view name;
  std::string_view prefix;
  std::string_view digits;
  std::string_view suffix;  // up to the extension
  int64_t number = 0;

  [[nodiscard]] bool is_in_series_of(const NumberedName& other) const {
    return prefix == other.prefix && suffix == other.suffix;
  }
  [[nodiscard]] std::string renumbered(int64_t other, size_t width) const {
    return fmt::format("{}{:0{}}{}", prefix, other, width, name.substr(prefix.size() + digits.size()));
  }
};

// A frame is a numbered image that is not hidden.
bool is_frame_name(std::string_view name) {
  const size_t dot = name.rfind('.');
  if (name.starts_with('.') || dot == kNone || name.find_first_of(kDigits) > dot) return false;
  return is_image_extension(name.substr(dot));
}

// This runs for every training sample, so it uses readdir(). std::filesystem takes several times as long.
std::vector<std::string> unordered_frame_names(const Path& folder) {
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(::opendir(folder.c_str()), ::closedir);
  if (!listing) throw cannot_open(folder, errno);
  std::vector<std::string> names;
  std::vector<std::string> others;
  while (true) {
    errno = 0;
    const dirent* entry = ::readdir(listing.get());
    if (entry == nullptr) break;
    const std::string_view name = entry->d_name;
    if (name != "." && name != "..") (is_frame_name(name) ? names : others).emplace_back(name);
  }
  if (errno != 0) throw cannot_open(folder, errno);
  if (!names.empty()) return names;
  std::ranges::sort(others);
  throw fault_at(Code::FramesMissing, {folder}, "has no frames",
                 others.empty() ? "the folder is empty"
                                : fmt::format("it holds {}, but no numbered image", quoted_list(others, 3)),
                 "extract the frames into it, as image_00001.jpg and so on, or remove the clip");
}

// Splits at the last run of digits that starts at or before `limit`, or else at the first.
NumberedName split_name(std::string_view name, size_t limit) {
  const std::string_view stem = name.substr(0, name.rfind('.'));
  size_t last = stem.find_last_of(kDigits, limit);
  if (last == kNone) last = stem.find_first_of(kDigits);
  const size_t begin = stem.find_last_not_of(kDigits, last) + 1;
  const size_t end = std::min(stem.find_first_not_of(kDigits, last), stem.size());
  // A number too long to parse keeps this value, and shows as a gap.
  NumberedName parts{name, stem.substr(0, begin), stem.substr(begin, end - begin), stem.substr(end), INT64_MAX};
  std::from_chars(stem.data() + begin, stem.data() + end, parts.number);
  return parts;
}

// The frame number is where the names first differ, so 0001_cam2.jpg works as well as cam2_0001.jpg.
size_t first_difference(const std::vector<std::string>& names) {
  const auto [least, greatest] = std::ranges::minmax_element(names);
  if (least == greatest) return kNone;
  return std::ranges::mismatch(*least, *greatest).in1 - least->begin();
}

Fault ambiguous(const Path& folder, const NumberedName& a, const NumberedName& b, std::string_view what) {
  return fault_at(Code::SampleAmbiguous, {folder}, fmt::format("has {}: '{}' and '{}'", what, a.name, b.name), "",
                  "keep one file for each frame, and move the others out of the folder");
}

Fault gap(const Path& folder, const std::vector<NumberedName>& frames, int64_t first, int64_t missing) {
  const size_t width =
      frames.front().digits.starts_with('0') || frames.front().number < 10 ? frames.front().digits.size() : 1;
  const std::string name = frames.front().renumbered(missing, width);
  const int64_t more = frames.back().number - first - std::ssize(frames);
  return Fault({.code = Code::FramesMissing,
                .where = {.file = (folder / name).string()},
                .message = fmt::format("'{}' lacks '{}'{}", folder.string(), name,
                                       more > 0 ? " and " + counted(more, "more frame") : ""),
                .cause = fmt::format("it has {}, numbered from {} to {}", counted(std::ssize(frames), "frame"),
                                     frames.front().digits, frames.back().digits),
                .fix = "extract the frames again, or number them from 1 without gaps"});
}

}  // namespace

std::vector<std::string> frame_names(const Path& folder) {
  const std::vector<std::string> names = unordered_frame_names(folder);
  const size_t difference = first_difference(names);
  std::vector<NumberedName> frames;
  frames.reserve(names.size());
  for (const std::string& name : names) frames.push_back(split_name(name, difference));
  std::ranges::sort(frames, {}, [](const NumberedName& frame) { return std::tie(frame.number, frame.name); });

  for (const NumberedName& frame : frames) {
    if (!frame.is_in_series_of(frames.front())) throw ambiguous(folder, frames.front(), frame, "two series of frames");
  }
  const auto twin = std::ranges::adjacent_find(frames, {}, &NumberedName::number);
  if (twin != frames.end()) throw ambiguous(folder, twin[0], twin[1], "two files for one frame");

  const int64_t first = std::min<int64_t>(frames.front().number, 1);
  std::vector<std::string> ordered;
  ordered.reserve(frames.size());
  for (const NumberedName& frame : frames) {
    const int64_t expected = first + std::ssize(ordered);
    if (frame.number != expected) throw gap(folder, frames, first, expected);
    ordered.emplace_back(frame.name);
  }
  return ordered;
}

}  // namespace candor::media
