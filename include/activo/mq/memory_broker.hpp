// Queues between the threads of one process.
#pragma once

#include <memory>
#include <string>

#include "activo/mq/broker.hpp"
#include "activo/mq/detail/memory_table.hpp"

namespace activo::mq {

/// Nothing outlasts the process. All else is as with the durable brokers.
class MemoryBroker final : public Broker {
 private:
  std::shared_ptr<Store> open_store(const std::string& /*name*/,
                                    const QueueOptions& options) override {
    return std::make_shared<detail::Ledger<detail::MemoryTable>>(options);
  }
};

}  // namespace activo::mq
