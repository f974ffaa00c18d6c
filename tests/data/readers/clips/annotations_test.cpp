#include <fmt/ranges.h>

#include "data/readers/clips/fixture.h"
#include "data/readers/clips/names.h"

namespace candor::classify {
namespace {

std::string entry(std::string_view id, std::string_view subset, std::string_view label, std::string_view more = "") {
  return fmt::format(R"("{}": {{"subset": "{}", "annotations": {{"label": "{}"{}}}}})", id, subset, label, more);
}

// The entries start on line 2.
std::string json(const Lines& entries, std::string_view labels = R"("wave", "run")") {
  return fmt::format("{{\"labels\": [{}], \"database\": {{\n{}}}}}", labels, fmt::join(entries, ",\n"));
}

using AnnotationJson = ListingTest;

TEST_F(AnnotationJson, EqualIdsAndDotsAreKept) {
  store({"wave/a.1/", "run/a.1/", "run/a.2.HDF5"});
  list_file("a.json", json({entry("a.1", "training", "wave", R"(, "segment": [1, 41])"),
                            entry("a.1", "validation", "run"), entry("a.2", "training", "run")}));
  EXPECT_TRUE(is_clean());
  ASSERT_EQ(clips(), (Lines{"train 0 wave/a.1", "val 1 run/a.1", "train 1 run/a.2.HDF5"}));
  const ListedClip& first = listing.clips[0];
  EXPECT_EQ(first.id, "a.1");
  EXPECT_EQ(first.origin.sample, "wave/a.1");
  EXPECT_EQ(first.origin.line, 2);
  EXPECT_EQ(first.file.storage, media::Storage::Images);
  EXPECT_EQ(std::pair(first.segment->begin, first.segment->end), std::pair(0.0, 40.0));
  EXPECT_EQ(listing.clips[2].file.storage, media::Storage::Hdf5);
  EXPECT_EQ(listing.listed_per_class, (std::vector<int64_t>{1, 2}));
}

TEST_F(AnnotationJson, AnEmptyClassKeepsItsPlace) {
  store({"run/a.avi"});
  list_file("a.json", json({entry("a", "training", "run")}, R"("wave", "", "run", "run")"));
  EXPECT_EQ(clips(), Lines{"train 2 run/a.avi"});
  ASSERT_EQ(classes(), (Lines{"wave", "", "run", "run"}));
  EXPECT_EQ(listing.classes[1].origin.column, 21);
  EXPECT_EQ(listing.classes[1].origin.length, 2);
}

TEST_F(AnnotationJson, TestingClipsAreReturnedOnRequest) {
  store({"run/a/", "test/b/"});
  const std::string text = json({entry("a", "training", "run"), R"("b": {"subset": "testing", "annotations": {}})"});
  list_file("a.json", text);
  EXPECT_TRUE(is_clean());
  EXPECT_EQ(clips(), Lines{"train 1 run/a"});
  request.with_testing = true;
  list("a.json");
  EXPECT_EQ(clips(), (Lines{"train 1 run/a", "test -1 test/b"}));
}

TEST_F(AnnotationJson, AClipMayGiveItsOwnPath) {
  store({"far/x.mp4", "run/b.mp4"});
  const auto with_path = [](std::string_view id, const Path& path) {
    return fmt::format(R"("{}": {{"subset": "training", "video_path": "{}", "annotations": {{"label": "run"}}}})", id,
                       path.string());
  };
  scratch.write("a.json", json({with_path("a", scratch / "clips/far/x.mp4")}));
  list("a.json", "");
  EXPECT_TRUE(is_clean());
  EXPECT_EQ(clips(), Lines{"train 1 far/x.mp4"});
  list_file("a.json", json({with_path("a", "far/x.mp4"), with_path("b", R"(D:\\data\\run\\b.mp4)")}));
  EXPECT_EQ(clips(), (Lines{"train 1 far/x.mp4", "train 1 run/b.mp4"}));
  EXPECT_EQ(only(Code::DefaultsChosen).where.line, 3);
}

TEST_F(AnnotationJson, AnUnknownLabelIsOneFinding) {
  store({"wave/a/", "wave/b/", "run/c/"});
  list_file("a.json",
            json({entry("a", "training", "wavy"), entry("b", "training", "wavy"), entry("c", "training", "run")}));
  const Finding finding = only(Code::LabelUnknown);
  EXPECT_EQ(finding.count, 2);
  EXPECT_THAT(finding.fix, HasSubstr("'wave'"));
  EXPECT_EQ(finding.related.at(0).where.line, 1);
  EXPECT_EQ(clips(), Lines{"train 1 run/c"});
}

TEST_F(AnnotationJson, ABadEntryIsReportedAtItsLineAndTheRestAreRead) {
  store({"run/a/", "run/b/"});
  Lines bad = {entry("b", "val", "run"), R"("b": 3)", R"("b": {"subset": "training"})",
               R"("b": {"subset": "training", "annotations": {}})",
               entry("b", "training", "run", R"(, "label": "wave")")};
  for (const char* segment : {"[5, 1]", "[1, 1]", "[-1, 4]", "[1.5, 4]", "[1]", "7", R"(["1", "4"])", "[1, 1e300]"}) {
    bad.push_back(entry("b", "training", "run", fmt::format(R"(, "segment": {})", segment)));
  }
  for (const std::string& line : bad) {
    SCOPED_TRACE(line);
    list_file("a.json", json({entry("a", "training", "run"), line}));
    EXPECT_EQ(only(Code::FileMalformed).where.line, 3);
    EXPECT_EQ(clips(), Lines{"train 1 run/a"});
  }
}

TEST_F(AnnotationJson, AnotherShapeIsOneFinding) {
  for (const char* text : {"[]", R"({"labels": []})", R"({"database": {}})", R"({"labels": {}, "database": {}})",
                           R"({"labels": [null], "database": {}})", R"({"labels": [], "database": []})", "{"}) {
    list_file("a.json", text);
    EXPECT_EQ(only(Code::FileMalformed).where.line, 1) << text;
  }
  list_file("a.json", json({}));
  EXPECT_EQ(codes(findings), Codes{Code::NoSamples});
}

TEST_F(AnnotationJson, ActivityNetHasAClipForEachSegment) {
  store({"v_abcdefghijk.mp4"});
  list_file("a.json", R"({"taxonomy": [{"nodeId": 2, "nodeName": "Polo", "parentId": 1},
      {"nodeId": 1, "nodeName": "Root", "parentId": null}, {"nodeId": 3, "nodeName": "Golf", "parentId": 1}],
    "database": {"abcdefghijk": {"subset": "validation", "annotations": [
      {"label": "Golf", "segment": [0.5, 9]}, {"label": "Polo", "segment": [10, 12.25]}]},
      "absent": {"subset": "testing", "annotations": []}}})");
  EXPECT_TRUE(is_clean());
  EXPECT_EQ(classes(), (Lines{"Polo", "Golf"}));
  ASSERT_EQ(clips(), (Lines{"val 1 v_abcdefghijk.mp4", "val 0 v_abcdefghijk.mp4"}));
  EXPECT_TRUE(listing.clips[1].segment->in_seconds);
  EXPECT_EQ(listing.clips[1].segment->end, 12.25);
  EXPECT_EQ(listing.clips[1].group, "abcdefghijk");
}

