#include "data/boxes/proposals.h"

#include <fmt/format.h>

#include <cmath>

#include "diag/phrases.h"
#include "weights/python_values.h"

namespace candor::detect {
namespace {

Fault bad_proposals(const Origin& origin, const std::string& problem, std::string cause = "") {
  return Fault({.code = Code::FileMalformed,
                .where = origin,
                .message = fmt::format("'{}' {}", origin.file, problem),
                .cause = std::move(cause),
                .fix = "pickle a list with an array of x1, y1, x2, y2 rows for each image, in the set's order and with "
                       "pixels that count from 0"});
}

// A fifth column is a score.
std::optional<std::vector<float>> boxes_in(const weights::Value& entry) {
  if (entry.kind == weights::Value::Kind::List && entry.items.empty()) return std::vector<float>();
  const std::optional<Array> array = weights::array_of(entry);
  if (!array) return std::nullopt;
  if (array->values.empty()) return std::vector<float>();
  if (array->shape.size() != 2 || (array->shape[1] != 4 && array->shape[1] != 5)) return std::nullopt;
  std::vector<float> boxes;
  for (auto row = array->values.begin(); row != array->values.end(); row += array->shape[1])
    boxes.insert(boxes.end(), row, row + 4);
  return boxes;
}

ProposalLists read_proposals(const Origin& origin) {
  const std::string bytes = read_file(origin.file);
  if (bytes.starts_with("MATLAB")) {
    throw bad_proposals(origin, "is a MATLAB file, which candor does not read",
                        "scipy.io.loadmat reads it; selective search has y1, x1, y2, x2 there, counted from 1");
  }
  if (!bytes.starts_with('\x80')) throw bad_proposals(origin, "is not a pickle of protocol 2 or later");
  try {
    weights::ByteReader reader(bytes);
    // An image takes some 30 instructions, so a large set needs more of them than any model.
    const weights::Pickle pickle = weights::unpickle(reader, weights::kMostInstructions + (std::ssize(bytes) / 32));
    weights::MemoryBudget budget(bytes.size());
    if (pickle.root().kind != weights::Value::Kind::List) throw bad_proposals(origin, "does not hold a list");
    ProposalLists lists;
    for (const weights::Value* entry : pickle.root().items) {
      auto boxes = boxes_in(*entry);
      if (!boxes) throw bad_proposals(origin, fmt::format("has no array of four columns at index {}", lists.size()));
      budget.spend(boxes->size() * sizeof(float));  // the list may name one array again and again
      lists.push_back(std::move(*boxes));
    }
    return lists;
  } catch (const weights::Malformed& fault) {
    Finding finding = bad_proposals(origin, fault.what(), fault.cause).finding();
    if (fault.is_beyond_limit) finding.code = Code::LimitExceeded;
    throw Fault(finding);
  }
}

void take_proposals(BoxSample& sample, std::span<const float> given, const Origin& file, const Faults& faults) {
  const Box frame{0, 0, sample.size.width - 1.0, sample.size.height - 1.0};
  for (size_t i = 0; i < given.size(); i += 4) {
    const Box box{given[i], given[i + 1], given[i + 2], given[i + 3]};
    if (std::isfinite(box.area()) && common_area(box, frame) > 0) {
      sample.proposals.insert(sample.proposals.end(), &given[i], &given[i] + 4);
      continue;
    }
    faults.leave_out(
        "proposal",
        {.code = Code::BoxInvalid,
         .where = file.with_sample(sample.name),
         .message = fmt::format("proposal {} (x1 {:g}, y1 {:g}, x2 {:g}, y2 {:g}) covers no part of the {}x{} image",
                                i / 4, box.x1, box.y1, box.x2, box.y2, sample.size.width, sample.size.height),
         .fix = "write the proposals in the image's own pixels, and the images in the set's order"});
  }
  if (!sample.proposals.empty()) return;
  faults.findings.add_grouped(
      "image",
      {.code = Code::NoProposals,
       .where = file.with_sample(sample.name),
       .message = fmt::format("'{}' has no proposal for '{}', so nothing can be found there", file.file, sample.name),
       .fix = "make the proposals again with a lower threshold, unless the image is empty",
       .severity = Severity::Warning});
}

}  // namespace

size_t attach_proposals(const Origin& origin, std::span<Listing* const> listings, const Faults& faults) {
  const ProposalLists lists = read_proposals(origin);
  if (std::ranges::all_of(lists, &std::vector<float>::empty)) {
    throw Fault(
        {.code = Code::NoProposals,
         .where = origin,
         .message = fmt::format("'{}' has no box for any of its {}", origin.file, counted(std::ssize(lists), "image")),
         .fix = fmt::format("make the proposals again, or leave out {} so that the RPN makes them", origin.flag)});
  }
  int64_t total = 0;
  for (const Listing* listing : listings) total += listing->listed;
  if (std::ssize(lists) != total && std::ssize(lists) != listings[0]->listed) {
    throw Fault({.code = Code::NoProposals,
                 .where = origin,
                 .message = fmt::format("'{}' has proposals for {}, and the set lists {}", origin.file,
                                        counted(std::ssize(lists), "image"), listings[0]->listed),
                 .fix = "name the file that was made for this set",
                 .related = {{listings[0]->origin, "lists the images"}}});
  }
  const size_t covered = std::ssize(lists) == total ? listings.size() : 1;
  int64_t first = 0;
  for (Listing* listing : listings.first(covered)) {
    for (BoxSample& sample : listing->samples) take_proposals(sample, lists[first + sample.position], origin, faults);
    first += listing->listed;
  }
  return covered;
}

// The pickle has protocol 3. Each entry is what numpy.ndarray.__reduce__ gives for little-endian floats.
std::string proposal_file_bytes(const ProposalLists& lists) {
  using namespace std::string_view_literals;
  std::string bytes = "\x80\x03]";
  for (const std::vector<float>& boxes : lists) {
    bytes += "cnumpy.core.multiarray\n_reconstruct\ncnumpy\nndarray\nK\0\x85"sv;
    bytes += "C\1b\x87R(K\1J";
    weights::append_number(bytes, static_cast<int32_t>(boxes.size() / 4));
    bytes +=
        "K\4\x86"
        "cnumpy\ndtype\nX\2\0\0\0f4\x89\x88\x87R(K\3X\1\0\0\0<NNNJ\xff\xff\xff\xffJ\xff\xff\xff\xffK\0tb\x89"sv;
    bytes += 'B';
    weights::append_number(bytes, static_cast<uint32_t>(boxes.size() * sizeof(float)));
    for (const float value : boxes) weights::append_number(bytes, value);
    bytes += "tba";
  }
  return bytes + ".";
}

}  // namespace candor::detect
