// The `completion` command. The scripts in packaging/completions only show what `candor completion -- WORD...` prints.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "cli/commands.h"
#include "cli/recipes.h"
#include "config/flags.h"
#include "diag/catalogue.h"
#include "doctor/doctor.h"
#include "engine/options.h"

namespace candor::cli {
namespace {

struct ShellScript {
  std::string_view shell;
  std::string_view text;
};

constexpr auto kShellScripts = std::to_array<ShellScript>({
#include "completions.inc"
});

// Collects the candidates, one on each line: the word, a tab and its help. The line ":paths" asks the shell for files
// too.
class Offers {
 public:
  explicit Offers(std::string_view begun) : begun_(begun) {}

  void add(std::string_view word, std::string_view meaning = "") {
    if (word.starts_with(begun_)) lines_ += fmt::format("{}{}{}\n", word, meaning.empty() ? "" : "\t", meaning);
  }
  void add_paths() { lines_ += ":paths\n"; }

  [[nodiscard]] std::string_view begun() const { return begun_; }
  [[nodiscard]] const std::string& lines() const { return lines_; }

 private:
  std::string_view begun_;
  std::string lines_;
};

bool takes_recipe(const Command& command) { return command.more_help == recipe_help; }

// The flags of `run` and `report` are parsed elsewhere. A test compares these with their help.
const OptionTable& flags_of(const Command& command, Words typed) {
  static const OptionTable none;
  static const OptionTable report = {
      .options = {{.name = "out", .type = OptionType::File, .help = "the file for a comparison"}}};
  static const OptionTable guard = {
      .options = {{.name = "findings", .type = OptionType::File, .help = "save the findings there, as JSON"},
                  {.name = "strict", .help = "stop the program at a silent fault too"},
                  {.name = "verify", .help = "compare each new shape of a kernel with a reference"}}};
  if (command.run == run_doctor) return doctor::options();
  if (command.run == run_report) return report;
  if (command.run == run_guarded) return guard;
  if (!takes_recipe(command)) return none;
  const Recipe* recipe = typed.empty() ? nullptr : recipe_meant_by(typed.front());
  return recipe != nullptr ? recipe->options : engine_options();
}

// Returns the option if `word` is a flag that takes a value, and otherwise null.
const OptionInfo* option_awaiting_value(const OptionTable& table, std::string_view word) {
  if (!word.starts_with('-')) return nullptr;
  const Meaning meaning = meaning_of(table, word.substr(word.starts_with("--") ? 2 : 1));
  const bool awaits =
      meaning.option != nullptr && meaning.option->type != OptionType::Switch && meaning.implied_value.empty();
  return awaits ? meaning.option : nullptr;
}

void offer_values(const OptionInfo& option, std::string_view before, Offers& offers) {
  for (const std::string& choice : option.choice_list()) offers.add(fmt::format("{}{}", before, choice));
  const bool is_text = option.type == OptionType::Text && option.choices.empty();
  if (option.type == OptionType::File || is_text) offers.add_paths();
}

void offer_flags(const OptionTable& table, Offers& offers) {
  for (const OptionInfo& option : table.options) {
    if (option.role != OptionRole::NoEffect) offers.add(fmt::format("--{}", option.name), option.help);
  }
  offers.add("--help", "list the flags");
}

void offer_arguments(const Command& command, Words typed, Offers& offers) {
  if (command.run == run_explain) {
    if (!typed.empty()) return;
    for (const CatalogueEntry& entry : catalogue()) offers.add(entry.name);
  } else if (command.run == run_completion) {
    if (!typed.empty()) return;
    for (const ShellScript& script : kShellScripts) offers.add(script.shell);
  } else if (command.run != run_doctor) {
    if (takes_recipe(command) && typed.empty()) {
      for (const Recipe* recipe : recipes()) offers.add(recipe->name, recipe->summary);
    }
    if (command.run != run_demo) offers.add_paths();
  }
}

// `typed` holds the complete words after the command's name.
void offer_within(const Command& command, Words typed, Offers& offers) {
  const OptionTable& table = flags_of(command, typed);
  const std::string_view begun = offers.begun();
  if (std::ranges::count(typed, "--") > 0) {
    offers.add_paths();
  } else if (const size_t equals = begun.find('='); begun.starts_with('-') && equals != std::string_view::npos) {
    if (const OptionInfo* option = option_awaiting_value(table, begun.substr(0, equals)))
      offer_values(*option, begun.substr(0, equals + 1), offers);
  } else if (begun.starts_with('-')) {
    offer_flags(table, offers);
  } else if (const OptionInfo* option = typed.empty() ? nullptr : option_awaiting_value(table, typed.back())) {
    offer_values(*option, "", offers);
  } else {
    offer_arguments(command, typed, offers);
  }
}

// The last of `words` is the one that is being typed.
std::string offers_for(Words words) {
  Offers offers(words.back());
  Words typed = words.first(words.size() - 1);
  if (!typed.empty() && typed.front() == "help") typed = typed.subspan(1);
  for (const Command& command : all_commands()) {
    if (typed.empty()) offers.add(command.name, command.summary);
    if (!typed.empty() && typed.front() == command.name) offer_within(command, typed.subspan(1), offers);
  }
  if (typed.empty() && offers.begun().starts_with('-')) {
    offers.add("--help", "list the commands");
    offers.add("--version", "print the versions of candor and libtorch");
  }
  return offers.lines();
}

}  // namespace

void run_completion(Words words, Console& console) {
  if (words.size() > 1 && words.front() == "--") {
    console.print(offers_for(words.subspan(1)));
    return;
  }
  std::vector<std::string_view> shells;
  for (const ShellScript& script : kShellScripts) {
    if (words.size() == 1 && words.front() == script.shell) {
      console.print(script.text);
      return;
    }
    shells.push_back(script.shell);
  }
  throw usage_fault("`completion` takes the name of a shell that it knows",
                    fmt::format("name one of: {}", fmt::join(shells, ", ")));
}

}  // namespace candor::cli
