#include "ops/boxes.h"

#include <ATen/Parallel.h>
#include <ATen/TensorOperators.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/full.h>
#include <ATen/ops/tensor.h>
#include <gtest/gtest.h>
#include <hwy/highway.h>

#include "ops/boxes/passes.h"
#include "ops/boxes/reference.h"
#include "ops/random.h"
#include "support/verdicts.h"

namespace candor::ops::boxes {
namespace {

// CUDA's kernels, with their threads taken one after another.
const Passes kThreadByThread = {
    .pool =
        [](void*, const PoolingShape& shape, const float* maps, const Region* regions, float* pooled) {
          for (int64_t i = 0; i < pooled_count(shape); ++i) pooled[i] = pooled_at(i, maps, regions, shape);
        },
    .spread =
        [](void*, const PoolingShape& shape, const float* gradient, const Region* regions, float* to_maps) {
          for (int64_t i = 0; i < plane_count(shape); ++i) spread_over_plane(i, gradient, regions, shape, to_maps);
        },
    .suppress =
        [](void*, const Box* boxes, int count, float threshold, int most, float* alive) {
          constexpr int kThreads = 7;
          for (int i = 0; i < count; ++i) alive[i] = is_sound(boxes[i]) ? 1 : 0;
          for (int next = 0; next < count; ++next) {
            if (alive[next] != 0 && most-- <= 0) alive[next] = 0;
            for (int thread = 0; alive[next] != 0 && thread < kThreads; ++thread)
              suppress_overlapping(next, thread, kThreads, boxes, count, threshold, alive);
          }
        },
    .overlap =
        [](void*, const Box* a, int a_count, const Box* b, int b_count, float* overlaps) {
          for (int i = 0; i < a_count * b_count; ++i) overlaps[i] = iou_of(a[i / b_count], b[i % b_count]);
        }};

template <class Work>
void with_all_passes(const Work& work) {
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    SCOPED_TRACE(hwy::TargetName(target));
    hwy::SetSupportedTargetsForTest(target);
    work(vector_passes());
  }
  hwy::SetSupportedTargetsForTest(0);
  SCOPED_TRACE("CUDA's arithmetic");
  work(kThreadByThread);
}

// In half pixels, for ties. Some are of one pixel, inverted, far outside, repeated or not finite.
Tensor awkward_boxes(int64_t count, int64_t side, Rng& rng) {
  std::vector<float> values;
  const auto place = [&](int64_t range) { return static_cast<float>(rng.below(2 * range)) / 2; };
  for (int64_t i = 0; i < count; ++i) {
    const float x = place(side) - 3;
    const float y = place(side) - 3;
    std::array box = {x, y, x + place(side), y + place(side)};
    const int64_t kind = rng.below(14);
    if (kind == 0) box = {x, y, x, y};
    if (kind == 1) box = {box[2], box[3], x, y};
    if (kind == 2) box = {x + 900, y - 900, box[2] + 900, box[3] - 900};
    if (kind == 3 && i > 0) std::copy_n(values.end() - 4, 4, box.begin());
    if (kind == 4) box.at(rng.below(4)) = rng.coin() ? NAN : -INFINITY;
    values.insert(values.end(), box.begin(), box.end());
  }
  return at::tensor(values, at::kFloat).view({count, 4});
}

Tensor unwritten(at::IntArrayRef shape) { return channels_last(at::full(shape, NAN, at::kFloat)); }

template <class Row>
const Row* as(const Tensor& tensor) {
  return static_cast<const Row*>(tensor.const_data_ptr());
}

TEST(RegionPooling, BothPassesMatchTheReference) {
  Rng rng(1);
  for (int round = 0; round < 40; ++round) {
    const auto up_to = [&](int most) { return 1 + static_cast<int>(rng.below(most)); };
    const PoolingShape shape{
        up_to(3),  up_to(7), up_to(7), up_to(4), up_to(35), round % 8 == 0 ? 0 : up_to(40), rng.coin() ? 1.0 / 16 : 0.5,
        rng.coin()};
    const Tensor maps =
        random_normal({shape.images, shape.bins * shape.bins * shape.depth, shape.height, shape.width}, 1, rng.fork(1));
    const Tensor images = random_uniform({shape.regions, 1}, -0.2, shape.images + 0.2, rng.fork(2)).floor();
    const Tensor regions = at::cat({images, awkward_boxes(shape.regions, std::llround(7 / shape.scale), rng)}, 1);
    const Tensor exact = maps.to(at::kDouble).requires_grad_();
    const Tensor expected = reference_pooling(exact, regions, {shape.bins, shape.scale, shape.votes});
    const Tensor gradient = random_normal(expected.sizes().vec(), 1, rng.fork(3));
    expected.backward(gradient.to(at::kDouble));
    with_all_passes([&](const Passes& passes) {
      const Tensor pooled = unwritten(expected.sizes());
      const Tensor to_maps = unwritten(maps.sizes());
      passes.pool(nullptr, shape, as<float>(maps), as<Region>(regions), pooled.data_ptr<float>());
      passes.spread(nullptr, shape, as<float>(gradient), as<Region>(regions), to_maps.data_ptr<float>());
      EXPECT_TRUE(pooled.to(at::kDouble).allclose(expected, 1e-5, 1e-5)) << round;
      EXPECT_TRUE(to_maps.to(at::kDouble).allclose(exact.grad(), 1e-5, 1e-5)) << round;
    });
  }
}

TEST(RegionPooling, HasTheGradientOfFiniteDifferences) {
  TestKernels verified;
  Rng rng(2);
  const Tensor regions = at::cat({at::full({9, 1}, 0, at::kFloat), awkward_boxes(9, 8, rng)}, 1);
  for (const bool votes : {true, false}) {
    const auto pool = [&](const Tensor& maps) {
      return pool_regions({verified.kernels, ""}, maps, regions, {2, 0.5, votes});
    };
    const Tensor maps = random_normal({1, 8, 4, 5}, 1, rng).requires_grad_();
    const Tensor weights = random_normal(pool(maps).sizes().vec(), 1, rng.fork(1));
    pool(maps).backward(weights);
    EXPECT_GT(maps.grad().abs().sum().item<double>(), 1);
    for (int64_t i = 0; i < maps.numel(); ++i) {
      const auto loss = [&](float shift) {
        const Tensor moved = maps.detach().clone();
        moved.data_ptr<float>()[i] += shift;
        return (pool(moved) * weights).sum().item<float>();
      };
      EXPECT_NEAR(loss(0.5) - loss(-0.5), as<float>(maps.grad())[i], 1e-5) << i;
    }
  }
  EXPECT_TRUE(verified.findings.all().empty());
}

TEST(RegionPooling, GivesTheSameBitsOnAnyNumberOfThreads) {
  Rng rng(3);
  const PoolingShape shape{1, 20, 20, 7, 9, 200, 1.0 / 16, true};
  const Tensor maps = random_normal({1, 441, 20, 20}, 1, rng);
  const Tensor regions = at::cat({at::full({200, 1}, 0, at::kFloat), awkward_boxes(200, 320, rng)}, 1);
  const int usual = at::get_num_threads();
  Tensors results;
  for (const int threads : {1, 3}) {
    at::set_num_threads(threads);
    const Tensor pooled = unwritten({200, 9});
    results.push_back(unwritten(maps.sizes()));
    vector_passes().pool(nullptr, shape, as<float>(maps), as<Region>(regions), pooled.data_ptr<float>());
    vector_passes().spread(nullptr, shape, as<float>(pooled), as<Region>(regions), results.back().data_ptr<float>());
  }
  at::set_num_threads(usual);
  EXPECT_TRUE(results[0].equal(results[1]));
}

TEST(Suppression, AndOverlapsMatchTheReference) {
  Rng rng(4);
  for (const int count : {0, 1, 2, 15, 16, 17, 100, 513, 1100}) {
    const Tensor all = awkward_boxes(count, count > 100 ? 60 : 10, rng);
    const Tensor few = awkward_boxes(count % 7, 10, rng);
    const Tensor overlaps = reference_iou(few.to(at::kDouble), all.to(at::kDouble));
    for (const auto& [threshold, most] : {std::pair(0.5F, count), {0.25F, count / 9}, {0.0F, count}}) {
      const Tensor expected = reference_nms(all, threshold, most);
      with_all_passes([&](const Passes& passes) {
        const Tensor alive = unwritten({count});
        const Tensor table = unwritten(overlaps.sizes());
        passes.suppress(nullptr, as<Box>(all), count, threshold, most, alive.data_ptr<float>());
        passes.overlap(nullptr, as<Box>(few), count % 7, as<Box>(all), count, table.data_ptr<float>());
        EXPECT_TRUE(alive.equal(expected)) << count << " boxes at " << threshold;
        EXPECT_TRUE(table.to(at::kDouble).allclose(overlaps, 1e-6, 0)) << count;
      });
    }
  }
}

TEST(Suppression, SparesAnOverlapThatEqualsTheThreshold) {
  TestKernels verified;
  const Tensor halves = at::tensor(std::vector<float>{0, 0, 9, 9, 0, 0, 9, 4}, at::kFloat).view({2, 4});
  EXPECT_EQ(nms({verified.kernels, ""}, halves, 0.5, 2).sum().item<float>(), 2);
  EXPECT_EQ(nms({verified.kernels, ""}, halves, 0.499, 2).sum().item<float>(), 1);
}

}  // namespace
}  // namespace candor::ops::boxes