class Hmdb51 : public ListingTest {
 protected:
  void SetUp() override {
    store({"wave/#1 a.avi", "wave/b.avi", "run/c.avi"});
    scratch.write("splits/wave_test_split1.txt", "#1 a.avi 1 \nb.avi 0 \n");
    scratch.write("splits/wave_test_split2.txt", "#1 a.avi 0 \r\nb.avi\t2\r\n");
    scratch.write("splits/run_test_split1.txt", "c.avi 2 \n");
    scratch.write("splits/run_test_split2.txt", "c.avi 1 \n");
    request.split = {2, {.flag = "--split"}};
  }
};

TEST_F(Hmdb51, StrayFilesAreNoClasses) {
  scratch.write("splits/hmdb51_1.json", "{}");
  scratch.write("splits/_test_split2.txt", "");
  scratch.write("splits/._run_test_split2.txt", "");
  list("splits");
  EXPECT_THAT(only(Code::FileIgnored).message, HasSubstr("hmdb51_1.json"));
  EXPECT_EQ(classes(), (Lines{"run", "wave"}));
  EXPECT_EQ(clips(), (Lines{"train 0 run/c.avi", "val 1 wave/b.avi"}));
}

TEST_F(Hmdb51, TheSplitIsChosenAloudOrMustExist) {
  request.split->value = 3;
  list("splits");
  EXPECT_THAT(only(Code::FileMissing).fix, HasSubstr("1, 2"));
  request.split.reset();
  list("splits");
  EXPECT_EQ(codes(findings), Codes{Code::DefaultsChosen});
  EXPECT_EQ(clips(), (Lines{"val 0 run/c.avi", "train 1 wave/#1 a.avi"}));
}

TEST_F(Hmdb51, AClassWithoutItsListShiftsNothing) {
  std::filesystem::remove(scratch / "splits/run_test_split2.txt");
  list("splits");
  EXPECT_THAT(only(Code::FileMissing).where.file, HasSubstr("run_test_split2.txt"));
  EXPECT_EQ(clips(), Lines{"val 1 wave/b.avi"});
}

