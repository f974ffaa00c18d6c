#include "engine/export.h"

#include <fmt/format.h>

#include "engine/checkpoint.h"
#include "engine/run_folder.h"
#include "engine/tensor_file.h"
#include "formats/unicode.h"

namespace candor {
namespace {

constexpr int64_t kExportFormat = 1;
constexpr const char* kDescriptionKey = "candor";

ForeignWeights from_checkpoint(const Path& path) {
  Checkpoint checkpoint = read_checkpoint(path);
  return {.tensors = std::move(checkpoint.weights),
          .numbers = {{"epoch", checkpoint.header.position.epoch}},
          .spec = std::move(checkpoint.header.spec)};
}

}  // namespace

void require_export_format(const Recipe& recipe, const Path& path) {
  const std::string extension = folded(path.extension().string());
  const std::string own = recipe.own_export_extension();
  if (!own.empty() && extension == own) return;
  if (extension == ".safetensors" || extension == ".pth" || extension == ".pt") return;
  throw Fault({.code = Code::Usage,
               .where = {.file = path.string()},
               .message = fmt::format("the extension of '{}' names no format that candor writes", path.string()),
               .fix = fmt::format("end it in {}{}.pth or .safetensors", own, own.empty() ? "" : ", ")});
}

void export_weights(const Recipe& recipe, const Trained& trained, const Path& path) {
  require_export_format(recipe, path);
  if (folded(path.extension().string()) == recipe.own_export_extension()) {
    recipe.write_own_export(trained, path);
    return;
  }
  const bool is_flat = folded(path.extension().string()) == ".safetensors";
  nn::NamedTensors tensors = trained.weights;
  Json fields = {{"epoch", trained.epochs}};
  recipe.lay_out_export(trained.spec, tensors, fields);

  weights::WeightFile file;
  for (const auto& [name, value] : tensors)
    file.tensors.push_back(stored_form({is_flat ? name : "state_dict/" + name, value}));
  file.texts[kDescriptionKey] =
      json_text({{"format", kExportFormat}, {"recipe", recipe.name()}, {"spec", trained.spec}});
  for (const auto& [name, value] : fields.items()) {
    if (value.is_number() && !is_flat) {
      file.numbers[name] = value;
    } else {
      file.texts[name] = value.is_string() ? value.get<std::string>() : json_text(value);
    }
  }
  (is_flat ? weights::write_safetensors : weights::write_torch_file)(path, file);
}

ForeignWeights read_foreign_weights(const Config& config, std::string_view option) {
  const Path path = config.text(option);
  std::error_code ignored;
  if (std::filesystem::is_directory(path, ignored)) return from_checkpoint(RunPaths{path}.model());
  weights::WeightFile file = read_named_weights(config, option);
  if (file.texts.contains("checkpoint") && file.texts.contains("checksum")) return from_checkpoint(path);

  ForeignWeights foreign{.texts = std::move(file.texts), .numbers = std::move(file.numbers)};
  for (const weights::StoredTensor& stored : file.tensors)
    foreign.tensors.push_back({stored.name, tensor_from(stored)});
  const Json description = Json::parse(foreign.texts[kDescriptionKey], nullptr, false);
  if (description.is_object() && description.value("format", Json()).is_number_integer()) {
    require_known_format(path, description.at("format"), kExportFormat);
    foreign.spec = description.value("spec", Json());
  }
  return foreign;
}

}  // namespace candor
