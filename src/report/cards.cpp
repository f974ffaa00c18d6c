// Boxes are elements over the picture, so that their names are text, in any script.
#include "report/cards.h"

#include <fmt/format.h>

#include <algorithm>
#include <optional>

#include "report/html.h"

namespace candor::report {
namespace {

// In CSS pixels. Pictures are shown larger or smaller to meet these.
constexpr double kLeastShownSide = 104;
constexpr double kLeastSideWithBoxes = 236;
constexpr double kWidestStrip = 480;
// How far a figure grows beyond its picture, as a share of that, to show a box that lies outside.
constexpr double kWidestMargin = 5;
constexpr size_t kMostNamedBoxes = 8;
// Bright, for black text and any picture. Red is for the box at fault.
constexpr std::array kPens = {0x3ddc84, 0xffd60a, 0x4cc9ff, 0xd9a0ff, 0xffa94d, 0xffffff, 0x7df9e5, 0xc6f54a};

using Classes = std::span<const exhibit::ClassCount>;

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
  constexpr double kRoom = 0.12;
  Edges view = {0, 0, 1, 1};
  for (const exhibit::Mark& mark : figure.marks) {
    if (mark.kind != "fault") continue;
    const Edges box = upright(mark.edges);
    for (const size_t i : {0, 1}) {
      if (box[i] < 0) view[i] = std::min(view[i], box[i] - (kRoom * (1 - box[i])));
      if (box[i + 2] > 1) view[i + 2] = std::max(view[i + 2], box[i + 2] * (1 + kRoom));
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

// The colour and the name of a box's class. An answer's text ends with its score.
std::optional<std::pair<int32_t, std::string>> pen_of(const exhibit::Mark& mark, Classes classes) {
  if (mark.kind != "label" && mark.kind != "answer") return std::nullopt;
  const std::string name = mark.kind == "answer" ? mark.text.substr(0, mark.text.rfind(' ')) : mark.text;
  const auto found = std::ranges::find(classes, name, &exhibit::ClassCount::name);
  if (found == classes.end()) return std::nullopt;
  return std::pair(kPens.at((found - classes.begin()) % kPens.size()), name);
}

std::string box_of(const exhibit::Mark& mark, const Edges& view, bool is_named, Classes classes) {
  constexpr double kHardToSee = 0.04;
  const Edges box = upright(mark.edges);
  const bool is_known = mark.kind == "answer" || mark.kind == "ignored" || mark.kind == "fault";
  const bool is_speck = mark.kind == "fault" && std::min(box[2] - box[0], box[3] - box[1]) < kHardToSee;
  std::string style = placed(box, view);
  if (const auto pen = pen_of(mark, classes)) style += fmt::format(";--pen:#{:06x}", pen->first);
  return fmt::format(R"(<span class="box {0}{1}" style="{2}" title="{3}"><b{4}>{3}</b></span>)",
                     is_known ? mark.kind : "label", is_speck ? " speck" : "", style, escaped(mark.text),
                     is_named || mark.kind == "fault" ? "" : R"( class="shy")");
}

std::string caption_of(const exhibit::Figure& figure) {
  const bool is_drawn_nearer = std::ranges::any_of(figure.marks, [](const exhibit::Mark& mark) {
    const auto [least, most] = std::ranges::minmax(mark.edges);
    return mark.kind == "fault" && (least < -kWidestMargin || most > 1 + kWidestMargin);
  });
  return "<figcaption>" + escaped(figure.caption) + (is_drawn_nearer ? "; the box reaches further out" : "") +
         "</figcaption>";
}

std::string figure_html(const exhibit::Figure& figure, const exhibit::Card& card, Classes classes) {
  if (!is_inline_picture(figure.image) || figure.width < 1 || figure.height < 1)
    return R"(<figure class="absent"><div class="frame">no picture</div>)" + caption_of(figure) + "</figure>";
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
  for (const exhibit::Mark& mark : figure.marks)
    boxes += box_of(mark, view, figure.marks.size() <= kMostNamedBoxes, classes);
  return fmt::format(R"(<figure style="--width:{:.0f}px"><div class="frame" style="aspect-ratio:{:.4g}">)"
                     R"(<img{} style="{}" alt="{}" src="{}">{}</div>{}</figure>)",
                     std::max(width * zoom, 24.0), std::clamp(width / height, 0.05, 20.0),
                     zoom >= 2 ? R"( class="coarse")" : "", placed({0, 0, 1, 1}, view), escaped(card.title),
                     figure.image, boxes, caption_of(figure));
}

// Its own, and the classes of the boxes that are too many to be named.
std::string legend_of(const exhibit::Card& card, Classes classes) {
  auto entries = card.legend;
  for (const exhibit::Figure& figure : card.figures) {
    if (figure.marks.size() <= kMostNamedBoxes) continue;
    for (const exhibit::Mark& mark : figure.marks) {
      if (const auto pen = pen_of(mark, classes); pen && std::ranges::count(entries, *pen) == 0)
        entries.push_back(*pen);
    }
  }
  std::string html;
  for (const auto& [colour, name] : entries)
    html +=
        fmt::format(R"(<span class="key swatch" style="--tone:#{:06x}">{}</span>)", colour & 0xffffff, escaped(name));
  return html;
}

// How many cards like this one go in a row, as a class in report.css.
std::string_view size_class(const exhibit::Card& card) {
  const int side = card.figures.empty() ? 0 : std::max(card.figures[0].width, card.figures[0].height);
  if (card.figures.size() == 1) return side <= kLeastShownSide && card.figures[0].marks.empty() ? "sixths" : "thirds";
  return card.figures.size() == 2 && side <= kLeastShownSide * 1.5 && card.figures[0].marks.empty() ? "thirds"
                                                                                                    : "halves";
}

}  // namespace

std::string cards_of(std::span<const exhibit::Card> cards, const exhibit::Balance& balance) {
  std::string html;
  for (const exhibit::Card& card : cards) {
    std::string figures;
    for (const exhibit::Figure& figure : card.figures) figures += figure_html(figure, card, balance.classes);
    std::string remarks;
    for (const auto& [term, text] : card.remarks)
      remarks +=
          fmt::format("<div><dt>{}</dt><dd>{}</dd></div>", escaped(term), text.empty() ? kNoValue : escaped(text));
    html += fmt::format(R"(<div class="sample{}"><code>{}</code>{}{}<dl>{}</dl></div>)"
                        "\n",
                        figures.empty() ? " wordy" : "", escaped(card.title), wrapped("strip", figures),
                        wrapped("keys", legend_of(card, balance.classes)), remarks);
  }
  return html;
}

std::string gallery_of(std::span<const exhibit::Card> cards, const exhibit::Balance& balance, std::string_view side) {
  if (cards.empty()) return {};
  return wrapped(fmt::format("samples {} {}", size_class(cards.front()), side), cards_of(cards, balance));
}

}  // namespace candor::report
