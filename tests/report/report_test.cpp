#include "report/report.h"

#include <fmt/format.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "report/axis.h"
#include "report/thinning.h"
#include "support/findings.h"
#include "support/scratch.h"

namespace candor::report {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

constexpr std::string_view kSummary = R"({"format":1, "recipe":"toy", "state":"finished", "metric":"accuracy",
  "findings":[{"code":"defaults-chosen", "severity":"note", "message":"mild"},
              {"code":"split-leak", "severity":"warning", "where":{"file":"list.txt", "line":3, "sample":"a/1"},
               "message":"grave", "cause":"why", "fix":"how", "count":70, "samples":["a/2"],
               "related":[{"where":{"flag":"--split"}, "note":"picks it"}]}],
  "data":{"train":3570}, "metrics":{"loss":1.2, "accuracy":0.5}, "baseline":{"accuracy":0.125},
  "by_class":[{"name":"none", "samples":0, "accuracy":null}, {"name":"wave", "samples":12, "accuracy":0.75, "f1":1}],
  "steps":4, "best_step":2, "samples_per_second":31.5, "memory":{"peak_bytes":412000000}, "settings":{"lr":0.01}})";

constexpr std::string_view kHistory = R"({"step":1,"loss":2.3,"lr":0.01,"accuracy":0.1}
{"step":2,"loss":2.0,"lr":0.01,"accuracy":0.2}
{"step":2,"metrics":{"loss":2.1,"accuracy":0.5}}
{"step":3,"loss":null,"lr":0.01}
{"step":4,"loss":1.0,"lr":0.001,"accuracy":0.3}
{"step":4,"metrics":{"loss":2.2,"accuracy":0.25}}
)";

size_t occurrences(const std::string& text, std::string_view part) {
  size_t count = 0;
  for (size_t at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) ++count;
  return count;
}

double attribute_after(const std::string& html, const std::string& start, const std::string& name) {
  return std::stod(html.substr(html.find(" " + name + "=\"", html.find(start)) + name.size() + 3));
}

class Report : public testing::Test {
 protected:
  // Without the style sheet.
  std::string page(std::string_view summary, std::string_view history) {
    run_.write("summary.json", summary);
    run_.write("metrics.jsonl", history);
    const std::string html = read_file(write_report(run_.root()));
    return html.substr(html.find("<main>"));
  }

  Scratch run_;
};

TEST_F(Report, ShowsEverythingInOrder) {
  const std::string html = page(kSummary, kHistory);
  size_t at = 0;
  for (const char* part : {"grave",
                           "list.txt:3, sample a/1",
                           "70 in all",
                           "a/2",
                           "--split",
                           "why",
                           "how",
                           "mild",
                           "0.500",
                           "baseline 0.125",
                           "1.200",
                           "31.5",
                           "412 MB",
                           "training loss",
                           "validation loss",
                           "best, step 2",
                           "learning rate",
                           ">f1<",
                           "wave",
                           "width:75.0%",
                           "1.000",
                           "3,570",
                           "0.01"}) {
    at = html.find(part, at);
    ASSERT_NE(at, std::string::npos) << part;
  }
  EXPECT_EQ(occurrences(html, "<svg"), 4);
  EXPECT_THAT(read_file(run_ / "report.html"),
              Not(testing::AnyOf(HasSubstr("<script"), HasSubstr("://"), HasSubstr("url("), HasSubstr("src="))));
}

TEST_F(Report, BaselineAndBestStepLieOnTheCurvesScales) {
  const std::string html =
      page(R"({"metric":"map", "baseline":{"map":0.25}, "best_step":10})", R"({"step":10,"metrics":{"map":0.25}})"
                                                                           "\n"
                                                                           R"({"step":20,"metrics":{"map":0.1}})");
  EXPECT_EQ(attribute_after(html, "<line class=\"baseline\"", "y1"), attribute_after(html, "<circle", "cy"));
  EXPECT_EQ(attribute_after(html, "<line class=\"best\"", "x1"), attribute_after(html, "<circle", "cx"));
  EXPECT_GT(attribute_after(html, "</circle><circle", "cy"), attribute_after(html, "<circle", "cy"));
}

