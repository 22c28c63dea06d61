// The deliveries of one queue that complete_in has been called for, each with the transaction that
// has last completed it. Any thread may use it.
#pragma once

#include <cstdint>
#include <map>
#include <mutex>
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
      all_.transactions_.emplace(key_, 0);
    }
    Record(const Record&) = delete;
    Record& operator=(const Record&) = delete;
    ~Record() {
      const std::lock_guard guard{all_.mutex_};
      all_.transactions_.erase(key_);
    }

   private:
    TransactionalCompletions& all_;
    const Key key_;
  };

  // Stores the server's id of the transaction, where zero is unknown, and returns the previous id.
  // The lock must have a Record.
  std::int64_t exchange(Store::Lock lock, std::int64_t transaction) {
    const std::lock_guard guard{mutex_};
    return std::exchange(transactions_.at(key_of(lock)), transaction);
  }

  // The transaction's id for each of the changes whose lock has a Record.
  std::map<const Store::Change*, std::int64_t> among(const std::vector<Store::Change>& changes) {
    std::map<const Store::Change*, std::int64_t> found;
    const std::lock_guard guard{mutex_};
    if (transactions_.empty()) return found;
    for (const Store::Change& change : changes) {
      const auto known = transactions_.find(key_of(change.lock));
      if (known != transactions_.end()) found.emplace(&change, known->second);
    }
    return found;
  }

 private:
  static Key key_of(Store::Lock lock) noexcept { return {lock.message, lock.token}; }

  std::mutex mutex_;  // Guards `transactions_`.
  std::map<Key, std::int64_t> transactions_;
};

}  // namespace mq::detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
