// Boxes are elements over the picture, so that their names are text, in any script.
#include "report/cards.h"

#include <fmt/format.h>

#include <algorithm>

#include "report/html.h"

namespace candor::report {
namespace {

// In CSS pixels. Pictures are shown larger or smaller to meet these.
constexpr double kLeastShownSide = 104;
constexpr double kLeastSideWithBoxes = 236;
constexpr double kWidestStrip = 480;
// How far a figure grows beyond its picture, as a share of that, to show a box that lies outside.
constexpr double kWidestMargin = 0.75;
constexpr size_t kMostNamedBoxes = 8;

// exhibits.json may come from anywhere, so nothing but an inline picture is let into the page.
bool is_inline_picture(std::string_view url) {
  constexpr std::string_view kBase64 = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/=";
  return std::ranges::any_of(std::array<std::string_view, 2>{"data:image/png;base64,", "data:image/jpeg;base64,"},
                             [&](std::string_view start) {
                               return url.starts_with(start) &&
                                      url.find_first_not_of(kBase64, start.size()) == std::string_view::npos;
                             });
}

// Left, top, right and bottom.
using Edges = std::array<double, 4>;

Edges upright(const Edges& edges) {
  const auto near = [](double share) { return std::clamp(share, -kWidestMargin, 1 + kWidestMargin); };
  return {near(std::min(edges[0], edges[2])), near(std::min(edges[1], edges[3])), near(std::max(edges[0], edges[2])),
          near(std::max(edges[1], edges[3]))};
}

Edges view_of(const exhibit::Figure& figure) {
  constexpr double kRoom = 0.04;
  Edges view = {0, 0, 1, 1};
  for (const exhibit::Mark& mark : figure.marks) {
    if (mark.kind != "fault") continue;
    const Edges box = upright(mark.edges);
    for (const size_t i : {0, 1}) {
      if (box[i] < 0) view[i] = std::min(view[i], box[i] - kRoom);
      if (box[i + 2] > 1) view[i + 2] = std::max(view[i + 2], box[i + 2] + kRoom);
    }
  }
  return view;
}

std::string placed(const Edges& box, const Edges& view) {
  const double across = 100 / (view[2] - view[0]);
  const double down = 100 / (view[3] - view[1]);
  return fmt::format("left:{:.2f}%;top:{:.2f}%;width:{:.2f}%;height:{:.2f}%", (box[0] - view[0]) * across,
                     (box[1] - view[1]) * down, (box[2] - box[0]) * across, (box[3] - box[1]) * down);
}

std::string box_of(const exhibit::Mark& mark, const Edges& view, bool is_named) {
  constexpr double kHardToSee = 0.04;
  const Edges box = upright(mark.edges);
  const bool is_known = mark.kind == "answer" || mark.kind == "ignored" || mark.kind == "fault";
  const bool is_speck = mark.kind == "fault" && std::min(box[2] - box[0], box[3] - box[1]) < kHardToSee;
  return fmt::format(R"(<span class="box {0}{1}" style="{2}" title="{3}"><b{4}>{3}</b></span>)",
                     is_known ? mark.kind : "label", is_speck ? " speck" : "", placed(box, view), escaped(mark.text),
                     is_named || mark.kind == "fault" ? "" : R"( class="shy")");
}

std::string figure_html(const exhibit::Figure& figure, const exhibit::Card& card) {
  if (!is_inline_picture(figure.image) || figure.width < 1 || figure.height < 1) return {};
  const Edges view = view_of(figure);
  const double width = figure.width * (view[2] - view[0]);
  const double height = figure.height * (view[3] - view[1]);
  const bool has_boxes = std::ranges::any_of(card.figures, [](const auto& each) { return !each.marks.empty(); });
  const double fair_side =
      std::max(kWidestStrip / static_cast<double>(card.figures.size()) - 6, kLeastShownSide / 1.25);
  const double side =
      std::min(std::max({width, height, has_boxes ? kLeastSideWithBoxes : kLeastShownSide * 1.5}), fair_side);
  const double zoom = side / std::max(width, height);
  std::string boxes;
  for (const exhibit::Mark& mark : figure.marks) boxes += box_of(mark, view, figure.marks.size() <= kMostNamedBoxes);
  return fmt::format(R"(<figure style="width:{:.0f}px"><div class="frame" style="aspect-ratio:{:.4g}">)"
                     R"(<img{} style="{}" alt="{}" src="{}">{}</div><figcaption>{}</figcaption></figure>)",
                     std::max(width * zoom, 24.0), std::clamp(width / height, 0.05, 20.0),
                     zoom >= 2 ? R"( class="coarse")" : "", placed({0, 0, 1, 1}, view), escaped(card.title),
                     figure.image, boxes, escaped(figure.caption));
}

}  // namespace

std::string cards_of(std::span<const exhibit::Card> cards) {
  std::string html;
  for (const exhibit::Card& card : cards) {
    std::string figures;
    for (const exhibit::Figure& figure : card.figures) figures += figure_html(figure, card);
    std::string legend;
    for (const auto& [colour, name] : card.legend)
      legend +=
          fmt::format(R"(<span class="key swatch" style="--tone:#{:06x}">{}</span>)", colour & 0xffffff, escaped(name));
    std::string remarks;
    for (const auto& [term, text] : card.remarks)
      remarks +=
          fmt::format("<div><dt>{}</dt><dd>{}</dd></div>", escaped(term), text.empty() ? kNoValue : escaped(text));
    html += fmt::format(R"(<div class="sample{}"><code>{}</code>{}{}<dl>{}</dl></div>)"
                        "\n",
                        figures.empty() ? " wordy" : "", escaped(card.title), wrapped("strip", figures),
                        wrapped("keys", legend), remarks);
  }
  return html;
}

}  // namespace candor::report