TEST_F(Report, TextNeverBecomesMarkup) {
  const std::string markup = R"("\"><blink a='{}'>&amp;")";
  const std::string summary = fmt::format(R"({{"recipe":{0}, "state":{0}, "metric":{0}, "metrics":{{{0}:1}},
    "findings":[{{"code":{0}, "severity":{0}, "message":{0}, "cause":{0}, "fix":{0}, "samples":[{0}],
      "where":{{"file":{0}, "sample":{0}, "layer":{0}, "flag":{0}}}, "related":[{{"where":{{"file":{0}}}, "note":{0}}}]}}],
    "data":{{{0}:1}}, "by_class":[{{"name":{0}, {0}:1}}], "settings":{{{0}:{0}, "list":[{0}]}}}})",
                                          markup);
  run_.write("<blink>/summary.json", summary);
  run_.write("<blink>/metrics.jsonl", fmt::format(R"({{"step":1,"metrics":{{{}:1}}}})", markup));
  const std::string html = read_file(write_report(run_ / "<blink>/"));
  EXPECT_THAT(html, AllOf(Not(HasSubstr("<blink")), Not(HasSubstr("&amp;")), HasSubstr("<h1>&#60;blink&#62;</h1>")));
  EXPECT_THAT(html, HasSubstr("\"row\">&#34;&#62;&#60;blink a=&#39;{}&#39;&#62;&#38;amp;</th>"));
}

TEST_F(Report, OnlyALossIsDrawnLogarithmically) {
  const std::string history = R"({"step":1,"metrics":{"accuracy":0.001,"loss":2}})"
                              "\n"
                              R"({"step":2,"metrics":{"accuracy":0.9,"loss":0.01}})";
  const std::string html = page(R"({"metric":"accuracy"})", history);
  EXPECT_THAT(html, AllOf(HasSubstr("loss <small>by step, log"), HasSubstr("accuracy <small>by step<")));
}

TEST_F(Report, ManyNotesAreFoldedButNeverAWarning) {
  const std::string html = page(R"({"findings":[{"severity":"note"}, {"severity":"note"}, {"severity":"note"},
                                                {"severity":"warning", "message":"grave"}]})",
                                "");
  EXPECT_LT(html.find("grave"), html.find("<details>"));
  EXPECT_EQ(occurrences(html.substr(html.find("<details>")), "<article"), 3);
}

TEST_F(Report, CopesWithLittle) {
  run_.write("summary.json", "{}");
  EXPECT_THAT(read_file(write_report(run_.root())), HasSubstr("No steps"));
  for (const char* value : {"null", "7", "\"text\"", "[null,[]]", "{\"a\":null}", "-1e308"}) {
    const std::string summary = fmt::format(R"({{"metric":{0}, "findings":{0}, "data":{0}, "metrics":{0}, "steps":{0},
      "baseline":{0}, "by_class":{0}, "best_step":{0}, "memory":{{"peak_bytes":{0}}}, "settings":{0}}})",
                                            value);
    EXPECT_THAT(page(summary, kHistory), Not(HasSubstr("nan"))) << value;
  }
  const std::string one_step = page(kSummary, R"({"step":1,"loss":2.3,"lr":0})");
  EXPECT_EQ(occurrences(one_step, "<circle"), 2);
  EXPECT_THAT(one_step, AllOf(Not(HasSubstr("nan")), Not(HasSubstr("cut short"))));
}

TEST_F(Report, OnlyTheLastLineMayBeCutShort) {
  const std::string cut = std::string(kHistory) + R"({"step":5,"lo)";
  EXPECT_THAT(page(kSummary, cut), AllOf(HasSubstr("cut short"), HasSubstr("step 4: 1.000")));
  const Finding finding = fault_of([&] { page(kSummary, cut + "\n" + std::string(kHistory)); });
  EXPECT_EQ(finding.code, Code::FileMalformed);
  EXPECT_EQ(finding.where.line, 7);
}

TEST_F(Report, RepeatedStepsReplaceTheFirstTry) {
  const std::string html = page("{}", std::string(kHistory) + R"({"step":2,"loss":7})");
  EXPECT_THAT(html, AllOf(HasSubstr("step 2: 7.000"), Not(HasSubstr("step 2: 2.000")), HasSubstr("step 1: 2.300")));
}

