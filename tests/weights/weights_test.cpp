#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "support/findings.h"
#include "support/scratch.h"
#include "weights/bytes.h"
#include "weights/elements.h"
#include "weights/weight_file.h"
#include "weights/zip_writer.h"

namespace candor::weights {
namespace {

using namespace std::string_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pair;

StoredTensor random_tensor(const std::string& name, std::mt19937& random) {
  StoredTensor tensor{.name = name, .element = kElementTypes.at(random() % kElementTypes.size()).element};
  tensor.shape.resize(random() % 4);
  for (int64_t& size : tensor.shape) size = static_cast<int64_t>(random() % 5);
  const auto bytes = std::make_shared<std::string>(dense_bytes(tensor.element, tensor.shape), '\0');
  for (char& byte : *bytes) byte = static_cast<char>(random());
  tensor.bytes = *bytes;
  tensor.owner = bytes;
  return tensor;
}

// The names interleave their dictionaries, and one is both a value and the start of another.
WeightFile random_file(unsigned seed) {
  std::mt19937 random(seed);
  WeightFile file{.texts = {{"arch", "r\xc3\xa9snet"}, {"model/note", ""}},
                  .numbers = {{"epoch", -3}, {"state/0/lr", 0.1}, {"best", INFINITY}, {"seed", 1e15}}};
  for (const char* name : {"model/z", "state/0/m", "model/a", "w", "w/x", "state/007/m", "/a//b/"}) {
    file.tensors.push_back(random_tensor(name, random));
  }
  return file;
}

auto contents(const WeightFile& file) {
  std::vector<std::tuple<std::string, Element, std::vector<int64_t>, std::string>> tensors;
  tensors.reserve(file.tensors.size());
  for (const StoredTensor& each : file.tensors) tensors.emplace_back(each.name, each.element, each.shape, each.bytes);
  return std::pair(tensors, file.texts);
}

// Pieces of a pickle, as Python 2 writes them.
std::string text(const std::string& value) { return "U"s + static_cast<char>(value.size()) + value; }
std::string integer(int64_t value) { return "I" + std::to_string(value) + "\n"; }
std::string tuple(const std::vector<int64_t>& values) {
  std::string bytes = "(";
  for (const int64_t value : values) bytes += integer(value);
  return bytes + "t";
}

std::string byte_tensor(int64_t offset, const std::vector<int64_t>& shape, const std::vector<int64_t>& strides,
                        const std::string& storage_view = "N") {
  const std::string storage =
      "(" + text("storage") + "ctorch.cuda\nByteStorage\n" + text("7") + text("cuda:1") + integer(6) + storage_view;
  return "ctorch._utils\n_rebuild_tensor\n(" + storage + "tQ" + integer(offset) + tuple(shape) + tuple(strides) + "tR";
}

// A legacy file around `object`. If it has tensors, their storage is "abcdef".
std::string torch_stream(const std::string& object) {
  std::string bytes = "\x80\x02\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19.\x80\x02M\xe9\x03.\x80\x02}.\x80\x02";
  if (object.find("ByteStorage") == std::string::npos) return bytes + object + ".].";
  bytes += object + ".]" + text("7") + "a.";
  append_number<int64_t>(bytes, 6);
  return bytes + "abcdef";
}

std::string old_checkpoint() {
  const std::string weight = "](" + text("module.w") + byte_tensor(0, {3, 2}, {1, 3}) + "e";
  const std::string bias = "](" + text("module.b") + "ctorch.nn.parameter\nParameter\n)\x81(" +
                           byte_tensor(1, {2}, {1}, "(" + text("8") + integer(2) + integer(4) + "t") + "Ntbe";
  return torch_stream("}q\x01(" + text("arch") + text("resnet-18") + "q\x02" + text("again") + "h\x02" + text("ids") +
                      "]" + integer(140000000000000) + "a" + text("state_dict") + "ccollections\nOrderedDict\n](" +
                      weight + bias + "e\x85Ru");
}

std::string safetensors(const std::string& header, const std::string& data) {
  std::string bytes;
  append_number<uint64_t>(bytes, header.size());
  return bytes + header + data;
}

class Weights : public testing::Test {
 protected:
  WeightFile read(const std::string& bytes) {
    std::filesystem::remove(path_);  // truncating in place makes some file systems flush
    return read_weight_file(scratch_.write(path_.filename(), bytes));
  }

