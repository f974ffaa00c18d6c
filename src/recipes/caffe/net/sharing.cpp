#include "recipes/caffe/net/net.h"

namespace candor::caffe {
namespace {

// If only one of the layers that share a parameter sets lr_mult or decay_mult, its value applies to all.
void merge_multipliers(const Fields& param, nn::Multipliers& multipliers, bool is_shared) {
  for (const auto& [name, value] : {std::pair("lr_mult", &multipliers.rate), {"decay_mult", &multipliers.decay}}) {
    const double own = param.number(name, *value);
    if (is_shared && *value != 1 && own != *value)
      param.refuse(name, fmt::format("{} is {}, and {} where the blob is first used", name, own, *value),
                   "make them equal");
    *value = own;
  }
}

}  // namespace

void bind_parameters(Node& node, std::map<std::string, std::string>& shared, ParameterTable& table) {
  const Fields fields(*node.text);
  const std::vector<BlobSpec>& blobs = node.layer->blobs;
  for (const BlobSpec& blob : blobs) {
    if (!has_at_most(blob.shape, INT32_MAX) || count_of(blob.shape) == 0)
      fields.refuse("name", fmt::format("its {} would be {}", blob.role, shape_text(blob.shape)),
                    "give it from 1 to 2^31 values");
  }
  const auto earlier = table.by_layer.find(node.key);
  const bool is_known = earlier != table.by_layer.end();
  if (is_known && earlier->second.size() != blobs.size())
    fields.refuse("name",
                  fmt::format("{} has {} here, and {} in the other net", node.name, counted(std::ssize(blobs), "blob"),
                              earlier->second.size()),
                  "make the two layers alike");

  std::vector<Fields> params = blobs.empty() ? std::vector<Fields>() : fields.messages("param");
  params.resize(blobs.size(), fields.message(""));
  for (size_t i = 0; i < blobs.size(); ++i) {
    const std::string share = params[i].text("name");
    const bool is_shared = !share.empty() && shared.contains(share);
    const std::string name = is_known    ? earlier->second[i]
                             : is_shared ? shared.at(share)
                                         : node.key + "." + blobs[i].role;
    if (!is_known && !is_shared)
      table.all.push_back({name, blobs[i], {}, node.name, fields.origin("name"), !table.has_first_net});
    NetParameter& owner = *std::ranges::find(table.all, name, &NetParameter::name);
    const bool may_reshape = params[i].text("share_mode") == "PERMISSIVE";
    if (may_reshape ? count_of(blobs[i].shape) != count_of(owner.blob.shape) : blobs[i].shape != owner.blob.shape) {
      throw Fault({.code = Code::ShapeMismatch,
                   .where = fields.origin("name"),
                   .message = fmt::format("the {} of {} would be {} here, but is shared with one of {}", blobs[i].role,
                                          node.name, shape_text(blobs[i].shape), shape_text(owner.blob.shape)),
                   .fix = is_known ? "give the samples of both nets one size"
                                   : "give both layers the same sizes, or other param names",
                   .related = {{owner.origin, "has it first"}}});
    }
    nn::Multipliers unused;
    merge_multipliers(params[i], is_known ? unused : owner.multipliers, is_shared && !is_known);
    if (!share.empty()) shared.try_emplace(share, name);
    node.parameters.push_back(name);
  }
  if (!blobs.empty()) table.by_layer[node.key] = node.parameters;
}

}  // namespace candor::caffe
