#pragma once

#include <gmock/gmock.h>

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <string>
#include <vector>

#include "media/frames.h"
#include "support/findings.h"
#include "support/scratch.h"

namespace candor::media {

// Runs a shell command in the folder. Inputs and references come from the ffmpeg program, Pillow and h5py.
inline void run_in(const Scratch& scratch, const std::string& command) {
  const std::string line = "cd '" + scratch.root().string() + "' && " + command;
  const int status = std::system(line.c_str());  // NOLINT(bugprone-command-processor)
  if (status != 0) throw std::runtime_error("failed: " + line);
}

inline std::vector<int64_t> frames_from(int64_t first, int64_t end) {
  std::vector<int64_t> frames(end - first);
  std::iota(frames.begin(), frames.end(), first);
  return frames;
}

inline std::vector<std::string> pixels_of(const ClipFile& clip, const ClipFacts& facts,
                                          const std::vector<int64_t>& frames) {
  std::vector<std::string> result;
  read_frames(clip, facts, frames, [&](int64_t frame, const ImageView& picture) {
    EXPECT_EQ(frame, frames.at(result.size()));
    std::string& pixels = result.emplace_back();
    for (int y = 0; y < picture.height; ++y) {
      pixels.append(reinterpret_cast<const char*>(picture.pixels + y * picture.row_bytes),
                    static_cast<size_t>(picture.width) * picture.channels);
    }
  });
  return result;
}

// Every frame in turn, end to end.
inline std::string all_pixels_of(const ClipFile& clip) {
  const ClipFacts facts = inspect(clip);
  std::string all;
  for (const std::string& frame : pixels_of(clip, facts, frames_from(0, facts.frames))) all += frame;
  return all;
}

// 256 if the sizes differ.
inline int largest_difference(std::string_view a, std::string_view b) {
  if (a.size() != b.size()) return 256;
  int largest = 0;
  for (size_t i = 0; i < a.size(); ++i) {
    largest = std::max(largest, std::abs(static_cast<uint8_t>(a[i]) - static_cast<uint8_t>(b[i])));
  }
  return largest;
}

// Also checks that the libraries print nothing.
inline Finding fault_in(const Path& path, Storage storage = Storage::Video) {
  testing::internal::CaptureStderr();
  Finding finding{.code = Code::InternalError, .message = "no fault in " + path.string()};
  try {
    inspect({path, storage});
  } catch (const Fault& fault) {
    finding = fault.finding();
  }
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
  return finding;
}

inline void expect_fault(const Finding& finding, Code code, const std::string& words) {
  EXPECT_EQ(finding.code, code) << finding.message;
  EXPECT_THAT(finding.message + "; " + finding.cause, testing::HasSubstr(words));
  EXPECT_NE(finding.fix, "");
}

}  // namespace candor::media
