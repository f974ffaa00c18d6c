#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

#include "weights/bytes.h"
#include "weights/weight_file.h"

// The element types of tensors, and the layout of their bytes.
namespace candor::weights {

struct ElementType {
  Element element;
  int64_t bytes;
  std::string_view safetensors_name;
  std::string_view torch_storage;  // the storage class, or the dtype's name if it has none
};

// The rows are in the order of Element.
inline constexpr std::array<ElementType, 13> kElementTypes{{
    {Element::Bool, 1, "BOOL", "BoolStorage"},
    {Element::UInt8, 1, "U8", "ByteStorage"},
    {Element::Int8, 1, "I8", "CharStorage"},
    {Element::Int16, 2, "I16", "ShortStorage"},
    {Element::Int32, 4, "I32", "IntStorage"},
    {Element::Int64, 8, "I64", "LongStorage"},
    {Element::Float16, 2, "F16", "HalfStorage"},
    {Element::BFloat16, 2, "BF16", "BFloat16Storage"},
    {Element::Float32, 4, "F32", "FloatStorage"},
    {Element::Float64, 8, "F64", "DoubleStorage"},
    {Element::UInt16, 2, "U16", "uint16"},
    {Element::UInt32, 4, "U32", "uint32"},
    {Element::UInt64, 8, "U64", "uint64"},
}};

inline const ElementType& type_of(Element element) { return kElementTypes.at(static_cast<size_t>(element)); }

// Returns the size in bytes of a contiguous tensor, or -1 if the shape is invalid.
int64_t dense_bytes(Element element, std::span<const int64_t> shape);

// Fills `tensor`, whose shape must be valid, from a strided view of `storage`. A contiguous view is shared, not copied.
// `first` and `strides` count elements, and no stride may be negative. Throws Malformed.
void fill_from_view(StoredTensor& tensor, SharedBytes storage, uint64_t first, std::span<const int64_t> strides,
                    MemoryBudget& budget);

// Throws Fault: write-failed, if two tensors share a name or one's bytes do not fit its shape.
void check_writable(const Path& path, const WeightFile& file);
[[noreturn]] void throw_name_taken(const Path& path, std::string_view name);

}  // namespace candor::weights
