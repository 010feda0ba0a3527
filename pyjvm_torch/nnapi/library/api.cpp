// The C entry points. They check pointers, and keep every exception on this side of the boundary.
#include "api.h"

#include <algorithm>
#include <cstdio>
#include <memory>
#include <new>

#include "execution.h"
#include "failure.h"

// The model is shared, so that handles may be freed in any order.
struct ANeuralNetworksModel {
  std::shared_ptr<nnapi::Model> model;
};

struct ANeuralNetworksCompilation {
  std::shared_ptr<const nnapi::Model> model;
  bool isFinished;
};

struct ANeuralNetworksExecution {
  nnapi::Execution execution;
};

namespace {

using namespace nnapi;

// A fixed buffer, so that reporting a lack of memory needs none.
thread_local char lastError[1024];

int refuse(const char* function, Result result, const char* reason) {
  std::snprintf(lastError, sizeof lastError, "%s: %s", function, reason);
  return result;
}

template <typename Body>
int guarded(const char* function, Body body) {
  try {
    body();
    return NO_ERROR;
  } catch (const Failure& failure) {
    return refuse(function, failure.result, failure.reason.c_str());
  } catch (const std::bad_alloc&) {
    return refuse(function, OUT_OF_MEMORY, "out of memory");
  }
}

template <typename Pointee>
Pointee* present(Pointee* pointer, const char* name) {
  if (pointer == nullptr) fail(UNEXPECTED_NULL, name, " is null");
  return pointer;
}

// A null buffer of no length stands for an omitted operand.
void checkBuffer(const void* buffer, size_t length) {
  if (length != 0) present(buffer, "buffer");
}

Indexes indexesAt(const uint32_t* first, uint32_t count, const char* name) {
  present(first, name);
  return Indexes(first, first + count);
}

Model& openModel(ANeuralNetworksModel* handle) {
  Model& model = *present(handle, "model")->model;
  model.requireOpen();
  return model;
}

void requireOpen(const ANeuralNetworksCompilation* compilation) {
  requireState(!present(compilation, "compilation")->isFinished, "the compilation is already finished");
}

Execution& executionOf(ANeuralNetworksExecution* handle) {
  return present(handle, "execution")->execution;
}

}  // namespace

int ANeuralNetworksModel_create(ANeuralNetworksModel** model) {
  return guarded(__func__, [&] {
    *present(model, "model") = nullptr;
    *model = new ANeuralNetworksModel{std::make_shared<Model>()};
  });
}

int ANeuralNetworksModel_addOperand(ANeuralNetworksModel* model, const ANeuralNetworksOperandType* type) {
  return guarded(__func__, [&] {
    present(type, "type");
    openModel(model).addOperand(OperandType::from(*type));
  });
}

int ANeuralNetworksModel_setOperandValue(ANeuralNetworksModel* model, int32_t index, const void* buffer,
                                         size_t length) {
  return guarded(__func__, [&] {
    checkBuffer(buffer, length);
    openModel(model).setOperandValue(index, static_cast<const uint8_t*>(buffer), length);
  });
}

int ANeuralNetworksModel_addOperation(ANeuralNetworksModel* model, int32_t type, uint32_t inputCount,
                                      const uint32_t* inputs, uint32_t outputCount, const uint32_t* outputs) {
  return guarded(__func__, [&] {
    openModel(model).addOperation(type, indexesAt(inputs, inputCount, "inputs"),
                                  indexesAt(outputs, outputCount, "outputs"));
  });
}

int ANeuralNetworksModel_identifyInputsAndOutputs(ANeuralNetworksModel* model, uint32_t inputCount,
                                                  const uint32_t* inputs, uint32_t outputCount,
                                                  const uint32_t* outputs) {
  return guarded(__func__, [&] {
    openModel(model).identifyInputsAndOutputs(indexesAt(inputs, inputCount, "inputs"),
                                              indexesAt(outputs, outputCount, "outputs"));
  });
}

