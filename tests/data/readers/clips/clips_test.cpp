#include <algorithm>
#include <random>

#include "data/readers/clips/fixture.h"

namespace candor::classify {
namespace {

namespace fs = std::filesystem;

class ListedClips : public ListingTest {
 protected:
  void list_rows(const std::string& rows) { list_file("a.csv", "path,label,split\n" + rows); }
};

TEST_F(ListedClips, SpellingsOfOneNameMatch) {
  store({"plie\u0301/e\u0301.MP4", "run/b/", "run/C.avi", "run/d.avi.h5", "run/Thumbs.db", "__MACOSX/run/b.avi"});
  list_rows("\u00e9.avi,pli\u00e9,train\nb.avi,run,train\nc.avi,run,val\nd.avi,run,val\n");
  EXPECT_TRUE(is_clean());
  EXPECT_EQ(clips(),
            (Lines{"train 0 plie\u0301/e\u0301.MP4", "train 1 run/b", "val 1 run/C.avi", "val 1 run/d.avi.h5"}));
}

TEST_F(ListedClips, AMissingClipNeverBorrowsAnothersFile) {
  store({"train/run/a.avi"});
  for (const char* row : {"A.avi,run,train", "a.mp4,run,train", "a.avi,run,val", "run,run,train"}) {
    list_rows(fmt::format("{}\na.avi,run,train\n", row));
    EXPECT_EQ(only(Code::SampleMissing).where.line, 2) << row;
  }
  list_rows("a.avi,run,train\na.avi,run,train\n");
  EXPECT_EQ(listing.clips.size(), 2);
}

TEST_F(ListedClips, AChoiceOfFormIsOneNote) {
  store({"run/a.mp4", "run/a/", "run/a.hdf5", "run/b.mp4", "run/b/", "run/b.hdf5"});
  list_rows("a,run,train\nb,run,val\n");
  EXPECT_EQ(only(Code::DefaultsChosen).count, 2);
  EXPECT_EQ(clips(), (Lines{"train 0 run/a.mp4", "val 0 run/b.mp4"}));
  request.file_type = {"jpg", {}};
  list("a.csv");
  EXPECT_TRUE(is_clean());
  EXPECT_EQ(clips(), (Lines{"train 0 run/a", "val 0 run/b"}));
  request.flow = true;
  list("a.csv");
  EXPECT_EQ(listing.clips.at(0).file.storage, media::Storage::Hdf5Flow);
  fs::remove(scratch / "clips/run/b.hdf5");
  list("a.csv");
  EXPECT_EQ(only(Code::FlagConflict).where.sample, "run/b");
}

TEST_F(ListedClips, TwoVideosWithOneStemNeedTheirWholeNames) {
  store({"run/a.mp4", "run/a.avi"});
  list_rows("a,run,train\n");
  EXPECT_THAT(only(Code::SampleAmbiguous).message, AllOf(HasSubstr("a.mp4"), HasSubstr("a.avi")));
  list_rows("a.mp4,run,train\na.avi,run,val\n");
  EXPECT_TRUE(is_clean());
  EXPECT_EQ(clips(), (Lines{"train 0 run/a.mp4", "val 0 run/a.avi"}));
}

TEST_F(ListedClips, MissingClipsAreGroupedByCause) {
  store({"run/a.avi", "run/b.avi", "run/sprint_o7.avi", "wavve/c.avi"});
  list_rows("a,run,train\nb,run,val\ngone,run,train\nlost,run,val\nsprint_07,run,train\nc,wave,train\nd,wave,val\n");
  ASSERT_EQ(codes(findings),
            (Codes{Code::SampleMissing, Code::SampleMissing, Code::SampleMissing, Code::SampleUnlisted}));
  EXPECT_EQ(findings.all()[0].others, Lines{"run/lost"});
  EXPECT_THAT(findings.all()[1].fix, HasSubstr("sprint_o7.avi"));
  EXPECT_THAT(findings.all()[2].fix, HasSubstr("'wavve'"));
  EXPECT_EQ(findings.all()[2].count, 2);
  request.skip_bad = true;
  list("a.csv");
  EXPECT_FALSE(findings.has_errors());
  EXPECT_EQ(listing.clips.size(), 2);
  EXPECT_EQ(listing.listed_per_class, (std::vector<int64_t>{5, 2}));
}

TEST_F(ListedClips, AMissingSubsetIsOneCause) {
  store({"train/run/a.avi", "train/wave/b.avi"});
  list_rows("a,run,train\nb,wave,train\nc,run,val\nd,wave,val\n");
  EXPECT_EQ(only(Code::SampleMissing).count, 2);
}

TEST_F(ListedClips, AWrongVideoPathIsOneErrorWithTheRightOne) {
  store({"jpg/run/a/", "jpg/run/b/", "jpg/wave/c/", "other/x.avi"});
  scratch.write("a.csv", "a,run,train\nb,run,val\nc,wave,train\n");
  request.skip_bad = true;
  for (const std::string videos : {"clips", "clips/other", "clips/jgp"}) {
    list("a.csv", videos);
    const Finding finding = only(Code::NoSamples);
    EXPECT_EQ(severity_of(finding), Severity::Error);
    EXPECT_THAT(finding.message,
                AllOf(HasSubstr(videos), HasSubstr("2 training and 1 validation"), HasSubstr("2 classes")));
    EXPECT_THAT(finding.cause, HasSubstr(videos + "/run/a"));
    EXPECT_THAT(finding.fix, HasSubstr("clips/jpg'"));
  }
  list("a.csv", "clips/jpg/wave");
  EXPECT_THAT(only(Code::SampleMissing).fix, HasSubstr("clips/jpg'"));
  list("a.csv", "clips/jpg");
  EXPECT_TRUE(is_clean());
}

TEST_F(ListedClips, UnlistedClipsAreOneNote) {
  store({"run/a.avi", "run/b.avi", "swim/c/", "run/notes.txt"});
  list_rows("a,run,train\n");
  EXPECT_EQ(only(Code::SampleUnlisted).count, 2);
}

TEST_F(ListedClips, EachClipIsReturnedOrReported) {
  for (unsigned seed = 0; seed < 30; ++seed) {
    std::mt19937 random(seed);
    fs::remove_all(scratch / "clips");
    std::string rows;
    Lines expected;
    for (int i = 0; i < 20; ++i) {
      const int label = i % 3;
      const std::string subset = i < 3 || random() % 2 == 0 ? "train" : "val";
      const std::string folder =
          std::array{fmt::format("c{}/", label), fmt::format("{}/c{}/", subset, label), std::string()}.at(seed % 3);
      const std::string name =
          fmt::format("{}x.{}{}", folder, i, std::array{".avi", ".MKV", ".h5", ""}.at(random() % 4));
      rows += fmt::format("x.{}{},c{},{}\n", i, random() % 2 == 0 ? ".avi" : "", label, subset);
      if (i > 0 && random() % 5 == 0) continue;
      store({name.ends_with(fmt::format("x.{}", i)) ? name + "/" : name});
      expected.push_back(fmt::format("{} {} {}", subset, label, name));
    }
    list_rows(rows);
    EXPECT_EQ(clips(), expected);
    int64_t reported = 0;
    for (const Finding& finding : findings.all()) reported += finding.count;
    EXPECT_EQ(reported, 20 - std::ssize(expected));
  }
}

using ClassFolders = ListingTest;

TEST_F(ClassFolders, EachFolderIsAClass) {
  store({"train/b.MOV", "train/a/", "train/.DS_Store", "bus/a.mp4", "bus/a.avi", "bus/day 2/c.webm", "bus/n_frames",
         ".ipynb_checkpoints/a.mp4"});
  fs::create_directory_symlink("..", scratch / "clips/bus/day 2/up");
  list();
  EXPECT_TRUE(is_clean());
  EXPECT_EQ(classes(), (Lines{"bus", "train"}));
  ASSERT_EQ(clips(), (Lines{"any 0 bus/a.avi", "any 0 bus/a.mp4", "any 0 bus/day 2/c.webm", "any 1 train/a",
                            "any 1 train/b.MOV"}));
  EXPECT_EQ(listing.clips[0].name, "bus/a.avi");
  EXPECT_EQ(listing.clips[2].name, "bus/day 2/c");
}

TEST_F(ClassFolders, NothingIsDroppedInSilence) {
  store({"run/a.mp4", "run/b.dav", "loose.mp4"});
  fs::create_directories(scratch / "clips/run/unextracted");
  fs::create_directories(scratch / "clips/swim");
  list();
  EXPECT_EQ(codes(findings), (Codes{Code::FileIgnored, Code::SampleUnlisted}));
  EXPECT_EQ(clips(), (Lines{"any 0 run/a.mp4", "any 0 run/unextracted"}));
  EXPECT_EQ(listing.listed_per_class, (std::vector<int64_t>{2, 0}));
}

TEST_F(ClassFolders, SubsetFoldersGiveTheSplit) {
  store({"train/run/a.mp4", "train/wave/a.mp4", "test/wave/a.mp4"});
  list();
  EXPECT_EQ(codes(findings), Codes{Code::DefaultsChosen});
  EXPECT_EQ(clips(), (Lines{"train 0 train/run/a.mp4", "train 1 train/wave/a.mp4", "val 1 test/wave/a.mp4"}));
  store({"Validation/run/b.mp4"});
  list();
  EXPECT_TRUE(is_clean());
  EXPECT_EQ(clips().back(), "val 0 Validation/run/b.mp4");
  store({"Validation/wavy/c.mp4"});
  list();
  EXPECT_THAT(only(Code::LabelUnknown).fix, HasSubstr("'wave'"));
}

TEST_F(ClassFolders, ClipsWithoutClassesGetTheLayout) {
  store({"mine/holiday.mp4", "frames/a/", "split/train/a.mp4", "split/val/b.mp4"});
  list("", "clips/mine");
  EXPECT_THAT(only(Code::NoSamples).fix, HasSubstr("mine/CLASS/holiday.mp4"));
  list("", "clips/frames");
  EXPECT_THAT(only(Code::NoSamples).fix, HasSubstr("frames/CLASS/a"));
  list("", "clips/split");
  EXPECT_THAT(only(Code::NoSamples).fix, HasSubstr("train/CLASS/a.mp4"));
}

TEST_F(ClassFolders, AWrongVideoPathIsNamed) {
  store({"videos/run/a.mp4", "videos/wave/b.mp4", "notes/a.txt"});
  list();
  EXPECT_THAT(only(Code::NoSamples).fix, HasSubstr("clips/videos'"));
  list("", "clips/video");
  EXPECT_THAT(only(Code::FileMissing).fix, HasSubstr("clips/videos'"));
  list("", "clips/notes/a.txt");
  EXPECT_EQ(codes(findings), Codes{Code::NoSamples});
  list("", "");
  EXPECT_EQ(codes(findings), Codes{Code::Usage});
}

using ClipsAt = ListingTest;

TEST_F(ClipsAt, TakesAFileAFolderOfFramesOrATree) {
  store({"b.mp4", "a/x/", "a/y.h5", "notes/z.txt"});
  listing.clips = clips_at(scratch / "clips", false);
  EXPECT_EQ(clips(), (Lines{"test -1 a/x", "test -1 a/y.h5", "test -1 b.mp4"}));
  EXPECT_EQ(clips_at(scratch / "clips/a/x/", false).at(0).id, "x");
  EXPECT_EQ(clips_at(scratch / "clips/a/x", false).at(0).file.storage, media::Storage::Images);
  EXPECT_EQ(clips_at(scratch / "clips/a/y.h5", true).at(0).file.storage, media::Storage::Hdf5Flow);
  EXPECT_EQ(fault_of([&] { clips_at(scratch / "clips/c.mp4", false); }).code, Code::FileMissing);
  EXPECT_EQ(fault_of([&] { clips_at(scratch / "clips/notes", false); }).code, Code::NoSamples);
}

}  // namespace
}  // namespace candor::classify
