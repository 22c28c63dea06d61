#pragma once

#include <memory>
#include <string>

#include <activo/mq/postgres_broker.hpp>
#include <activo/mq/sqlite_broker.hpp>

// A queue file, or a server on which a stall is noticed well within the tests' locks.
inline std::shared_ptr<activo::mq::Broker> broker_at(const std::string& place) {
  namespace mq = activo::mq;
  if (place.find("://") == std::string::npos) return std::make_shared<mq::SqliteBroker>(place);
  return std::make_shared<mq::PostgresBroker>(place,
                                              mq::PostgresOptions{4, std::chrono::seconds{1}});
}
