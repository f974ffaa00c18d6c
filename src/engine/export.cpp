#include "engine/export.h"

#include <fmt/format.h>

#include "engine/export_description.h"
#include "engine/onnx_export.h"
#include "engine/tensor_file.h"
#include "formats/paths.h"

namespace candor {

void require_export_format(const Recipe& recipe, const Path& path) {
  const std::string extension = folded_extension(path);
  const std::string own = recipe.own_export_extension();
  if (!own.empty() && extension == own) return;
  if (extension == ".safetensors" || extension == ".pth" || extension == ".pt" || is_onnx(path)) return;
  throw Fault({.code = Code::Usage,
               .where = {.file = path.string()},
               .message = fmt::format("the extension of '{}' names no format that candor writes", path.string()),
               .fix = fmt::format("end it in {}{}.onnx, .pth or .safetensors", own, own.empty() ? "" : ", ")});
}

void export_weights(const Recipe& recipe, const Trained& trained, const Path& path) {
  require_export_format(recipe, path);
  if (folded_extension(path) == recipe.own_export_extension()) {
    recipe.write_own_export(trained, path);
    return;
  }
  const bool is_flat = folded_extension(path) == ".safetensors";
  nn::NamedTensors tensors = trained.weights;
  Json fields = {{"epoch", trained.epochs}};
  recipe.lay_out_export(trained.spec, tensors, fields);

  weights::WeightFile file;
  for (const auto& [name, value] : tensors)
    file.tensors.push_back(stored_form({is_flat ? name : "state_dict/" + name, value}));
  file.texts[kDescriptionKey] = export_description(recipe, trained.spec);
  for (const auto& [name, value] : fields.items()) {
    if (value.is_number() && !is_flat) {
      file.numbers[name] = value;
    } else {
      file.texts[name] = value.is_string() ? value.get<std::string>() : json_text(value);
    }
  }
  (is_flat ? weights::write_safetensors : weights::write_torch_file)(path, file);
}

}  // namespace candor
