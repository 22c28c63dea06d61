// A private server, a broker on it, and an application's own connection to it.
#pragma once

#include <activo/mq/conformance.hpp>

#include "support/postgres.hpp"
#include "support/support.hpp"
#include "user_connection.hpp"

struct PostgresFixture {
  static std::string tally(const mq::Queue& queue) { return mq::detail::checks::tally(queue); }
  static std::string drain(const mq::Queue& queue) { return mq::detail::checks::drain(queue); }

  // Stops the store's clock at this time after 1970.
  void set_clock(std::chrono::milliseconds time) const {
    server.ask("CREATE OR REPLACE FUNCTION activo_now() RETURNS int8 LANGUAGE sql AS 'SELECT " +
                   std::to_string(time.count()) + "::int8'",
               "app");
  }

  Postgres server;
  mq::PostgresBroker broker{server.address(), {4, 10s, 1h}};
  UserConnection user{server.address()};
};
