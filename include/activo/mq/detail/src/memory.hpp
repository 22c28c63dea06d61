// What MemoryBroker compiles separately. It is included after memory_broker.hpp.
#pragma once

#include <memory>
#include <string>

#include "activo/mq/detail/table/memory_table.hpp"
#include "activo/mq/detail/table/table_store.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace mq {

namespace detail {
using MemoryStore = TableStore<MemoryTable>;
}  // namespace detail

ACTIVO_DETAIL_COMPILED std::shared_ptr<Store> MemoryBroker::open_store(
    const std::string& name, const QueueOptions& options) {
  auto store = std::make_shared<detail::MemoryStore>(options, clock_);
  detail::Access::simulation(*store) = clock_.simulation();
  return queues_.try_emplace(name, std::move(store)).first->second;
}

ACTIVO_DETAIL_COMPILED bool MemoryBroker::remove_stored_queue(const std::string& name) {
  const auto removed = queues_.extract(name);
  if (removed) static_cast<detail::MemoryStore&>(*removed.mapped()).source().delete_queue();
  return !removed.empty();
}

}  // namespace mq
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
