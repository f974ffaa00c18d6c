#include "recipes/detect/samples/coco.h"

#include <fmt/format.h>

#include <cmath>
#include <map>
#include <numeric>
#include <set>

#include "formats/json.h"
#include "formats/json_document.h"
#include "recipes/detect/samples/coco_images.h"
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
std::string key_of(const JsonValue& id) {
  const bool is_exact =
      !id.number() || id.text().find_first_of(".eE") == std::string::npos;  // a double has too few bits for some
  return is_exact ? id.text() : fmt::format("{}", *id.number());
}

// Python sorts numbers by value, and texts by their letters.
struct CocoId {
  explicit CocoId(const JsonValue& id)
      : number(id.number()), key(key_of(id)), json(number ? id.text() : json_text(id.text())) {}
  bool operator<(const CocoId& other) const { return std::tie(number, key) < std::tie(other.number, other.key); }

  std::optional<double> number;
  std::string key;
  std::string json;
};

int64_t whole(const JsonValue& value, double most) {
  return static_cast<int64_t>(std::clamp(value.number().value_or(0), -most, most));
}

Fault repeated_id(const JsonValue& id, std::string_view what) {
  return bad_json(id, fmt::format("two {} have the id {}", what, id.text()), "give each an id of its own");
}

class CocoReader {
 public:
  explicit CocoReader(Path file) : file_(std::move(file)) {}

  void add_category(const JsonValue& entry) {
    const JsonValue id = id_in(entry, "id");
    const JsonValue name = entry.at("name", JsonKind::String);
    if (!names_.try_emplace(key_of(id), name.text()).second) throw repeated_id(id, "categories");
    const auto parent = entry.find("supercategory");
    categories_.push_back({{{name.text(), name.origin()}, CocoId(id).json},
                           key_of(id),
                           id.number().value_or(0),
                           parent ? parent->text() : ""});
  }

  void add_image(const JsonValue& entry, int64_t position) {
    const JsonValue id = id_in(entry, "id");
    if (!places_.try_emplace(key_of(id), samples.size()).second) throw repeated_id(id, "images");
    std::string name = entry.at("file_name", JsonKind::String).text();
    std::ranges::replace(name, '\\', '/');
    Sample sample{.name = Path(name).replace_extension().string(),
                  .image = name,
                  .annotation = file_.string(),
                  .coco_id = image_ids_.emplace_back(id).json,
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
    used_.insert(key_of(category));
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

  // In the order of their numbers.
  std::vector<Category> categories() {
    std::ranges::stable_sort(categories_, {}, &Declared::number);
    std::vector<Category> all;
    for (const Declared& each : categories_) {
      const auto is_child = [&](const Declared& other) {
        return &other != &each && other.parent == each.category.name.value;
      };
      all.push_back(each.category);
      all.back().is_root =
          each.parent == "none" && !used_.contains(each.key) && std::ranges::any_of(categories_, is_child);
    }
    return all;
  }

  void rank_images() {
    std::vector<size_t> order(samples.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, [&](size_t a, size_t b) { return image_ids_[a] < image_ids_[b]; });
    for (int64_t rank = 0; const size_t index : order) samples[index].coco_rank = rank++;
  }

  Samples samples;

 private:
  struct Declared {
    Category category;
    std::string key;
    double number = 0;
    std::string parent;
  };

  std::vector<Declared> categories_;
  std::set<std::string> used_;
  std::vector<CocoId> image_ids_;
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
  std::ranges::move(reader.categories(), std::back_inserter(listing.categories));
  reader.rank_images();
  locate_images(file, images, reader.samples, faults);
  std::ranges::move(reader.samples, std::back_inserter(listing.samples));
}

}  // namespace candor::detect
