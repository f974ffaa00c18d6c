// The layers of py-R-FCN's fork of Caffe. Each region (RoI) is a row of an image index and a box.
#include <ATen/ops/full.h>
#include <ATen/ops/smooth_l1_loss.h>
#include <ATen/ops/zeros.h>
#include <ATen/ops/zeros_like.h>

#include <array>

#include "ops/boxes.h"
#include "recipes/caffe/layers/loss.h"
#include "recipes/caffe/layers/registry.h"

namespace candor::caffe {
namespace {

int64_t regions_in(const LayerSpec& spec, size_t bottom) {
  spec.require_axes(bottom, 2);
  if (count_of(part_of(spec.bottoms[bottom], 1)) != 5)
    spec.refuse_shape(bottom, "and a region has five values", "give the image's index, x1, y1, x2 and y2");
  return spec.bottoms[bottom][0];
}

double read_map_scale(const LayerSpec& spec, const Fields& param) {
  if (spec.bottoms[0].size() != 4) spec.refuse_shape(0, "and regions lie on maps of four axes", "reshape it");
  const double scale = param.number("spatial_scale", 1);
  if (scale <= 0) param.refuse("spatial_scale", "spatial_scale is not positive", "make it 1 over the net's stride");
  return scale;
}

// Checks each region's image index, since the kernel would silently give zeros for one that is out of range.
Tensor checked_regions(const Pass& pass) {
  const Tensor regions = pass.in[1].detach().reshape({-1, 5});
  const Tensors images = {regions.select(1, 0)};
  labels_in({pass.context, pass.name, images, pass.blobs, pass.state, false, false, true},
            {.bottom = 0, .classes = pass.in[0].size(0)});
  return regions;
}

Layer make_psroi_pooling(const LayerSpec& spec) {
  const Fields param = spec.fields.message("psroi_pooling_param");
  const ops::RegionPooling pooling{
      .bins = param.positive("group_size"), .scale = read_map_scale(spec, param), .votes = false};
  const int64_t outputs = param.positive("output_dim");
  const Shape parts = {outputs, pooling.bins, pooling.bins};
  if (!has_at_most(parts, INT32_MAX) || spec.bottoms[0][1] != count_of(parts))
    spec.refuse_shape(0, fmt::format("and must have {} channels", shape_text(parts)),
                      "make num_output the product of output_dim and the square of group_size");
  const Shape shape = joined({regions_in(spec, 1)}, parts);
  return {{shape}, [=](const Pass& pass) {
            const Tensor by_bin = pass.in[0].unflatten(1, {outputs, -1}).transpose(1, 2).flatten(1, 2);
            return Tensors{
                ops::pool_regions(pass.site(), by_bin, checked_regions(pass), pooling).transpose(1, 2).reshape(shape)};
          }};
}

// Fast R-CNN's RoI max pooling.
Layer make_roi_pooling(const LayerSpec& spec) {
  const Fields param = spec.fields.message("roi_pooling_param");
  const std::array bins = {param.positive("pooled_h"), param.positive("pooled_w")};
  const auto scale = static_cast<float>(read_map_scale(spec, param));
  const Shape shape = {regions_in(spec, 1), spec.bottoms[0][1], bins[0], bins[1]};
  return {{shape}, [=](const Pass& pass) {
            return Tensors{ops::max_pool_regions(pass.site(), pass.in[0],
                                                 checked_regions(pass).nan_to_num().clamp(-1e6, 1e6), bins, scale)};
          }};
}

// The optional bottoms are the inside and outside weights. The OHEM variant also outputs each region's loss.
Layer make_smooth_l1_loss(const LayerSpec& spec) {
  for (size_t i = 1; i < spec.bottoms.size(); ++i) require_like_first(spec, i);
  const Shape& shape = spec.bottoms[0];
  const bool is_ohem = spec.type.ends_with("OHEM");
  const double sigma = is_ohem ? 1 : spec.fields.message("smooth_l1_loss_param").number("sigma", 1);
  if (sigma <= 0)
    spec.fields.message("smooth_l1_loss_param").refuse("sigma", "sigma is not positive", "make it 1 or more");
  const int64_t places = count_of(shape) / (shape.size() > 1 ? shape[1] : 1);
  const LossNormalizer divisor(spec.fields.message(is_ohem ? "loss_param" : ""), is_ohem ? "FULL" : "BATCH_SIZE",
                               shape[0], places);
  std::vector<Shape> tops = {{}, joined({shape[0], 1}, part_of(shape, 2))};
  tops.resize(spec.top_count);
  return {tops, [=](const Pass& pass) {
            const auto bottom = [&](size_t i) { return pass.in[i].reshape(shape); };
            Tensor differences = pass.in[0] - bottom(1);
            if (pass.in.size() > 2) differences = differences * bottom(2).detach();
            Tensor terms =
                at::smooth_l1_loss(differences, at::zeros_like(differences), at::Reduction::None, 1 / (sigma * sigma));
            if (pass.in.size() > 3) terms = terms * bottom(3).detach();
            Tensors results = {divisor.divide(terms.sum(), at::full({}, places, terms.options()))};
            if (tops.size() > 1) results.push_back(terms.detach().unsqueeze(-1).sum(1).reshape(tops[1]));
            return results;
          }};
}

// Keeps each image's regions with the highest loss (OHEM). The bottoms are regions, losses, labels and box weights.
Layer make_box_annotator_ohem(const LayerSpec& spec) {
  const Fields param = spec.fields.message("box_annotator_ohem_param");
  const int64_t regions = regions_in(spec, 0);
  for (const size_t i : {1, 2}) {
    if (count_of(spec.bottoms[i]) != regions)
      spec.refuse_shape(i, "and " + spec.describe(0), "give one value for each region");
  }
  spec.require_shape(3, joined({regions}, part_of(spec.bottoms[3], 1)), spec.describe(0));
  return {{spec.bottoms[2], spec.bottoms[3]},
          [most = param.positive("roi_per_img"), ignored = param.integer("ignore_label", -1)](const Pass& pass) {
            const Tensor images = pass.in[0].flatten(1).select(1, 0);
            const Tensor ranks = pass.in[1].flatten().argsort(/*stable=*/true, 0, /*descending=*/true).argsort();
            const Tensor is_easy =
                images.eq(images.unsqueeze(1)).logical_and(ranks.lt(ranks.unsqueeze(1))).sum(1).ge(most);
            const auto without_easy = [&](const Tensor& values, int64_t filling) {
              return values.detach().movedim(0, -1).masked_fill(is_easy, filling).movedim(-1, 0);
            };
            return Tensors{without_easy(pass.in[2], ignored), without_easy(pass.in[3], 0)};
          }};
}

}  // namespace

std::vector<LayerType> region_layers() {
  return {
      {"BoxAnnotatorOHEM", make_box_annotator_ohem, {4, 4}, {2, 2}},
      {"PSROIPooling", make_psroi_pooling, {2, 2}},
      {"ROIPooling", make_roi_pooling, {2, 2}},
      {"SmoothL1Loss", make_smooth_l1_loss, {2, 4}, {}, kLoss},
      {"SmoothL1LossOHEM", make_smooth_l1_loss, {2, 3}, {1, 2}, kLoss},
      {"SoftmaxWithLossOHEM", make_softmax_loss, {2, 2}, {1, 3}, kLoss},
  };
}

}  // namespace candor::caffe
