#include "recipes/detect/samples/inspect.h"

#include <fmt/format.h>

#include <map>

#include "diag/phrases.h"
#include "engine/audit.h"
#include "formats/digest.h"
#include "formats/unchanged.h"
#include "media/photo.h"
#include "media/raster.h"

namespace candor::detect {
namespace {

Json facts_of_photo(const Path& file) {
  const media::Photo photo = media::read_photo(file, 3);
  const media::Picture picture = photo.image.picture();
  Digest digest;
  for (int y = 0; y < picture.height; ++y) {
    digest.add({reinterpret_cast<const char*>(picture.pixels) + (y * picture.row_bytes),
                static_cast<size_t>(picture.width) * picture.channels});
  }
  return {picture.width, picture.height, photo.was_turned, digest.hex(), photo.was_corrected, photo.bands_left_out};
}

Finding other_size(const Sample& sample, bool was_turned) {
  const Size stated = *sample.stated_size;
  const bool is_swapped = stated == Size{sample.size.height, sample.size.width};
  return {.code = Code::ImageSizeMismatch,
          .where = sample.origin_at(sample.size_spot),
          .message = fmt::format("the annotation is for an image of {}x{}, and '{}' is {}x{}", stated.width,
                                 stated.height, sample.image.string(), sample.size.width, sample.size.height),
          .cause = !is_swapped  ? ""
                   : was_turned ? "the image's EXIF tag turns it, and the annotation has its size as it is stored"
                                : "the width and the height are exchanged",
          .fix = is_swapped && was_turned
                     ? "remove the tag, if the boxes were drawn on the image as it is stored"
                     : "put back the image that was labelled; or, if the boxes suit this one, correct the size"};
}

// With the numbers that its file has.
std::string as_written(const Object& object, const Sample& sample) {
  const Box& box = object.box;
  if (sample.coco_id) {
    return fmt::format("the box of '{}' (x {:g}, y {:g}, width {:g}, height {:g})", object.name, box.x1, box.y1,
                       box.width(), box.height());
  }
  return fmt::format("the box of '{}' (xmin {:g}, ymin {:g}, xmax {:g}, ymax {:g})", object.name, box.x1 + 1,
                     box.y1 + 1, box.x2 + 1, box.y2 + 1);
}

// Whether the box can be used.
bool check_box(const Object& object, const Sample& sample, const Faults& faults) {
  const auto finding = [&](const std::string& problem, std::string fix) {
    return Finding{.code = Code::BoxInvalid,
                   .where = sample.origin_at(object.box_spot),
                   .message = fmt::format("{} {}", as_written(object, sample), problem),
                   .fix = std::move(fix)};
  };
  const auto refuse = [&](const std::string& problem, const std::string& fix) {
    faults.leave_out(fix, finding(problem, fix));
    return false;
  };
  const Box& box = object.box;
  // VOC's corners are pixels, so equal ones would be a line of them, but only a stray click ever gives that.
  const double slack = sample.coco_id ? 0 : 1;
  const double least_side = std::min(box.width(), box.height()) - slack;
  if (least_side < 0) return refuse("is inverted", "write the left and top edges first");
  if (least_side == 0) return refuse("has zero size", "remove the object, or draw its box again");
  const auto [width, height] = sample.size;
  const bool is_one_whole_pixel = sample.coco_id && box.area() == 1;
  if (box.x2 + 1 <= 1 && box.y2 + 1 <= 1 && !is_one_whole_pixel)
    return refuse("lies within the first pixel", "if those are shares of the image, multiply them by its size");

  const Box frame{-slack, -slack, width - 1.0, height - 1.0};
  const std::string image = fmt::format("the {}x{} image", width, height);
  const double inside = common_area(box, frame) / box.area();
  if (inside < 0.5) {
    return refuse(fmt::format("lies {}outside {}", inside > 0 ? "mostly " : "", image),
                  "draw it again, or see that the annotation belongs to this image");
  }
  // Less than a pixel comes from rounding.
  if (std::max({frame.x1 - box.x1, frame.y1 - box.y1, box.x2 - frame.x2, box.y2 - frame.y2}) >= 1) {
    Finding beyond = finding(fmt::format("reaches beyond {}, and is used as it is", image), "end it at the edge");
    beyond.severity = Severity::Warning;
    faults.findings.add_grouped("beyond", beyond);
  }
  return true;
}

}  // namespace

void require_as_inspected(const Sample& sample) {
  require_unchanged(sample.image, [&] { return facts_of_photo(sample.image).at(3) == sample.digest; });
}

void inspect(Samples& samples, const Path& scope, int threads, const Faults& faults) {
  std::error_code ignored;
  const AuditPlan plan{.scope = "detect " + std::filesystem::absolute(scope, ignored).string(),
                       .count = std::ssize(samples),
                       .origin = [&](int64_t i) { return samples[i].origin(); },
                       .stamp = [&](int64_t i) { return media::stamp_of_raster(samples[i].image); },
                       .inspect = [&](int64_t i) { return facts_of_photo(samples[i].image); }};
  const std::vector<std::optional<Json>> facts = audit(plan, threads, faults.skip_bad, faults.findings);
  Samples sound;
  for (size_t i = 0; i < samples.size(); ++i) {
    if (!facts[i]) continue;
    Sample& sample = samples[i];
    sample.size = {facts[i]->at(0), facts[i]->at(1)};
    sample.digest = facts[i]->at(3);
    sample.is_corrected = facts[i]->at(4);
    if (const int bands = facts[i]->at(5); bands > 0) {
      faults.findings.add_grouped(
          "bands", {.code = Code::ChannelMismatch,
                    .where = sample.origin(),
                    .message = fmt::format("the last {} of '{}' can't be used: the detector takes grey or RGB",
                                           counted(bands, "band"), sample.image.string()),
                    .fix = "none needed, if they mean nothing; else save the three bands that matter most",
                    .severity = Severity::Warning});
    }
    if (sample.stated_size && *sample.stated_size != sample.size) {
      const Finding finding = other_size(sample, facts[i]->at(2));
      faults.leave_out(finding.cause, finding);
      continue;
    }
    std::erase_if(sample.objects, [&](const Object& object) { return !check_box(object, sample, faults); });
    sound.push_back(std::move(sample));
  }
  samples = std::move(sound);
}

void check_copies(const Samples& training, const Samples& validation, Findings& findings) {
  std::map<std::string_view, const Sample*> trained;
  for (const Samples* side : {&training, &validation}) {
    std::map<std::string_view, const Sample*> seen;
    for (const Sample& sample : *side) {
      const auto [first, is_new] = seen.try_emplace(sample.digest, &sample);
      const bool is_leak = trained.contains(sample.digest);
      if (is_new && !is_leak) continue;
      const Sample& other = is_leak ? *trained.at(sample.digest) : *first->second;
      const bool is_same_file = other.image == sample.image;
      const std::string what =
          is_same_file ? "is listed" : fmt::format("has the same pixels as '{}', so it is", other.name);
      findings.add_grouped(
          is_same_file ? "file" : "pixels",
          {.code = is_leak ? Code::SplitLeak : Code::SampleDuplicate,
           .where = sample.origin(),
           .message = fmt::format("'{}' {} {}", sample.name, what,
                                  is_leak ? "both for training and for validation" : "in its set twice"),
           .fix = is_leak ? "take it out of one set, or the score will flatter the model" : "take one of them out"});
    }
    trained = std::move(seen);
  }
}

}  // namespace candor::detect
