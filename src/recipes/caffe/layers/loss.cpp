#include "recipes/caffe/layers/loss.h"

#include <ATen/ops/arange.h>
#include <ATen/ops/binary_cross_entropy_with_logits.h>
#include <ATen/ops/ones.h>
#include <ATen/ops/where.h>

#include "engine/pretrained/tensor_file.h"
#include "ops/pixelwise.h"
#include "ops/rows.h"
#include "recipes/caffe/layers/registry.h"

namespace candor::caffe {
namespace {

constexpr double kLeastProbability = 1e-20;  // Caffe's floor before a logarithm

// Views the scores as [outer, classes, inner, 1], with one label for each outer and inner position.
struct Classification {
  Classification(const LayerSpec& spec, int64_t axis, std::optional<int64_t> ignored)
      : scores{count_of(part_of(spec.bottoms[0], 0, axis)), spec.bottoms[0][axis],
               count_of(part_of(spec.bottoms[0], axis + 1)), 1},
        target{.classes = scores[1], .ignored = ignored} {
    if (count_of(spec.bottoms[1]) == labels()) return;
    const bool is_one_hot = count_of(spec.bottoms[1]) == count_of(spec.bottoms[0]);
    spec.refuse_shape(
        1, fmt::format("and {}, which needs {}", spec.describe(0), counted(labels(), "label")),
        is_one_hot ? "store each class's number, not a one-hot vector" : "give one label for each place of the scores");
  }

  [[nodiscard]] int64_t labels() const { return scores[0] * scores[2]; }
  [[nodiscard]] Tensor scores_in(const Pass& pass) const { return pass.in[0].reshape(scores); }
  [[nodiscard]] Tensor labels_of(const Pass& pass) const {
    return labels_in(pass, target).reshape({scores[0], 1, scores[2], 1});
  }
  [[nodiscard]] Tensor marks(const Tensor& labels) const {
    return at::arange(scores[1], labels.options()).view({-1, 1, 1}).eq(labels);
  }

