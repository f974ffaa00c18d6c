#include "recipes/caffe/onnx/translation.h"

#include "engine/tensor_file.h"

namespace candor::caffe {

onnx::Value Translation::blob(size_t index, int64_t more_axes) const {
  const Shape shape = joined(layer.blobs[index].shape, Shape(more_axes, 1));
  return graph.weight(stored_form({blobs[index].name, blobs[index].value.reshape(shape)}));
}

void Translation::refuse(std::string cause, std::string fix) const {
  Origin where = spec.fields.origin("type");
  where.layer = spec.fields.text("name");
  throw Fault({.code = Code::ExportUnsupported,
               .where = where,
               .message = fmt::format("the {} layer '{}' has no form in ONNX", spec.type, where.layer),
               .cause = std::move(cause),
               .fix = std::move(fix)});
}

onnx::Values translate_layer(const Translation& translation) {
  for (const auto family : {element_translators(), movement_translators(), product_translators(),
                            statistic_translators(), window_translators()}) {
    const auto found = std::ranges::find(family, translation.spec.type, &Translator::type);
    if (found != family.end()) return found->translate(translation);
  }
  translation.refuse("it serves training and testing, and compares with answers",
                     "name blobs that do not depend on it, with --blobs");
}

}  // namespace candor::caffe
