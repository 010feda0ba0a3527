// Writes in the books that loans.py keeps, so that Python may close a loan that C++ opened, and the reverse.
#pragma once

#include "mailbox.h"

namespace pyjvm {

class Lender {
 public:
  explicit Lender(const py::object& lender) : lent_(lender.attr("lent")), numbers_(lender.attr("numbers")) {}

  void lend(Writer& frame, const at::Tensor& tensor) {
    if (tensor.nbytes() == 0) return frame.put(kNoLoan);
    const auto loan = checked(PyIter_Next(numbers_.ptr()));
    lent_[loan] = toPython(tensor.storage());
    frame.put(loan.cast<int64_t>(), tensor.data_ptr(), tensor.storage().data(), tensor.storage().nbytes());
  }

  void takeBack(c10::ArrayRef<int64_t> loans) {
    for (const int64_t loan : loans) {
      if (PyDict_DelItem(lent_.ptr(), py::int_(loan).ptr()) != 0) throw py::error_already_set();
    }
  }

 private:
  py::dict lent_;
  py::object numbers_;
};

class Debts {
 public:
  explicit Debts(const py::object& debts)
      : watched_(debts.attr("watched")), finished_(debts.attr("finished")) {}

  // Java's memory. Its loan is finished when the last storage over it goes.
  at::DataPtr borrow(const Offer& offer) const {
    return {offer.address, new Debt{finished_, offer.loan}, finish, at::kCPU};
  }

  // For borrowed memory whose loan Java ends by itself.
  static void cancel(const c10::Storage& storage) {
    if (auto* debt = storage.data_ptr().cast_context<Debt>(finish)) debt->loan = kNoLoan;
  }

  // Ends a frame with the loans that are finished.
  void giveBack(Writer& frame) {
    if (!finished_.empty()) {
      for (const auto& [loan, watcher] : finished_) {
        frame.put(loan.cast<int64_t>());
        if (!watcher.is_none() && PyDict_DelItem(watched_.ptr(), loan.ptr()) != 0) {
          throw py::error_already_set();
        }
      }
      finished_.clear();
    }
    frame.put(kNoLoan);
  }

 private:
  struct Debt {
    py::object finished;
    int64_t loan;
  };

  static void finish(void* context) {
    // A tensor may outlive Python.
    if (!Py_IsInitialized()) return;
    const HoldGil gil;
    const std::unique_ptr<Debt> debt(static_cast<Debt*>(context));
    if (debt->loan != kNoLoan) debt->finished[py::int_(debt->loan)] = py::none();
  }

  py::dict watched_, finished_;
};

}  // namespace pyjvm
