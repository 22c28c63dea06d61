// One queue spread over several brokers, so that no one server is the ceiling.
#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "activo/mq/broker.hpp"
#include "activo/mq/detail/partition/label.hpp"
#include "activo/mq/detail/stores/in_parts.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace mq {

/// A message goes to the partition that its session hashes to, or else its id. Messages with
/// neither are spread over the partitions that are up. Priority and age, the queue's limits,
/// all-or-nothing batches and the order of dead letters hold only within a partition.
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
  ACTIVO_DETAIL_COMPILED std::shared_ptr<Store> open_store(const std::string& name,
                                                           const QueueOptions& options) override;

  // Every partition is checked before the queue is opened, so that a wrong list of brokers creates
  // nothing.
  std::shared_ptr<Store> open_stored_queue(const std::string& name) override {
    const Found found = look_for(name);
    if (!found.store) return nullptr;
    if (found.is_sealed && found.lacking) detail::throw_other_list(name, *found.lacking);
    QueueOptions options = found.store->options();
    options.label = detail::users_part(options.label);
    return open_store(name, options);
  }

  std::set<std::string> stored_queue_names() override {
    std::set<std::string> names;
    for (const auto& partition : partitions_) {
      const std::set<std::string> own = partition->store_names();
      for (const std::string& name : own) {
        if (own.count(name + detail::seal_suffix) > 0) names.insert(name);
      }
    }
    return names;
  }

  // The seals (see partition/label.hpp) are removed last, so that a removal which failed half-way
  // can be told from a wrong list of brokers.
  bool remove_stored_queue(const std::string& name) override {
    const Found found = look_for(name);
    if (found.store && found.is_sealed && found.unsealed)
      detail::throw_other_list(name, *found.unsealed);
    return (found.store || found.is_sealed) &&
           detail::in_parts("removal", [&](std::size_t& count) {
             for (const std::string& queue : {name, name + detail::seal_suffix}) {
               for (const auto& partition : partitions_)
                 count += partition->remove_store(queue) ? 1U : 0U;
             }
           }) > 0;
  }

  bool has_limits_and_results() const noexcept override {
    return std::all_of(partitions_.begin(), partitions_.end(),
                       [](const auto& partition) { return partition->has_limits_and_results(); });
  }

  struct Found {
    std::shared_ptr<Store> store;         // The queue on any one partition that has it.
    std::optional<std::size_t> lacking;   // A partition that does not have the queue.
    std::optional<std::size_t> unsealed;  // A partition that does not have the seal.
    bool is_sealed = false;
  };

  // Throws if a partition has a queue of this name that belongs to another list of brokers.
  Found look_for(const std::string& name) {
    Found found;
    std::string seal;
    for (std::size_t i = 0; i < partitions_.size(); ++i) {
      const std::shared_ptr<Store> store = partitions_[i]->existing_store(name);
      store ? void(found.store = store) : void(found.lacking = i);
      if (store && store->options().label.rfind(detail::place_label(i, partitions_.size()), 0) != 0)
        detail::throw_other_list(name, i);
      const std::shared_ptr<Store> sealed =
          partitions_[i]->existing_store(name + detail::seal_suffix);
      if (!sealed) {
        found.unsealed = i;
        continue;
      }
      if (found.is_sealed && seal != sealed->options().label) detail::throw_other_list(name, i);
      found.is_sealed = true;
      seal = sealed->options().label;
    }
    return found;
  }

  std::vector<std::shared_ptr<Broker>> partitions_;
};

}  // namespace mq
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo

#ifndef ACTIVO_SEPARATE_COMPILATION
#include "activo/mq/detail/src/partitioned.hpp"
#endif
