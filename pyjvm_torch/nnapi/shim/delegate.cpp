// The "nnapi" backend of torch._C._jit_to_backend, which PyTorch's wheels leave out.
// It needs libtorch alone: the conversion is done in Python, behind an operator that delegate.py defines.
#include <ATen/core/dispatch/Dispatcher.h>
#include <dlfcn.h>
#include <torch/csrc/jit/backends/backend.h>
#include <torch/csrc/jit/backends/backend_preprocess.h>
#include <torch/csrc/jit/mobile/import.h>

#include <sstream>

namespace {

using c10::IValue;
using c10::impl::GenericDict;
using c10::impl::GenericList;

constexpr int64_t kChannelsLast = 1;

GenericDict emptyDict() {
  return GenericDict(c10::StringType::get(), c10::AnyType::get());
}

// The five items and their names are what PyTorch's own backend reads from a saved model.
IValue preprocess(const torch::jit::Module& module, const GenericDict& compileSpec,
                  const torch::jit::BackendDebugHandleGenerator&) {
  const auto convert = c10::Dispatcher::singleton().findSchema({"pyjvm_torch::convert_for_nnapi", ""});
  TORCH_CHECK(convert, "Call pyjvm_torch.nnapi.register_delegate() before you lower a module to nnapi.");
  torch::jit::Stack stack{module._ivalue(), compileSpec};
  convert->callBoxed(stack);

  GenericDict processed = emptyDict();
  const at::Tensor& shapeModule = stack[0].toTensor();
  processed.insert("shape_compute_module",
                   std::string(static_cast<const char*>(shapeModule.data_ptr()), shapeModule.nbytes()));
  processed.insert("ser_model", stack[1]);
  processed.insert("weights", stack[2]);
  processed.insert("inp_mem_fmts", stack[3]);
  processed.insert("out_mem_fmts", stack[4]);
  return processed;
}

// The wheels have no header for torch.classes._nnapi.Compilation, so it is called as TorchScript calls it.
void callMethod(const IValue& object, const char* name, torch::jit::Stack arguments) {
  arguments.insert(arguments.begin(), object);
  object.toObject()->type()->getMethod(name).run(arguments);
}

// PyTorch reports a failure as a bare number. Our library can say why; another one cannot.
std::string lastError() {
  void* library = dlopen("libneuralnetworks.so", RTLD_LAZY | RTLD_NOLOAD);
  void* function = library != nullptr ? dlsym(library, "PyjvmNnapi_lastError") : nullptr;
  return function != nullptr ? reinterpret_cast<const char* (*)()>(function)() : "";
}

class Backend : public torch::jit::PyTorchBackendInterface {
 public:
  bool is_available() override { return true; }

  // The real compilation waits for the first call, whose inputs settle the flexible sizes.
  GenericDict compile(IValue processed, GenericDict /*compileSpec*/) override {
    GenericDict handles = emptyDict();
    handles.insert("forward", processed);
    return handles;
  }

  GenericList execute(IValue handle, GenericList arguments) override {
    c10::List<at::Tensor> inputs;
    for (const IValue argument : arguments) inputs.push_back(argument.toTensor());
    try {
      if (compilation_.isNone()) start(handle.toGenericDict(), inputs);
      return c10::impl::toList(run(handle.toGenericDict(), inputs));
    } catch (c10::Error& error) {
      if (error.msg().find("ANEURALNETWORKS_NO_ERROR") != std::string::npos) error.add_context(lastError());
      throw;
    }
  }

 private:
  void start(const GenericDict& processed, const c10::List<at::Tensor>& inputs) {
    // The shape module writes the sizes into the model, and the original may yet be saved.
    const at::Tensor model = processed.at("ser_model").toTensor().clone();
    std::istringstream shapeModule(processed.at("shape_compute_module").toStringRef());
    templates_ =
        torch::jit::_load_for_mobile(shapeModule).run_method("prepare", model, inputs).toTensorVector();

    const auto type = torch::getCustomClass("__torch__.torch.classes._nnapi.Compilation");
    const IValue compilation = c10::ivalue::Object::create(c10::StrongTypePtr(nullptr, type), /*numSlots=*/1);
    callMethod(compilation, "__init__", {});
    callMethod(compilation, "init", {model, processed.at("weights")});
    compilation_ = compilation;
  }

  c10::List<at::Tensor> run(const GenericDict& processed, const c10::List<at::Tensor>& inputs) const {
    const std::vector<int64_t> inputFormats = processed.at("inp_mem_fmts").toIntVector();
    const std::vector<int64_t> outputFormats = processed.at("out_mem_fmts").toIntVector();
    c10::List<at::Tensor> arranged, outputs;
    for (size_t i = 0; i < inputs.size(); ++i) {
      const at::Tensor input = inputs[i];
      arranged.push_back(
          (inputFormats.at(i) == kChannelsLast ? input.permute({0, 2, 3, 1}) : input).contiguous());
    }
    for (const at::Tensor& like : templates_) outputs.push_back(like.clone());
    callMethod(compilation_, "run", {arranged, outputs});
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (outputFormats.at(i) == kChannelsLast) outputs.set(i, outputs.get(i).permute({0, 3, 1, 2}));
    }
    return outputs;
  }

  IValue compilation_;
  std::vector<at::Tensor> templates_;
};

const torch::jit::backend<Backend> backend("nnapi");
const torch::jit::backend_preprocess_register preprocessor("nnapi", preprocess);

}  // namespace
