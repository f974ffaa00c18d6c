#include "recipes/caffe/drawing.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>

#include "diag/phrases.h"
#include "media/decoded_image.h"
#include "media/thumbnail.h"

namespace candor::caffe {
namespace {

constexpr int64_t kMostSlices = 5;
constexpr int64_t kLeastPictureSide = 4;
constexpr size_t kMostValuesWritten = 8;
constexpr int32_t kNotFinite = 0xff00ff;  // as shades_of() paints it

// Draws the last two axes as an image. A first axis of length 3 holds the colours, which Caffe keeps as BGR.
void draw_blob(const std::string& name, const Shape& shape, std::span<const float> values, exhibit::Card& card) {
  const size_t rank = shape.size();
  if (rank < 2 || std::min(shape[rank - 2], shape[rank - 1]) < kLeastPictureSide) {
    const auto shown = values.first(std::min(values.size(), kMostValuesWritten));
    card.remarks.emplace_back(
        name, fmt::format("{:.5g}{}", fmt::join(shown, " "), shown.size() < values.size() ? " ..." : ""));
    return;
  }
  const int colours = rank > 2 && shape[0] == 3 ? 3 : 1;
  media::FloatImage planes(colours, static_cast<int>(shape[rank - 2]), static_cast<int>(shape[rank - 1]));
  const int64_t slices = std::ssize(values) / std::ssize(planes.values);
  const int64_t shown = std::min(slices, kMostSlices);
  const auto [least, most] = media::range_of(values);
  for (int64_t i = 0; i < shown; ++i) {
    const int64_t slice = i * (slices - 1) / std::max<int64_t>(shown - 1, 1);
    for (int colour = 0; colour < colours; ++colour) {
      std::ranges::copy(values.subspan((((colours - 1 - colour) * slices) + slice) * planes.area(), planes.area()),
                        planes.plane(colour).begin());
    }
    card.figures.push_back(media::thumbnail(
        media::shades_of(planes, least, most).view(), media::kFrameSide,
        slices > 1 ? fmt::format("{} {}", name, slice) : fmt::format("{}, {}", name, shape_text(shape))));
  }
  card.remarks.emplace_back(name,
                            fmt::format("{}{:.3g} to {:.3g}", slices > 1 ? shape_text(shape) + ", " : "", least, most));
  if (!std::ranges::all_of(values, [](float value) { return std::isfinite(value); }))
    card.legend.emplace_back(kNotFinite, "not finite");
}

// Draws a listed image or clip from its file, since it may not load as the net wants it.
exhibit::Card card_of_file(const Source& source, int64_t row, bool is_clip) {
  const std::vector<Source::Part> parts = source.parts();
  const Path& file = std::ranges::find_if(parts, [&](const Source::Part& part) {
                       return std::ranges::count(part.rows, row) > 0;
                     })->file;
  if (!is_clip) {
    return {.figures = {media::thumbnail(media::read_image_file(file, 3).image.view(), media::kStillSide)}};
  }
  const media::Storage storage = std::filesystem::is_directory(file) ? media::Storage::Images : media::Storage::Video;
  return {.figures = media::film_strip({file, storage})};
}

exhibit::Card card_of_row(const Setup& setup, const Feed& feed, int64_t row) {
  const auto layer = std::ranges::find_if(setup.net->nodes,
                                          [&](const Node& node) { return node.is_data() && node.name == feed.layer; });
  const std::string type = layer == setup.net->nodes.end() ? "" : layer->type_name;
  if (type == "ImageData" || type == "VideoData") return card_of_file(*feed.source, row, type == "VideoData");
  exhibit::Card card;
  const std::vector<Array> tops = feed.source->load(row, Rng(0));
  for (size_t i = 0; i < std::min(tops.size(), feed.tops.size()); ++i)
    draw_blob(feed.tops[i], tops[i].shape, tops[i].values, card);
  return card;
}

std::optional<exhibit::Card> card_at(const Origin& place, const Project& project) {
  for (const Setup& setup : project.setups) {
    for (const Feed& feed : setup.feeds) {
      for (int64_t row = 0; feed.source && row < feed.source->size(); ++row) {
        const Origin origin = feed.source->origin(row);
        if (origin.sample == place.sample && origin.file == place.file && origin.line == place.line)
          return card_of_row(setup, feed, row);
      }
    }
  }
  return std::nullopt;
}

}  // namespace

exhibit::Card draw_tops(const Setup& setup, const Tensors& sample) {
  exhibit::Card card;
  auto tensor = sample.begin();
  for (const Feed& feed : setup.feeds) {
    for (const std::string& top : feed.tops) {
      const Tensor& loaded = *tensor++;
      if (!loaded.defined()) continue;
      const Tensor blob = loaded.contiguous();
      draw_blob(top, blob.sizes().vec(), {blob.const_data_ptr<float>(), static_cast<size_t>(blob.numel())}, card);
    }
  }
  return card;
}

SampleDrawer row_drawer(const Config& config) {
  return [&config, project = std::optional<Project>()](const Origin& place, Code /*code*/) mutable {
    if (Findings known; !project)
      project = read_project(config, Purpose::Training, {}, known, known).value_or(Project());
    return card_at(place, *project);
  };
}

exhibit::Balance balance_of(const Project& project) {
  std::map<int64_t, exhibit::ClassCount> counts;
  const auto count = [&](const Setup& setup, double exhibit::ClassCount::* side) {
    for (const Feed& feed : setup.feeds) {
      const auto demand = std::ranges::find(feed.demands, Demand::Kind::Classes, &Demand::kind);
      if (demand == feed.demands.end() || !feed.has_samples()) continue;
      for (const auto& [label, times] : feed.survey.tallies.at(demand - feed.demands.begin()).classes)
        counts[label].*side = static_cast<double>(times);
      return;
    }
  };
  count(project.setups[0], &exhibit::ClassCount::training);
  if (project.applied > 0) count(project.setups[project.applied], &exhibit::ClassCount::validation);
  exhibit::Balance balance{"labels of each class"};
  for (const auto& [label, own] : counts)
    balance.classes.push_back({std::to_string(label), own.training, own.validation});
  return balance;
}

}  // namespace candor::caffe