  std::string complaint(const std::string& bytes, Code code = Code::FileMalformed) {
    const Finding finding = fault_of([&] { read(bytes); });
    EXPECT_EQ(finding.code, code);
    EXPECT_EQ(finding.where.file, path_);
    EXPECT_NE(finding.fix, "");
    return finding.message + ": " + finding.cause;
  }

  std::string written(void (*write)(const Path&, const WeightFile&), const WeightFile& file) {
    write(scratch_ / "written", file);
    return read_file(scratch_ / "written");
  }

  std::vector<std::string> one_of_each_format() {
    return {old_checkpoint(), written(write_torch_file, random_file(1)), written(write_safetensors, random_file(1))};
  }

  Scratch scratch_;
  Path path_ = scratch_ / "weights";
};

TEST_F(Weights, BothWritersRoundTripInOrder) {
  for (unsigned seed = 0; seed < 20; ++seed) {
    const WeightFile file = random_file(seed);
    EXPECT_EQ(contents(read(written(write_safetensors, file))), contents(file)) << seed;
    const WeightFile from_torch = read(written(write_torch_file, file));
    EXPECT_EQ(contents(from_torch), contents(file)) << seed;
    EXPECT_EQ(from_torch.numbers, file.numbers);
  }
}

TEST_F(Weights, WritersAreRepeatableAndRefuseWhatCannotBeReadBack) {
  for (const auto write : {write_torch_file, write_safetensors}) {
    EXPECT_EQ(written(write, random_file(2)), written(write, random_file(2)));
    EXPECT_TRUE(read(written(write, {})).tensors.empty());
    EXPECT_EQ(read(written(write, {.texts = {{"path", "a\xff"}}})).texts.at("path"), "a\\xff");

    const StoredTensor sound{.name = "w", .shape = {1}, .bytes = "1234"};
    const StoredTensor unfit{.name = "w", .shape = {2}, .bytes = "1234"};
    EXPECT_EQ(fault_of([&] { write(path_, {.tensors = {sound, sound}}); }).code, Code::WriteFailed);
    EXPECT_EQ(fault_of([&] { write(path_, {.tensors = {unfit}}); }).code, Code::WriteFailed);
    EXPECT_EQ(fault_of([&] { write(scratch_ / "no/folder", {.tensors = {sound}}); }).code, Code::WriteFailed);
  }
}

TEST_F(Weights, ReadsWhatPython2SavedFromAGpu) {
  const WeightFile file = read(old_checkpoint());
  EXPECT_THAT(file.texts, ElementsAre(Pair("again", "resnet-18"), Pair("arch", "resnet-18")));
  EXPECT_THAT(file.numbers, ElementsAre(Pair("ids/0", 1.4e14)));
  ASSERT_EQ(file.tensors.size(), 2);
  EXPECT_EQ(file.tensors[0].name, "state_dict/module.w");
  EXPECT_EQ(file.tensors[0].bytes, "adbecf");
  EXPECT_EQ(file.tensors[1].bytes, "de");
}

TEST_F(Weights, ViewsStayInsideTheirStorage) {
  EXPECT_EQ(read(torch_stream(byte_tensor(1, {3}, {2}))).tensors.at(0).bytes, "bdf");
  EXPECT_THAT(complaint(torch_stream(byte_tensor(2, {3}, {2}))), HasSubstr("past the end"));
  EXPECT_THAT(complaint(torch_stream(byte_tensor(0, {5}, {1LL << 62}))), HasSubstr("past the end"));
  EXPECT_THAT(complaint(torch_stream(byte_tensor(3, {2}, {-1}))), HasSubstr("not a count"));
  EXPECT_THAT(complaint(torch_stream(byte_tensor(0, {1LL << 40, 1LL << 40}, {0, 0}))), HasSubstr("impossible"));
}

TEST_F(Weights, SmallFilesCannotAskForMuch) {
  EXPECT_THAT(complaint(torch_stream(byte_tensor(0, {1LL << 40}, {0})), Code::LimitExceeded),
              HasSubstr("times its size"));
  EXPECT_THAT(complaint(torch_stream("N" + std::string(100000, '\x85')), Code::LimitExceeded), HasSubstr("nest"));
  EXPECT_THAT(complaint(torch_stream(std::string(5000000, '(')), Code::LimitExceeded), HasSubstr("instructions"));
  std::string doubling = "N";
  for (int level = 0; level < 60; ++level) doubling += "q\x01h\x01\x86";
  EXPECT_THAT(complaint(torch_stream(doubling), Code::LimitExceeded), HasSubstr("times its size"));
  EXPECT_THAT(complaint(safetensors(R"({"a":)" + std::string(100000, '['), "")), HasSubstr("nests"));
  EXPECT_THAT(read(torch_stream("]q\x01(K\x05h\x01"s + "e")).numbers, ElementsAre(Pair("0", 5)));
}

TEST_F(Weights, SafetensorsHeaderMustDescribeItsData) {
  const std::string a = R"("a":{"dtype":"I16","shape":[2],"data_offsets":[0,4]})";
  const std::string b = R"("b":{"dtype":"U8","shape":[2],"data_offsets":[2,4]})";
  EXPECT_EQ(read(safetensors("{" + a + "}", "1234")).tensors.at(0).bytes, "1234");
  EXPECT_THAT(complaint(safetensors("{" + a + "}", "12345")), HasSubstr("follow its last"));
  EXPECT_THAT(complaint(safetensors("{" + a + "," + a + "}", "1234")), HasSubstr("two tensors"));
  EXPECT_THAT(complaint(safetensors("{" + a + "," + b + "}", "1234")), HasSubstr("overlap"));
  EXPECT_THAT(complaint(safetensors(R"({"a":{"dtype":"F8_E5M2"}})", "")), HasSubstr("F8_E5M2"));
}

TEST_F(Weights, ChangedByteInAnArchiveIsNoticed) {
  std::string bytes = written(write_torch_file, {.tensors = {{.name = "w", .shape = {2}, .bytes = "original"}}});
  bytes[bytes.find("original")] = 'O';
  EXPECT_THAT(complaint(bytes), HasSubstr("checksum"));
}

TEST_F(Weights, OtherFilesAreNamed) {
  EXPECT_THAT(complaint(""), HasSubstr("is empty"));
  EXPECT_THAT(complaint("version https://git-lfs.github.com/spec/v1\nsize 9\n"), HasSubstr("Git LFS pointer"));
  EXPECT_THAT(complaint("\n<!DOCTYPE html><title>Quota exceeded</title>"), HasSubstr("HTML page"));
  EXPECT_THAT(complaint("Entry not found"), HasSubstr("'Entry not found'"));
  EXPECT_THAT(complaint("4\n1\n3\nV 1\n13\nnn.Sequential\n"), HasSubstr("Torch7 file in ASCII mode"));
  EXPECT_THAT(complaint("3\n1\n4\n1\n5\n"), HasSubstr("is text"));
  EXPECT_THAT(complaint("\x1f\x8b\x08"), HasSubstr("gzip"));
  ZipWriter zip(scratch_ / "models.zip");
  zip.add("models/resnet.pth", "");
  zip.commit();
  EXPECT_THAT(complaint(read_file(scratch_ / "models.zip")), HasSubstr("torch.save did not write"));
  EXPECT_EQ(fault_of([&] { read_weight_file(scratch_ / "absent"); }).code, Code::FileMissing);
  EXPECT_EQ(fault_of([&] { read_weight_file(scratch_.root()); }).code, Code::FileUnreadable);
}

TEST_F(Weights, EveryPrefixIsCutShort) {
  for (const std::string& whole : one_of_each_format()) {
    for (size_t size = 4; size < whole.size(); ++size) {
      ASSERT_THAT(complaint(whole.substr(0, size)), HasSubstr("is cut short")) << size << " of " << whole.size();
    }
  }
}

TEST_F(Weights, MutatedFilesAreReadOrRefused) {
  unsigned seed = 0;
  for (const std::string& whole : one_of_each_format()) {
    std::mt19937 random(++seed);
    for (int trial = 0; trial < 3000; ++trial) {
      std::string bytes = whole;
      for (size_t edits = 1 + random() % 3; edits > 0; --edits) {
        const char byte = random() % 2 == 0 ? static_cast<char>(random()) : whole[random() % whole.size()];
        const size_t place = random() % bytes.size();
        const size_t removed = random() % 8 == 0 ? random() % 4 : 1;
        bytes.replace(place, removed, 1, byte);
      }
      try {
        for (const StoredTensor& tensor : read(bytes).tensors) {
          ASSERT_EQ(std::string(tensor.bytes).size(), dense_bytes(tensor.element, tensor.shape));
        }
      } catch (const Fault& fault) {
        ASSERT_THAT(fault.finding().code, testing::AnyOf(Code::FileMalformed, Code::LimitExceeded))
            << "seed " << seed << ", trial " << trial;
      }
    }
  }
}

}  // namespace
}  // namespace candor::weights
