#include "weights/torch7_modules.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>

#include "diag/phrases.h"

namespace candor::weights::torch7 {
namespace {

using Kind = Value::Kind;

constexpr size_t kMostListed = 8;

std::string printable(std::string_view text) {
  const std::string quoted = shown(text);
  return quoted.substr(1, quoted.size() - 2);
}

std::string with_article(std::string_view name) {
  const bool is_an = name.starts_with("nn") || name.find_first_of("AEIOaeio") == 0;
  return (is_an ? "an " : "a ") + printable(name);
}

// Joins `parts`, which are the first of `total` items, and counts the rest.
std::string listed(std::vector<std::string> parts, size_t total, std::string_view rest) {
  if (total > parts.size()) parts.push_back(fmt::format("{} {}", total - parts.size(), rest));
  const std::string last = parts.back();
  parts.pop_back();
  return parts.empty() ? last : fmt::format("{} and {}", fmt::join(parts, ", "), last);
}

std::string layer_counts(const std::vector<const Value*>& layers) {
  std::vector<std::string_view> classes;
  std::map<std::string_view, size_t> counts;
  for (const Value* layer : layers) {
    // The name is truncated, so that a huge one costs no more than a short one.
    const std::string_view whole = layer->text.substr(0, 128);
    const std::string_view name = whole.substr(whole.rfind('.') + 1);
    if (counts[name]++ == 0) classes.push_back(name);
  }
  std::vector<std::string> parts;
  for (size_t i = 0; i < std::min(classes.size(), kMostListed); ++i) {
    parts.push_back(fmt::format("{} {}", counts[classes[i]], printable(classes[i])));
  }
  return listed(parts, classes.size(), "more kinds of layer");
}

std::string description(const Value& value, bool names_entries);

std::string table_description(const Value& table, bool names_entries) {
  const size_t size = table.items.size() / 2;
  if (size == 0) return "an empty table";
  if (!names_entries) return "a table of " + counted(static_cast<int64_t>(size), "value");
  std::vector<std::string> parts;
  for (size_t i = 0; i < std::min(size, kMostListed); ++i) {
    const Value& key = *table.items[2 * i];
    const std::string content = description(*table.items[2 * i + 1], false);
    parts.push_back(key.kind == Kind::String ? fmt::format("{} ({})", shown(key.text), content) : content);
  }
  return "a table of " + listed(parts, size, "more");
}

std::string description(const Value& value, bool names_entries) {
  switch (value.kind) {
    case Kind::Nil:
      return "nothing";
    case Kind::Number:
      return "a number";
    case Kind::Boolean:
      return "a boolean";
    case Kind::String:
      return "a string";
    case Kind::Function:
      return "a function";
    case Kind::Table:
      return table_description(value, names_entries);
    case Kind::Storage:
      return fmt::format("{} of {}", with_article(value.short_class()),
                         counted(std::ssize(value.bytes) / bytes_of(value.element), "value"));
    case Kind::Tensor:
      if (value.shape().empty()) return "an empty " + printable(value.short_class());
      return fmt::format("{} of {}", with_article(value.short_class()), shape_text(value.shape()));
    case Kind::Object:
      break;
  }
  const std::vector<const Value*> layers = layers_of(value);
  if (layers.empty() || layers.front() == &value) return with_article(value.text);
  return fmt::format("{} of {}", with_article(value.text), layer_counts(layers));
}

// Returns the table of a container's modules. An old nn.gModule, which was not yet a container, has only its nodes.
const Value& listing_of(const Value& module) {
  const Value& modules = module["modules"];
  return modules.is_nil() ? module["forwardnodes"] : modules;
}

}  // namespace

bool is_a(const Value& module, std::string_view name) {
  if (module.kind != Kind::Object) return false;
  const std::string_view package = module.text.starts_with("cudnn.") ? "cudnn." : "nn.";
  return module.text.starts_with(package) && module.text.substr(package.size()) == name;
}

bool has_no_effect(const Value& module) {
  if (is_a(module, "Identity")) return true;
  return is_a(module, "Dropout") && module["v2"].number == 1 && module["stochastic_inference"].number == 0;
}

std::vector<const Value*> children_of(const Value& module) {
  const Value& listing = listing_of(module);
  if (!listing.is_nil()) return listing.list();
  const Value& inner = module.text == "nngraph.Node" ? module["data"]["module"] : module["module"];
  return inner.kind == Kind::Object ? std::vector{&inner} : std::vector<const Value*>{};
}

std::vector<const Value*> layers_of(const Value& module) {
  std::vector<const Value*> layers;
  std::set<const Value*> seen;
  std::vector<const Value*> pending{&module};
  // Each table is searched once, however many modules share it.
  const auto is_new = [&](const Value& table) { return table.is_nil() || seen.insert(&table).second; };
  while (!pending.empty()) {
    const Value& next = *pending.back();
    pending.pop_back();
    if (next.kind != Kind::Object || !is_new(next.table()) || !is_new(listing_of(next).table())) continue;
    const bool is_node = next.text == "nngraph.Node";
    if (is_node && !is_new(next["data"].table())) continue;
    const std::vector<const Value*> children = children_of(next);
    if (children.empty() && !is_node) layers.push_back(&next);
    pending.insert(pending.end(), children.rbegin(), children.rend());
  }
  return layers;
}

std::string described(const Value& value) { return description(value, true); }

std::string named(const Value& value) {
  return value.kind == Kind::Object ? with_article(value.text) : description(value, false);
}

}  // namespace candor::weights::torch7
