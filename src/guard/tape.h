#pragma once

#include <ATen/core/Tensor.h>

#include <array>
#include <cstdint>
#include <deque>
#include <functional>
#include <unordered_map>
#include <vector>

#include "guard/operation.h"
#include "guard/site.h"

namespace candor::guard {

using RecordId = int64_t;  // from 1; 0 is none
using WeakStorage = c10::weak_intrusive_ptr<c10::StorageImpl>;

// A tensor as an operation saw it. It does not keep the tensor's memory alive.
struct Operand {
  WeakStorage storage{c10::intrusive_ptr<c10::StorageImpl>()};
  RecordId writer = 0;  // the last operation before this one that wrote to the storage
  c10::DimVector sizes, strides;
  int64_t offset = 0;
  int64_t base_rows = 0, base_stride = 0;  // of the longer tensor that it is a slice of, if no DataLoader is in use
  at::ScalarType type = at::kFloat;
  bool requires_grad = false;
  at::Device device = at::kCPU;

  [[nodiscard]] const c10::StorageImpl* key() const { return storage._unsafe_get_target(); }
  [[nodiscard]] int64_t rank() const { return static_cast<int64_t>(sizes.size()); }
  [[nodiscard]] int64_t numel() const { return c10::multiply_integers(sizes); }
  [[nodiscard]] std::string text() const;  // "8x3 (float32)"
  // What its memory holds now; undefined once that is freed.
  [[nodiscard]] at::Tensor revive() const;
};

// One operation of the forward pass, or one tensor that a DataLoader gave.
struct Record {
  RecordId id = 0;
  const Operation* operation = nullptr;
  Site site;
  std::vector<Operand> inputs, outputs;
  std::optional<int64_t> dim;    // the first axis that it works along, from the end if negative
  std::optional<double> scalar;  // its first scalar argument
  double last_scalar = 0;        // of nll_loss, its ignore_index
  int64_t batch = 0, leaf = 0;   // for a DataLoader's tensor: which batch, and which of its tensors
  int64_t last_batch = 0;        // the one that was loaded before it
  int64_t version = -1;          // of the tensor that it changed in place, before the change
  uint64_t sequence = 0;         // autograd's counter, one past this operation's node
  bool has_grad_mode = false;
  bool is_scanned = false;  // its outputs were searched for NaN and Inf
  at::Tensor witness;       // on a GPU, the sum of a risky output, to be read only after something trips

  [[nodiscard]] bool is_in_graph() const;
  [[nodiscard]] bool is(std::initializer_list<std::string_view> names) const { return operation->is(names); }
};

// The latest operations, and which of them wrote each tensor. Views need no record: they share a storage.
class Tape {
 public:
  Record& add(const Call& call, c10::ArrayRef<c10::IValue> results);
  Record& add_loaded(const at::Tensor& tensor, int64_t batch, int64_t leaf);
  // The same as `add`, for an operation that is not to be kept.
  void fill(Record& record, const Call& call, c10::ArrayRef<c10::IValue> results) const;
  // Forgets all but the last few steps. A short tape stays in the processor's cache.
  void end_step();

  [[nodiscard]] Operand operand(const at::Tensor& tensor) const;
  [[nodiscard]] const Record* find(RecordId id) const;  // null once it is forgotten
  [[nodiscard]] RecordId writer_of(const c10::StorageImpl* storage) const;
  [[nodiscard]] RecordId last() const { return last_; }
  [[nodiscard]] int64_t last_batch() const { return last_batch_; }
  [[nodiscard]] const Record* find_latest(const std::function<bool(const Record&)>& matches) const;
  [[nodiscard]] const Record* maker_of_node(uint64_t sequence) const;
  // Visits once each operation that `start` was computed from, and goes past it if `visit` returns true.
  void walk_back(const Operand& start, const std::function<bool(const Record&)>& visit) const;

 private:
  Record& next();
  void note_writes(const Record& record);
  void drop_oldest();
  void recycle(std::unique_ptr<Record> record);

  std::deque<std::unique_ptr<Record>> latest_;
  std::unordered_map<RecordId, std::unique_ptr<Record>> older_;  // of data that is still alive, such as a shuffled copy
  std::vector<std::unique_ptr<Record>> spare_;
  size_t drops_until_purge_ = 1;
  std::array<RecordId, 3> step_starts_{};
  std::unordered_map<const c10::StorageImpl*, RecordId> writers_;
  std::deque<c10::Storage> selectors_;  // the latest indices, which tell where selected rows came from
  RecordId last_ = 0;
  int64_t last_batch_ = 0;
};

inline Tape& tape() { return lasting<Tape>(); }

std::string type_text(at::ScalarType type);

}  // namespace candor::guard
