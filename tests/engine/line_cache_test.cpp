#include "formats/line_cache.h"

#include <gtest/gtest.h>

#include <array>
#include <chrono>

#include "formats/digest.h"
#include "formats/files.h"
#include "formats/json.h"
#include "support/scratch.h"

namespace candor {
namespace {

namespace fs = std::filesystem;

class Caches : public testing::Test {
 protected:
  Caches() { ::setenv("CANDOR_CACHE", scratch_.root().c_str(), 1); }

  Path made(const std::string& scope, int days_ago) {
    LineCache("test", scope).keep("key", scope);
    Path file = scratch_ / "test-1" / Digest().add(scope).hex();
    date(file, days_ago);
    return file;
  }
  static void date(const Path& file, int days_ago) {
    fs::last_write_time(file, fs::file_time_type::clock::now() - std::chrono::days(days_ago));
  }

  Scratch scratch_;
};

TEST_F(Caches, OneThatIsUnusedForAMonthGoesUnlessItIsTheOneWanted) {
  const std::array files = {made("old", 0), made("recent", 0), made("wanted", 0), scratch_.write("test-1/notes", "")};
  for (const Path& file : files) date(file, file == files[1] ? 29 : 31);
  EXPECT_EQ(LineCache("test", "wanted").find("key").value().get<std::string>(), "wanted");
  EXPECT_FALSE(fs::exists(files[0]));
  EXPECT_TRUE(fs::exists(files[1]));
  EXPECT_TRUE(fs::exists(files[3]));
}

TEST_F(Caches, TheOldestGoUntilAGigabyteIsLeft) {
  const std::array files = {made("a", 0), made("b", 0), made("c", 0)};
  for (int age = 1; const Path& file : files) {
    fs::resize_file(file, 400'000'000);  // sparse
    date(file, age++);
  }
  const LineCache other("test", "other");
  EXPECT_TRUE(fs::exists(files[0]));
  EXPECT_TRUE(fs::exists(files[1]));
  EXPECT_FALSE(fs::exists(files[2]));
}

TEST_F(Caches, TwoWritersEachFindTheirOwnEntries) {
  LineCache one("test", "shared");
  LineCache other("test", "shared");
  for (int i = 0; i < 20; ++i) (i % 3 == 0 ? one : other).keep(std::to_string(i), i);
  for (int i = 0; i < 20; ++i) EXPECT_EQ((i % 3 == 0 ? one : other).find(std::to_string(i)).value().get<int>(), i);
}

}  // namespace
}  // namespace candor
