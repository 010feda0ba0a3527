// The mirror's `module(*tensors)`, for one thread. It does what Bridge._cross does in mirror/bridge.py.
#pragma once

#include <torch/csrc/autograd/python_variable.h>

#include "loans.h"

namespace pyjvm {

class Caller {
 public:
  // readInPython(storages by address) gives any result but a tensor.
  Caller(const py::object& mailbox, const py::object& lender, const py::object& debts,
         py::object forwardAndShow, py::object readInPython)
      : mailbox_(mailbox),
        lender_(lender),
        debts_(debts),
        forwardAndShow_(std::move(forwardAndShow)),
        readInPython_(std::move(readInPython)) {}

  // Gives NotImplemented, having done nothing, unless Java can hold each argument as it is.
  py::object operator()(py::handle module, const py::tuple& arguments) {
    Inputs inputs;
    for (const py::handle argument : arguments) {
      const bool isTensor = THPVariable_CheckExact(argument.ptr());
      const uint8_t format = isTensor ? javaFormat(THPVariable_Unpack(argument.ptr()), false) : 0;
      if (!format) return py::reinterpret_borrow<py::object>(Py_NotImplemented);
      const at::Tensor& tensor = THPVariable_Unpack(argument.ptr());
      inputs.push_back({tensor, format, tensor.data_ptr(), tensor.storage()});
    }
    Writer request;
    request.put(static_cast<uint32_t>(inputs.size()), kMixed);
    for (const Input& input : inputs) {
      // So that the caller cannot move it from under Java.
      input.storage.unsafeGetStorageImpl()->set_resizable(false);
      request.tensorHead(input.tensor, input.format);
      lender_.lend(request, input.tensor);
    }
    debts_.giveBack(request);
    mailbox_.post(request);
    checked(PyObject_CallOneArg(forwardAndShow_.ptr(), module.ptr()));
    return result(inputs);
  }

 private:
  struct Input {
    const at::Tensor& tensor;
    uint8_t format;
    void* address;
    c10::Storage storage;
  };
  using Inputs = c10::SmallVector<Input, 4>;

  py::object result(const Inputs& inputs) {
    Reader reply = mailbox_.frame();
    reply.text(sizeof(uint32_t) + sizeof kMixed);
    if (reply.take<uint8_t>() != kTensor) {
      py::dict storages;
      for (const Input& input : inputs) storages[toPython(input.address)] = toPython(input.storage);
      return readInPython_(storages);
    }
    const at::Tensor tensor = Form(reply).over(memory(mailbox_.offers()[0], inputs));
    lender_.takeBack(mailbox_.returnedLoans());
    return checked(THPVariable_Wrap(tensor));
  }

  at::DataPtr memory(const Offer& offer, const Inputs& inputs) const {
    if (offer.loan != kNoLoan) return debts_.borrow(offer);
    c10::Storage owner = std::ranges::find(inputs, offer.address, &Input::address)->storage;
    return {offer.address, owner.unsafeReleaseStorageImpl(), releaseStorage, at::kCPU};
  }

  Mailbox mailbox_;
  Lender lender_;
  Debts debts_;
  py::object forwardAndShow_, readInPython_;
};

}  // namespace pyjvm
