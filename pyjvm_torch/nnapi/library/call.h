// One operation's arguments at run time, as its kernel sees them.
#pragma once

#include <vector>

#include "tensor.h"

namespace nnapi {

struct Call {
  std::vector<Tensor> inputs;  // Of the types in the operation's signature. Optional ones may be missing.
  std::vector<OperandCode> inputCodes;
  OperandType output;  // As declared, so its sizes may be unknown.

  int64_t integer(size_t index) const { return static_cast<int64_t>(inputs[index].values[0]); }
  double real(size_t index) const { return inputs[index].values[0]; }
  bool flag(size_t index) const { return index < inputs.size() && integer(index) != 0; }
  Shape integers(size_t index) const;
  const Tensor& tensorOfRank(size_t index, int64_t rank) const;

  // Refuses a result that is empty, too large, or not of the declared shape. Call it before allocating.
  void checkResult(const Shape& shape) const;
  Tensor zeros(const Shape& shape) const;
};

// An axis in [-rank, rank) as one in [0, rank).
int64_t resolveAxis(int64_t axis, int64_t rank);
Tensor activated(Tensor tensor, int64_t fuseCode);

}  // namespace nnapi