  Shape scores;
  Target target;
};

double samples_in(const LayerSpec& spec) { return static_cast<double>(std::max<int64_t>(spec.bottoms[0][0], 1)); }

// Makes a layer whose only top is its loss.
Layer scalar_loss(const Target& target, std::function<Tensor(const Pass&)> loss) {
  return {.tops = {{}},
          .forward = [loss = std::move(loss)](const Pass& pass) { return Tensors{loss(pass)}; },
          .target = target};
}

Layer make_infogain_loss(const LayerSpec& spec) {
  const Fields param = spec.fields.message("infogain_loss_param");
  const Fields loss = spec.fields.message("loss_param");
  const Classification task(spec, spec.axis(param, "axis", 1), loss.integer("ignore_label"));
  const int64_t classes = task.target.classes;
  const std::vector<double> stored = spec.bottoms.size() > 2 ? std::vector<double>() : param.numbers("matrix");
  const int64_t given = spec.bottoms.size() > 2 ? count_of(spec.bottoms[2]) : std::ssize(stored);
  if (given != classes * classes)
    param.refuse("source", fmt::format("the infogain matrix has {}, and {}", counted(given, "value"), spec.describe(0)),
                 fmt::format("give one of {0}x{0}, as source or as a third bottom", classes));
  std::vector<Shape> tops = {{}, spec.bottoms[0]};
  tops.resize(spec.top_count);
  return {.tops = tops,
          .forward =
              [=, divisor = LossNormalizer(loss, "VALID", task.scores[0], task.labels())](const Pass& pass) {
                const Tensor matrix = stored.empty()
                                          ? pass.in[2].detach()
                                          : tensor_from(Array{{given}, {stored.begin(), stored.end()}})
                                                .to(at::TensorOptions(pass.context.device), /*non_blocking=*/true);
                const Tensor labels = task.labels_of(pass).flatten();
                const Tensor logs = task.scores_in(pass).log_softmax(1);
                const Tensor gains =
                    ops::rows_at(matrix.reshape({classes, classes}), labels.clamp_min(0)) * labels.ge(0).unsqueeze(1);
                Tensors results = {
                    divisor.divide(-(gains * logs.movedim(1, -1).reshape({-1, classes})).sum(), labels.ge(0))};
                if (tops.size() > 1) results.push_back(logs.detach().exp().reshape(tops[1]));
                return results;
              },
          .target = task.target};
}

// For losses that flatten each sample into one row of scores.
Classification by_rows(const LayerSpec& spec) {
  spec.require_axes(0, 1);
  LayerSpec flat = spec;
  flat.bottoms[0] = {spec.bottoms[0][0], count_of(part_of(spec.bottoms[0], 1))};
  return {flat, 1, std::nullopt};
}

Layer make_multinomial_loss(const LayerSpec& spec) {
  const Classification task = by_rows(spec);
  return scalar_loss(task.target, [=, samples = samples_in(spec)](const Pass& pass) {
    const Tensor chances = task.scores_in(pass).gather(1, task.labels_of(pass));
    // As in Caffe, the gradient still flows where the probability is clamped.
    return (chances + (chances.clamp_min(kLeastProbability) - chances).detach()).log().sum() / -samples;
  });
}

Layer make_hinge_loss(const LayerSpec& spec) {
  const Classification task = by_rows(spec);
  const bool squares = spec.fields.message("hinge_loss_param").text("norm") == "L2";
  return scalar_loss(task.target, [=, samples = samples_in(spec)](const Pass& pass) {
    const Tensor scores = task.scores_in(pass);
    const Tensor margins = (1 + at::where(task.marks(task.labels_of(pass)), -scores, scores)).relu();
    return (squares ? margins.square() : margins).sum() / samples;
  });
}

Layer make_accuracy(const LayerSpec& spec) {
  const Fields param = spec.fields.message("accuracy_param");
  Classification task(spec, spec.axis(param, "axis", 1), param.integer("ignore_label"));
  const int64_t best = task.target.best_guesses = param.positive("top_k", 1);
  if (best > task.target.classes)
    param.refuse("top_k", fmt::format("top_k is {}, and {}", best, spec.describe(0)), "lower it");
  task.target.score = Target::Score::Accuracy;
  std::vector<Shape> tops = {{}, {task.target.classes}};
  tops.resize(spec.top_count);
  return {.tops = tops,
          .forward =
              [=](const Pass& pass) {
                const Tensor scores = task.scores_in(pass).detach();
                const Tensor labels = task.labels_of(pass);
                // A tie counts against the label, and so does a NaN.
                const Tensor rivals = scores.lt(scores.gather(1, labels.clamp_min(0))).logical_not().sum(1, true) - 1;
                const Tensor is_right = rivals.lt(best).logical_and(labels.ge(0));
                Tensors results = {is_right.sum() / labels.ge(0).sum().clamp_min(1)};
                if (tops.size() == 1) return results;
                const Tensor marks = task.marks(labels);
                results.push_back(marks.logical_and(is_right).sum({0, 2, 3}) / marks.sum({0, 2, 3}).clamp_min(1));
                return results;
              },
          .target = task.target};
}

Layer make_euclidean_loss(const LayerSpec& spec) {
  require_like_first(spec, 1);
  const Target values{.kind = Target::Kind::Values, .score = Target::Score::SquaredError};
  return scalar_loss(values, [samples = samples_in(spec)](const Pass& pass) {
    return (pass.in[0] - pass.in[1].reshape_as(pass.in[0])).square().sum() / (2 * samples);
  });
}

Layer make_sigmoid_loss(const LayerSpec& spec) {
  require_like_first(spec, 1);
  const Fields param = spec.fields.message("loss_param");
  const std::optional<int64_t> ignored = param.integer("ignore_label");
  const LossNormalizer divisor(param, "BATCH_SIZE", spec.bottoms[0][0], count_of(spec.bottoms[0]));
  return scalar_loss({.kind = Target::Kind::Probabilities, .ignored = ignored}, [=](const Pass& pass) {
    const Tensor targets = pass.in[1].detach().reshape_as(pass.in[0]);
    const Tensor counts = ignored ? targets.trunc().ne(*ignored) : targets.eq(targets);
    const Tensor terms = at::binary_cross_entropy_with_logits(pass.in[0], targets, {}, {}, at::Reduction::None);
    return divisor.divide((terms * counts).sum(), counts);
  });
}

Layer make_contrastive_loss(const LayerSpec& spec) {
  require_like_first(spec, 1);
  if (count_of(spec.bottoms[2]) != spec.bottoms[0][0])
    spec.refuse_shape(2, "and must have one value for each pair",
                      "give 1 for pairs that are alike, and 0 for the others");
  const Fields param = spec.fields.message("contrastive_loss_param");
  const Target likeness{.bottom = 2, .classes = 2};
  const double margin = param.number("margin", 1);
  const bool is_legacy = param.is_on("legacy_version");
  return scalar_loss(likeness, [=, samples = samples_in(spec)](const Pass& pass) {
    const Tensor squared = (pass.in[0] - pass.in[1].reshape_as(pass.in[0])).square().unsqueeze(-1).flatten(1).sum(1);
    Tensor apart = (margin - squared).relu();
    if (!is_legacy) {
      const Tensor distance = squared.detach().sqrt();
      const Tensor lack = (margin - distance).relu();
      // This reproduces Caffe's gradient, which stays finite at a distance of 0.
      apart = lack.square() - (lack / (distance + 1e-4) * (squared - squared.detach()));
    }
    return at::where(labels_in(pass, likeness).flatten().ne(0), squared, apart).sum() / (2 * samples);
  });
}

}  // namespace

LossNormalizer::LossNormalizer(const Fields& loss_param, std::string_view usual, int64_t samples, int64_t terms) {
  std::string mode = loss_param.text("normalization", usual);
  if (!loss_param.has("normalization") && loss_param.has("normalize"))
    mode = loss_param.is_on("normalize") ? "VALID" : "BATCH_SIZE";
  if (mode == "PRE_FIXED") fixed_ = loss_param.number("pre_fixed_normalizer", 1);
  if (mode == "FULL" || mode == "BATCH_SIZE" || mode == "NONE")
    fixed_ = static_cast<double>(mode == "FULL" ? terms : mode == "NONE" ? 1 : samples);
  gives_a_mean_ = !fixed_ || (*fixed_ == static_cast<double>(terms) && !loss_param.has("ignore_label"));
}

Tensor LossNormalizer::divide(const Tensor& sum, const Tensor& counts) const {
  return fixed_ ? sum / std::max(*fixed_, 1.0) : sum / counts.sum().clamp_min(1);
}

void require_like_first(const LayerSpec& spec, size_t bottom) {
  spec.require_axes(0, 1);
  spec.require_axes(bottom, 1);
  Shape first = part_of(spec.bottoms[0], 1);
  Shape other = part_of(spec.bottoms[bottom], 1);
  if (spec.bottoms[0][0] != spec.bottoms[bottom][0] || count_of(first) != count_of(other)) {
    spec.refuse_shape(bottom, fmt::format("and {}", spec.describe(0)),
                      "make them agree: pad the convolutions, or cut the target to the output's size");
  }
  std::erase(first, 1);
  std::erase(other, 1);
  if (first == other || first.size() < 2 || other.size() < 2) return;
  spec.findings.add({.code = Code::ShapeMismatch,
                     .where = spec.bottom_names[bottom].origin,
                     .message = fmt::format("{}, and {}: as many values, but not in the same places",
                                            spec.describe(bottom), spec.describe(0)),
                     .fix = "put the target's axes in the output's order; if this is meant, add a Reshape",
                     .severity = Severity::Warning});
}

Layer make_softmax_loss(const LayerSpec& spec) {
  const Fields loss = spec.fields.message("loss_param");
  Classification task(spec, spec.axis(spec.fields.message("softmax_param"), "axis", 1), loss.integer("ignore_label"));
  const LossNormalizer divisor(loss, "VALID", task.scores[0], task.labels());
  if (divisor.gives_a_mean()) task.target.score = Target::Score::CrossEntropy;
  std::vector<Shape> tops = {{}, spec.bottoms[0], spec.bottoms[1]};
  tops.resize(spec.top_count);
  return {.tops = tops,
          .forward =
              [=](const Pass& pass) {
                const Tensor scores = task.scores_in(pass);
                const Tensor labels = task.labels_of(pass).squeeze(1);
                const Tensor terms = ops::pixel_cross_entropy(pass.site(), scores, labels,
                                                              at::ones({task.target.classes}, scores.options()));
                Tensors results = {divisor.divide(terms.sum(), labels.ge(0))};
                if (tops.size() > 1)
                  results.push_back(ops::pixel_softmax(pass.site(), scores.detach()).reshape(tops[1]));
                if (tops.size() > 2) results.push_back(terms.detach().reshape(tops[2]));
                return results;
              },
          .target = task.target};
}

std::vector<LayerType> loss_layers() {
  return {
      {"Accuracy", make_accuracy, {2, 2}, {1, 2}},
      {"ContrastiveLoss", make_contrastive_loss, {3, 3}, {}, kLoss},
      {"EuclideanLoss", make_euclidean_loss, {2, 2}, {}, kLoss},
      {"HingeLoss", make_hinge_loss, {2, 2}, {}, kLoss},
      {"InfogainLoss", make_infogain_loss, {2, 3}, {1, 2}, kLoss},
      {"MultinomialLogisticLoss", make_multinomial_loss, {2, 2}, {}, kLoss},
      {"SigmoidCrossEntropyLoss", make_sigmoid_loss, {2, 2}, {}, kLoss},
      {"SoftmaxWithLoss", make_softmax_loss, {2, 2}, {1, 2}, kLoss},
  };
}

}  // namespace candor::caffe
