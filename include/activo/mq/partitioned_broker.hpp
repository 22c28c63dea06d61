// One queue spread over several brokers, so that no one server is the ceiling.
#pragma once

#include <algorithm>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "activo/mq/broker.hpp"
#include "activo/mq/detail/partitioned_store.hpp"

namespace activo::mq {

/// A message goes to the partition of its session, or else of its id. Others are spread, and skip
/// a partition that is down. Priority and age, the length limit, all-or-nothing batches and the
/// order of dead letters hold only within a partition.
///
/// Every process must give the same brokers in the same order. Opening a queue with another list
/// throws std::invalid_argument.
class PartitionedBroker final : public Broker {
 public:
  /// From 1 to 64 brokers, of any kinds.
  explicit PartitionedBroker(std::vector<std::shared_ptr<Broker>> partitions)
      : partitions_(std::move(partitions)) {
    detail::require(!partitions_.empty() && partitions_.size() <= detail::most_partitions &&
                        std::count(partitions_.begin(), partitions_.end(), nullptr) == 0,
                    "a PartitionedBroker needs from 1 to 64 brokers");
  }

 private:
  std::shared_ptr<Store> open_store(const std::string& name, const QueueOptions& options) override {
    return std::make_shared<detail::PartitionedStore>(
        name, options, partitions_.size(),
        [brokers = partitions_](std::size_t index, const std::string& queue,
                                const QueueOptions& wanted) {
          return brokers[index]->store(queue, wanted);
        });
  }

  std::vector<std::shared_ptr<Broker>> partitions_;
};

}  // namespace activo::mq
