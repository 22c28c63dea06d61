// The books on failures. Each must be seen exactly once: read from a future, or else reported.
#pragma once

#include <exception>
#include <map>
#include <mutex>

#include "stress/expect.hpp"

namespace crossing {

// Any thread may use it. A failure is known by its exception object, which the ledger keeps alive.
class Ledger {
 public:
  // Throws `error` as a failure that must be seen. Other failures, such as those that the library
  // makes, are only checked not to be seen twice.
  template <class Error>
  [[noreturn]] void raise(const Error& error) {
    const std::exception_ptr thrown = std::make_exception_ptr(error);
    note(thrown, &Entry::thrown);
    std::rethrow_exception(thrown);
  }

  void note_read(const std::exception_ptr& error) { note(error, &Entry::reads); }
  void note_report(const std::exception_ptr& error) { note(error, &Entry::reports); }

  // Call this once all futures are gone. It empties the books. With `may_repeat`, a failure may be
  // seen more than once.
  void balance(bool may_repeat) {
    const std::lock_guard lock{mutex_};
    long thrown = 0;
    long seen = 0;
    for (const auto& [address, entry] : entries_) {
      const int times = entry.reports + (entry.reads > 0 ? 1 : 0);
      stress::expect(times <= 1 || may_repeat, "no failure is seen twice");
      thrown += entry.thrown;
      seen += entry.thrown > 0 && times > 0 ? 1 : 0;
    }
    stress::expect(seen == thrown, "failures reported plus failures read equals failures thrown");
    entries_.clear();
  }

  void clear() {
    const std::lock_guard lock{mutex_};
    entries_.clear();
  }

 private:
  struct Entry {
    std::exception_ptr error;
    int thrown = 0;
    int reads = 0;
    int reports = 0;
  };

  void note(const std::exception_ptr& error, int Entry::*count) {
    const std::lock_guard lock{mutex_};
    Entry& entry = entries_[address_of(error)];
    entry.error = error;
    ++(entry.*count);
  }

  static const void* address_of(const std::exception_ptr& error) {
    try {
      std::rethrow_exception(error);
    } catch (const std::exception& e) {
      return &e;
    }
  }

  std::mutex mutex_;
  std::map<const void*, Entry> entries_;
};

inline Ledger ledger;

}  // namespace crossing
