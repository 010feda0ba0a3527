#include "execution.h"

#include <algorithm>

#include "failure.h"

namespace nnapi {

Execution::Execution(std::shared_ptr<const Model> model)
    : model_(std::move(model)), values_(model_->operands().size()), destinations_(model_->outputs().size()) {
  for (size_t index = 0; index < values_.size(); ++index) {
    const Operand& operand = model_->operands()[index];
    values_[index].type = operand.type;
    if (operand.role == Role::kConstant) values_[index].data = operand.constant.data();
  }
  for (const Step& step : model_->steps()) {
    for (uint32_t index : step.inputs) ++values_[index].readersLeft;
  }
}

uint32_t Execution::operandOf(const Indexes& operands, int64_t index, const char* noun) const {
  require(index >= 0 && static_cast<size_t>(index) < operands.size(), "there is no ", noun, " ", index,
          "; the model has ", operands.size());
  return operands[index];
}

// The caller may fill in unknown sizes, and may change nothing else.
OperandType Execution::typeToBind(uint32_t operand, const ANeuralNetworksOperandType* given,
                                  const uint8_t* data, size_t length, const std::string& name) const {
  requireState(!values_[operand].isBound, "this operand is already set");
  const OperandType& declared = values_[operand].type;
  const OperandType type = given != nullptr ? OperandType::from(*given) : declared;
  require(type.code == declared.code && type.isQuantisedLike(declared) && declared.shape.admits(type.shape),
          name, " is ", type, ", but the model was built for ", declared);
  if (data != nullptr && type.isFullySpecified()) {
    require(length == type.byteSize(), name, " is ", type, ", which takes ", type.byteSize(), " bytes, not ",
            length);
  }
  return type;
}

void Execution::setInput(int64_t index, const ANeuralNetworksOperandType* given, const uint8_t* data,
                         size_t length) {
  requireState(state_ == State::kPreparing, "the execution has already run");
  const uint32_t operand = operandOf(model_->inputs(), index, "input");
  const OperandType type = typeToBind(operand, given, data, length, "input " + std::to_string(index));
  require(data == nullptr || type.isFullySpecified(), "input ", index, " is ", type,
          ", but every size of an input must be known");
  values_[operand].type = type;
  values_[operand].data = data;
  values_[operand].isBound = true;
}

void Execution::setOutput(int64_t index, const ANeuralNetworksOperandType* given, uint8_t* data,
                          size_t length) {
  requireState(state_ == State::kPreparing, "the execution has already run");
  const uint32_t operand = operandOf(model_->outputs(), index, "output");
  values_[operand].type = typeToBind(operand, given, data, length, "output " + std::to_string(index));
  values_[operand].isBound = true;
  destinations_[index] = {data, length};
}

void Execution::compute() {
  requireState(state_ == State::kPreparing, "the execution has already run");
  const Indexes& inputs = model_->inputs();
  const Indexes& outputs = model_->outputs();
  for (size_t i = 0; i < inputs.size(); ++i) require(values_[inputs[i]].isBound, "input ", i, " is not set");
  for (size_t i = 0; i < outputs.size(); ++i)
    require(values_[outputs[i]].isBound, "output ", i, " is not set");

  state_ = State::kFailed;
  for (const Step& step : model_->steps()) {
    try {
      run(step);
    } catch (const Failure& failure) {
      std::string tensors;
      for (uint32_t index : step.inputs) {
        const OperandType& type = values_[index].type;
        if (type.isTensor()) tensors += (tensors.empty() ? "" : ", ") + describe(type.shape);
      }
      fail(OP_FAILED, step.operation->name, " of ", tensors, ": ", failure.reason);
    }
  }
  state_ = State::kComputed;

  for (size_t i = 0; i < outputs.size(); ++i) requireSufficient(i);
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Bytes& result = values_[outputs[i]].computed;
    if (destinations_[i].data != nullptr) std::copy(result.begin(), result.end(), destinations_[i].data);
  }
}

void Execution::run(const Step& step) {
  const Call call = argumentsOf(step);
  const Tensor result = step.operation->kernel(call);
  call.checkResult(result.shape);

  Value& output = values_[step.output];
  output.type.shape = result.shape;
  output.computed = encode(output.type, result.values);
  output.data = output.computed.data();

  for (uint32_t index : step.inputs) {
    const bool isTemporary = model_->operands()[index].role == Role::kTemporary;
    if (--values_[index].readersLeft == 0 && isTemporary) values_[index].computed = Bytes();
  }
}

Call Execution::argumentsOf(const Step& step) const {
  const Operation& operation = *step.operation;
  Call call{{}, {}, values_[step.output].type};
  std::vector<OperandType> types;
  for (size_t i = 0; i < step.inputs.size(); ++i) {
    const Value& value = values_[step.inputs[i]];
    if (value.data == nullptr) {
      require(operation.isOptional(i), "input ", i, " is omitted, but it is not optional");
      break;
    }
    Tensor tensor = decode(value.type, value.data);
    if (operation.isBias(i) && value.type.code == TENSOR_INT32) {
      for (double& number : tensor.values) number *= value.type.scale;
    }
    call.inputs.push_back(std::move(tensor));
    call.inputCodes.push_back(value.type.code);
    types.push_back(value.type);
  }
  // Ranks that were unknown when the operation was added are known now.
  operation.check(types, call.output);
  return call;
}

const Shape& Execution::outputShape(int64_t index) const {
  requireState(state_ != State::kPreparing, "the execution has not run yet");
  requireState(state_ != State::kFailed, "the execution failed, so its outputs have no shapes");
  return values_[operandOf(model_->outputs(), index, "output")].type.shape;
}

void Execution::requireSufficient(int64_t index) const {
  const OperandType& type = values_[model_->outputs()[index]].type;
  const Destination& destination = destinations_[index];
  if (destination.data != nullptr && destination.length < type.byteSize()) {
    fail(OUTPUT_INSUFFICIENT_SIZE, "output ", index, " is ", type, ", which takes ", type.byteSize(),
         " bytes, but its buffer has ", destination.length);
  }
}

}  // namespace nnapi
