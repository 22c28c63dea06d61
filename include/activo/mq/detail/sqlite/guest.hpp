// Work on the application's own connection. After a failure, the connection and its transaction are
// as they were, or else the error says what has become of them.
#pragma once

#include <exception>
#include <string>

#include "activo/mq/detail/client/limits.hpp"
#include "activo/mq/detail/sqlite/connection.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace mq::detail {

// An object lasts for one call, since its prepared statements would stop the user from closing the
// connection.
class SqliteGuest {
 public:
  explicit SqliteGuest(sqlite3* handle)
      : db_(handle, name_of(handle)),
        was_in_transaction_(is_in_transaction()),
        users_row_(sqlite3_last_insert_rowid(handle)) {}
  SqliteGuest(const SqliteGuest&) = delete;
  SqliteGuest& operator=(const SqliteGuest&) = delete;
  ~SqliteGuest() { sqlite3_set_last_insert_rowid(db_.get(), users_row_); }

  // Calls `work(connection)` in a savepoint. With no transaction open, its release commits.
  template <class Work>
  void transact(Work work) {
    refuse_if_writing();
    const int changes = sqlite3_total_changes(db_.get());
    try {
      db_.script("SAVEPOINT activo");
      has_savepoint_ = true;
      // A write comes first: SQLite waits for the write lock only in a transaction that has not
      // read.
      db_.script("DELETE FROM activo_format WHERE 0");
      work(db_);
      was_in_transaction_ ? db_.script("RELEASE activo") : db_.commit();
    } catch (...) {
      std::string cause;
      with_text_of(std::current_exception(), [&](const char* text) { cause = text; });
      clean_up(cause, sqlite3_total_changes(db_.get()) != changes);
      throw;
    }
  }

 private:
  static std::string name_of(sqlite3* handle) {
    require(handle != nullptr, "the connection is null");
    const char* const file = sqlite3_db_filename(handle, "main");
    return "your connection to '" + std::string{file ? file : ""} + "'";
  }

  bool is_in_transaction() const noexcept { return sqlite3_get_autocommit(db_.get()) == 0; }

  // SQLite opens no savepoint then, and its own error does not name the statement.
  void refuse_if_writing() const {
    for (sqlite3_stmt* it = nullptr; (it = sqlite3_next_stmt(db_.get(), it)) != nullptr;) {
      if (sqlite3_stmt_busy(it) == 0 || sqlite3_stmt_readonly(it) != 0) continue;
      const char* const sql = sqlite3_sql(it);
      db_.fail("a statement that writes is still in progress, so call sqlite3_reset on it first: " +
               std::string{sql ? sql : "an open blob"}.substr(0, 200));
    }
  }

  // Returns if all is as it was, and otherwise throws an error that says how it is. SQLite may have
  // rolled the whole transaction back by itself, as after a full disk or an interrupt.
  void clean_up(const std::string& cause, bool has_written) {
    if (!has_savepoint_ && is_in_transaction() == was_in_transaction_) return;
    const bool is_undone = was_in_transaction_ && is_in_transaction() &&
                           db_.try_script("ROLLBACK TO activo") && db_.try_script("RELEASE activo");
    // Half of a send must never be committed, even if that costs the user's transaction.
    if (!is_undone && is_in_transaction()) db_.try_script("ROLLBACK");
    if (!is_undone && is_in_transaction())
      throw TransactionLost{cause + ". A transaction is still open, and you must roll it back"};
    if (!is_undone && was_in_transaction_)
      throw TransactionLost{cause + ". Your whole transaction has been rolled back"};
    if (has_written && has_no_journal())
      throw OutcomeUnknown{cause +
                           ". With journal_mode = OFF, SQLite cannot undo what was written"};
  }

  bool has_no_journal() {
    try {
      return db_.text("PRAGMA main.journal_mode") == "off";
    } catch (const BrokerError&) {  // The first error is the one to report.
      return false;
    }
  }

  SqliteConnection db_;
  const bool was_in_transaction_;
  const sqlite3_int64 users_row_;
  bool has_savepoint_ = false;
};

}  // namespace mq::detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
