// What PartitionedBroker compiles separately. It is included after partitioned_broker.hpp.
#pragma once

#include <cstddef>
#include <memory>
#include <string>

#include "activo/mq/detail/partition/store.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace mq {

ACTIVO_DETAIL_COMPILED std::shared_ptr<Store> PartitionedBroker::open_store(
    const std::string& name, const QueueOptions& options) {
  return std::make_shared<detail::PartitionedStore>(
      name, options, partitions_.size(),
      [brokers = partitions_](std::size_t index, const std::string& queue,
                              const QueueOptions* wanted) {
        return wanted ? brokers[index]->store(queue, *wanted)
                      : brokers[index]->existing_store(queue);
      });
}

}  // namespace mq
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
