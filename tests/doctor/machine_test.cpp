#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "doctor/gpus.h"
#include "doctor/versions.h"
#include "support/findings.h"

namespace candor::doctor {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

const std::string kCudaBuild =
    "  - CUDA Runtime 12.8\n  - NVCC architecture flags: -gencode;arch=compute_70,code=sm_70;-gencode;"
    "arch=compute_86,code=sm_86;-gencode;arch=compute_90a,code=sm_90a;-gencode;arch=compute_120,code=compute_120\n"
    "  - CuDNN 91.0.2  (built against CUDA 12.9)\n"
    "  - Build settings: CUDA_VERSION=12.8, CUDNN_VERSION=9.10.2, TORCH_VERSION=2.10.0, USE_CUDA=ON, \n";

bool is_skew(const Version& version, const std::vector<std::string>& files = {}) {
  Findings findings;
  check_versions({&version, 1}, files, findings);
  return findings.has(Code::VersionSkew);
}

TEST(Versions, ANewerMinorIsNoSkewWhereTheLibraryPromisesSo) {
  EXPECT_FALSE(is_skew({"libpng", "1.6.40", "1.6.39"}));
  EXPECT_FALSE(is_skew({"libcurl", "8.9.0", "8.10.1"}));
  EXPECT_FALSE(is_skew({"MKL", "", "2026.1"}));
  EXPECT_TRUE(is_skew({"libcurl", "8.10.0", "8.9.1"}));
  EXPECT_TRUE(is_skew({"libavcodec", "61.3.100", "62.3.100"}));
  EXPECT_TRUE(is_skew({"libtorch", "2.12.0", "2.13.0"}));
}

TEST(Versions, TwoInstallationsAreASkew) {
  EXPECT_FALSE(is_skew({}, {"/a/libc10.so", "/a/libtorch_cpu.so", "/b/libomp.so"}));
  EXPECT_TRUE(is_skew({}, {"/a/libc10.so", "/b/libtorch_cpu.so"}));
  EXPECT_TRUE(is_skew({}, {"/a/libgomp.so.1.0.0", "/a/libiomp5.so"}));
}

TEST(Versions, AHealthyCudaBuildRaisesNoAlarm) {
  Findings findings;
  check_versions(library_versions(kCudaBuild, "2.10.0"), {}, findings);
  EXPECT_THAT(codes(findings), IsEmpty());
}

TEST(Gpus, MachineCodeServesItsOwnMajorAndPtxAllLaterOnes) {
  GpuSurvey survey{.driver_cuda = 12000};
  for (const int capability : {61, 75, 80, 89, 90, 100, 130}) survey.gpus.push_back({"GPU", capability});
  Findings findings;
  EXPECT_THAT(check_gpus(survey, kCudaBuild, findings), ElementsAre(1, 3, 4, 6));
  EXPECT_THAT(codes(findings), ElementsAre(Code::GpuUnsupported, Code::GpuUnsupported, Code::GpuUnsupported));
}

TEST(Gpus, ACardThatTheDriverDoesNotShowIsExplained) {
  const auto finding_for = [](const GpuSurvey& survey) {
    Findings findings;
    EXPECT_THAT(check_gpus(survey, kCudaBuild, findings), IsEmpty());
    return findings.all().at(0);
  };
  EXPECT_THAT(finding_for({.cards = 1}).cause, HasSubstr("no NVIDIA driver"));
  EXPECT_THAT(finding_for({.cards = 1, .driver_cuda = 12080, .driver_error = 100, .visible = "X=''"}).cause,
              HasSubstr("X='' hides"));
  EXPECT_EQ(finding_for({.cards = 1, .driver_cuda = 12080, .driver_error = 803}).code, Code::VersionSkew);
}

TEST(Gpus, ACudaBuildOnAMachineWithNoneIsHealthy) {
  Findings findings;
  EXPECT_THAT(check_gpus({}, kCudaBuild, findings), IsEmpty());
  EXPECT_THAT(codes(findings), IsEmpty());
}

}  // namespace
}  // namespace candor::doctor
