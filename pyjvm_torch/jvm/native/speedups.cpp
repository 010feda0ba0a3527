// One library that both Python and Java load. See speedups.py.
#include "caller.h"
#include "responder.h"

PYBIND11_MODULE(speedups, module) {
  using namespace pyjvm;
  using Object = const py::object&;
  // This fails the import, and not some later call, if torch's pybind11 does not share its types with ours.
  py::type::of<torch::jit::mobile::Module>();
  py::class_<Responder>(module, "Responder")
      .def(py::init<Object, Object, Object, Object, size_t, py::object>())
      .def("address", [](Responder& responder) { return reinterpret_cast<uintptr_t>(&responder); })
      .def("learn", &Responder::learn)
      .def("forget", &Responder::forget)
      .def("raise_interruption", &Responder::raiseInterruption)
      .def("outcome", &Responder::outcome);
  module.def("caller", [](Object mailbox, Object lender, Object debts, Object forward, Object read) {
    return py::cpp_function(Caller(mailbox, lender, debts, forward, read));
  });
}

// pyjvm.host.Callback.answer. Its types are plain, so it needs no jni.h, which a bare Java runtime lacks.
extern "C" __attribute__((visibility("default"))) uint8_t
Java_pyjvm_host_Callback_answer(void* /*environment*/, void* /*type*/, pyjvm::Responder* responder) {
  const pyjvm::HoldGil gil;
  return responder->answer();
}
