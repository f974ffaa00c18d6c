#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "diag/catalogue.h"
#include "diag/phrases.h"
#include "diag/render.h"

namespace candor {
namespace {

using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

std::string rendered(const Origin& where, const std::string& line) {
  return render({.code = Code::Usage, .where = where}, {.line_of = [&](const std::string&, int) { return line; }});
}

TEST(Catalogue, EachCodeHasAPageWithAFix) {
  for (const CatalogueEntry& entry : catalogue()) {
    EXPECT_EQ(code_named(entry.name), entry.code);
    EXPECT_THAT(page_of(entry.code), StartsWith("# " + std::string(entry.name) + "\n\n"));
    EXPECT_THAT(page_of(entry.code), HasSubstr("\n## Fix\n"));
  }
}

TEST(Findings, OneCauseIsOneFindingHoweverManySamples) {
  Findings findings;
  for (int i = 0; i < 1000; ++i) {
    findings.add_grouped(i == 500 ? "other" : "same",
                         {.code = Code::SampleMissing, .where = {.sample = std::to_string(i)}});
  }
  ASSERT_EQ(findings.all().size(), 2);
  EXPECT_EQ(findings.all()[0].count, 999);
  EXPECT_EQ(findings.all()[0].others.size(), 40);
  EXPECT_EQ(findings.all()[1].where.sample, "500");
}

TEST(Findings, SkippingMakesAnErrorAWarning) {
  EXPECT_EQ(severity_of(skippable({.code = Code::SampleMissing}, true)), Severity::Warning);
  EXPECT_EQ(severity_of(skippable({.code = Code::SampleMissing}, false)), Severity::Error);
}

TEST(Render, MarksCountColumnsNotBytes) {
  EXPECT_THAT(rendered({.file = "f", .line = 1, .column = 7, .length = 2}, "plié, 太極, x"),
              HasSubstr("\n      |       ^^^^\n"));
}

TEST(Render, ALongLineIsCutToThePartAtFault) {
  const std::string line = std::string(100'000, 'a') + "HERE" + std::string(100'000, 'b');
  const std::string text = rendered({.file = "f", .line = 1, .column = 100'001, .length = 4}, line);
  ASSERT_LT(text.size(), 300);
  const auto column = [&](size_t offset) { return offset - text.rfind('\n', offset); };
  EXPECT_EQ(column(text.find("HERE")), column(text.find("^^^^")));
}

TEST(Render, NamesCannotSteerATerminal) {
  EXPECT_THAT(rendered({.file = "a\x1b[2Jb", .line = 1, .sample = "c\x1b[2J"}, "\x1b[2J"), Not(HasSubstr("\x1b")));
}

TEST(Phrases, OnlyANearNameIsOffered) {
  const std::vector<std::string> names = {"batch-size", "epochs"};
  EXPECT_EQ(closest("Batchsize", names), "batch-size");
  EXPECT_EQ(closest("eopch", std::vector<std::string>{"epoch"}), "epoch");
  EXPECT_EQ(closest("momentum", names), std::nullopt);
}

}  // namespace
}  // namespace candor
