// Python objects for what C++ holds.
#pragma once

#include <c10/core/Storage.h>
#include <pybind11/pybind11.h>

namespace pyjvm {

namespace py = pybind11;

// pybind11's own guard does more, and so costs more.
class HoldGil {
 public:
  ~HoldGil() { PyGILState_Release(state_); }

 private:
  const PyGILState_STATE state_ = PyGILState_Ensure();
};

// Takes what a function of Python's C API returned.
inline py::object checked(PyObject* object) {
  if (!object) throw py::error_already_set();
  return py::reinterpret_steal<py::object>(object);
}

inline void releaseStorage(void* storage) {
  c10::raw::intrusive_ptr::decref(static_cast<c10::StorageImpl*>(storage));
}

// All that this object does is keep the storage alive.
inline py::object toPython(c10::Storage storage) {
  return checked(PyCapsule_New(storage.unsafeReleaseStorageImpl(), nullptr, [](PyObject* capsule) {
    releaseStorage(PyCapsule_GetPointer(capsule, nullptr));
  }));
}

inline py::object toPython(void* address) {
  return checked(PyLong_FromVoidPtr(address));
}

}  // namespace pyjvm
