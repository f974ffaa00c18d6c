#include "recipes/detect/samples/coco.h"

#include <fmt/format.h>

#include <cmath>
#include <map>

#include "formats/json_document.h"
#include "formats/spelling.h"
#include "recipes/detect/samples/folders.h"

namespace candor::detect {
namespace {

Fault bad_json(const JsonValue& value, std::string message, std::string fix) {
  return Fault(
      {.code = Code::FileMalformed, .where = value.origin(), .message = std::move(message), .fix = std::move(fix)});
}

JsonValue id_in(const JsonValue& entry, std::string_view key) {
  entry.expect(JsonKind::Object, "an entry");
  const std::optional<JsonValue> id = entry.find(key);
  return id && id->kind() == JsonKind::String ? *id : entry.at(key, JsonKind::Number);
}

// 7, 7.0 and "7" are one id.
std::string key_of(const JsonValue& id) { return id.number() ? fmt::format("{}", *id.number()) : id.text(); }

int64_t whole(const JsonValue& value, double most) {
  return static_cast<int64_t>(std::clamp(value.number().value_or(0), -most, most));
}

Fault repeated_id(const JsonValue& id, std::string_view what) {
  return bad_json(id, fmt::format("two {} have the id {}", what, id.text()), "give each an id of its own");
}

// The first of the usual places that holds any of the first images.
Path image_folder(const Path& file, const Samples& samples) {
  const Path here = file.has_parent_path() ? file.parent_path() : ".";
  const Path above = (here / "..").lexically_normal();
  const std::string stem = file.stem().string();
  const std::string set = stem.substr(stem.rfind('_') + 1);
  for (const Path& folder : {above / set, above / "images" / set, here / set, here / "images" / set, here,
                             here / "images", here / "data", above / "images", above}) {
    for (size_t i = 0; i < std::min<size_t>(samples.size(), 20); ++i) {
      std::error_code ignored;
      if (std::filesystem::exists(as_on_disk(folder / samples[i].image), ignored)) return folder;
    }
  }
  throw Fault({.code = Code::FileMissing,
               .where = {.file = file.string()},
               .message = fmt::format("the images of '{}', such as '{}', are in no folder near it", file.string(),
                                      samples.front().image.string()),
               .fix = "name their folder with --images"});
}

class CocoReader {
 public:
  explicit CocoReader(Path file) : file_(std::move(file)) {}

  void add_category(const JsonValue& entry) {
    const JsonValue id = id_in(entry, "id");
    const JsonValue name = entry.at("name", JsonKind::String);
    if (!names_.try_emplace(key_of(id), name.text()).second) throw repeated_id(id, "categories");
    categories.push_back({{name.text(), name.origin()}, whole(id, 1e18)});
  }

  void add_image(const JsonValue& entry, int64_t position) {
    const JsonValue id = id_in(entry, "id");
    if (!places_.try_emplace(key_of(id), samples.size()).second) throw repeated_id(id, "images");
    std::string name = entry.at("file_name", JsonKind::String).text();
    std::ranges::replace(name, '\\', '/');
    Sample sample{.name = Path(name).replace_extension().string(),
                  .image = name,
                  .annotation = file_.string(),
                  .coco_id = id.number() ? whole(id, 1e18) : position,
                  .position = position};
    const auto width = entry.find("width");
    const auto height = entry.find("height");
    if (width && height && whole(*width, 1e9) != 0) {
      sample.stated_size = {static_cast<int>(whole(*width, 1e9)), static_cast<int>(whole(*height, 1e9))};
      sample.size_spot = Spot::of(width->origin());
    }
    samples.push_back(std::move(sample));
  }

  void add_object(const JsonValue& entry, std::string& sample_name) {
    const JsonValue image = id_in(entry, "image_id");
    const auto place = places_.find(key_of(image));
    if (place == places_.end())
      throw bad_json(image, fmt::format("no image has the id {}", image.text()), "add the image, or remove the box");
    Sample& sample = samples[place->second];
    sample_name = sample.name;
    const JsonValue category = id_in(entry, "category_id");
    if (!names_.contains(key_of(category))) {
      throw Fault({.code = Code::LabelUnknown,
                   .where = category.origin(),
                   .message = fmt::format("no category has the id {}", category.text()),
                   .fix = R"(correct it, or add it to "categories")"});
    }
    const JsonValue box = entry.at("bbox", JsonKind::List);
    std::vector<double> v;
    for (const JsonValue& item : box.items()) v.push_back(item.number().value_or(NAN));
    if (v.size() != 4 || !std::isfinite(v[0] + v[1] + v[2] + v[3]))
      throw bad_json(box, R"("bbox" does not hold four numbers)", "write it as [x, y, width, height]");
    const auto crowd = entry.find("iscrowd");
    const bool is_crowd =
        crowd && (crowd->number().value_or(0) != 0 || crowd->text() == "true" || crowd->text() == "1");
    sample.objects.push_back({.box = {v[0], v[1], v[0] + v[2] - 1, v[1] + v[3] - 1},
                              .kind = is_crowd ? Object::Kind::Crowd : Object::Kind::Plain,
                              .name = names_.at(key_of(category)),
                              .box_spot = Spot::of(box.origin()),
                              .name_spot = Spot::of(category.origin())});
  }

  Samples samples;
  std::vector<Category> categories;

 private:
  Path file_;
  std::map<std::string, std::string> names_;
  std::map<std::string, size_t> places_;
};

}  // namespace

void list_coco(const Path& file, const std::optional<Path>& images, Listing& listing, const Faults& faults) {
  const JsonDocument document(TextFile::read(file));
  const JsonValue root = document.root();
  root.expect(JsonKind::Object, "a COCO file");
  CocoReader reader(file);
  for (const JsonValue& entry : root.at("categories", JsonKind::List).items()) reader.add_category(entry);
  for (const JsonValue& entry : root.at("images", JsonKind::List).items()) reader.add_image(entry, listing.listed++);
  if (const auto annotations = root.find("annotations")) {  // a test set has none
    annotations->expect(JsonKind::List, R"("annotations")");
    for (const JsonValue& entry : annotations->items()) {
      std::string sample;
      try {
        reader.add_object(entry, sample);
      } catch (const Fault& fault) {
        Finding finding = fault.finding();
        finding.where.sample = sample;
        faults.leave_out(fault.finding().fix, std::move(finding));
      }
    }
  }
  std::ranges::stable_sort(reader.categories, {}, &Category::id);
  std::ranges::move(reader.categories, std::back_inserter(listing.categories));
  if (reader.samples.empty()) return;
  const Path folder = images ? *images : image_folder(file, reader.samples);
  if (!is_folder(folder)) throw_unreadable(folder, ENOENT);
  for (Sample& sample : reader.samples) {
    sample.image = as_on_disk(folder / sample.image).lexically_normal();
    listing.samples.push_back(std::move(sample));
  }
}

}  // namespace candor::detect
