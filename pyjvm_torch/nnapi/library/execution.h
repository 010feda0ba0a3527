// One run of a finished model: the caller binds buffers, computes once, then asks for the output shapes.
#pragma once

#include <memory>
#include <vector>

#include "model.h"

namespace nnapi {

class Execution {
 public:
  explicit Execution(std::shared_ptr<const Model> model);

  // `type` may be null. A null `data` omits the operand.
  void setInput(int64_t index, const ANeuralNetworksOperandType* type, const uint8_t* data, size_t length);
  void setOutput(int64_t index, const ANeuralNetworksOperandType* type, uint8_t* data, size_t length);
  void compute();

  // Known even when the output's buffer was too small, so that the caller can try again with a larger one.
  const Shape& outputShape(int64_t index) const;
  void requireSufficient(int64_t index) const;

 private:
  enum class State { kPreparing, kComputed, kFailed };

  struct Value {
    OperandType type;
    const uint8_t* data = nullptr;  // Null if omitted, or not yet computed.
    Bytes computed;
    size_t readersLeft = 0;
    bool isBound = false;
  };

  struct Destination {
    uint8_t* data = nullptr;
    size_t length = 0;
  };

  uint32_t operandOf(const Indexes& operands, int64_t index, const char* noun) const;
  OperandType typeToBind(uint32_t operand, const ANeuralNetworksOperandType* given, const uint8_t* data,
                         size_t length, const std::string& name) const;
  void run(const Step& step);
  Call argumentsOf(const Step& step) const;

  std::shared_ptr<const Model> model_;
  State state_ = State::kPreparing;
  std::vector<Value> values_;              // One for each operand.
  std::vector<Destination> destinations_;  // One for each output.
};

}  // namespace nnapi
