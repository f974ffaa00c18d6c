#pragma once

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <array>
#include <string>
#include <vector>

#include "data/readers/clips/listing.h"
#include "support/findings.h"
#include "support/scratch.h"

namespace candor::classify {

// A data set in a scratch folder, with its clips under clips/.
class ListingTest : public testing::Test {
 protected:
  // A name that ends in '/' is a folder of frames.
  void store(const std::vector<std::string>& names) {
    for (const std::string& name : names) scratch.write("clips/" + name + (name.ends_with('/') ? "0.JPG" : ""), "x");
  }

  void list(const std::string& annotations = "", const std::string& videos = "clips") {
    request.video_path = {scratch / videos, {.flag = "--video-path"}};
    if (videos.empty()) request.video_path.reset();
    if (!annotations.empty()) request.annotation_path = {scratch / annotations, {.flag = "--annotation-path"}};
    findings = {};
    listing = list_clips(request, findings);
  }

  void list_file(const std::string& name, std::string_view text) {
    scratch.write(name, text);
    list(name);
  }

  // Each as "SUBSET LABEL PATH".
  [[nodiscard]] std::vector<std::string> clips() const {
    std::vector<std::string> lines;
    lines.reserve(listing.clips.size());
    for (const ListedClip& clip : listing.clips) {
      lines.push_back(fmt::format("{} {} {}",
                                  std::array{"train", "val", "test", "any"}.at(static_cast<size_t>(clip.split)),
                                  clip.label, clip.file.path.lexically_relative(scratch / "clips").string()));
    }
    return lines;
  }

  [[nodiscard]] std::vector<std::string> classes() const {
    std::vector<std::string> names;
    names.reserve(listing.classes.size());
    for (const auto& name : listing.classes) names.push_back(name.value);
    return names;
  }

  // The one finding that there must be.
  [[nodiscard]] Finding only(Code code) const {
    EXPECT_EQ(codes(findings), std::vector{code});
    return findings.all().empty() ? Finding() : findings.all().front();
  }

  [[nodiscard]] bool is_clean() const { return findings.all().empty(); }

  Scratch scratch;
  ListingRequest request;
  Findings findings;
  Listing listing;
};

using Lines = std::vector<std::string>;
using Codes = std::vector<Code>;
using testing::AllOf;
using testing::HasSubstr;

}  // namespace candor::classify