TEST_F(Hmdb51, AFlagMustBeThereAndKnown) {
  for (const char* text : {"\nc.avi 3\n", "\nc.avi\n"}) {
    scratch.write("splits/run_test_split2.txt", text);
    list("splits");
    EXPECT_EQ(only(Code::FileMalformed).where.line, 2);
  }
}

TEST_F(Hmdb51, OneListAlonePointsToItsFolder) {
  list("splits/run_test_split1.txt");
  EXPECT_THAT(only(Code::FileMalformed).fix, HasSubstr("splits'"));
  list(".");
  EXPECT_THAT(only(Code::FileMissing).fix, HasSubstr("splits'"));
}

class Ucf101 : public ListingTest {
 protected:
  void list_numbered(int first, int second, int third) {
    store({"Yo/a.avi", "Yo/b.avi", "HandstandPushups/v_HandStandPushups_g01_c02.avi", "Yo/d.avi"});
    scratch.write("splits/classInd.txt", "1 Yo\r\n2 HandstandPushups\r\n");
    scratch.write("splits/testlist01.txt", "Yo/d.avi\r\n");
    scratch.write("splits/trainlist01.txt",
                  fmt::format("Yo/a.avi {}\r\nYo\\b.avi {}\r\nHandStandPushups/v_HandstandPushups_g01_c02.avi {}\r\n",
                              first, second, third));
    list("splits");
    EXPECT_EQ(clips(), (Lines{"train 0 Yo/a.avi", "train 0 Yo/b.avi",
                              "train 1 HandstandPushups/v_HandStandPushups_g01_c02.avi", "val 0 Yo/d.avi"}));
  }
};

TEST_F(Ucf101, NumbersMayCountFromOneOrZero) {
  list_numbered(1, 1, 2);
  EXPECT_TRUE(is_clean());
  list_numbered(0, 0, 1);
  EXPECT_TRUE(is_clean());
}

TEST_F(Ucf101, ANumberThatDisagreesIsAConflict) {
  list_numbered(1, 2, 2);
  EXPECT_EQ(only(Code::LabelConflict).where.line, 2);
}

TEST_F(Ucf101, BadListsAreNamed) {
  list_numbered(1, 1, 2);
  scratch.write("splits/testlist01.txt", "d.avi\n");
  list("splits");
  EXPECT_THAT(only(Code::FileMalformed).where.file, HasSubstr("testlist01.txt"));
  scratch.write("splits/classInd.txt", "");
  list("splits");
  EXPECT_THAT(only(Code::FileMalformed).where.file, HasSubstr("classInd.txt"));
  std::filesystem::remove(scratch / "splits/classInd.txt");
  list("splits");
  EXPECT_THAT(only(Code::FileMissing).message, HasSubstr("classInd.txt"));
}

using Tables = ListingTest;

TEST_F(Tables, KineticsHasAFileForEachSubset) {
  store({"train/tai_chi/-bcdefghijk_000005_000015.mp4", "train/air drumming/ABCDEFGHIJK_000000_000010/",
         "val/lmnopqrstuv_000120_000130.mp4", "test/zzzzzzzzzzz_000001_000011.mp4"});
  const std::string header = "label,youtube_id,time_start,time_end\n";
  scratch.write("k/kinetics-400_train.csv",
                header + "tai chi,-bcdefghijk,5.0,1.5E+01\nair drumming,ABCDEFGHIJK,0,10\n");
  scratch.write("k/validate.csv", header + "tai chi,lmnopqrstuv,120,130\n");
  scratch.write("k/test.csv", "youtube_id,time_start,time_end\nzzzzzzzzzzz,1,11\n");
  list("k");
  EXPECT_TRUE(is_clean());
  ASSERT_EQ(clips(),
            (Lines{"train 1 train/tai_chi/-bcdefghijk_000005_000015.mp4",
                   "train 0 train/air drumming/ABCDEFGHIJK_000000_000010", "val 1 val/lmnopqrstuv_000120_000130.mp4"}));
  EXPECT_EQ(listing.clips[0].id, "-bcdefghijk_000005_000015");
  EXPECT_EQ(listing.clips[0].group, "-bcdefghijk");
}

