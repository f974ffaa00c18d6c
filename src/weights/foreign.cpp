#include <algorithm>
#include <array>
#include <string>

#include "formats/sniff.h"
#include "weights/readers.h"

namespace candor::weights {
namespace {

struct Signature {
  size_t offset;
  std::string_view bytes;
  std::string_view kind;
  std::string_view fix;
};

constexpr std::string_view kUnpack = "unpack it, and name the checkpoint inside";
constexpr std::string_view kConvert = "convert it to a PyTorch state_dict, and save that with torch.save";
constexpr std::string_view kNameAnother = "name a file that torch.save or safetensors wrote";

constexpr std::array kSignatures{
    Signature{0, "version https://git-lfs", "a Git LFS pointer", "run `git lfs pull` in its repository"},
    Signature{0, "\x89HDF\r\n", "an HDF5 file", kConvert},
    Signature{0, "\x93NUMPY", "a NumPy array", kConvert},
    Signature{0, "GGUF", "a GGUF file", kConvert},
    Signature{2, "\x12\x07pytorch", "an ONNX model", "name the checkpoint that it was exported from"},
    Signature{2, "\x12\006candor", "an ONNX model", "name the checkpoint that it was exported from"},
    Signature{0, "\x1f\x8b", "a gzip archive", kUnpack},
    Signature{0, "BZh", "a bzip2 archive", kUnpack},
    Signature{0, "\xfd\x37zXZ", "an xz archive", kUnpack},
    Signature{0, "\x28\xb5\x2f\xfd", "a Zstandard archive", kUnpack},
    Signature{0, "7z\xbc\xaf", "a 7-Zip archive", kUnpack},
    Signature{0, "Rar!", "a RAR archive", kUnpack},
    Signature{257, "ustar", "a tar archive",
              "unpack it; or, if it is a checkpoint from PyTorch 0.1, load it in PyTorch and save it again"},
};

constexpr std::string_view kTorchFile = "a PyTorch or safetensors file";

[[noreturn]] void throw_kind(std::string_view kind, std::string_view wanted, std::string_view fix) {
  const bool suits = wanted == kTorchFile || (fix != kConvert && fix != kNameAnother);
  throw Malformed("is " + std::string(kind) + ", not " + std::string(wanted), "",
                  suits ? std::string(fix) : "name " + std::string(wanted));
}

}  // namespace

void throw_if_other_kind(std::string_view bytes, std::string_view wanted) {
  if (bytes.empty()) throw Malformed("is empty", "", "download or copy it again");
  for (const Signature& signature : kSignatures) {
    if (bytes.size() > signature.offset && bytes.substr(signature.offset).starts_with(signature.bytes)) {
      throw_kind(signature.kind, wanted, signature.fix);
    }
  }
  const std::string_view head = bytes.substr(0, 1024);
  if (is_web_page(head)) {
    throw_kind("an HTML page", wanted, "open the link in a browser, and download the file that the page offers");
  }
  if (is_plain_text(head)) {
    throw_kind("text that starts " + shown(bytes.substr(0, std::min<size_t>(bytes.find('\n'), 40))), wanted,
               kNameAnother);
  }
}

void throw_foreign(std::string_view bytes) {
  throw_if_other_kind(bytes, kTorchFile);
  constexpr size_t kShortestHeader = 24;
  if (bytes.size() < kShortestHeader) throw_cut_short("it is too small to hold even a header");
  if (bytes[0] == '\x80' && bytes[1] >= 2 && bytes[1] <= 5) throw_kind("a plain Python pickle", kTorchFile, kConvert);
  throw Malformed("is not a PyTorch or safetensors file", "", std::string(kNameAnother));
}

}  // namespace candor::weights
