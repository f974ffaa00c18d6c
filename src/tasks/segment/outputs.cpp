#include "tasks/segment/outputs.h"

#include <fmt/format.h>

#include <algorithm>

#include "data/masks/drawing.h"
#include "engine/eval/pending_writes.h"
#include "engine/options.h"
#include "engine/run/output_policy.h"
#include "formats/csv.h"
#include "formats/paths.h"
#include "media/codecs.h"
#include "media/thumbnail.h"
#include "tasks/segment/evaluator.h"
#include "tasks/segment/options.h"

namespace candor::segment {
namespace {

// The run-length encoding of Kaggle's contests: "START LENGTH START LENGTH ...". Pixels count from 1, in column-major
// order.
std::string run_lengths(const Grid& classes, int32_t label) {
  std::string text;
  int64_t position = 1;
  int64_t length = 0;
  const auto end_run = [&] {
    if (length > 0) text += fmt::format("{}{} {}", text.empty() ? "" : " ", position - length, length);
    length = 0;
  };
  for (int64_t x = 0; x < classes.width; ++x) {
    for (int64_t y = 0; y < classes.height; ++y, ++position) {
      if (classes.cells[(y * classes.width) + x] == label) {
        ++length;
      } else {
        end_run();
      }
    }
  }
  end_run();
  return text;
}

// The header is "img,pixels" for two classes. With more it is "img,class,pixels", with a row for each foreground class.
std::string csv_header(const Spec& spec) { return spec.classes == 2 ? "img,pixels\n" : "img,class,pixels\n"; }

std::string csv_rows(const std::string& name, const Grid& classes, const Spec& spec) {
  std::string rows;
  for (int label = 1; label < spec.classes; ++label) {
    rows += fmt::format("{},{}{}\n", csv_cell(name), spec.classes == 2 ? "" : csv_cell(spec.class_name(label)) + ",",
                        run_lengths(classes, label));
  }
  return rows;
}

Path file_for(const Path& folder, const MaskSample& sample, std::string_view kind) {
  const char* extension = !sample.volume ? "png" : is_nifti_name(sample.image_source.file) ? "nii.gz" : "tif";
  return folder / output_name(sample.name, fmt::format("_{}.{}", kind, extension));
}

media::RawImage overlay_of(const FloatImage& image, const Grid& classes) {
  media::Image shades = media::shades_of(image, 0, 1);
  lay_over(shades, classes);
  media::RawImage overlay{.planes = FloatImage(3, image.height, image.width)};
  for (int y = 0; y < image.height; ++y) overlay.planes.set_row(y, [&](int64_t i) { return shades.row(y)[i]; });
  return overlay;
}

class Writer final : public MaskEvaluator {
 public:
  Writer(const Inference& inference, Outputs outputs)
      : MaskEvaluator(inference), outputs_(std::move(outputs)), label_map_(spec_.label_map) {
    for (int label = static_cast<int>(label_map_.values.size()); label < spec_.classes; ++label)
      label_map_.values.push_back(spec_.classes == 2 ? 255 * label : label);
    if (!outputs_.csv) return;
    if (outputs_.csv->has_parent_path()) make_folder(outputs_.csv->parent_path());
    csv_.emplace(*outputs_.csv).write(csv_header(spec_));
  }

  [[nodiscard]] SampleResult result_of(const Answer& answer, const Truth& /*truth*/) const override {
    return {.prediction = {tensor_of<int16_t>(answer.classes)}};
  }

