#include <fmt/format.h>

#include <array>
#include <vector>

#include "ops/rng.h"
#include "recipes/chat/recipe.h"

namespace candor::chat {
namespace {

constexpr std::array kColours = {"red", "blue", "green", "black", "white", "yellow"};
constexpr std::array kThings = {"key", "hat", "cup", "lamp", "book", "coat", "map", "pen"};
constexpr std::array kPlaces = {"attic", "garden", "kitchen", "cellar"};
constexpr size_t kFaultyLine = 17;

// Returns questions about where things are kept. Each answer follows from the words of its question.
std::vector<std::string> demo_lines() {
  std::vector<std::string> lines;
  for (const char* colour : kColours) {
    for (size_t i = 0; i < kThings.size(); ++i) {
      const std::string thing = fmt::format("{} {}", colour, kThings.at(i));
      const std::string_view home = kPlaces.at(i % kPlaces.size());
      lines.push_back(fmt::format("Where is my {0}?\tYour {0} is in the {1}.", thing, home));
      lines.push_back(fmt::format("I can't find the {0}.\tLook in the {1}.", thing, home));
      for (const char* place : kPlaces) {
        lines.push_back(fmt::format("Bring the {0} to the {1}, please.\tOne {0} for the {1}!", thing, place));
        lines.push_back(fmt::format("Is the {} in the {}?\t{}", thing, place,
                                    place == home ? "Yes, it is." : fmt::format("No, try the {}.", home)));
      }
    }
  }
  Rng(1).shuffle(lines);
  return lines;
}

}  // namespace

Demo write_demo(const Path& folder) {
  std::string healthy;
  std::string faulty;
  for (size_t number = 1; std::string line : demo_lines()) {
    healthy += line + "\n";
    if (number++ == kFaultyLine) line.replace(line.find('\t'), 1, "    ");
    faulty += line + "\n";
  }
  make_folder(folder);
  const auto write = [&](const char* name, const std::string& text) {
    write_file(folder / name, text);
    return std::vector<std::string>{
        "--corpus",     folder / name, "--val-fraction", "0.1", "--hidden-size", "64",  "--attention",
        "--batch-size", "16",          "--epochs",       "20",  "--lr",          "0.01"};
  };
  return {.story =
              "Each line holds a question or a wish, such as \"Where is my red key?\", and its reply.\n"
              "In one line an editor has turned the tab between them into spaces.",
          .faulty_flags = write("pairs_faulty.tsv", faulty),
          .healthy_flags = write("pairs.tsv", healthy)};
}

}  // namespace candor::chat
