#include "model.h"

#include "failure.h"

namespace nnapi {
namespace {

bool isComputed(const Operand& operand) {
  return operand.role == Role::kTemporary || operand.role == Role::kOutput;
}

}  // namespace

void Model::requireOpen() const {
  requireState(state_ != State::kFinished, "the model is already finished");
  requireState(state_ != State::kInvalid, "the model is invalid: an earlier finish failed");
}

Operand& Model::operandAt(int64_t index) {
  require(index >= 0 && static_cast<size_t>(index) < operands_.size(), "there is no operand ", index,
          "; the model has ", operands_.size());
  return operands_[index];
}

void Model::addOperand(const OperandType& type) {
  operands_.push_back({type, Role::kTemporary, {}});
}

void Model::setOperandValue(int64_t index, const uint8_t* data, size_t length) {
  Operand& operand = operandAt(index);
  require(operand.role != Role::kInput && operand.role != Role::kOutput, "operand ", index,
          " is an input or output of the model, so it cannot be a constant");
  if (data != nullptr) {
    require(operand.type.isFullySpecified(), "operand ", index, " is ", operand.type,
            ", but every size of a constant must be known");
    require(length == operand.type.byteSize(), "operand ", index, " is ", operand.type, ", which takes ",
            operand.type.byteSize(), " bytes, not ", length);
  }
  operand.constant.assign(data, data + length);
  operand.role = data != nullptr ? Role::kConstant : Role::kOmitted;
}

void Model::addOperation(int32_t code, const Indexes& inputs, const Indexes& outputs) {
  const Operation& operation = Operation::withCode(code);
  try {
    require(outputs.size() == 1, "it has 1 output, and got ", outputs.size());
    std::vector<OperandType> types;
    for (uint32_t index : inputs) types.push_back(operandAt(index).type);
    operation.check(types, operandAt(outputs[0]).type);
  } catch (const Failure& failure) {
    fail(BAD_DATA, operation.name, ": ", failure.reason);
  }
  steps_.push_back({&operation, inputs, outputs[0]});
}

void Model::identifyInputsAndOutputs(const Indexes& inputs, const Indexes& outputs) {
  require(inputs_.empty() && outputs_.empty(), "the inputs and outputs are already identified");
  std::vector<bool> isNamed(operands_.size());
  for (const Indexes* indexes : {&inputs, &outputs}) {
    for (uint32_t index : *indexes) {
      require(operandAt(index).role == Role::kTemporary, "operand ", index,
              " is a constant, so it cannot be an input or output");
      require(!isNamed[index], "operand ", index,
              " is named twice: a model cannot return one of its inputs, or the same value twice");
      isNamed[index] = true;
    }
  }
  for (uint32_t index : inputs) operands_[index].role = Role::kInput;
  for (uint32_t index : outputs) operands_[index].role = Role::kOutput;
  inputs_ = inputs;
  outputs_ = outputs;
}

void Model::finish() {
  state_ = State::kInvalid;
  require(!outputs_.empty(), "the model has no outputs");
  checkWriters();
  sortSteps();
  state_ = State::kFinished;
}

void Model::checkWriters() const {
  std::vector<bool> isWritten(operands_.size());
  for (const Step& step : steps_) {
    require(isComputed(operands_[step.output]), step.operation->name, " writes operand ", step.output,
            ", which is an input or a constant");
    require(!isWritten[step.output], "two operations write operand ", step.output);
    isWritten[step.output] = true;
  }
  for (const Step& step : steps_) {
    for (uint32_t index : step.inputs) {
      require(isWritten[index] || !isComputed(operands_[index]), step.operation->name, " reads operand ",
              index, ", which is no input, has no value, and is written by no operation");
    }
  }
  for (uint32_t index : outputs_) require(isWritten[index], "no operation writes the output operand ", index);
}

// NNAPI lets operations be added in any order.
void Model::sortSteps() {
  std::vector<Indexes> readers(operands_.size());
  Indexes awaited(steps_.size());
  std::vector<Step> sorted;
  for (uint32_t step = 0; step < steps_.size(); ++step) {
    for (uint32_t index : steps_[step].inputs) {
      if (!isComputed(operands_[index])) continue;
      readers[index].push_back(step);
      ++awaited[step];
    }
    if (awaited[step] == 0) sorted.push_back(steps_[step]);
  }
  for (size_t done = 0; done < sorted.size(); ++done) {
    for (uint32_t step : readers[sorted[done].output]) {
      if (--awaited[step] == 0) sorted.push_back(steps_[step]);
    }
  }
  require(sorted.size() == steps_.size(), "the operations form a cycle");
  steps_ = std::move(sorted);
}

}  // namespace nnapi
