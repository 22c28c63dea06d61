// Where queues are kept.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "activo/mq/queue.hpp"
#include "activo/mq/store.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace mq {

class PartitionedBroker;

/// Any thread may use a broker. To write one, implement open_store, and run the checks in
/// <activo/mq/conformance.hpp> on it.
class Broker {
 public:
  Broker() = default;
  Broker(const Broker&) = delete;
  Broker& operator=(const Broker&) = delete;
  virtual ~Broker() = default;

  /// Creates the queue if it is missing, and otherwise keeps the options that it has. A name is 1
  /// to 128 letters, digits, dots, dashes and underscores.
  Queue open(const std::string& name, const QueueOptions& options = {}) {
    detail::check_name(name);
    if (detail::uses_limits_or_results(options) && !has_limits_and_results())
      detail::throw_no_limits_or_results();
    return queue_of(name, store(name, detail::checked(options)));
  }

  /// Opens the queue if it exists, and never creates it.
  std::optional<Queue> open_existing(const std::string& name) {
    detail::check_name(name);
    std::shared_ptr<Store> found = existing_store(name);
    if (!found) return std::nullopt;
    return queue_of(name, std::move(found));
  }

  /// The names of the queues, sorted. Queues that are partitions of a PartitionedBroker's queue are
  /// left out.
  std::vector<std::string> queues() {
    const std::set<std::string> all = store_names();
    std::vector<std::string> names;
    for (const std::string& name : all) {
      if (name.find('#') == std::string::npos && all.count(name + detail::seal_suffix) == 0)
        names.push_back(name);
    }
    return names;
  }

  /// Deletes the queue with its messages and schedules, and returns whether it was there. Its
  /// handles, in every process, then throw QueueGone.
  bool remove(const std::string& name) {
    detail::check_name(name);
    detail::require(store_names().count(name + detail::seal_suffix) == 0, one_partition);
    return remove_store(name);
  }

 protected:
  /// Opens the queue, and creates it if it is missing. The library calls this once for each name
  /// until it succeeds, and again after the queue has been removed. The store must stay usable
  /// after the broker is gone. Names may also hold '#', and be up to 160 characters long. No two
  /// calls of this and the three virtuals below run at the same time.
  virtual std::shared_ptr<Store> open_store(const std::string& name,
                                            const QueueOptions& options) = 0;

  /// As open_store, but null if there is no such queue.
  virtual std::shared_ptr<Store> open_stored_queue(const std::string& /*name*/) {
    throw Unsupported{};
  }
  virtual std::set<std::string> stored_queue_names() { throw Unsupported{}; }
  /// Deletes the queue, and returns whether it was there. The queue's stores must throw QueueGone
  /// from then on.
  virtual bool remove_stored_queue(const std::string& /*name*/) { throw Unsupported{}; }

  /// Whether the stores follow `max_locked`, `rate_limit` and `keep_completed`. If not, the library
  /// throws Unsupported for those options, and for a result.
  virtual bool has_limits_and_results() const noexcept { return false; }

 private:
  friend class PartitionedBroker;

  static constexpr const char* one_partition =
      "the queue is one partition of a list of partitions, so open it with all of them";

  Queue queue_of(const std::string& name, std::shared_ptr<Store> opened) const {
    detail::require(!detail::is_partition(opened->options()), one_partition);
    return detail::Access::wrap<Queue>(
        std::make_shared<detail::Receiver>(name, std::move(opened), has_limits_and_results()));
  }

  std::shared_ptr<Store> store(const std::string& name, const QueueOptions& options) {
    try {
      forget_if_gone(name);
      // A queue that this broker has opened before can be opened during an outage.
    } catch (const BrokerError&) {
    }
    return remembered(name, [&] { return open_store(name, options); });
  }

  std::shared_ptr<Store> existing_store(const std::string& name) {
    forget_if_gone(name);
    return remembered(name, [&] { return open_stored_queue(name); });
  }

  std::set<std::string> store_names() {
    const std::lock_guard lock{calling_};
    return stored_queue_names();
  }

  bool remove_store(const std::string& name) {
    const std::lock_guard lock{calling_};
    const bool was_there = remove_stored_queue(name);
    if (const std::shared_ptr<Store> old = known(name)) {
      forget(name, old);
      old->notify();  // Receivers that wait must find out.
    }
    return was_there;
  }

  std::shared_ptr<Store> known(const std::string& name) {
    const std::lock_guard lock{mutex_};
    const auto found = stores_.find(name);
    return found == stores_.end() ? nullptr : found->second;
  }

  template <class Open>
  std::shared_ptr<Store> remembered(const std::string& name, Open open_it) {
    if (std::shared_ptr<Store> found = known(name)) return found;
    const std::lock_guard one_at_a_time{calling_};
    if (std::shared_ptr<Store> found = known(name)) return found;
    std::shared_ptr<Store> opened = open_it();
    const std::lock_guard lock{mutex_};
    if (opened) stores_.emplace(name, opened);
    return opened;
  }

  void forget(const std::string& name, const std::shared_ptr<Store>& old) {
    const std::lock_guard lock{mutex_};
    const auto now = stores_.find(name);
    if (now != stores_.end() && now->second == old) stores_.erase(now);
  }

  // Another process may have removed the queue.
  void forget_if_gone(const std::string& name) {
    const std::shared_ptr<Store> old = known(name);
    try {
      if (old && old->as_managed_store()) old->as_managed_store()->refresh();
    } catch (const QueueGone&) {
      forget(name, old);
    }
  }

  std::mutex calling_;  // Held during the virtuals, which may wait for long.
  std::mutex mutex_;    // Guards `stores_`.
  std::map<std::string, std::shared_ptr<Store>> stores_;
};

}  // namespace mq
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