  // Writes the mask as it is predicted. The result's values are its entry, or null if it is not finite.
  [[nodiscard]] SampleResult result_of_volume(SampleId id) const override {
    const MaskSample& sample = samples_[id];
    const Path file = file_for(outputs_.folder.value(), sample, "mask");
    make_folder(file.parent_path());
    const auto [least, most] = std::ranges::minmax(label_map_.values);
    const auto writer = media::volume_writer(file, sample.image_source.file, least, most);
    std::vector<int64_t> counts(spec_.classes);
    const bool is_finite = answer_slices(id, [&](int /*slice*/, const Answer& answer) {
      std::vector<int32_t> values = answer.classes.cells;
      for (int32_t& value : values) {
        ++counts[value];
        value = label_map_.values[value];
      }
      writer->write(values);
    });
    if (!is_finite) return {};
    writer->finish();
    const auto [depth, height, width] = sample.volume->geometry.sides;
    Json entry = {{"input", sample.image_source.file.string()},
                  {"name", sample.name},
                  {"shape", {width, height, depth}},
                  {"mask", file.string()}};
    for (int label = 1; label < spec_.classes; ++label) entry["voxels"][spec_.class_name(label)] = counts[label];
    return {.values = std::move(entry)};
  }

  void add(const SampleResult& result) override {
    const MaskSample& sample = samples_[result.id];
    if (!result.values.is_null()) {
      result_.predictions.push_back(result.values);
      return;
    }
    const Grid classes = sample.volume ? Grid() : grid_of(result.prediction[0]);
    if (classes.cells.empty()) {
      if (result_.findings.empty()) result_.findings.push_back(non_finite_output(sample.image_origin()));
      csv_.reset();
      return;
    }
    Json entry = {{"input", sample.image_source.file.string()},
                  {"name", sample.name},
                  {"height", sample.image.height},
                  {"width", sample.image.width}};
    for (int label = 1; label < spec_.classes; ++label)
      entry["pixels"][spec_.class_name(label)] = std::ranges::count(classes.cells, label);
    if (csv_) csv_->write(csv_rows(sample.name, classes, spec_));
    if (outputs_.folder)
      entry["mask"] = write(sample, "mask", [this, classes] { return label_map_.raw_image_of(classes); });
    if (outputs_.folder && outputs_.with_overlays) {
      entry["overlay"] = write(sample, "overlay", [this, &sample, classes] {
        return overlay_of(read_image(sample, sample.image.channels, spec_.pixels), classes);
      });
    }
    result_.predictions.push_back(std::move(entry));
  }

  Evaluation finish() override {
    pictures_.finish();
    if (csv_) csv_->commit();
    return std::move(result_);
  }

 private:
  [[nodiscard]] std::string write(const MaskSample& sample, std::string_view kind,
                                  std::function<media::RawImage()> draw) {
    const Path file = file_for(*outputs_.folder, sample, kind);
    make_folder(file.parent_path());
    pictures_.add([file, draw = std::move(draw)] { media::write_png(file, draw()); });
    return file.string();
  }

  Outputs outputs_;
  LabelMap label_map_;
  std::optional<AtomicFile> csv_;
  Evaluation result_;
  PendingWrites pictures_;
};

}  // namespace

Outputs Outputs::of(const Config& config, bool is_old_command) {
  Outputs outputs{.folder = config.get(opt::kOut), .with_overlays = !config.is_on(opt::kNoOverlays)};
  // A served model answers many calls, so it writes no file of a whole set, and none at all without --out.
  if (config.is_on(opt::kServe)) return outputs;
  if (config.has(opt::kCsv)) {
    outputs.csv = config.value(opt::kCsv);
  } else if (is_old_command && !outputs.folder) {
    outputs.csv = "submisson.csv";  // as the old script spells it
  } else {
    outputs.folder = outputs.folder.value_or("predictions");
    outputs.csv = *outputs.folder / "masks.csv";
  }
  return outputs;
}

void Outputs::claim(const Samples& samples, const Config& config) const {
  OutputPolicy policy(config);
  for (const MaskSample& sample : samples) {
    for (const Path& file : sample.image_source.files()) policy.protect(file);
  }
  for (const MaskSample& sample : folder ? std::span(samples) : std::span<const MaskSample>()) {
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

std::unique_ptr<Evaluator> mask_writer(const Inference& inference, const Outputs& outputs) {
  return std::make_unique<Writer>(inference, outputs);
}

}  // namespace candor::segment
