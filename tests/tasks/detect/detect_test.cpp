#include <ATen/ops/arange.h>
#include <ATen/ops/full.h>
#include <ATen/ops/tensor.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tasks/detect/average_precision.h"
#include "tasks/detect/rfcn/anchors.h"
#include "tasks/detect/rfcn/regions.h"

namespace candor::detect::rfcn {
namespace {

using testing::ElementsAre;
using Kind = Object::Kind;

std::array<double, 4> corners(const Box& box) { return {box.x1, box.y1, box.x2, box.y2}; }
// Squares of ten pixels that do not meet.
Box square(int index) { return {20.0 * index, 0, (20.0 * index) + 9, 9}; }

// `found` are indices of squares, the best first.
AveragePrecision average_of(const std::vector<Object>& objects, const std::vector<int>& found) {
  std::vector<ScoredBox> boxes;
  boxes.reserve(found.size());
  for (const int index : found) boxes.push_back({square(index), 1 / static_cast<float>(boxes.size() + 1)});
  PrecisionCurve curve;
  curve.add_image(objects, boxes, 0);
  return curve.average().value();
}

std::vector<Object> squares(int count) {
  std::vector<Object> objects(count);
  for (int i = 0; i < count; ++i) objects[i].box = square(i);
  return objects;
}

TEST(VocPrecision, OfTrueFalseRepeatedTrueTrue) {
  // The precisions at the true ones are 1, 2/4 and 3/5, and the last lifts the second. One of four is never found.
  const AveragePrecision result = average_of(squares(4), {0, 9, 0, 1, 2});
  EXPECT_DOUBLE_EQ(result.area, (1 + 0.6 + 0.6) / 4);
  EXPECT_DOUBLE_EQ(result.voc07, ((3 * 1) + (5 * 0.6)) / 11);
}

TEST(VocPrecision, ADifficultObjectCountsNeitherWay) {
  std::vector<Object> objects = squares(3);
  objects[1].kind = objects[2].kind = Kind::Difficult;
  EXPECT_DOUBLE_EQ(average_of(objects, {1, 1, 0}).area, 1);
  EXPECT_DOUBLE_EQ(average_of(objects, {1, 9, 0}).area, 0.5);
}

TEST(VocPrecision, ARecallOfExactlyThreeTenthsReachesItsPoint) {
  EXPECT_DOUBLE_EQ(average_of(squares(10), {0, 1, 2}).voc07, 4.0 / 11);
  EXPECT_DOUBLE_EQ(average_of(squares(10), {0, 1, 2, 3, 4, 5, 6}).voc07, 8.0 / 11);
  EXPECT_DOUBLE_EQ(average_of(squares(10), {}).voc07, 0);
}

TEST(VocPrecision, NeedsMoreThanHalfWhereCocoNeedsHalf) {
  const AveragePrecision result = average_of({{.box = {0, 0, 9, 19}}}, {0});
  EXPECT_EQ(result.area, 0);
  EXPECT_EQ(result.coco_50, 1);
}

TEST(VocPrecision, TheNearestObjectDecidesEvenIfItIsTaken) {
  const AveragePrecision result = average_of({{.box = square(0)}, {.box = {0, 0, 9, 11}}}, {0, 0});
  EXPECT_DOUBLE_EQ(result.area, 0.5);
  EXPECT_EQ(result.coco_50, 1);
}

TEST(VocPrecision, AClassWithNoObjectsHasNone) {
  PrecisionCurve curve;
  curve.add_image({}, std::array{ScoredBox{square(0), 1}}, 0);
  EXPECT_FALSE(curve.average());
}

TEST(Anchors, AreThoseOfThePublishedNets) {
  const std::vector<Box> anchors = anchors_of({});
  ASSERT_EQ(anchors.size(), 9);
  EXPECT_THAT(corners(anchors[0]), ElementsAre(-84, -40, 99, 55));
  EXPECT_THAT(corners(anchors[3]), ElementsAre(-56, -56, 71, 71));
  EXPECT_THAT(corners(anchors[8]), ElementsAre(-168, -344, 183, 359));
}

TEST(Anchors, TheBestOverlapIsThatOfAFullSearch) {
  const std::vector<Box> anchors = anchors_of({.anchor_scales = {1.3, 4}});
  Rng rng(1);
  for (int round = 0; round < 200; ++round) {
    const Box box{rng.uniform(0, 60), rng.uniform(0, 40), rng.uniform(60, 119), rng.uniform(40, 79)};
    double best = 0;
    for (int cell = 0; cell < 100; ++cell) {
      for (const Box& first : anchors) {
        const Box anchor = anchor_at(first, cell / 10, cell % 10);
        if (corners(anchor.clipped(120, 80)) == corners(anchor)) best = std::max(best, iou(anchor, box));
      }
    }
    EXPECT_NEAR(best_anchor_overlap(box, anchors, {120, 80}), best, 1e-12);
  }
}

TEST(Anchors, AnObjectThatMeetsNoneMakesNonePositive) {
  const auto targets = sample_anchors(std::array{Object{.box = {0, 0, 3, 3}}}, {800, 600}, {}, Rng(1));
  EXPECT_EQ(targets.size(), 256);
  EXPECT_EQ(std::ranges::count_if(targets, &AnchorTarget::is_object), 0);
  EXPECT_TRUE(sample_anchors(std::array{Object{.box = {0, 0, 30, 30}}}, {1000, 40}, {}, Rng(1)).empty());
}

TEST(Anchors, ACrowdIsNoBackground) {
  const Object crowd{.box = {0, 0, 799, 599}, .kind = Kind::Crowd};
  EXPECT_TRUE(sample_anchors(std::array{crowd}, {800, 600}, {}, Rng(1)).empty());
}

TEST(BoxCoder, AHugeDeltaGivesAFiniteBox) {
  EXPECT_TRUE(std::isfinite(BoxCoder().decode(square(0), std::array{0.0F, 0.0F, 1e30F, 1e30F}.data()).area()));
}

// Of one image with two squares and room for a third, and at most one object.
RegionTargets targets_beside(std::optional<Kind> kind, Box box = square(0)) {
  const Tensor objects = at::full({1, 1, 6}, NAN, at::kFloat);
  if (kind) objects.copy_(at::tensor({box.x1, box.y1, box.x2, box.y2, 7.0, static_cast<double>(*kind)}, at::kDouble));
  const Tensor overlaps = at::tensor({kind ? iou(square(0), box) : 0, 0.0, 0.0}, at::kFloat).view({1, 3, 1});
  return match_regions(padded_boxes(std::array{square(0), square(1)}, 3).unsqueeze(0), objects, overlaps, {});
}

std::vector<int64_t> places_of(const Tensor& marks) {
  const Tensor places = marks.flatten().nonzero();
  return {places.const_data_ptr<int64_t>(), places.const_data_ptr<int64_t>() + places.numel()};
}

TEST(Regions, OfAnImageWithNoObjectsAreBackground) {
  EXPECT_THAT(places_of(targets_beside({}).is_background), ElementsAre(0, 1));
  EXPECT_THAT(places_of(targets_beside({}).is_foreground), ElementsAre());
}

TEST(Regions, OnADifficultObjectOrInACrowdAreNeither) {
  for (const RegionTargets& targets : {targets_beside(Kind::Difficult), targets_beside(Kind::Crowd, {0, 0, 15, 99})}) {
    EXPECT_THAT(places_of(targets.is_background), ElementsAre(1));
    EXPECT_THAT(places_of(targets.is_foreground), ElementsAre());
  }
}

TEST(Regions, OnAnObjectGetItsLabelAndItsDeltas) {
  const Box box{1, 0, 11, 8};
  const RegionTargets targets = targets_beside(Kind::Plain, box);
  EXPECT_THAT(places_of(targets.labels.eq(7)), ElementsAre(0));
  EXPECT_TRUE(
      targets.deltas[0][0].allclose(at::tensor(Spec().head_coder.encode(square(0), box), at::kFloat), 1e-6, 1e-6));
}

TEST(Regions, AreSampledToTheQuotaOrByTheirLoss) {
  const Tensor numbers = at::arange(300, at::kFloat).unsqueeze(0);
  const RegionTargets targets{.is_foreground = numbers.lt(100), .is_background = numbers.ge(100)};
  const std::vector<int64_t> sampled = places_of(counted_regions(targets, numbers.sin(), {}));
  EXPECT_EQ(sampled.size(), 128);
  EXPECT_EQ(std::ranges::count_if(sampled, [](int64_t i) { return i < 100; }), 32);
  EXPECT_EQ(std::ranges::max(places_of(counted_regions(targets, numbers.neg(), {.ohem = true}))), 127);
}

}  // namespace
}  // namespace candor::detect::rfcn
