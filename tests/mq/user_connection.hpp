// An application's own connection to the database of a broker, of either kind.
#pragma once

#include <memory>
#include <stdexcept>
#include <string>

#include <activo/mq/detail/postgres/wire.hpp>

#include "brokers.hpp"

class UserConnection {
 public:
  explicit UserConnection(const std::string& place) {
    if (is_server(place)) {
      postgres.reset(PQconnectdb(place.c_str()));
      return;
    }
    sqlite3* opened = nullptr;
    sqlite3_open(place.c_str(), &opened);
    sqlite.reset(opened);
    sqlite3_busy_timeout(opened, 60'000);
  }

  // Returns the first value of the last answer.
  std::string run(const std::string& sql) const {
    std::string value;
    if (sqlite) {
      const auto keep = [](void* first, int, char** values, char**) {
        *static_cast<std::string*>(first) = values[0] ? values[0] : "";
        return 0;
      };
      if (sqlite3_exec(sqlite.get(), sql.c_str(), keep, &value, nullptr) != SQLITE_OK)
        throw std::runtime_error{sqlite3_errmsg(sqlite.get())};
      return value;
    }
    const activo::mq::detail::Rows rows{PQexec(postgres.get(), sql.c_str())};
    if (PQresultStatus(rows.get()) == PGRES_FATAL_ERROR)
      throw std::runtime_error{PQerrorMessage(postgres.get())};
    return rows.size() > 0 ? rows.text(0, 0) : value;
  }

  void send(activo::mq::Broker& broker, const activo::mq::Queue& queue,
            const activo::mq::Message& message) const {
    if (sqlite)
      return static_cast<activo::mq::SqliteBroker&>(broker).send_in(sqlite.get(), queue, message);
    static_cast<activo::mq::PostgresBroker&>(broker).send_in(postgres.get(), queue, message);
  }

  void complete(activo::mq::Broker& broker, activo::mq::Delivery& delivery,
                const std::string& result = {}) const {
    if (sqlite)
      return static_cast<activo::mq::SqliteBroker&>(broker).complete_in(sqlite.get(), delivery,
                                                                        result);
    static_cast<activo::mq::PostgresBroker&>(broker).complete_in(postgres.get(), delivery, result);
  }

  std::unique_ptr<sqlite3, int (*)(sqlite3*)> sqlite{nullptr, sqlite3_close};
  std::unique_ptr<PGconn, void (*)(PGconn*)> postgres{nullptr, PQfinish};
};
