// Reads the lists of files and samples that data layers name.
#include <fmt/format.h>

#include <cmath>
#include <sstream>

#include "formats/paths.h"
#include "recipes/caffe/data/source.h"

namespace candor::caffe {
namespace {

constexpr std::string_view kSeparators = " \t,;";

std::string unquoted(std::string_view text) {
  const bool is_quoted = text.size() > 1 && text.front() == '"' && text.back() == '"';
  return std::string(is_quoted ? text.substr(1, text.size() - 2) : text);
}

// Takes the last column off `line`, if it is a number and not the only column.
std::optional<double> take_last_number(std::string_view& line) {
  const size_t gap = line.find_last_of(kSeparators);
  if (gap == std::string_view::npos) return std::nullopt;
  const auto number = proto_number(unquoted(line.substr(gap + 1)));
  line = line.substr(0, line.find_last_not_of(kSeparators, gap) + 1);
  return number && std::isfinite(*number) && !line.empty() ? number : std::nullopt;
}

TextFile read_list(const Path& list) {
  std::error_code ignored;
  const std::string extension = folded_extension(list);
  if (std::filesystem::exists(list, ignored) && (extension == ".h5" || extension == ".hdf5")) {
    throw Fault({.code = Code::FileMalformed,
                 .where = {.file = list.string()},
                 .message = fmt::format("'{}' is given as a list of files", list.string()),
                 .fix = "write its path into a text file, and name that as the source"});
  }
  return TextFile::read(list);
}

}  // namespace

std::vector<Sourced<Path>> read_file_list(const Path& list, const Places& places) {
  const Places inside = places.inside(list);
  std::vector<Sourced<Path>> files;
  std::error_code ignored;
  for (const Sourced<std::string>& line : read_list(list).lines()) {
    const Path whole = inside.find(unquoted(line.value));
    if (line.value.starts_with('#') && !std::filesystem::exists(whole, ignored)) continue;
    // Caffe splits at every space, so a line may name several files.
    std::istringstream words(line.value);
    std::string word;
    if (std::filesystem::exists(whole, ignored) || !(words >> word) ||
        !std::filesystem::exists(inside.find(word), ignored)) {
      files.push_back({whole, line.origin});
      continue;
    }
    do {
      files.push_back({inside.find(word), line.origin});
    } while (words >> word);
  }
  return files;
}

std::vector<ListedSample> read_sample_list(const Path& list, const std::string& root, bool has_frames,
                                           const Places& places, bool skip_bad, Findings& findings) {
  const Places inside = places.inside(list);
  const TextFile file = read_list(list);
  std::vector<ListedSample> samples;
  for (const std::string_view line : file.line_views()) {
    std::string_view rest = line.substr(0, line.find_last_not_of(kSeparators) + 1);
    if (rest.empty()) continue;
    const auto label = take_last_number(rest);
    const auto frame = has_frames ? take_last_number(rest) : 1.0;
    if (label && frame && *frame == std::trunc(*frame) && std::abs(*frame) < 1e9) {
      const std::string name = unquoted(rest);
      samples.push_back({inside.find(root + name), static_cast<int64_t>(*frame), static_cast<float>(*label),
                         file.origin_of(line).with_sample(name)});
    } else if (!line.starts_with('#')) {
      const Origin origin = file.origin_of(line);
      findings.add_grouped(file.name(), skippable({.code = Code::FileMalformed,
                                                   .where = origin.with_sample(fmt::format("line {}", origin.line)),
                                                   .message = fmt::format("line {} is not `path {}label`", origin.line,
                                                                          has_frames ? "start_frame " : ""),
                                                   .cause = "Caffe would end the list there, in silence",
                                                   .fix = "mend or remove the line"},
                                                  skip_bad));
    }
  }
  return samples;
}

}  // namespace candor::caffe