TEST_F(Report, SummaryMustBeReadable) {
  EXPECT_EQ(fault_of([&] { write_report(run_.root()); }).code, Code::FileMissing);
  EXPECT_EQ(fault_of([&] { page(R"({"format":2})", ""); }).code, Code::FormatTooNew);
  const std::string deep = R"({"settings":)" + std::string(100000, '[') + std::string(100000, ']') + "}";
  for (const std::string& text : {std::string(), std::string("[]"), std::string(kSummary.substr(0, 90)), deep}) {
    EXPECT_EQ(fault_of([&] { page(text, ""); }).code, Code::FileMalformed);
  }
}

TEST_F(Report, LongRunMakesASmallPage) {
  std::string history;
  for (int step = 1; step <= 20000; ++step) history += fmt::format("{{\"step\":{},\"loss\":{}}}\n", step, 1.0 / step);
  const std::string html = page(kSummary, history);
  EXPECT_LT(html.size(), 30000);
  EXPECT_THAT(html, HasSubstr("log scale"));
}

TEST(Thinning, KeepsEndsAndSpikesInOrder) {
  for (size_t size = 11; size < 200; ++size) {
    Series series;
    for (size_t i = 0; i < size; ++i) series.push_back({static_cast<double>(i), i == size * 2 / 3 ? 9.0 : 1.0});
    const Series kept = thinned(series, 10);
    EXPECT_LE(kept.size(), 10);
    EXPECT_TRUE(std::ranges::is_sorted(kept, {}, &Point::step));
    EXPECT_EQ(kept.back().step, size - 1);
    EXPECT_EQ(std::ranges::max(kept, {}, &Point::value).value, 9);
  }
}

TEST(Trace, KeepsTheMeanAndTheSpikesOfAnyRunInFewPoints) {
  for (const int steps : {1, 4096, 4097, 8193, 300001}) {
    std::mt19937 random(steps);
    const int spike = std::uniform_int_distribution(1, steps)(random);
    Trace trace;
    for (int step = 1; step <= steps; ++step) trace.add({static_cast<double>(step), step == spike ? -1.0 : step});
    EXPECT_EQ(trace.last_step(), steps);
    const Series extremes = trace.extremes();
    EXPECT_LE(extremes.size(), 8192);
    EXPECT_TRUE(std::ranges::is_sorted(extremes, {}, &Point::step));
    EXPECT_THAT(std::ranges::min(extremes, {}, &Point::value), testing::FieldsAre(spike, -1));
    EXPECT_EQ(std::ranges::count_if(trace.means(), [](Point mean) { return mean.value != mean.step; }), 1) << steps;
  }
}

TEST(Thinning, SmoothingIsACentredMean) {
  const Series means = smoothed({{1, 0}, {2, 6}, {3, 0}, {4, 3}, {5, 1}}, 1, 3);
  EXPECT_THAT(means,
              testing::ElementsAre(testing::FieldsAre(1, 3), testing::FieldsAre(3, 3), testing::FieldsAre(5, 2)));
}

TEST(Axis, HoldsAnyRangeWithAFewTicks) {
  for (unsigned seed = 0; seed < 2000; ++seed) {
    std::mt19937 random(seed);
    const auto any = [&] {
      const int exponent = seed % 2 == 0 ? 0 : std::uniform_int_distribution(-1074, 1023)(random);
      return std::ldexp(std::uniform_int_distribution(-19, 19)(random) / 10.0, exponent);
    };
    const auto [low, high] = std::minmax({any(), any()});
    std::vector<Axis> axes{Axis::linear(low, high), Axis::of_steps(low, high)};
    if (low > 0) axes.push_back(Axis::logarithmic(low, high));
    for (const Axis& axis : axes) {
      ASSERT_GE(axis.position(low), -1e-5) << seed;
      ASSERT_LE(axis.position(high), 1 + 1e-5) << seed;
      ASSERT_THAT(axis.ticks().size(), AllOf(testing::Ge(2), testing::Le(9))) << seed;
    }
  }
}

}  // namespace
}  // namespace candor::report
