// Statements on one SQLite connection, which may be ours or the user's. For one thread at a time.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <system_error>
#include <unordered_map>
#include <utility>

#include <sqlite3.h>

#include "activo/mq/detail/table/row.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace mq::detail {

// Another connection holds one of SQLite's own locks.
class SqliteBusy : public BrokerError {
 public:
  using BrokerError::BrokerError;
};

class SqliteConnection {
 public:
  // One execution of a prepared statement. The bound values must outlive the Query.
  class Query {
   public:
    template <class... Values>
    Query(SqliteConnection& connection, const char* sql, const Values&... values)
        : connection_(connection), statement_(connection.prepared(sql), sqlite3_reset) {
      bind_more(values...);
    }

    template <class... Values>
    void bind_more(const Values&... values) {
      (connection_.check(bind(++bound_, values)), ...);
    }

    // Returns whether there is a row.
    bool next() { return connection_.check(sqlite3_step(statement_.get())) == SQLITE_ROW; }

    // An SQL null reads as zero, or as an empty string.
    std::int64_t number(int column) const { return sqlite3_column_int64(statement_.get(), column); }

    std::string_view bytes(int column) const {
      const auto* start = static_cast<const char*>(sqlite3_column_blob(statement_.get(), column));
      return {start, static_cast<std::size_t>(sqlite3_column_bytes(statement_.get(), column))};
    }
    std::string text(int column) const { return std::string{bytes(column)}; }

   private:
    template <class Number>
    int bind(int index, const Number& number) {
      return sqlite3_bind_int64(statement_.get(), index, static_cast<std::int64_t>(number));
    }
    int bind(int index, const std::string& bytes) {
      return sqlite3_bind_blob64(statement_.get(), index, bytes.data(), bytes.size(), nullptr);
    }

    SqliteConnection& connection_;
    std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> statement_;
    int bound_ = 0;
  };

  // `path` is for error messages. The handle must outlive this.
  SqliteConnection(sqlite3* handle, std::string path) : handle_(handle), path_(std::move(path)) {}

  sqlite3* get() const noexcept { return handle_; }

  // `sql` is a literal, which is prepared once. Returns how many rows it changed.
  template <class... Values>
  int run(const char* sql, const Values&... values) {
    Query{*this, sql, values...}.next();
    return sqlite3_changes(handle_);
  }

  // The first column of the first row, or zero.
  template <class... Values>
  std::int64_t number(const char* sql, const Values&... values) {
    Query query{*this, sql, values...};
    return query.next() ? query.number(0) : 0;
  }

  std::string text(const char* sql) {
    Query query{*this, sql};
    return query.next() ? query.text(0) : std::string{};
  }

  // The last write to the log is what commits a transaction. If anything fails after that write,
  // such as the sync, the next process to recover the log may find the transaction, so the outcome
  // is unknown.
  void commit() {
    try {
      run("COMMIT");
    } catch (const BrokerError& error) {
      const int code = sqlite3_extended_errcode(handle_);
      const int kind = code & 0xff;
      if (kind == SQLITE_FULL || kind == SQLITE_BUSY || code == SQLITE_IOERR_WRITE ||
          kind == SQLITE_CONSTRAINT || kind == SQLITE_AUTH) {
        throw;
      }
      throw OutcomeUnknown{error.what()};
    }
  }

  // Several statements, with no values.
  void script(const char* sql) const {
    check(sqlite3_exec(handle_, sql, nullptr, nullptr, nullptr));
  }

  // Returns whether it worked. It is for tidying up, where no error is worth reporting.
  bool try_script(const char* sql) const noexcept {
    return sqlite3_exec(handle_, sql, nullptr, nullptr, nullptr) == SQLITE_OK;
  }

  int check(int result) const {
    if (result == SQLITE_OK || result == SQLITE_ROW || result == SQLITE_DONE) return result;
    std::string cause = sqlite3_errmsg(handle_);
    const int system = sqlite3_system_errno(handle_);
    const int code = sqlite3_extended_errcode(handle_);
    const int kind = result & 0xff;
    if (system != 0 && (kind == SQLITE_IOERR || kind == SQLITE_CANTOPEN)) {
      cause += " (" + std::generic_category().message(system) + ")";
    }
    if (kind == SQLITE_BUSY) throw SqliteBusy{describe(cause)};
    if (kind == SQLITE_FULL || code == SQLITE_IOERR_WRITE || code == SQLITE_IOERR_SHMSIZE)
      throw DiskFull{describe(cause)};
    fail(cause);
  }

  std::string describe(const std::string& cause) const {
    return "activo::mq::SqliteBroker: " + path_ + ": " + cause;
  }

  [[noreturn]] void fail(const std::string& cause) const { throw BrokerError{describe(cause)}; }

  [[noreturn]] void fail_as_gone(const std::string& what) const {
    throw QueueGone{describe(what + " has been removed or replaced since it was opened")};
  }

  sqlite3_stmt* prepared(const char* sql) {
    auto& statement = statements_[sql];
    if (!statement) {
      sqlite3_stmt* made = nullptr;
      check(sqlite3_prepare_v2(handle_, sql, -1, &made, nullptr));
      statement.reset(made);
    }
    return statement.get();
  }

 private:
  struct Finalize {
    void operator()(sqlite3_stmt* statement) const noexcept { sqlite3_finalize(statement); }
  };

  sqlite3* handle_;
  std::string path_;
  std::unordered_map<const char*, std::unique_ptr<sqlite3_stmt, Finalize>> statements_;
};

}  // namespace mq::detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
