#include "cli/layout.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <map>

#include "cli/recipes.h"
#include "config/config_file.h"
#include "config/flags.h"
#include "diag/phrases.h"
#include "engine/run_folder.h"
#include "formats/glance.h"

namespace candor::cli {
namespace {

// An archive unpacks into a folder of its own, and a project keeps its data in one.
constexpr int kLevelsSearched = 2;
constexpr size_t kMostFoldersSearched = 64;
constexpr size_t kMostCommandsOffered = 6;

using Candidates = std::vector<const Recipe*>;

Candidates candidates_for(const Recipe* typed) {
  return typed != nullptr ? Candidates{typed} : Candidates(recipes().begin(), recipes().end());
}

// What one recipe makes of one place.
struct Sighting {
  const Recipe* recipe = nullptr;
  Path path;
  std::optional<Layout> layout;
  Finding doubt;  // if there is no layout
};

std::string for_a_shell(const std::string& word) {
  const auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter >= 0x80 ||
           std::string_view("-_./+:,=@%").find(letter) != std::string::npos;
  };
  if (std::ranges::all_of(word, is_plain)) return word;
  std::string text = "'";
  for (const char letter : word) text += letter == '\'' ? "'\\''" : std::string(1, letter);
  return text + "'";
}

std::string command_text(std::string_view command, const Recipe& recipe, Words words) {
  std::string text = fmt::format("`candor {} {}", command, recipe.name());
  for (const std::string& word : words) text += " " + for_a_shell(word);
  return text + "`";
}

// Those that are nearest to `path`.
std::vector<Sighting> sightings_at(const Path& path, const Candidates& candidates) {
  std::vector<Sighting> sightings;
  std::vector<Path> places = {path};
  for (int level = 0; level <= kLevelsSearched && sightings.empty(); ++level) {
    std::vector<Path> below;
    for (const Path& place : places) {
      for (const Recipe* recipe : candidates) {
        try {
          if (auto layout = recipe->recognise(place)) sightings.push_back({recipe, place, std::move(layout)});
        } catch (const Fault& fault) {
          sightings.push_back({.recipe = recipe, .path = place, .doubt = fault.finding()});
        }
      }
      if (sightings.empty()) std::ranges::copy(glance_at(place).folders, std::back_inserter(below));
    }
    if (below.size() > kMostFoldersSearched) break;
    places = std::move(below);
  }
  return sightings;
}

// "2 folders ('a' and 'b'), 5 .tif files and 1 .txt file".
std::string contents_text(const Path& folder) {
  const Glance glance = glance_at(folder);
  std::vector<std::string> parts;
  std::vector<std::string> names;
  names.reserve(glance.folders.size());
  for (const Path& inner : glance.folders) names.push_back(inner.filename());
  if (!names.empty()) parts.push_back(fmt::format("{} ({})", counted(std::ssize(names), "folder"), quoted_list(names)));
  std::map<std::string, int64_t> counts;
  for (const Path& file : glance.files) ++counts[folded_extension(file)];
  std::vector<std::pair<std::string, int64_t>> kinds(counts.begin(), counts.end());
  std::ranges::stable_sort(kinds, std::greater(), [](const auto& kind) { return kind.second; });
  kinds.resize(std::min<size_t>(kinds.size(), 4));
  for (const auto& [extension, count] : kinds)
    parts.push_back(counted(count, extension.empty() ? "other file" : extension + " file"));
  return parts.empty() ? "nothing" : fmt::format("{}", fmt::join(parts, ", "));
}

// A recipe's table starts with the flag that names its data.
const Option& data_option_of(const Recipe& recipe) { return recipe.options().options.front(); }

Fault nothing_recognised(std::string_view command, const Path& path) {
  std::error_code error;
  const bool is_folder = std::filesystem::is_directory(path, error);
  if (is_folder && (std::filesystem::directory_iterator(path, error), error)) throw_unreadable(path, error.value());
  Finding finding{
      .code = Code::LayoutUnknown,
      .where = {.file = path.string()},
      .message = fmt::format("'{}' is in no layout that candor knows", path.string()),
      .cause = is_folder ? "it holds " + contents_text(path) : "",
      .fix = fmt::format("arrange it as one of these; `candor {} RECIPE {}` says what it lacks for that one", command,
                         for_a_shell(path))};
  if (const Recipe* own = find_recipe(stored_recipe(RunPaths{path}.config()))) {
    finding.cause = "it is a run, and not data";
    finding.fix =
        "to go on with it, type " + command_text(command, *own, std::vector<std::string>{"--out", path, "--resume"});
    return Fault(std::move(finding));
  }
  for (const Recipe* recipe : recipes()) {
    const std::string_view help = data_option_of(*recipe).help;
    finding.related.push_back({{}, fmt::format("{} takes {}", recipe->name(), help.substr(0, help.find(';')))});
  }
  return Fault(std::move(finding));
}

Fault several_recognised(std::string_view command, const Path& path, std::span<const Sighting> sightings) {
  std::vector<std::string> commands;
  Finding finding{.code = Code::LayoutUnknown,
                  .where = {.file = path.string()},
                  .message = fmt::format("'{}' can be read in {} ways", path.string(), sightings.size())};
  for (const Sighting& seen : sightings.first(std::min(sightings.size(), kMostCommandsOffered))) {
    commands.push_back(command_text(command, *seen.recipe, std::vector<std::string>{seen.path}));
    finding.related.push_back({{}, seen.layout ? seen.layout->reason : seen.doubt.message});
  }
  finding.fix = fmt::format("type one{}: {}", commands.size() < sightings.size() ? ", such as" : " of these",
                            fmt::join(commands, ", "));
  return Fault(std::move(finding));
}

// It has a layout.
Sighting only_sighting(std::string_view command, const Path& path, const Recipe* typed) {
  const std::vector<Sighting> sightings = sightings_at(path, candidates_for(typed));
  if (sightings.empty() && typed == nullptr) throw nothing_recognised(command, path);
  if (sightings.empty()) {  // the recipe's own check will say what it lacks
    return {typed, path,
            Layout{.flags = {fmt::format("--{}", data_option_of(*typed).name), path},
                   .reason = fmt::format("'{}' is in none of the usual layouts", path.string())}};
  }
  if (sightings.size() > 1) throw several_recognised(command, path, sightings);
  if (!sightings.front().layout) throw Fault(sightings.front().doubt);
  return sightings.front();
}

std::optional<std::vector<std::string>> loose_words(Words words, const Recipe& recipe, bool& names_data) {
  Config config(recipe.options());
  Findings misuses;
  std::vector<std::string> loose = read_flags(words, config, misuses);
  names_data = config.has(data_option_of(recipe).name) || config.has("config");
  return misuses.has_errors() ? std::nullopt : std::optional(loose);
}

// The first word, if it is no flag; else the one word that belongs to none, unless a flag names the data already.
std::optional<size_t> place_of_data(Words words, const Candidates& candidates) {
  if (words.empty()) return std::nullopt;
  if (!words.front().starts_with('-')) return 0;
  for (const Recipe* recipe : candidates) {
    bool names_data = false;
    const auto loose = loose_words(words, *recipe, names_data);
    if (!loose || loose->size() != 1 || names_data) continue;
    for (size_t place = 0; place < words.size(); ++place) {
      if (words[place] == loose->front() && loose_words(words.first(place + 1), *recipe, names_data) == loose)
        return place;
    }
  }
  return std::nullopt;
}

}  // namespace