TEST_F(Tables, KineticsTimesMayBeInTheListOrTheNameAlone) {
  store({"run/abcdefghijk.mp4"});
  list_file("k.csv", "label,youtube_id,time_start,time_end,split\nrun,abcdefghijk,5,15,train\n");
  EXPECT_EQ(codes(findings), Codes{Code::DefaultsChosen});
  EXPECT_EQ(clips(), Lines{"train 0 run/abcdefghijk.mp4"});
  std::filesystem::rename(scratch / "clips/run/abcdefghijk.mp4", scratch / "clips/run/abcdefghijk_000001_000011.mp4");
  list("k.csv");
  EXPECT_EQ(codes(findings), Codes{Code::NoSamples});  // those are other seconds
  list_file("k.csv", "label,youtube_id,split\nrun,abcdefghijk,train\n");
  EXPECT_EQ(clips(), Lines{"train 0 run/abcdefghijk_000001_000011.mp4"});
}

TEST_F(Tables, ATimeMustBePlain) {
  store({"run/abcdefghijk_000001_000011.mp4"});
  for (const char* time : {"", "1.000", "1.5", "-1", "nan", "inf", "1 s"}) {
    list_file("k.csv", fmt::format("label,youtube_id,time_start,time_end\nrun,abcdefghijk,{},11\n", time));
    EXPECT_EQ(only(Code::FileMalformed).where.column, 17) << time;
  }
}

TEST_F(Tables, MomentsInTimeTakesItsOrderFromTheCategories) {
  store({"training/adding/a.mp4", "validation/waving/b.mp4"});
  scratch.write("m/moments_categories.txt", "waving,0\nadding,1\n");
  scratch.write("m/trainingSet.csv", "adding/a.mp4,adding,3,0\n");
  scratch.write("m/validationSet.csv", "waving/b.mp4,waving,4,1\n");
  list("m");
  EXPECT_TRUE(is_clean());
  EXPECT_EQ(clips(), (Lines{"train 1 training/adding/a.mp4", "val 0 validation/waving/b.mp4"}));
}

TEST_F(Tables, APlainTableNeedsNoHeaderSplitOrVideoPath) {
  store({"a.mp4", "day 2/b.mp4"});
  list_file("a.csv", "a.mp4,10\nday 2\\b.mp4,9\n");
  EXPECT_EQ(clips(), (Lines{"any 1 a.mp4", "any 0 day 2/b.mp4"}));
  scratch.write("a.csv", "My clips\nSplit;Label;File\nVal;run;clips/a.mp4\ntrain;run;clips/day 2/b.mp4\n");
  list("a.csv", "");
  EXPECT_TRUE(is_clean());
  EXPECT_EQ(clips(), (Lines{"val 0 a.mp4", "train 0 day 2/b.mp4"}));
}

TEST_F(Tables, TestRowsValidateOnlyIfNoOthersDo) {
  store({"a.mp4", "b.mp4", "c.mp4"});
  list_file("a.csv", "a.mp4,run,train\nb.mp4,run,test\nc.mp4,run,val\n");
  EXPECT_EQ(clips(), (Lines{"train 0 a.mp4", "val 0 c.mp4"}));
  list_file("a.csv", "a.mp4,run,train\nb.mp4,run,test\nc.mp4,run,train\n");
  EXPECT_EQ(codes(findings), Codes{Code::DefaultsChosen});
  EXPECT_EQ(listing.listed_validation, 1);
}

TEST_F(Tables, ABadRowIsReportedAtItsLine) {
  store({"a.mp4", "b.mp4"});
  for (const char* row : {"b.mp4,run,trian", "b.mp4,run,", "b.mp4,,val", ",run,val", "b.mp4", "b.mp4,run,val,4"}) {
    list_file("a.csv", fmt::format("path,label,split\na.mp4,run,train\n{}\n", row));
    EXPECT_EQ(only(Code::FileMalformed).where.line, 3) << row;
  }
  for (const char* header : {"path,kind,split", "path,kind", "thing,label"}) {
    list_file("a.csv", fmt::format("{}\na.mp4,run,train\n", header));
    EXPECT_EQ(only(Code::FileMalformed).where.line, 1) << header;
  }
}

TEST(Source, OnlyAFullPatternGivesOne) {
  EXPECT_EQ(source_of("v_Bowling_g02_c01", "Bowling"), "v_Bowling_g02");
  EXPECT_EQ(source_of("Home_run_2_run_f_nm_np10_fr_med_31", "run"), "Home_run_2");
  EXPECT_EQ(source_of("a_c-efghijk_000005_000015", "run"), "a_c-efghijk");
  for (const char* stem : {"run_01", "a_run_1", "a_run_f_nm_np1_fr_med_", "a_walk_f_nm_np1_fr_med_3", "v_run_g02",
                           "cam_20200101_120000", "cam_000005_000015", ""}) {
    EXPECT_EQ(source_of(stem, "run"), "") << stem;
  }
}

}  // namespace
}  // namespace candor::classify
