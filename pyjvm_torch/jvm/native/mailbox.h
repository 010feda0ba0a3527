// Frames of tensors in a mailbox. docs/architecture.md gives the layout, and mailbox.py the ledger's.
#pragma once

#include <ATen/core/Tensor.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <string_view>

#include "objects.h"

namespace pyjvm {

constexpr uint8_t kMixed = 0, kTensor = 2;
constexpr uint8_t kContiguous = 1, kChannelsLast = 2, kChannelsLast3d = 3;
constexpr int64_t kNoLoan = 0;
constexpr int64_t kMaxRank = 32;
constexpr size_t kMaxBytes = (size_t{1} << 31) - (1 << 16);
// In the order of their codes, which start at 1.
constexpr std::array kDtypes{at::kByte, at::kChar, at::kInt, at::kFloat, at::kLong, at::kDouble};

class Reader {
 public:
  explicit Reader(const char* at) : at_(at) {}

  template <typename T>
  T take() {
    T value;
    std::memcpy(&value, text(sizeof value).data(), sizeof value);
    return value;
  }

  std::string_view text(size_t size) {
    at_ += size;
    return {at_ - size, size};
  }

 private:
  const char* at_;
};

// All of a tensor but its memory.
struct Form {
  explicit Form(Reader& frame) : dtype(kDtypes.at(frame.take<uint8_t>() - 1)) {
    const auto format = frame.take<uint8_t>();
    const int rank = frame.take<uint8_t>();
    for (int i = 0; i < rank; ++i) sizes.push_back(frame.take<int64_t>());
    // The channel comes innermost, whether or not a batch dimension is before it.
    const int channel = format == kContiguous ? -1 : rank - (format == kChannelsLast ? 3 : 4);
    strides.resize(rank, 1);
    int64_t step = channel < 0 ? 1 : std::max<int64_t>(sizes[channel], 1);
    for (int i = rank - 1; i >= 0; --i) {
      if (i == channel) continue;
      strides[i] = step;
      step *= std::max<int64_t>(sizes[i], 1);
    }
  }

  at::Tensor over(at::DataPtr memory) const {
    const size_t size = c10::multiply_integers(sizes) * c10::elementSize(dtype);
    auto tensor = at::detail::make_tensor<c10::TensorImpl>(c10::Storage({}, size, std::move(memory)),
                                                           c10::DispatchKeySet(c10::DispatchKey::CPU),
                                                           caffe2::TypeMeta::fromScalarType(dtype));
    tensor.unsafeGetTensorImpl()->set_sizes_and_strides(sizes, strides);
    return tensor;
  }

  at::ScalarType dtype;
  c10::SmallVector<int64_t, 6> sizes, strides;
};

// The memory format in which Java can hold the tensor as it is, or 0 if it needs a copy or a refusal.
inline uint8_t javaFormat(const at::Tensor& tensor, bool channelsLastFirst) {
  // Sparse, nested, lazily negated and every other odd tensor has a dispatch key beyond these.
  constexpr c10::DispatchKeySet kPlain({c10::DispatchKey::CPU, c10::DispatchKey::AutogradCPU,
                                        c10::DispatchKey::ADInplaceOrView, c10::DispatchKey::AutocastCPU});
  if (!tensor.defined() || !kPlain.isSupersetOf(tensor.key_set()) ||
      std::ranges::count(kDtypes, tensor.scalar_type()) == 0 || tensor.dim() > kMaxRank ||
      tensor.nbytes() > kMaxBytes) {
    return 0;
  }
  if (tensor.is_contiguous() && !channelsLastFirst) return kContiguous;
  if (tensor.dim() == 4 && tensor.is_contiguous(at::MemoryFormat::ChannelsLast)) return kChannelsLast;
  if (tensor.dim() == 5 && tensor.is_contiguous(at::MemoryFormat::ChannelsLast3d)) return kChannelsLast3d;
  return tensor.is_contiguous() ? kContiguous : 0;
}

class Writer {
 public:
  template <typename... T>
  void put(T... values) {
    (append(&values, sizeof values), ...);
  }

  void append(const void* start, size_t size) {
    bytes_.append(static_cast<const char*>(start), static_cast<const char*>(start) + size);
  }

  void tensorHead(const at::Tensor& tensor, uint8_t format) {
    const uint8_t dtype = std::ranges::find(kDtypes, tensor.scalar_type()) - kDtypes.begin() + 1;
    put(kTensor, dtype, format, static_cast<uint8_t>(tensor.dim()));
    append(tensor.sizes().data(), tensor.dim() * sizeof(int64_t));
  }

  c10::ArrayRef<char> bytes() const { return bytes_; }

 private:
  c10::SmallVector<char, 1024> bytes_;
};

// A tensor's memory, as Java's ledger names it.
struct Offer {
  int64_t loan;
  void* address;
};

// A view of mailbox.py's Mailbox.
class Mailbox {
 public:
  explicit Mailbox(const py::object& mailbox)
      : control_(reinterpret_cast<const Control*>(mailbox.attr("control_address").cast<uintptr_t>())),
        makeRoom_(mailbox.attr("make_room")) {}

  Reader frame() const { return Reader(control_->address); }

  c10::ArrayRef<Offer> offers() const {
    return {reinterpret_cast<const Offer*>(ledger() + 2), static_cast<size_t>(ledger()[0])};
  }

  c10::ArrayRef<int64_t> returnedLoans() const {
    return {ledger() + 2 + 2 * ledger()[0], static_cast<size_t>(ledger()[1])};
  }

  void post(const Writer& frame) const {
    const size_t size = frame.bytes().size();
    if (size > control_->capacity) makeRoom_(size);
    std::memcpy(control_->address, frame.bytes().data(), size);
  }

 private:
  struct Control {
    char* address;
    size_t capacity;
    uintptr_t ledgerCell;
  };

  const int64_t* ledger() const { return reinterpret_cast<const int64_t*>(control_->ledgerCell * 8); }

  const Control* control_;
  py::object makeRoom_;
};

}  // namespace pyjvm