// This allows a driver to lose precision, and does not oblige it to.
int ANeuralNetworksModel_relaxComputationFloat32toFloat16(ANeuralNetworksModel* model, bool /*allow*/) {
  return guarded(__func__, [&] { openModel(model); });
}

int ANeuralNetworksModel_finish(ANeuralNetworksModel* model) {
  return guarded(__func__, [&] { openModel(model).finish(); });
}

void ANeuralNetworksModel_free(ANeuralNetworksModel* model) {
  delete model;
}

int ANeuralNetworksCompilation_create(ANeuralNetworksModel* model, ANeuralNetworksCompilation** compilation) {
  return guarded(__func__, [&] {
    *present(compilation, "compilation") = nullptr;
    requireState(present(model, "model")->model->isFinished(), "the model is not finished");
    *compilation = new ANeuralNetworksCompilation{model->model, false};
  });
}

int ANeuralNetworksCompilation_setPreference(ANeuralNetworksCompilation* compilation, int32_t preference) {
  return guarded(__func__, [&] {
    requireOpen(compilation);
    require(preference >= PREFER_LOW_POWER && preference <= PREFER_SUSTAINED_SPEED, preference,
            " is not a preference");
  });
}

int ANeuralNetworksCompilation_finish(ANeuralNetworksCompilation* compilation) {
  return guarded(__func__, [&] {
    requireOpen(compilation);
    compilation->isFinished = true;
  });
}

void ANeuralNetworksCompilation_free(ANeuralNetworksCompilation* compilation) {
  delete compilation;
}

int ANeuralNetworksExecution_create(ANeuralNetworksCompilation* compilation,
                                    ANeuralNetworksExecution** execution) {
  return guarded(__func__, [&] {
    *present(execution, "execution") = nullptr;
    requireState(present(compilation, "compilation")->isFinished, "the compilation is not finished");
    *execution = new ANeuralNetworksExecution{Execution(compilation->model)};
  });
}

int ANeuralNetworksExecution_setInput(ANeuralNetworksExecution* execution, int32_t index,
                                      const ANeuralNetworksOperandType* type, const void* buffer,
                                      size_t length) {
  return guarded(__func__, [&] {
    checkBuffer(buffer, length);
    executionOf(execution).setInput(index, type, static_cast<const uint8_t*>(buffer), length);
  });
}

int ANeuralNetworksExecution_setOutput(ANeuralNetworksExecution* execution, int32_t index,
                                       const ANeuralNetworksOperandType* type, void* buffer, size_t length) {
  return guarded(__func__, [&] {
    checkBuffer(buffer, length);
    executionOf(execution).setOutput(index, type, static_cast<uint8_t*>(buffer), length);
  });
}

int ANeuralNetworksExecution_compute(ANeuralNetworksExecution* execution) {
  return guarded(__func__, [&] { executionOf(execution).compute(); });
}

int ANeuralNetworksExecution_getOutputOperandRank(ANeuralNetworksExecution* execution, int32_t index,
                                                  uint32_t* rank) {
  return guarded(__func__, [&] {
    present(rank, "rank");
    *rank = static_cast<uint32_t>(executionOf(execution).outputShape(index).rank());
    executionOf(execution).requireSufficient(index);
  });
}

int ANeuralNetworksExecution_getOutputOperandDimensions(ANeuralNetworksExecution* execution, int32_t index,
                                                        uint32_t* dimensions) {
  return guarded(__func__, [&] {
    present(dimensions, "dimensions");
    const Shape& shape = executionOf(execution).outputShape(index);
    std::copy(shape.begin(), shape.end(), dimensions);
    executionOf(execution).requireSufficient(index);
  });
}

void ANeuralNetworksExecution_free(ANeuralNetworksExecution* execution) {
  delete execution;
}

const char* PyjvmNnapi_lastError() {
  return lastError;
}
