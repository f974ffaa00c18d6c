#include "engine/run/output_policy.h"

#include <fmt/format.h>

#include <algorithm>
#include <climits>

#include "engine/options.h"
#include "engine/run/run_folder.h"
#include "formats/digest.h"
#include "formats/junk_files.h"
#include "formats/paths.h"

namespace candor {
namespace {

Path canonical_path(const Path& path) {
  std::error_code ignored;
  const Path whole = std::filesystem::weakly_canonical(std::filesystem::absolute(path, ignored), ignored);
  return whole.has_filename() ? whole : whole.parent_path();
}

bool holds_files(const Path& folder) {
  std::error_code ignored;
  return std::ranges::any_of(std::filesystem::directory_iterator(folder, ignored),
                             [](const auto& entry) { return !is_junk_file(entry.path().filename().native()); });
}

Fault output_refused(const Path& path, std::string message, std::string fix) {
  return Fault({.code = Code::RunExists,
                .where = {.file = path.string()},
                .message = std::move(message),
                .fix = std::move(fix)});
}

}  // namespace

OutputPolicy::OutputPolicy(const Config& config) : overwrites_(config.is_on(opt::kOverwrite)) {
  for (const OptionInfo& option : config.table().options) {
    if (option.type != OptionType::File || option.is_output || !config.has(option)) continue;
    // A run may start again from its own config.toml, and a working folder is not data.
    if (option == opt::kConfig || option.name == "working-folder") continue;
    const RunPaths input{config.value(FileOption(option))};
    if (option != opt::kWeights && option != opt::kPretrainPath) {
      protect(input.folder);
      continue;
    }
    for (const Path& file : {input.folder, input.best(), input.last()}) {
      if (is_there(file) && !is_folder(file)) protect(file);
    }
  }
}

void OutputPolicy::protect(const Path& input) {
  (is_folder(input) ? data_folders_ : inputs_).insert(canonical_path(input));
}

bool OutputPolicy::is_input(const Path& file) const { return is_there(file) && inputs_.contains(canonical_path(file)); }

void OutputPolicy::refuse_input(const Path& file) const {
  if (!is_input(file)) return;
  throw output_refused(file, fmt::format("'{}' would be replaced, but it is an input", file.string()),
                       "write somewhere else");
}

void OutputPolicy::claim(const Path& file) const {
  refuse_input(file);
  if (overwrites_ || !is_there(file)) return;
  throw output_refused(file, fmt::format("'{}' is there already", file.string()),
                       "write somewhere else, or pass --overwrite to replace it");
}

void OutputPolicy::refuse_beside(const Path& picture, const Path& image) {
  std::error_code ignored;
  if (!std::filesystem::equivalent(picture.parent_path(), std::filesystem::absolute(image).parent_path(), ignored))
    return;
  throw output_refused(
      picture.parent_path(),
      fmt::format("'{}' holds the images, where predictions would pass for data", picture.parent_path().string()),
      "pass another --out");
}

const Path* OutputPolicy::data_folder_around(const Path& folder) const {
  for (Path above = canonical_path(folder); above.has_relative_path(); above = above.parent_path()) {
    if (const auto found = data_folders_.find(above); found != data_folders_.end()) return &*found;
    if (is_output_folder(above)) break;
  }
  return nullptr;
}

void OutputPolicy::claim_folder(const Path& folder) const {
  if (!holds_files(folder) || data_folder_around(folder) == nullptr) return;
  throw output_refused(
      folder, fmt::format("'{}' holds input data, and what is written there would pass for data too", folder.string()),
      "give --out a new folder, which may lie inside the data");
}

void OutputPolicy::make_folder(const Path& folder) const {
  Path outermost = canonical_path(folder);
  while (outermost.has_relative_path() && !is_there(outermost.parent_path())) outermost = outermost.parent_path();
  const bool is_unused = !holds_files(folder);
  const bool is_in_data = data_folder_around(folder) != nullptr;
  candor::make_folder(folder);
  // The working folder is the user's, even while it is empty.
  if (!is_unused || canonical_path(folder) == canonical_path(".")) return;
  write_file((is_in_data ? outermost : folder) / kOutputMarker, "");
}

void OutputPolicy::write_files(const Path& folder, const Files& files) const {
  for (const auto& [name, text] : files) {
    std::error_code ignored;
    const Path file = folder / name;
    if (std::filesystem::file_size(file, ignored) != text.size() || read_file(file) != text) claim(file);
  }
  make_folder(folder);
  for (const auto& [name, text] : files) write_file(folder / name, text);
}

std::string output_name(const std::string& name, std::string_view ending) {
  constexpr size_t kDigestLetters = 8;
  const size_t start = name.rfind('/') + 1;
  if (name.size() - start + ending.size() <= NAME_MAX) return name + std::string(ending);
  size_t end = start + NAME_MAX - ending.size() - kDigestLetters - 1;
  while (end > start && (static_cast<unsigned char>(name[end]) & 0xC0U) == 0x80) --end;  // do not cut a UTF-8 character
  return fmt::format("{}~{}{}", name.substr(0, end), Digest().add(name).hex().substr(0, kDigestLetters), ending);
}

}  // namespace candor
