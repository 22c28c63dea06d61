// The deliveries of one queue that complete_in has been called for. Any thread may use it.
#pragma once

#include <cstdint>
#include <mutex>
#include <set>
#include <utility>
#include <vector>

#include "activo/mq/store.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace mq::detail {

class TransactionalCompletions {
  using Key = std::pair<std::int64_t, std::int64_t>;  // The message's number and the lock's token.

 public:
  // The record of one delivery, which owns it.
  class Record {
   public:
    Record(TransactionalCompletions& all, Store::Lock lock) : all_(all), key_(key_of(lock)) {
      const std::lock_guard guard{all_.mutex_};
      all_.locks_.insert(key_);
    }
    Record(const Record&) = delete;
    Record& operator=(const Record&) = delete;
    ~Record() {
      const std::lock_guard guard{all_.mutex_};
      all_.locks_.erase(key_);
    }

   private:
    TransactionalCompletions& all_;
    const Key key_;
  };

  // Those of the changes whose lock has a Record.
  std::set<const Store::Change*> among(const std::vector<Store::Change>& changes) {
    std::set<const Store::Change*> found;
    const std::lock_guard guard{mutex_};
    if (locks_.empty()) return found;
    for (const Store::Change& change : changes) {
      if (locks_.count(key_of(change.lock)) > 0) found.insert(&change);
    }
    return found;
  }

 private:
  static Key key_of(Store::Lock lock) noexcept { return {lock.message, lock.token}; }

  std::mutex mutex_;  // Guards `locks_`.
  std::set<Key> locks_;
};

}  // namespace mq::detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
