// Queues between the threads of one process.
#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>

#include "activo/mq/broker.hpp"
#include "activo/mq/detail/table/memory_table.hpp"
#include "activo/mq/detail/table/table_store.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace mq {

/// The queues are lost when the process ends. Otherwise they behave as the durable brokers' queues
/// do.
class MemoryBroker final : public Broker {
 private:
  using MemoryStore = detail::TableStore<detail::MemoryTable>;

  std::shared_ptr<Store> open_store(const std::string& name, const QueueOptions& options) override {
    return queues_.try_emplace(name, std::make_shared<MemoryStore>(options)).first->second;
  }

  std::shared_ptr<Store> open_stored_queue(const std::string& name) override {
    const auto found = queues_.find(name);
    return found == queues_.end() ? nullptr : found->second;
  }

  std::set<std::string> stored_queue_names() override {
    std::set<std::string> names;
    for (const auto& queue : queues_) names.insert(queue.first);
    return names;
  }

  bool remove_stored_queue(const std::string& name) override {
    const auto removed = queues_.extract(name);
    if (removed) removed.mapped()->source().delete_queue();
    return !removed.empty();
  }

  std::map<std::string, std::shared_ptr<MemoryStore>> queues_;
};

}  // namespace mq
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