std::vector<std::string> with_layout_spelt_out(Words command, Console& console) {
  const std::string& name = command.front();
  std::vector<std::string> words(command.begin() + 1, command.end());
  if (words.empty() || (name != "train" && name != "check" && name != "time")) return words;
  const Recipe* typed = find_recipe(words.front());
  const Words rest = command.subspan(typed != nullptr ? 2 : 1);
  const std::optional<size_t> place = place_of_data(rest, candidates_for(typed));
  if (!place) return words;
  const Path path = rest[*place];
  if (std::error_code error; !std::filesystem::exists(path, error)) {
    if (path.native().find_first_of("/.") == std::string::npos) return words;  // a misspelt recipe, or a stray word
    throw_unreadable(path, error ? error.value() : ENOENT);
  }

  const Sighting seen = only_sighting(name, path, typed);
  const auto& [flags, reason] = seen.layout.value();
  console.findings.add({.code = Code::DefaultsChosen,
                        .message = "this is taken as " + command_text(name, *seen.recipe, flags),
                        .cause = reason});
  console.show_findings();
  console.result["recipe"] = seen.recipe->name();

  // Flags that were typed come last, and so win.
  words = {seen.recipe->name()};
  std::ranges::copy(flags, std::back_inserter(words));
  std::ranges::copy(rest.first(*place), std::back_inserter(words));
  std::ranges::copy(rest.subspan(*place + 1), std::back_inserter(words));
  return words;
}

}  // namespace candor::cli
