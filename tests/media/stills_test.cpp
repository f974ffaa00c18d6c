#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <future>
#include <thread>

#include "media/clips.h"

namespace candor::media {
namespace {

// What make_stills.py writes.
Path made(const std::string& name) {
  static const Scratch scratch;
  if (std::filesystem::is_empty(scratch.root())) run_in(scratch, "python '" CANDOR_MAKE_STILLS "'");
  return scratch / name;
}

std::string jpeg(int number = 1) {
  return read_file(made("plain") / ((number < 10 ? "image_0000" : "image_000") + std::to_string(number) + ".jpg"));
}

class FrameFolder : public testing::Test {
 protected:
  void SetUp() override {
    if (libraries().jpeg.empty()) GTEST_SKIP() << "built without libjpeg";
  }

  Finding fault_with(const std::vector<std::string>& names) {
    std::filesystem::remove_all(scratch_ / "clip");
    make_folder(scratch_ / "clip");
    for (const std::string& name : names) scratch_.write("clip/" + name, jpeg());
    return fault_in(scratch_ / "clip", Storage::Images);
  }
  Finding fault_with_second_frame(const std::string& bytes) {
    scratch_.write("clip/1.jpg", jpeg());
    scratch_.write("clip/2.jpg", bytes);
    return fault_in(scratch_ / "clip", Storage::Images);
  }

