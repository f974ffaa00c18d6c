#include "recipes/caffe/onnx/translation.h"

#include "engine/pretrained/tensor_file.h"

namespace candor::caffe {

onnx::Value Translation::blob(size_t index, int64_t more_axes) const {
  const Shape shape = joined(layer.blobs[index].shape, Shape(more_axes, 1));
  return graph.weight(stored_form({blobs[index].name, blobs[index].value.reshape(shape)}));
}

void Translation::refuse(std::string cause, std::string fix) const {
  const Origin where = in_layer(spec.fields.origin("type"), spec.fields.text("name"));
  throw Fault({.code = Code::ExportUnsupported,
               .where = where,
               .message = fmt::format("the {} layer '{}' has no form in ONNX", spec.type, where.layer),
               .cause = std::move(cause),
               .fix = std::move(fix)});
}

onnx::Values translate_layer(const Translation& translation) {
  static const std::vector<Translators> families = {element_translators(), movement_translators(),
                                                    product_translators(), statistic_translators(),
                                                    window_translators()};
  for (const Translators& family : families) {
    if (const auto found = family.find(translation.spec.type); found != family.end()) return found->second(translation);
  }
  translation.refuse("it serves training and testing, and compares with answers",
                     "name blobs that do not depend on it, with --blobs");
}

}  // namespace candor::caffe
