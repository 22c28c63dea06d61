// Where queues are kept.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "activo/mq/queue.hpp"
#include "activo/mq/store.hpp"

namespace activo::mq {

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
    std::shared_ptr<Store> opened = store(name, detail::checked(options));
    detail::require(
        opened->options().label.rfind(detail::partition_label, 0) != 0,
        "the queue is one partition of a list of partitions, so open it with all of them");
    return activo::detail::Access::wrap<Queue>(
        std::make_shared<detail::Receiver>(name, std::move(opened)));
  }

 protected:
  /// Called for one name at a time, and once for each until it succeeds. The store must stay usable
  /// after the broker is gone. Names may also hold '#', and be up to 160 long.
  virtual std::shared_ptr<Store> open_store(const std::string& name,
                                            const QueueOptions& options) = 0;

 private:
  friend class PartitionedBroker;

  std::shared_ptr<Store> store(const std::string& name, const QueueOptions& options) {
    const std::lock_guard lock{mutex_};
    std::shared_ptr<Store>& known = stores_[name];
    if (!known) known = open_store(name, options);
    return known;
  }

  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<Store>> stores_;
};

}  // namespace activo::mq
