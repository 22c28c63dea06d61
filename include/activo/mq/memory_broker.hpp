// Queues between the threads of one process.
#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>

#include "activo/mq/broker.hpp"
#include "activo/mq/detail/table/memory_clock.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace mq {

/// The queues are lost when the process ends. Otherwise they behave as the durable brokers' queues
/// do.
class MemoryBroker final : public Broker {
 public:
  MemoryBroker() = default;
  /// Goes by the scheduler's clock, so that on a simulated one, locks, delays and schedules take no
  /// real time. The broker's time then starts at midnight UTC on 1 January 2000.
  explicit MemoryBroker(const Scheduler& scheduler) : clock_(scheduler) {}

 private:
  ACTIVO_DETAIL_COMPILED std::shared_ptr<Store> open_store(const std::string& name,
                                                           const QueueOptions& options) override;

  std::shared_ptr<Store> open_stored_queue(const std::string& name) override {
    const auto found = queues_.find(name);
    return found == queues_.end() ? nullptr : found->second;
  }

  std::set<std::string> stored_queue_names() override {
    std::set<std::string> names;
    for (const auto& queue : queues_) names.insert(queue.first);
    return names;
  }

  ACTIVO_DETAIL_COMPILED bool remove_stored_queue(const std::string& name) override;

  bool has_limits_and_results() const noexcept override { return true; }

  const detail::MemoryClock clock_{};
  std::map<std::string, std::shared_ptr<Store>> queues_;
};

}  // namespace mq
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo

#ifndef ACTIVO_SEPARATE_COMPILATION
#include "activo/mq/detail/src/memory.hpp"
#endif