  Scratch scratch_;
};

TEST_F(FrameFolder, JpegOfEachKindMatchesPillow) {
  const ClipFile clip{made("jpeg"), Storage::Images};
  EXPECT_LE(largest_difference(all_pixels_of(clip), read_file(made("jpeg.raw"))), 1);
  EXPECT_EQ(inspect(clip).width, 37);
  EXPECT_EQ(inspect(clip).height, 22);
}

TEST_F(FrameFolder, PngOfEachKindMatchesPillowWhateverItsName) {
  if (libraries().ffmpeg.empty()) {
    EXPECT_EQ(fault_in(made("png"), Storage::Images).code, Code::FeatureMissing);
    return;
  }
  EXPECT_EQ(largest_difference(all_pixels_of({made("png"), Storage::Images}), read_file(made("png.raw"))), 0);
  std::string png = read_file(made("png/image_00001.jpg"));
  expect_fault(fault_with_second_frame(png.substr(0, png.size() / 2)), Code::SampleTruncated, "2.jpg");
  png[png.size() / 2] ^= 1;
  expect_fault(fault_with_second_frame(png), Code::SampleUnreadable, "2.jpg");
}

TEST_F(FrameFolder, OrderIsNumericAndJunkIsIgnored) {
  for (const auto& [prefix, first, suffix] : std::vector<std::tuple<std::string, int, std::string>>{
           {"frame", 1, ".jpeg"}, {"", 0, ".JPG"}, {"cam2_", 1, ".jpg"}, {"", 1, "_cam2.jpg"}}) {
    Scratch folder;
    for (int i = 0; i < 12; ++i)
      folder.write(std::string(prefix).append(std::to_string(first + i)) + suffix, jpeg(i + 1));
    for (const char* litter : {".DS_Store", "._3.jpg", "Thumbs.db", "n_frames", "1.txt", "Folder.jpg"}) {
      folder.write(litter, "x");
    }
    EXPECT_EQ(largest_difference(all_pixels_of({folder.root(), Storage::Images}), read_file(made("plain.raw"))), 0);
  }
}

TEST_F(FrameFolder, AGapNamesTheMissingFile) {
  const Finding finding = fault_with({"image_00001.jpg", "image_00002.jpg", "image_00005.jpg"});
  expect_fault(finding, Code::FramesMissing, "'image_00003.jpg' and 1 more frame");
  EXPECT_EQ(finding.where.file, (scratch_ / "clip/image_00003.jpg").string());
  expect_fault(fault_with({"f10.jpg", "f11.jpg"}), Code::FramesMissing, "'f1.jpg'");
  expect_fault(fault_with({"002.jpg"}), Code::FramesMissing, "'001.jpg'");
  expect_fault(fault_with({"0.jpg", "99999999999999999999999.jpg"}), Code::FramesMissing, "'1.jpg'");
  expect_fault(fault_with({}), Code::FramesMissing, "empty");
  expect_fault(fault_with({"1.gif"}), Code::FramesMissing, "'1.gif'");
  expect_fault(fault_in(scratch_ / "none", Storage::Images), Code::SampleMissing, "none");
}

TEST_F(FrameFolder, TwoCandidatesForAFrameAreAmbiguous) {
  expect_fault(fault_with({"1.jpg", "01.jpg", "2.jpg"}), Code::SampleAmbiguous, "'01.jpg' and '1.jpg'");
  expect_fault(fault_with({"1.jpg", "1.png"}), Code::SampleAmbiguous, "'1.jpg' and '1.png'");
  expect_fault(fault_with({"flow_1.jpg", "image_2.jpg"}), Code::SampleAmbiguous, "two series");
  expect_fault(fault_with({"1.jpg", "2.jpg", "2 (1).jpg"}), Code::SampleAmbiguous, "'2 (1).jpg'");
}

TEST_F(FrameFolder, ABadFrameIsNamed) {
  const std::string whole = jpeg();
  for (size_t size = 3; size < whole.size(); size += 41) {
    const Finding finding = fault_with_second_frame(whole.substr(0, size));
    expect_fault(finding, Code::SampleTruncated, "cut short");
    EXPECT_EQ(finding.where.file, (scratch_ / "clip/2.jpg").string());
  }
  expect_fault(fault_with_second_frame(""), Code::SampleTruncated, "empty");
  expect_fault(fault_with_second_frame("<html>"), Code::SampleUnreadable, "HTML");
  expect_fault(fault_with_second_frame(std::string(whole).erase(whole.size() - 200, 150)), Code::SampleUnreadable,
               "2.jpg");
  expect_fault(fault_with_second_frame(std::string(whole).replace(whole.find("\xFF\xC0") + 5, 4, 4, '\xF0')),
               Code::LimitExceeded, "61680x61680");
}

TEST_F(FrameFolder, StampFollowsEveryFrameOnceItHasSettled) {
  for (const char* name : {"a/1.jpg", "b/1.jpg", "c/1.jpg"}) scratch_.write(name, "one");
  const auto stamp = [&](const char* name, Storage storage = Storage::Images) {
    return stamp_of({scratch_ / name, storage});
  };
  const auto settle = [] { std::this_thread::sleep_for(std::chrono::milliseconds(2050)); };
  EXPECT_EQ(stamp("a"), "");
  settle();
  const std::string a = stamp("a");
  const std::string b = stamp("b");
  EXPECT_NE(a, "");
  EXPECT_NE(a, b);
  EXPECT_NE(stamp("c/1.jpg", Storage::Hdf5), stamp("c/1.jpg", Storage::Hdf5Flow));
  EXPECT_EQ(stamp("none"), "");

  const auto written = std::filesystem::last_write_time(scratch_ / "a/1.jpg");
  std::filesystem::last_write_time(scratch_.write("a/1.jpg", "two"), written);
  settle();
  EXPECT_THAT(stamp("a"), testing::Not(testing::AnyOf(a, "")));
  EXPECT_EQ(stamp("b"), b);
}

class Hdf5 : public FrameFolder {
 protected:
  void SetUp() override {
    if (libraries().hdf5.empty() || libraries().jpeg.empty()) GTEST_SKIP() << "built without HDF5 or libjpeg";
  }
};

TEST_F(Hdf5, RowsEqualTheSameFilesInAFolder) {
  for (const char* name : {"plain.hdf5", "fixed.hdf5"}) {
    const ClipFile clip{made(name), Storage::Hdf5};
    EXPECT_EQ(largest_difference(all_pixels_of(clip), read_file(made("plain.raw"))), 0);
    EXPECT_EQ(inspect(clip).digest, inspect({made("plain"), Storage::Images}).digest);
  }
}

TEST_F(Hdf5, FlowHasTwoChannels) {
  EXPECT_EQ(largest_difference(all_pixels_of({made("flow.hdf5"), Storage::Hdf5Flow}), read_file(made("flow.raw"))), 0);
  expect_fault(fault_in(made("uneven_flow.hdf5"), Storage::Hdf5Flow), Code::FramesMissing, "2 in 'video_v'");
}

TEST_F(Hdf5, ThreadsReadAFileThatIsLocked) {
  const ClipFile clip{made("plain.hdf5"), Storage::Hdf5};
  const int descriptor = ::open(clip.path.c_str(), O_RDONLY);
  ASSERT_EQ(::flock(descriptor, LOCK_EX), 0);
  std::vector<std::future<std::string>> readers(8);
  for (auto& reader : readers) reader = std::async(std::launch::async, all_pixels_of, clip);
  for (auto& reader : readers) EXPECT_TRUE(reader.get() == read_file(made("plain.raw")));
  ::close(descriptor);
}

TEST_F(Hdf5, SaysWhatIsWrong) {
  const auto fault = [](const Path& path) { return fault_in(path, Storage::Hdf5); };
  expect_fault(fault(made("flow.hdf5")), Code::SampleUnreadable, "'video_u'");
  expect_fault(fault(made("no_rows.hdf5")), Code::FramesMissing, "no frames");
  expect_fault(fault(made("cut_row.hdf5")), Code::SampleTruncated, "row 1 of 'video'");
  expect_fault(fault(made("numbers.hdf5")), Code::SampleUnreadable, "not byte strings");
  expect_fault(fault(made("pixels.hdf5")), Code::SampleUnreadable, "4 dimensions");
  expect_fault(fault(made("linked.hdf5")), Code::SampleUnreadable, "another file");
  expect_fault(fault(scratch_ / "none.hdf5"), Code::SampleMissing, "none.hdf5");
  expect_fault(fault(scratch_.write("page.hdf5", "<html>Not found</html>")), Code::SampleUnreadable, "HTML");
  const std::string whole = read_file(made("plain.hdf5"));
  expect_fault(fault(scratch_.write("cut.hdf5", whole.substr(0, whole.size() / 2))), Code::SampleTruncated,
               "cut short");
}

}  // namespace
}  // namespace candor::media
