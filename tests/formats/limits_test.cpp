#include "formats/limits.h"

#include <gtest/gtest.h>

#include "formats/csv.h"
#include "formats/paths.h"
#include "support/findings.h"
#include "support/scratch.h"

namespace candor {
namespace {

std::string times(int count, std::string_view part) {
  std::string text;
  for (int i = 0; i < count; ++i) text += part;
  return text;
}

TEST(Nesting, IsFoundAtTheFirstLevelTooMany) {
  EXPECT_EQ(find_deep_nesting(times(200, "[")), std::string::npos);
  EXPECT_EQ(find_deep_nesting(times(300, "[")), 200);
  EXPECT_EQ(find_deep_nesting(times(300, "a.")), 401);
  EXPECT_EQ(find_deep_nesting(times(300, "{a.b=")), 500);
  for (const char* before : {"a = 'c:\\'\n", "a = \"\\\"\"\n", "# it's\n", "a = '''it's''''\n", "a = \"\"\n", "]]]"})
    EXPECT_NE(find_deep_nesting(before + times(300, "[")), std::string::npos) << before;
}

TEST(Nesting, IsNotSeenInTextsCommentsOrLongLists) {
  const std::string many = times(300, "[.");
  for (const std::string& text : {'"' + many + '"', "'" + many + "'", R"(""" " )" + many + R"(""")", "# " + many,
                                  times(300, "[1.5],"), "[" + times(300, "1.5,"), times(300, "a.b = 1.5\n")})
    EXPECT_EQ(find_deep_nesting(text), std::string::npos) << text;
}

TEST(TextBytes, AreReadUpToTheLimitInAnyEncoding) {
  Scratch scratch;
  const std::string wide = times(20'000, std::string_view("a\0\0\0\0\1\0\0", 8));  // UTF-32
  const Path path = scratch.write("a.txt", wide);
  EXPECT_EQ(read_text_bytes(path, std::ssize(wide)), wide);
  EXPECT_EQ(fault_of([&] { read_text_bytes(path, std::ssize(wide) - 1); }).code, Code::LimitExceeded);
  EXPECT_EQ(fault_of([] { read_text_bytes("/dev/zero"); }).code, Code::FileMalformed);
}

TEST(Csv, RefusesASeparatorOfSeveralBytes) {
  const TextFile file("a.csv", "sep=¦\na¦b\n");
  EXPECT_EQ(fault_of([&] { CsvReader{file}; }).where.line, 1);
}

TEST(Spelling, FindsAFileByEitherFormOfAnAccentAndEitherSlash) {
  Scratch scratch;
  const Path file = scratch.write("\u00e9/e\u0301.png", "");
  for (const char* name : {"\u00e9/\u00e9.png", "e\u0301\\\u00e9.png", "e\u0301/e\u0301.png"})
    EXPECT_EQ(as_on_disk(scratch / name), file);
  EXPECT_EQ(as_on_disk(scratch / "\u00e9\\absent"), scratch / "\u00e9\\absent");
  const Path twin = scratch.write("\u00e9/\u00e9.png", "");
  EXPECT_EQ(as_on_disk(twin), twin);
}

}  // namespace
}  // namespace candor
