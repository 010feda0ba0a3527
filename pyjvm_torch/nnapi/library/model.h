// A graph of operands and operations: built call by call, then finished and never changed again.
#pragma once

#include <vector>

#include "operations.h"

namespace nnapi {

using Indexes = std::vector<uint32_t>;

enum class Role { kTemporary, kConstant, kOmitted, kInput, kOutput };

struct Operand {
  OperandType type;
  Role role = Role::kTemporary;
  Bytes constant;
};

struct Step {
  const Operation* operation;
  Indexes inputs;
  uint32_t output;
};

// A refused change leaves the model as it was. A refused finish() leaves it unusable, as on Android.
class Model {
 public:
  void addOperand(const OperandType& type);
  void setOperandValue(int64_t index, const uint8_t* data, size_t length);
  void addOperation(int32_t code, const Indexes& inputs, const Indexes& outputs);
  void identifyInputsAndOutputs(const Indexes& inputs, const Indexes& outputs);
  void finish();
  void requireOpen() const;

  bool isFinished() const { return state_ == State::kFinished; }
  const std::vector<Operand>& operands() const { return operands_; }
  const std::vector<Step>& steps() const { return steps_; }  // Once finished, in an order that can be run.
  const Indexes& inputs() const { return inputs_; }
  const Indexes& outputs() const { return outputs_; }

 private:
  enum class State { kOpen, kFinished, kInvalid };

  Operand& operandAt(int64_t index);
  void checkWriters() const;
  void sortSteps();

  State state_ = State::kOpen;
  std::vector<Operand> operands_;
  std::vector<Step> steps_;
  Indexes inputs_, outputs_;
};

}  // namespace nnapi
