// A PgBouncer in transaction mode on loopback, in front of a private server.
#pragma once

#include "support/postgres.hpp"

class PgBouncer {
 public:
  PgBouncer(const Postgres& server, int connections) {
    fs::permissions(scratch_ / "", fs::perms::all);
    write_file(scratch_ / "users", "\"app\" \"secret\"\n");
    // Taking turns shows at once whatever relies on one session.
    write_file(scratch_ / "ini",
               "[databases]\napp = host=127.0.0.1 port=" + std::to_string(server.port()) +
                   "\n[pgbouncer]\nlisten_addr = 127.0.0.1\nunix_socket_dir =\nlisten_port = " +
                   std::to_string(port_) +
                   "\npool_mode = transaction\nserver_round_robin = 1\nlog_connections = "
                   "0\nlog_disconnections = 0\n"
                   "default_pool_size = " +
                   std::to_string(connections) +
                   "\nauth_type = scram-sha-256\nauth_file = " + scratch_ / "users" + '\n');
    process_.emplace(Words{ACTIVO_PGBOUNCER, scratch_ / "ini"}, Postgres::drop_root);
    if (!eventually([&] { return PQping(address().c_str()) == PQPING_OK; }))
      throw std::runtime_error{"PgBouncer did not start: " + process_->err()};
  }

  std::string address() const { return Postgres::address_at("127.0.0.1:" + std::to_string(port_)); }

 private:
  Scratch scratch_;
  ReservedPort reservation_;
  int port_ = reservation_.number();
  std::optional<Process> process_;
};
