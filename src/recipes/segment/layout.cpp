#include "recipes/segment/layout.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>
#include <set>

#include "formats/glance.h"
#include "formats/image_names.h"
#include "recipes/segment/samples/names.h"

namespace candor::segment {
namespace {

constexpr int kLevelsGlanced = 3;
constexpr int kSubfoldersGlanced = 8;

// Of the pictures in the first few subfolders at each level, less those for testing.
class PictureCensus {
 public:
  explicit PictureCensus(Path root) : root_(std::move(root)) { enter("", 0); }

  // A few masks may be missing or misnamed, which is for the check to say.
  [[nodiscard]] bool is_of_pairs() const {
    return masks_ > 0 && 2 * std::min(images_, masks_) >= std::max(images_, masks_);
  }
  // Such a folder would be taken for a patient, so it is the one to name.
  [[nodiscard]] bool lies_in_one_subfolder() const { return subfolders_.size() == 1 && !subfolders_.begin()->empty(); }
  // Patients of one data set are stored alike, so subfolders that are not hold several sets.
  [[nodiscard]] bool mixes_conventions() const { return mask_conventions_.size() > 1; }

  Path a_mask;

 private:
  enum class Convention : std::uint8_t { ByName, ByFolder };

  void enter(const Path& relative, int level) {
    const Glance glance = glance_at(relative.empty() ? root_ : root_ / relative);
    for (const Path& file : glance.files) {
      if (!is_image_name(file)) continue;
      const PictureName name = parse_name(relative / file.filename());
      if (name.is_for_testing) continue;
      ++(name.is_mask ? masks_ : images_);
      if (name.is_mask && a_mask.empty()) a_mask = file;
      if (name.is_mask && !parse_name(relative / "x").patient.empty())
        mask_conventions_.insert(parse_name(file.filename()).is_mask ? Convention::ByName : Convention::ByFolder);
      subfolders_.insert(relative.empty() ? Path() : *relative.begin());
    }
    if (level == kLevelsGlanced) return;
    for (int taken = 0; const Path& folder : glance.folders) {
      // Those that hold the masks, or a side, count wherever they come in the alphabet.
      const PictureName meaning = parse_name(folder.filename() / "x");
      if (meaning.patient.empty() || taken++ < kSubfoldersGlanced) enter(relative / folder.filename(), level + 1);
    }
  }

  Path root_;
  int64_t images_ = 0;
  int64_t masks_ = 0;
  std::set<Path> subfolders_;
  std::set<Convention> mask_conventions_;
};

bool holds_images_and_masks(const Path& file) {
  const std::string extension = folded_extension(file);
  if (extension != ".h5" && extension != ".hdf5" && extension != ".he5" && extension != ".hdf") return false;
  const std::vector<std::string> names = media::open_arrays(file)->names();
  return std::ranges::all_of(std::array{"images", "masks"}, [&](const std::string& kind) {
    return std::ranges::any_of(names, [&](const auto& name) { return name == kind || name.starts_with(kind + "_"); });
  });
}

std::optional<Layout> layout_of_arrays(const Path& path) {
  std::vector<Path> files;
  for (const Path& file : glance_at(path).files) {
    try {
      if (holds_images_and_masks(file)) files.push_back(file);
    } catch (const Fault&) {
      if (file == path) throw;
    }
  }
  if (files.empty()) return std::nullopt;
  if (files.size() > 1) throw several_choices(path, "HDF5 file", files);
  return Layout{.flags = {"--data", files.front()},
                .reason = fmt::format("'{}' has data sets of images and of masks", files.front().string())};
}

}  // namespace

std::optional<Layout> recognise_layout(const Path& path) {
  const PictureCensus census(path);
  if (!census.is_of_pairs() || census.lies_in_one_subfolder() || census.mixes_conventions())
    return layout_of_arrays(path);
  return Layout{
      .flags = {"--data", path},
      .reason = fmt::format("'{}' holds images and masks, such as '{}'", path.string(), census.a_mask.string())};
}

}  // namespace candor::segment
