#include <fmt/format.h>

#include <algorithm>

#include "formats/prototxt.h"
#include "formats/sniff.h"
#include "recipes/caffe/recipe.h"

namespace candor::caffe {
namespace {

// It searches the text, because a file that does not parse must be recognised too.
bool mentions_field(const Path& file, std::initializer_list<std::string_view> names) {
  const TextFile text(file.string(), ends_of_text(file), kUtf8);
  return std::ranges::any_of(text.line_views(), [&](std::string_view line) {
    line = line.substr(0, line.find('#'));
    return std::ranges::any_of(names, [&](std::string_view name) { return line.find(name) != std::string_view::npos; });
  });
}

std::string net_named_in(const Path& solver) {
  try {
    for (const ProtoField& field : parse_prototxt(TextFile::read(solver)).fields) {
      if (field.name.value == "net" || field.name.value == "train_net") return field.value.value;
    }
  } catch (const Fault&) {
    return "";  // the check reports it
  }
  return "";
}

// Finds the folder that the solver's paths are relative to. Returns nothing if they lead to the same files without it.
std::optional<Path> working_folder_of(const Path& solver) {
  namespace fs = std::filesystem;
  Path net = net_named_in(solver);
  if (net.empty() || net.is_absolute()) return std::nullopt;
  std::error_code ignored;
  const Path own = fs::weakly_canonical(fs::absolute(solver, ignored).parent_path(), ignored);
  for (Path folder = own; folder.has_relative_path(); folder = folder.parent_path()) {
    if (!fs::exists(folder / net, ignored)) continue;
    if (fs::exists(net, ignored) ? fs::equivalent(net, folder / net, ignored) : folder == own) break;
    return fs::proximate(folder, ignored);
  }
  return std::nullopt;
}

Layout layout_of_solver(const Path& solver, size_t solvers) {
  Layout layout{.flags = {"--solver", solver}, .reason = fmt::format("'{}' is a Caffe solver", solver.string())};
  if (solvers > 1) layout.reason += fmt::format(", the one of {} that has the usual name", solvers);
  if (const auto folder = working_folder_of(solver)) {
    layout.flags.insert(layout.flags.end(), {"--working-folder", *folder});
    layout.reason += fmt::format(", and its net's path starts from '{}'", folder->string());
  }
  return layout;
}

}  // namespace

std::optional<Layout> recognise_layout(const Path& path) {
  std::vector<Path> solvers;
  std::vector<Path> nets;
  for (const Path& file : sniff(path).files) {
    const std::string name = folded_name(file);
    if (name.find(".prototxt") == std::string::npos && !name.ends_with(".pbtxt") && !name.ends_with("solver.pt"))
      continue;
    if (mentions_field(file, {"base_lr", "lr_policy", "max_iter"})) {
      solvers.push_back(file);
    } else if (mentions_field(file, {"bottom:", "bottom :"})) {
      nets.push_back(file);
    }
  }
  if (solvers.size() == 1) return layout_of_solver(solvers.front(), 1);
  if (const auto usual = std::ranges::find(solvers, "solver.prototxt", folded_name); usual != solvers.end())
    return layout_of_solver(*usual, solvers.size());
  if (!solvers.empty()) throw several_choices(path, "Caffe solver", solvers);
  if (nets.size() > 1) throw several_choices(path, "Caffe net", nets);
  if (nets.empty()) return std::nullopt;
  return Layout{.flags = {"--model", nets.front()},
                .reason = fmt::format("'{}' is a Caffe net", nets.front().string())};
}

}  // namespace candor::caffe
