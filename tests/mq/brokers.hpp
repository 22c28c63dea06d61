#pragma once

#include <memory>
#include <string>

#include <activo/mq/postgres_broker.hpp>
#include <activo/mq/sqlite_broker.hpp>

inline bool is_server(const std::string& place) { return place.find("://") != std::string::npos; }

// A queue file, or a server on which a stall is noticed well within the tests' locks.
inline std::shared_ptr<activo::mq::Broker> broker_at(const std::string& place,
                                                     bool shared = false) {
  namespace mq = activo::mq;
  if (!is_server(place))
    return std::make_shared<mq::SqliteBroker>(place, mq::SqliteOptions{shared});
  return std::make_shared<mq::PostgresBroker>(place,
                                              mq::PostgresOptions{4, std::chrono::seconds{1}});
}
