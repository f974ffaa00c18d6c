#include <sys/stat.h>

#include <random>

#include "media/clips.h"
#include "media/ffmpeg/ffmpeg.h"

namespace candor::media {
namespace {

class Video : public testing::Test {
 protected:
  void SetUp() override {
    if (libraries().ffmpeg.empty()) GTEST_SKIP() << "built without FFmpeg";
  }

  Path ffmpeg(const std::string& arguments, const std::string& name) {
    run_in(scratch_, "ffmpeg -nostdin -v error -y " + arguments + " " + name);
    return scratch_ / name;
  }
  // 100 frames of 64x48.
  Path encode(const std::string& options, const std::string& name) {
    return ffmpeg("-f lavfi -i testsrc2=s=64x48:d=4 " + options + " -g 12", name);
  }
  std::string reference_pixels(const std::string& name) {
    return read_file(ffmpeg("-i " + name + " -fps_mode passthrough -pix_fmt rgb24", "reference.rgb"));
  }

  Scratch scratch_;
};

struct Encoding {
  std::string name;
  std::string options;
};

std::ostream& operator<<(std::ostream& out, const Encoding& encoding) { return out << encoding.name; }

const std::string kLongerSound = "-f lavfi -i sine=d=6 ";

class EveryContainer : public Video, public testing::WithParamInterface<Encoding> {};

INSTANTIATE_TEST_SUITE_P(, EveryContainer,
                         testing::Values(Encoding{"b_frames.avi", "-c:v mpeg4 -bf 2"},
                                         Encoding{"piped.avi", "-seekable 0"},
                                         Encoding{"mjpeg.avi", kLongerSound + "-c:v mjpeg -c:a pcm_u8"},
                                         Encoding{"b_frames.mp4", kLongerSound + "-c:v mpeg4 -bf 2"},
                                         Encoding{"faststart.mp4", "-c:v libopenh264 -movflags faststart"},
                                         Encoding{"fragments.mov", "-c:v mpeg4 -movflags frag_keyframe+empty_moov"},
                                         Encoding{"open_gop.mkv", kLongerSound + "-c:v mpeg2video -bf 2 -c:a mp2"},
                                         Encoding{"streamed.webm", "-c:v libvpx-vp9 -deadline realtime -live 1"},
                                         Encoding{"mpeg1.mpg", "-bf 2"}, Encoding{"mpeg2.vob", "-bf 2"},
                                         Encoding{"h264.ts", "-c:v libopenh264"}, Encoding{"clip.flv", ""},
                                         Encoding{"clip.wmv", ""},
                                         Encoding{"clip.ogv", "-c:v libvpx -deadline realtime"}));

TEST_P(EveryContainer, DecodesSeeksAndNoticesCuts) {
  const auto& [name, options] = GetParam();
  const ClipFile clip{encode(options, name)};
  const ClipFacts facts = inspect(clip);
  ASSERT_EQ(facts.frames, 100);
  EXPECT_EQ(facts.width, 64);
  EXPECT_EQ(facts.height, 48);
  EXPECT_NEAR(facts.frames_per_second, 25, 0.01);
  EXPECT_LE(largest_difference(all_pixels_of(clip), reference_pixels(name)), 3);

  ASSERT_GE(facts.seek_points.size(), 2);
  const auto sequential = pixels_of(clip, {.frames = facts.frames}, frames_from(0, facts.frames));
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
  for (int trial = 0; trial < 20; ++trial) {
    std::vector<int64_t> frames;
    std::ranges::sample(frames_from(trial * 5, facts.frames), std::back_inserter(frames), 1 + trial % 4, random);
    const auto pixels = pixels_of(clip, facts, frames);
    for (size_t i = 0; i < frames.size(); ++i) EXPECT_TRUE(pixels[i] == sequential[frames[i]]) << frames[i];
  }

  const std::string bytes = read_file(clip.path);
  for (const int percent : {30, 61, 88}) {
    const Path cut = scratch_.write("cut_" + name, bytes.substr(0, bytes.size() * percent / 100 | 1));
    const Finding finding = fault_in(cut);
    expect_fault(finding, Code::SampleTruncated, "cut short");
    EXPECT_EQ(finding.where.file, cut.string());
  }
}

TEST_F(Video, FallsBackToTheStartWhenASeekMisses) {
  const ClipFile clip{encode("-bf 2", "a.avi")};
  ClipFacts facts = inspect(clip);
  const auto expected = pixels_of(clip, facts, {50, 99});
  for (SeekPoint& point : facts.seek_points) ++point.timestamp;
  EXPECT_TRUE(pixels_of(clip, facts, {50, 99}) == expected);
}

TEST_F(Video, DecodesOnlyFromTheSeekPointToTheLastFrameAsked) {
  const ClipFile clip{encode("", "a.avi")};
  const ClipFacts facts = inspect(clip);
  const auto expected = pixels_of(clip, facts, {40, 41});
  std::string bytes = read_file(clip.path);
  const size_t first = bytes.find("movi");
  for (const int percent : {15, 70}) bytes.replace(first + (bytes.size() - first) * percent / 100, 900, 900, '\x55');
  scratch_.write("a.avi", bytes);
  EXPECT_TRUE(pixels_of(clip, facts, {40, 41}) == expected);
  expect_fault(fault_in(clip.path), Code::SampleUnreadable, "damaged");
}

TEST_F(Video, AcceptsUnevenTimingAndEditLists) {
  for (const std::string name : {"uneven.avi", "uneven.mp4", "uneven.mkv"}) {
    EXPECT_EQ(inspect({encode("-c:v mpeg4 -vf 'select=lt(mod(n\\,10)\\,3)' -fps_mode vfr", name)}).frames, 30) << name;
  }
  encode("-c:v mpeg4 -bf 2", "whole.mp4");
  const Path edited = ffmpeg("-ss 1.2 -i whole.mp4 -c copy", "edited.mp4");
  EXPECT_EQ(inspect({edited}).frames, 70);
  EXPECT_LE(largest_difference(all_pixels_of({edited}), reference_pixels("edited.mp4")), 3);
}

TEST_F(Video, AcceptsBytesAfterTheEnd) {
  for (const std::string name : {"a.avi", "a.mp4", "a.mkv", "a.mpg"}) {
    const std::string bytes = read_file(encode("-c:v mpeg1video", name));
    for (const std::string& tail : {std::string(300, '\0'), std::string("a camera's own notes")}) {
      EXPECT_EQ(inspect({scratch_.write(name, bytes + tail)}).frames, 100) << name;
    }
  }
}

TEST_F(Video, FindsADownloadThatEndsInZeros) {
  for (const std::string name : {"a.avi", "a.mkv", "a.flv", "a.wmv", "a.gif"}) {
    std::string bytes = read_file(encode(name == "a.mkv" ? "-c:v mpeg4" : "", name));
    EXPECT_EQ(inspect({scratch_ / name}).frames, 100);
    std::fill(bytes.begin() + std::ssize(bytes) / 2, bytes.end(), '\0');
    expect_fault(fault_in(scratch_.write(name, bytes)), Code::SampleTruncated, "only zeros");
  }
}

TEST_F(Video, TurnsFramesAsTheDisplayMatrixSays) {
  encode("-c:v mpeg4 -frames:v 2", "stored.mp4");
  for (const std::string turn :
       {"rotation 90", "rotation 180", "rotation 270", "hflip", "rotation 90 -display_vflip"}) {
    const ClipFile clip{ffmpeg("-display_" + turn + " -i stored.mp4 -c copy", "turned.mp4")};
    EXPECT_EQ(inspect(clip).width, turn == "rotation 180" || turn == "hflip" ? 64 : 48);
    EXPECT_LE(largest_difference(all_pixels_of(clip), reference_pixels("turned.mp4")), 3) << turn;
  }
}

TEST_F(Video, RestoresColourFromEachRangeMatrixDepthAndSize) {
  for (const auto& [colour, size, filter] : std::vector<std::array<std::string, 3>>{
           {"\xC8\x32\x64", "34x18", "out_color_matrix=bt709:out_range=tv,format=yuv420p"},
           {"\xC8\x32\x64", "33x18", "out_color_matrix=bt709:out_range=pc,format=yuv420p"},
           {"\xC8\x32\x64", "35x17", "out_color_matrix=bt601:out_range=tv,format=yuv420p"},
           {"\xC8\x32\x64", "70x3", "out_color_matrix=bt2020:out_range=tv,format=yuv422p10le"},
           {"\x20\x20\x20", "33x17", "out_range=pc,format=gray"}}) {
    std::string flat;
    for (int i = 0; i < 70 * 18; ++i) flat += colour;
    scratch_.write("flat.rgb", flat);
    const std::string source = "-f rawvideo -pix_fmt rgb24 -s 70x18 -i flat.rgb -c:v ffv1 -vf scale=s=";
    const ClipFile clip{ffmpeg(std::string(source).append(size).append(":").append(filter), "flat.mkv")};
    const ClipFacts facts = inspect(clip);
    EXPECT_EQ(std::to_string(facts.width) + "x" + std::to_string(facts.height), size);
    EXPECT_LE(largest_difference(all_pixels_of(clip), flat.substr(0, 3UL * facts.width * facts.height)), 3) << filter;
  }
}

TEST_F(Video, MapsHdrToTheColoursThatAPlayerShows) {
  std::string flat;
  for (int i = 0; i < 34 * 18; ++i) flat += "\x96\x32\x64";
  scratch_.write("flat.rgb", flat);
  for (const std::string transfer : {"arib-std-b67", "smpte2084"}) {
    const ClipFile clip{
        ffmpeg("-f rawvideo -pix_fmt rgb24 -s 34x18 -i flat.rgb -c:v ffv1 -vf "
               "setparams=color_trc=bt709:color_primaries=bt709,scale=out_primaries=bt2020:"
               "out_color_matrix=bt2020nc:out_transfer=" +
                   transfer + ",format=yuv444p10le",
               "hdr.mkv")};
    EXPECT_TRUE(inspect(clip).was_corrected);
    EXPECT_LE(largest_difference(all_pixels_of(clip), flat), 8) << transfer;
  }
}

TEST_F(Video, FollowsAChangeOfSize) {
  const std::string joined =
      read_file(encode("-c:v libopenh264", "a.h264")) + read_file(encode("-c:v libopenh264 -s 32x32", "b.h264"));
  const ClipFile clip{scratch_.write("joined.h264", joined)};
  const ClipFacts facts = inspect(clip);
  EXPECT_EQ(facts.width, 64);
  EXPECT_THAT(
      pixels_of(clip, facts, {99, 100, 199}),
      testing::ElementsAre(testing::SizeIs(64 * 48 * 3), testing::SizeIs(32 * 32 * 3), testing::SizeIs(32 * 32 * 3)));
}

TEST_F(Video, CoverArtIsNotVideo) {
  ffmpeg("-f lavfi -i color=s=128x128 -frames:v 1", "cover.png");
  const std::string cover = "-i cover.png -map 1 -map 0 -c:v mpeg4 -c:v:0 copy -disposition:v:0 attached_pic";
  EXPECT_EQ(inspect({encode(cover, "film.mp4")}).frames, 100);
  expect_fault(fault_in(ffmpeg("-f lavfi -i sine=d=1 " + cover, "song.mp4")), Code::SampleUnreadable,
               "no video stream");
}

TEST_F(Video, DigestFollowsFramesAndNotNamesOrContainers) {
  const std::string digest = inspect({encode("", "a.avi")}).digest;
  EXPECT_EQ(inspect({ffmpeg("-i a.avi -c copy", "a.mkv")}).digest, digest);
  EXPECT_NE(inspect({encode("-vf hflip", "b.avi")}).digest, digest);
  for (const std::string name : {"concat:a|b.avi", "100%d é.jpg", "-"}) {
    EXPECT_EQ(inspect({scratch_.write(name, read_file(scratch_ / "a.avi"))}).digest, digest);
  }
}

TEST_F(Video, SaysWhatAFileIsInstead) {
  const auto fault_of_bytes = [&](const std::string& bytes) { return fault_in(scratch_.write("a.mp4", bytes)); };
  const std::string whole = read_file(encode("-c:v mpeg4", "real.mp4"));
  expect_fault(fault_of_bytes(whole.substr(0, whole.rfind("moov") - 4)), Code::SampleTruncated, "moov");
  expect_fault(fault_of_bytes(""), Code::SampleTruncated, "empty");
  expect_fault(fault_of_bytes("\n<!DOCTYPE html><title>404</title>"), Code::SampleUnreadable, "HTML");
  expect_fault(fault_of_bytes("version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 12345\n"),
               Code::SampleUnreadable, "Git LFS");
  expect_fault(fault_of_bytes("ffconcat version 1.0\nfile real.mp4\n"), Code::SampleUnreadable, "playlist");
  EXPECT_EQ(fault_of_bytes("#EXTM3U\n#EXT-X-TARGETDURATION:4\n#EXTINF:4,\nreal.mp4\n#EXT-X-ENDLIST\n").code,
            Code::SampleUnreadable);
  expect_fault(fault_in(scratch_ / "none.mp4"), Code::SampleMissing, "none.mp4");
  expect_fault(fault_in(scratch_.root()), Code::SampleUnreadable, "folder");
  ASSERT_EQ(::mkfifo((scratch_ / "pipe.mp4").c_str(), 0600), 0);
  expect_fault(fault_in(scratch_ / "pipe.mp4"), Code::SampleUnreadable, "pipe");
}

TEST_F(Video, CorruptBytesGiveAFaultOrAReadableClip) {
  std::mt19937 random(2);  // NOLINT(bugprone-random-generator-seed)
  for (const std::string name : {"a.avi", "a.mp4", "a.mkv", "a.mpg", "a.ts"}) {
    const std::string whole = read_file(encode("-c:v mpeg1video -frames:v 5", name));
    for (int trial = 0; trial < 60; ++trial) {
      std::string bytes = whole.substr(0, trial % 3 == 0 ? 1 + random() % whole.size() : whole.size());
      for (int i = 0; i < 5; ++i) bytes[random() % bytes.size()] = static_cast<char>(random());
      const Path path = scratch_.write("corrupt", bytes);
      if (fault_in(path).code == Code::InternalError) {
        EXPECT_NE(all_pixels_of({path}), "");
      }
    }
  }
}

TEST_F(Video, ReadingAClipThatHasShrunkIsAFault) {
  const ClipFile clip{encode("", "a.avi")};
  const ClipFacts facts = inspect(clip);
  encode("-frames:v 10", "a.avi");
  expect_fault(fault_of([&] { pixels_of(clip, facts, {99}); }), Code::FramesMissing, "has 10 frames");
  EXPECT_THROW(pixels_of(clip, facts, {100}), std::invalid_argument);
  EXPECT_THROW(pixels_of(clip, facts, {2, 2}), std::invalid_argument);
}

TEST_F(Video, WrittenFramesComeBack) {
  constexpr int kFrameBytes = 34 * 18 * 3;
  std::string pixels;
  for (int i = 0; i < 20 * 34 * 18; ++i) pixels += {static_cast<char>(20 + i / (34 * 18) * 10), '\x40', '\x90'};
  std::vector<ImageView> frames;
  for (size_t at = 0; at < pixels.size(); at += kFrameBytes) {
    frames.push_back({reinterpret_cast<const uint8_t*>(&pixels[at]), 34, 18, 3, 34 * 3});
  }
  for (const std::string name : {"a.mp4", "b:%d.avi", "c.MOV", "d.mkv"}) {
    write_video(scratch_ / name, frames);
    EXPECT_LE(largest_difference(all_pixels_of({scratch_ / name}), pixels), 6) << name;
    EXPECT_EQ(inspect({scratch_ / name}).frames_per_second, 25);
  }
  for (const std::string name : {"a.webm", "a.xyz", "a.png", "none/a.mp4"}) {
    EXPECT_EQ(fault_of([&] { write_video(scratch_ / name, frames); }).code, Code::WriteFailed) << name;
    EXPECT_FALSE(std::filesystem::exists(scratch_ / name));
  }
}

}  // namespace
}  // namespace candor::media
