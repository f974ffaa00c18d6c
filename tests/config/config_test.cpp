#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "config/config_file.h"
#include "config/flags.h"
#include "support/findings.h"
#include "support/scratch.h"

namespace candor {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

OptionTable table() {
  using enum Option::Type;
  return {.options = {{.name = "batch-size", .type = Integer, .least = 1},
                      {.name = "lr", .type = Number, .fallback = "0.1", .most = 1e30},
                      {.name = "milestones", .type = Integers},
                      {.name = "limit", .type = Size},
                      {.name = "data", .type = File},
                      {.name = "device", .type = Text, .choices = {"cpu", "cuda"}},
                      {.name = "no-val"}},
          .aliases = {{"learning_rate", "lr"}, {"no_cuda", "device", "cpu"}}};
}

struct Parsed {
  explicit Parsed(const std::vector<std::string>& words) : rest(read_flags(words, config, findings)) {}

  Config config{table()};
  Findings findings;
  std::vector<std::string> rest;
};

TEST(Flags, EverySpellingReachesItsOption) {
  const Parsed parsed({"a", "--batch_size=8", "-learning_rate", "1e-3", "--no_cuda", "--milestones", "5", "9",
                       "--no-val", "-", "--", "--lr"});
  EXPECT_THAT(codes(parsed.findings), IsEmpty());
  EXPECT_THAT(parsed.rest, ElementsAre("a", "-", "--lr"));
  EXPECT_EQ(parsed.config.as_typed("batch-size"), "--batch_size 8");
  EXPECT_EQ(parsed.config.number("lr"), 1e-3);
  EXPECT_EQ(parsed.config.text("device"), "cpu");
  EXPECT_THAT(parsed.config.integers("milestones"), ElementsAre(5, 9));
  EXPECT_TRUE(parsed.config.is_on("no-val"));
}

TEST(Flags, EachMisuseIsOneFinding) {
  const Parsed parsed({"--batchsize", "8", "--lr", "nan", "--batch-size", "-1", "--device", "cud", "--limit"});
  ASSERT_EQ(parsed.findings.error_count(), 5);
  EXPECT_THAT(parsed.findings.all()[0].fix, HasSubstr("--batch-size"));
  EXPECT_THAT(parsed.findings.all()[3].fix, HasSubstr("'cuda'"));
  EXPECT_THAT(parsed.rest, IsEmpty());
}

TEST(Flags, SizesHaveUnits) {
  EXPECT_EQ(Parsed({"--limit", "1GB"}).config.integer("limit"), 1'000'000'000);
  EXPECT_EQ(Parsed({"--limit", "1.5 mib"}).config.integer("limit"), 1'572'864);
}

TEST(Config, WhatIsTypedBeatsWhatIsChosenBeatsTheFallback) {
  Parsed parsed({"--batch-size", "8"});
  EXPECT_EQ(parsed.config.number("lr"), 0.1);
  parsed.config.choose("lr", 0.5);
  parsed.config.choose("batch-size", int64_t{2});
  EXPECT_EQ(parsed.config.number("lr"), 0.5);
  EXPECT_FALSE(parsed.config.typed("lr"));
  EXPECT_EQ(parsed.config.integer("batch-size"), 8);
}

TEST(ConfigFile, KeepsEveryValueAndWhoChoseIt) {
  Scratch scratch;
  const std::string odd_path = scratch / "a \"b\" \\ é\n";
  Parsed parsed({"--data", odd_path, "--milestones", "5,9", "--no-val", "--lr", "1e20"});
  parsed.config.choose("batch-size", int64_t{4});
  const Path file = scratch.write("config.toml", config_file_text(parsed.config, "video"));
  const Config read = read_config_file(file, table(), parsed.findings);
  EXPECT_THAT(codes(parsed.findings), IsEmpty());
  for (const auto& [name, entry] : parsed.config.entries()) {
    EXPECT_EQ(read.value(name), entry.value) << name;
    EXPECT_EQ(read.typed(name), entry.typed) << name;
  }
  EXPECT_EQ(stored_recipe(file), "video");
}

TEST(ConfigFile, PathsStartFromItsFolderAndFaultsHaveLines) {
  Scratch scratch;
  Findings findings;
  const Path file = scratch.write("sub/a.toml",
                                  "\xEF\xBB\xBF"
                                  "data = 'clips'\r\nbatch_size = 2.5\r\n");
  EXPECT_EQ(read_config_file(file, table(), findings).text("data"), scratch / "sub/clips");
  ASSERT_THAT(codes(findings), ElementsAre(Code::Usage));
  EXPECT_EQ(findings.all()[0].where.line, 2);
  EXPECT_EQ(stored_recipe(file), "");
  const Path broken = scratch.write("b.toml", "lr = 1\ndata = clips\n");
  EXPECT_EQ(fault_of([&] { read_config_file(broken, table(), findings); }).where.line, 2);
}

}  // namespace
}  // namespace candor
