#include "recipes/segment/outputs.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "engine/output_policy.h"
#include "media/png/codec.h"
#include "media/thumbnail.h"
#include "recipes/segment/options.h"
#include "recipes/segment/overlay.h"
#include "recipes/segment/run_lengths.h"

namespace candor::segment {
namespace {

Path file_for(const Path& folder, const Sample& sample, std::string_view kind) {
  return folder / output_name(sample.name, fmt::format("_{}.png", kind));
}

media::Raster overlay_of(const Planes& image, const Grid& classes) {
  media::Image shades = media::shades_of(image, 0, 1);
  lay_over(shades, classes);
  media::Raster overlay{.planes = Planes(3, image.height, image.width)};
  for (int y = 0; y < image.height; ++y) overlay.planes.set_row(y, [&](int64_t i) { return shades.row(y)[i]; });
  return overlay;
}

class Writer final : public Collector {
 public:
  Writer(Outputs outputs, const Spec& spec) : outputs_(std::move(outputs)), spec_(spec), legend_(spec.legend) {
    for (int label = static_cast<int>(legend_.values.size()); label < spec.classes; ++label)
      legend_.values.push_back(spec.classes == 2 ? 255 * label : label);
    if (!outputs_.csv) return;
    if (outputs_.csv->has_parent_path()) make_folder(outputs_.csv->parent_path());
    csv_.emplace(*outputs_.csv).write(csv_header(spec));
  }

  void add(const Sample& sample, const Answer& answer, const Truth& /*truth*/) override {
    if (answer.classes.cells.empty()) {
      if (result_.findings.empty()) result_.findings.push_back(non_finite_output(sample.image_origin()));
      csv_.reset();
      return;
    }
    Json entry = {{"input", sample.image_source.file.string()},
                  {"name", sample.name},
                  {"height", sample.image.height},
                  {"width", sample.image.width}};
    for (int label = 1; label < spec_.classes; ++label)
      entry["pixels"][spec_.class_name(label)] = std::ranges::count(answer.classes.cells, label);
    if (csv_) csv_->write(csv_rows(sample.name, answer.classes, spec_));
    if (outputs_.folder) entry["mask"] = write(sample, "mask", legend_.raster_of(answer.classes));
    if (outputs_.folder && outputs_.with_overlays) {
      entry["overlay"] =
          write(sample, "overlay", overlay_of(read_image(sample, sample.image.channels, spec_.pixels), answer.classes));
    }
    result_.predictions.push_back(std::move(entry));
  }

  Evaluation finish() override {
    if (csv_) csv_->commit();
    return std::move(result_);
  }

 private:
  [[nodiscard]] std::string write(const Sample& sample, std::string_view kind, const media::Raster& raster) const {
    const Path file = file_for(*outputs_.folder, sample, kind);
    make_folder(file.parent_path());
    media::write_png(file, raster);
    return file.string();
  }

  Outputs outputs_;
  const Spec& spec_;
  Legend legend_;
  std::optional<AtomicFile> csv_;
  Evaluation result_;
};

}  // namespace

Outputs Outputs::of(const Config& config) {
  Outputs outputs{.with_overlays = !config.is_on("no-overlays")};
  if (config.has("out")) outputs.folder = config.text("out");
  if (config.has("csv")) {
    outputs.csv = config.text("csv");
  } else if (is_old_command(config) && !outputs.folder) {
    outputs.csv = "submisson.csv";  // as the old script spells it
  } else {
    outputs.folder = outputs.folder.value_or("predictions");
    outputs.csv = *outputs.folder / "masks.csv";
  }
  return outputs;
}

void Outputs::claim(const Samples& samples, const Config& config) const {
  OutputPolicy policy(config);
  for (const Sample& sample : samples) policy.protect(sample.image_source.file);
  for (const Sample& sample : folder ? std::span(samples) : std::span<const Sample>()) {
    const Path mask = file_for(*folder, sample, "mask");
    if (!sample.image_source.arrays) OutputPolicy::refuse_beside(mask, sample.image_source.file);
    policy.claim(mask);
    if (with_overlays) policy.claim(file_for(*folder, sample, "overlay"));
  }
  if (csv) policy.claim(*csv);
  if (!folder) return;
  policy.claim_folder(*folder);
  policy.make_folder(*folder);
}

std::unique_ptr<Collector> output_writer(const Outputs& outputs, const Spec& spec) {
  return std::make_unique<Writer>(outputs, spec);
}

}  // namespace candor::segment
