#include "formats/files.h"

#include <gmock/gmock.h>

#include <cerrno>
#include <cstdlib>
#include <random>

#include "formats/digest.h"
#include "support/findings.h"
#include "support/scratch.h"

namespace candor {
namespace {

using testing::HasSubstr;

int64_t entries_in(const Path& folder) { return std::distance(std::filesystem::directory_iterator(folder), {}); }

std::string random_bytes(size_t size) {
  std::mt19937 random(size);
  std::string bytes(size, '\0');
  for (char& byte : bytes) byte = static_cast<char>(random());
  return bytes;
}

TEST(Files, BytesSurviveAtEverySize) {
  const Scratch scratch;
  for (const size_t size : {0, 1, 65535, 65536, 65537, 200000}) {
    write_file(scratch / "data", random_bytes(size));
    EXPECT_EQ(std::filesystem::file_size(scratch / "data"), size);
    EXPECT_TRUE(read_file(scratch / "data") == random_bytes(size)) << size;
  }
  EXPECT_EQ(entries_in(scratch.root()), 1);
}

TEST(Files, AMissingFileNamesItsNeighbour) {
  Scratch scratch;
  scratch.write("labels.json", "{}");
  const Finding finding = fault_of([&] { read_file(scratch / "lables.json"); });
  EXPECT_EQ(finding.code, Code::FileMissing);
  EXPECT_THAT(finding.fix, HasSubstr("labels.json"));
}

TEST(Files, ABrokenLinkAndAFolderAreToldApart) {
  const Scratch scratch;
  std::filesystem::create_symlink("gone", scratch / "link");
  EXPECT_THAT(fault_of([&] { read_file(scratch / "link"); }).cause, HasSubstr("link"));
  EXPECT_EQ(fault_of([&] { read_file(scratch.root()); }).code, Code::FileUnreadable);
}

TEST(Files, WritingFailsClearly) {
  Scratch scratch;
  scratch.write("file", "x");
  EXPECT_EQ(fault_of([&] { write_file(scratch / "absent/a", "x"); }).code, Code::WriteFailed);
  EXPECT_EQ(fault_of([&] { make_folder(scratch / "file/a"); }).code, Code::WriteFailed);
  EXPECT_THAT(fault_of([&] { throw_unwritable("a", ENOSPC); }).fix, HasSubstr("space"));
  make_folder(scratch / "a/b");
  make_folder(scratch / "a/b");
  EXPECT_TRUE(std::filesystem::is_directory(scratch / "a/b"));
}

TEST(AtomicFile, KeepsTheOldBytesUntilCommitted) {
  Scratch scratch;
  const Path path = scratch.write("weights", "old");
  AtomicFile(path).write("abandoned");
  EXPECT_EQ(entries_in(scratch.root()), 1);
  AtomicFile file(path);
  file.write("new");
  EXPECT_EQ(read_file(path), "old");
  file.commit();
  EXPECT_EQ(read_file(path), "new");
}

TEST(AtomicFile, RemovesOnlyLeftovers) {
  Scratch scratch;
  const Path kept = scratch.write(".notes", "mine");
  const AtomicFile unfinished(scratch / "weights");
  ASSERT_EQ(entries_in(scratch.root()), 2);
  AtomicFile::remove_leftovers(scratch.root());
  EXPECT_EQ(entries_in(scratch.root()), 1);
  EXPECT_EQ(read_file(kept), "mine");
}

TEST(Files, TheCacheFollowsTheEnvironment) {
  const std::string own = environment_variable("CANDOR_CACHE");
  const std::string shared = environment_variable("XDG_CACHE_HOME");
  ::setenv("XDG_CACHE_HOME", "/shared", 1);
  ::setenv("CANDOR_CACHE", "/own", 1);
  EXPECT_EQ(cache_folder(), "/own");
  ::unsetenv("CANDOR_CACHE");
  EXPECT_EQ(cache_folder(), "/shared/candor");
  ::setenv("CANDOR_CACHE", own.c_str(), 1);
  ::setenv("XDG_CACHE_HOME", shared.c_str(), 1);
}

TEST(Digest, IsXxh3WhateverThePieces) {
  EXPECT_EQ(Digest().hex(), "99aa06d3014798d86001c324468d497f");  // XXH3-128 of no bytes
  std::string bytes = random_bytes(5000);
  const std::string whole = Digest().add(bytes).hex();
  for (const size_t cut : {0, 1, 240, 1024, 5000}) {
    EXPECT_EQ(Digest().add(bytes.substr(0, cut)).add(bytes.substr(cut)).hex(), whole);
  }
  bytes[4999] ^= 1;
  EXPECT_NE(Digest().add(bytes).hex(), whole);
}

}  // namespace
}  // namespace candor
