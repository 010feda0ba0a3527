// Answers Java without Python, for a method that has passed its argument check with as many tensors before.
#pragma once

#include <ATen/Context.h>
#include <c10/core/InferenceMode.h>
#include <c10/util/ScopeExit.h>
#include <torch/csrc/jit/mobile/module.h>
#include <torch/csrc/jit/python/pybind_utils.h>

#include <map>

#include "loans.h"

namespace pyjvm {

// What as_lite in engine/state.py does.
class PhoneState {
 public:
  PhoneState() {
    static const bool hasQnnpack = std::ranges::count(at::globalContext().supportedQEngines(), at::kQNNPACK);
    if (hasQnnpack) at::globalContext().setQEngine(at::kQNNPACK);
    if (dtype_ != at::kFloat) c10::set_default_dtype(caffe2::TypeMeta::Make<float>());
  }

  ~PhoneState() {
    if (dtype_ != at::kFloat) c10::set_default_dtype(dtype_);
    if (at::globalContext().qEngine() != qengine_) at::globalContext().setQEngine(qengine_);
  }

 private:
  const at::QEngine qengine_ = at::globalContext().qEngine();
  const caffe2::TypeMeta dtype_ = c10::get_default_dtype();
  const c10::InferenceMode gradMode_{false};
  const c10::impl::ExcludeDispatchKeyGuard skipped_{c10::autograd_dispatch_keyset_with_ADInplaceOrView |
                                                    c10::autocast_dispatch_keyset};
};

class Responder {
 public:
  // replyInPython(call, loans by address) gives the reply to any outcome but a tensor that Java can hold.
  Responder(const py::object& mailbox, const py::object& lender, const py::object& debts,
            const py::object& lock, size_t smallResult, py::object replyInPython)
      : mailbox_(mailbox),
        lender_(lender),
        debts_(debts),
        acquire_(lock.attr("acquire")),
        release_(lock.attr("release")),
        smallResult_(smallResult),
        replyInPython_(std::move(replyInPython)) {}

  // Takes a CheckedCall, which keeps its module alive.
  void learn(const py::object& call) {
    const auto signature = call.attr("signature").cast<Signature>();
    const auto& module = call.attr("lite_module").cast<const torch::jit::mobile::Module&>();
    known_.try_emplace(signature, Known{module.get_method(std::get<1>(signature)), call});
  }

  void forget(int64_t handle) {
    std::erase_if(known_, [&](const auto& entry) { return std::get<0>(entry.first) == handle; });
  }

  // If this gives false, Python must answer, and first call raiseInterruption.
  bool answer() {
    try {
      forms_.clear();
      const Known* known = recognise();
      if (known) respond(*known);
      return known;
    } catch (const std::exception&) {
      interruption_ = std::current_exception();
      return false;
    }
  }

  // An exception such as KeyboardInterrupt can cross Java only from a JPype callback.
  void raiseInterruption() {
    if (interruption_) std::rethrow_exception(std::exchange(interruption_, nullptr));
  }

  // Returns or raises what torch's own binding would have.
  py::object outcome() {
    if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
    return torch::jit::toPyObject(std::exchange(result_, {}));
  }

 private:
  static constexpr uint8_t kForward = 0, kRunMethod = 1, kSuccess = 0;

  // A module's handle, a method's name and a number of tensors.
  using Signature = std::tuple<int64_t, std::string, size_t>;

  struct Known {
    torch::jit::mobile::Method method;
    py::object call;
  };

  const Known* recognise() {
    Reader request = mailbox_.frame();
    const auto operation = request.take<uint8_t>();
    const auto handle = request.take<int64_t>();
    size_t count = request.take<uint32_t>();
    if (operation > kRunMethod || request.take<uint8_t>() != kMixed) return nullptr;
    std::string_view name = "forward";
    if (operation == kRunMethod) {
      request.take<uint8_t>();
      name = request.text(request.take<uint32_t>());
      --count;
    }
    const auto found = known_.find(Signature(handle, name, count));
    if (found == known_.end()) return nullptr;
    while (forms_.size() < count) {
      if (request.take<uint8_t>() != kTensor) return nullptr;
      forms_.emplace_back(request);
    }
    return &found->second;
  }

  void respond(const Known& known) {
    const auto offers = mailbox_.offers();
    torch::jit::Stack stack;
    stack.reserve(offers.size() + 4);
    c10::SmallVector<c10::Storage, 4> inputs;
    {
      // The caller's inference mode must not mark the inputs.
      const c10::InferenceMode ordinary(false);
      for (size_t i = 0; i < offers.size(); ++i) {
        stack.emplace_back(forms_[i].over(debts_.borrow(offers[i])));
        inputs.push_back(stack.back().toTensor().storage());
      }
    }
    lender_.takeBack(mailbox_.returnedLoans());
    // A loop in Java would otherwise never let Python see Ctrl-C.
    if (PyErr_CheckSignals() != 0) throw py::error_already_set();
    run(known.method, std::move(stack));
    Writer reply;
    if (!replyWithTensor(reply)) replyByPython(reply, known.call);
    result_ = {};
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (inputs[i].use_count() > 1) {
        reply.put(-offers[i].loan);
      } else {
        Debts::cancel(inputs[i]);
      }
    }
    debts_.giveBack(reply);
    mailbox_.post(reply);
  }

  void run(const torch::jit::mobile::Method& method, torch::jit::Stack stack) {
    acquire_();
    const auto unlock = c10::make_scope_exit([&] { release_(); });
    result_ = {};
    failure_ = nullptr;
    try {
      const PhoneState phone;
      result_ = method(std::move(stack));
    } catch (const std::exception&) {
      failure_ = std::current_exception();
    }
  }

  // The three ways of _Endpoint.memory in transport.py.
  bool replyWithTensor(Writer& reply) {
    const uint8_t format = result_.isTensor() ? javaFormat(result_.toTensor(), true) : 0;
    if (!format) return false;
    const at::Tensor& tensor = result_.toTensor();
    const auto offers = mailbox_.offers();
    reply.put(kSuccess);
    reply.tensorHead(tensor, format);
    if (const auto input = std::ranges::find(offers, tensor.data_ptr(), &Offer::address);
        input != offers.end()) {
      reply.put(-input->loan, input->address);
    } else if (tensor.nbytes() <= smallResult_ && tensor.use_count() == 1 &&
               tensor.storage().use_count() == 1 && tensor.storage().resizable()) {
      reply.put(kNoLoan);
      reply.append(tensor.data_ptr(), tensor.nbytes());
    } else {
      lender_.lend(reply, tensor);
    }
    return true;
  }

  void replyByPython(Writer& reply, const py::object& call) {
    py::dict loans;
    for (const Offer& offer : mailbox_.offers()) loans[toPython(offer.address)] = offer.loan;
    const py::bytearray written = replyInPython_(call, loans);
    reply.append(PyByteArray_AsString(written.ptr()), written.size());
  }

  Mailbox mailbox_;
  Lender lender_;
  Debts debts_;
  py::object acquire_, release_;
  size_t smallResult_;
  py::object replyInPython_;
  std::map<Signature, Known> known_;

  // These describe the call under way. Java makes one at a time.
  std::vector<Form> forms_;
  c10::IValue result_;
  std::exception_ptr failure_, interruption_;
};

}  // namespace pyjvm
