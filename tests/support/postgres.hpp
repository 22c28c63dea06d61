// A private PostgreSQL server on loopback, in a scratch folder.
#pragma once

#include <grp.h>

#include <libpq-fe.h>

#include "support/ports.hpp"
#include "support/process.hpp"

// It has a role "app", which is no superuser, with a password and a database of its own.
class Postgres {
 public:
  explicit Postgres(const std::string& settings = "fsync = off\nshared_buffers = 16MB") {
    make_data_folder();
    write_file(
        data_ + "/pg_hba.conf",
        "host all,replication admin 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 scram-sha-256\n");
    configure("password_encryption = scram-sha-256");  // The default from PostgreSQL 14 on.
    configure("listen_addresses = '127.0.0.1'\nunix_socket_directories = ''\n" + settings);
    start();
    ask("CREATE ROLE app LOGIN PASSWORD 'secret'");
    const bool has_strategy = std::stoi(ask("SHOW server_version_num")) >= 150'000;
    ask(std::string{"CREATE DATABASE app OWNER app"} + (has_strategy ? " STRATEGY file_copy" : ""));
  }

  // A synchronous standby.
  explicit Postgres(Postgres* primary) {
    run({"pg_basebackup", "--no-sync", "--checkpoint=fast", "--write-recovery-conf", "-D", data_,
         "-d", primary->admin_address("postgres")});
    start();
    primary->ask("ALTER SYSTEM SET synchronous_standby_names = '*'");
    primary->ask("SELECT pg_reload_conf()");
    if (!eventually(
            [&] { return primary->ask("SELECT sync_state FROM pg_stat_replication") == "sync"; })) {
      throw std::runtime_error{"the standby did not catch up"};
    }
  }

  Postgres(const Postgres&) = delete;
  Postgres& operator=(const Postgres&) = delete;
  ~Postgres() { stop(SIGQUIT); }

  int port() const { return port_; }
  std::string host() const { return "127.0.0.1:" + std::to_string(port_); }
  std::string address() const { return address_at(host()); }
  std::string address_of(const std::string& role) const {
    return "postgresql://" + role + ":secret@" + host() + "/app";
  }
  static std::string address_at(const std::string& hosts) {
    return "postgresql://app:secret@" + hosts + "/app";
  }

  void configure(const std::string& lines) const {
    std::ofstream{data_ + "/postgresql.conf", std::ios::app} << lines << '\n';
  }

  // After a kill, it refuses to start until the old server's children have gone.
  void start() {
    const bool started = eventually([&] {
      if (!server_ || server_->has_ended()) {
        server_.emplace(in_bin({"postgres", "-D", data_, "-p", std::to_string(port_)}), drop_root);
      }
      std::this_thread::sleep_for(10ms);
      return PQping(admin_address("postgres").c_str()) == PQPING_OK;
    });
    if (!started) throw std::runtime_error{"PostgreSQL did not start: " + server_->err()};
  }

  void stop(int signal) {
    if (server_) server_->kill(signal);
  }

  // Runs a program as the server's user, in its folder.
  void run(const Words& command) const {
    fs::permissions(scratch_ / "", fs::perms::all);
    const Outcome outcome =
        Process{in_bin(command), [&] { drop_root(), fs::current_path(scratch_ / ""); }}.wait();
    if (outcome.code != 0) throw std::runtime_error{command[0] + " failed: " + outcome.err};
  }

  // The first value of the answer, as the superuser.
  std::string ask(const std::string& sql, const std::string& database = "postgres") const {
    const std::unique_ptr<PGconn, void (*)(PGconn*)> link{
        PQconnectdb(admin_address(database).c_str()), PQfinish};
    const std::unique_ptr<PGresult, void (*)(PGresult*)> rows{PQexec(link.get(), sql.c_str()),
                                                              PQclear};
    if (PQresultStatus(rows.get()) == PGRES_FATAL_ERROR)
      throw std::runtime_error{PQerrorMessage(link.get())};
    return PQntuples(rows.get()) > 0 ? PQgetvalue(rows.get(), 0, 0) : "";
  }

  void await_waiters(int count) const {
    const char* const waiters = "SELECT count(*) FROM pg_locks WHERE NOT granted";
    if (!eventually([&] { return std::stoi(ask(waiters)) == count; }))
      throw std::runtime_error{"that many did not come to wait for a lock"};
  }

  // The server refuses to run as root.
  static void drop_root() {
    if (geteuid() != 0) return;
    if (setgroups(0, nullptr) != 0 || setgid(nobody) != 0 || setuid(nobody) != 0) _exit(126);
  }

 private:
  static constexpr unsigned nobody = 65534;

  // initdb takes longer than most tests, so what it makes is kept beside the test program.
  void make_data_folder() const {
    const std::string name =
        "initdb-" + std::to_string(std::hash<std::string>{}(ACTIVO_POSTGRES_BIN));
    const fs::path kept = fs::read_symlink("/proc/self/exe").replace_filename(name);
    if (!fs::exists(kept)) {
      run({"initdb", "--no-sync", "--auth=trust", "--username=admin", "--locale=C", data_});
      const std::string draft = kept.string() + '.' + std::to_string(getpid());
      fs::copy(data_, draft, fs::copy_options::recursive);
      if (std::rename(draft.c_str(), kept.c_str()) != 0) fs::remove_all(draft);  // Another won.
      return;
    }
    fs::copy(kept, data_, fs::copy_options::recursive);
    fs::permissions(scratch_ / "", fs::perms::all);
    const Words give{"chown", "-R", std::to_string(nobody), data_};
    if (geteuid() == 0 && Process{give}.wait().code != 0) throw std::runtime_error{"chown failed"};
  }

  static Words in_bin(Words command) {
    if (fs::exists(ACTIVO_POSTGRES_BIN "/" + command[0]))
      command[0].insert(0, ACTIVO_POSTGRES_BIN "/");
    return command;
  }

  std::string admin_address(const std::string& database) const {
    return "postgresql://admin@" + host() + '/' + database;
  }

  Scratch scratch_;
  std::string data_ = scratch_ / "data";
  ReservedPort reservation_;
  int port_ = reservation_.number();
  std::optional<Process> server_;
};
