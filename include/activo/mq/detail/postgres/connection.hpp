// One libpq connection, on which no call can hang. For one thread at a time.
#pragma once

#include <poll.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdint>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "activo/mq/detail/postgres/wire.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace mq::detail {

inline constexpr const char* postgres_prefix = "activo::mq::PostgresBroker: ";

inline std::string describe(const char* cause) {
  std::string text = std::string{postgres_prefix} + (cause ? cause : "no cause was given");
  while (text.back() == '\n') text.pop_back();
  std::replace(text.begin(), text.end(), '\n', ' ');
  return text;
}

// The server rolled the call back to break a deadlock, or had closed the idle connection before the
// call came. The call did nothing, so it can simply be made again.
class TryAgain : public BrokerError {
 public:
  using BrokerError::BrokerError;
};

// The call waited too long for a lock, and did nothing.
class LockTimeout : public BrokerError {
 public:
  using BrokerError::BrokerError;
};

// The call was made for options that are no longer the queue's, and did nothing.
class OptionsChanged : public BrokerError {
 public:
  using BrokerError::BrokerError;
};

// libpq's errors repeat the parts of a connection string that it cannot make sense of. A stray '@'
// or '/', a wrong separator or an empty value can put the password into such a part. So such a
// string is refused here, without being shown.
inline void check_address(const std::string& address) {
  const std::unique_ptr<PQconninfoOption, void (*)(PQconninfoOption*)> parts{
      PQconninfoParse(address.c_str(), nullptr), PQconninfoFree};
  bool valid = parts && address.find('\0') == std::string::npos;
  for (const PQconninfoOption* part = parts.get(); valid && part->keyword; ++part) {
    const std::string_view key = part->keyword;
    const std::string_view value = part->val ? part->val : "";
    if (key == "port") valid = value.find_first_not_of("0123456789,") == std::string_view::npos;
    if (key == "host") valid = value.find('@', 1) == std::string_view::npos;
    if (key == "dbname" && address.find("://") != std::string::npos) {
      valid = value.find('@') == std::string_view::npos;
    }
    for (const char* const swallowed : {"password=", "Password="}) {
      if (key != "password" && value.find(swallowed) != std::string_view::npos) valid = false;
    }
  }
  if (valid) return;
  throw std::invalid_argument{std::string{postgres_prefix} +
                              "the connection string is not valid; in a URI, write the special "
                              "characters of a password as %XX"};
}

class PostgresConnection {
 public:
  PostgresConnection(const std::string& address, Millis timeout) : timeout_(timeout) {
    const std::string seconds =
        std::to_string(std::chrono::ceil<std::chrono::seconds>(timeout).count());
    // The address comes last, so that its settings override these defaults.
    const std::array<const char*, 5> keys{"connect_timeout", "target_session_attrs",
                                          "fallback_application_name", "dbname", nullptr};
    const std::array<const char*, 5> values{seconds.c_str(), "read-write", "activo",
                                            address.c_str(), nullptr};
    connection_.reset(PQconnectdbParams(keys.data(), values.data(), 1));
    if (PQstatus(get()) != CONNECTION_OK || PQsetnonblocking(get(), 1) != 0) {
      std::string cause = describe(PQerrorMessage(get()));
      if (cause.find("session is read-only") != std::string::npos)
        cause += "; if you only want to look, add target_session_attrs=any to the address";
      throw BrokerError{cause};
    }
    PQsetNoticeProcessor(
        get(), [](void*, const char*) {}, nullptr);
    // A pooler gives its clients a made-up process id, so a mismatch reveals the pooler.
    const Rows facts = call(R"(
      SELECT pg_backend_pid(), current_setting('transaction_isolation') = 'read committed')",
                            {});
    is_direct_ = facts.number(0, 0) == PQbackendPID(get());
    needs_begin_ = !is_direct_ && facts.number(0, 1) == 0;
    if (!is_direct_) return;
    // With tcp_user_timeout, a server that cannot send a claim's rows gives up, and does not keep
    // them locked. Unlike statement_timeout, it lets a statement take long over a slow link.
    script("SET default_transaction_isolation = 'read committed'; SET tcp_user_timeout = " +
           std::to_string(timeout.count()));
    // See activo_enter().
    script(R"(SET jit = off; SET enable_seqscan = off; SET enable_bitmapscan = off;
      SET enable_hashjoin = off; SET enable_mergejoin = off;
      SET plan_cache_mode = force_generic_plan; SET activo.has_settings = yes)");
    // With glibc, the server's process gives its heap back to the system after each call and takes
    // it again for the next, which costs a tenth of a claim's time. Freeing one large block raises
    // glibc's threshold for giving memory back, which stops that.
    script("SELECT length(repeat('.', 1000000))");
  }

  PGconn* get() const noexcept { return connection_.get(); }

  // False through a pooler, where the next statement may run in another session. Nothing that
  // outlasts a transaction is used then: no setting, no prepared statement and no LISTEN.
  bool is_direct() const noexcept { return is_direct_; }

  // Reads pending input, and returns false if the server has closed the connection. It reads twice,
  // because the server sends an error message before it closes.
  bool is_usable() noexcept {
    for (int reads = 0; reads < 2 && !broken_; ++reads) broken_ = PQconsumeInput(get()) != 1;
    return !broken_;
  }

  // As is_usable(), but a connection that has been idle for long must also answer a query, since a
  // router may have dropped it silently. One that has answered a moment ago is not tested.
  bool is_alive() {
    if (Clock::now() - last_answer_ < std::chrono::microseconds{200}) return !broken_;
    try {
      if (is_usable() && Clock::now() - last_answer_ > longest_trusted_rest) script("SELECT");
    } catch (const BrokerError&) {
      broken_ = true;
    }
    return !broken_;
  }

  bool is_reusable() const noexcept {
    return !broken_ && !is_spent_ && PQtransactionStatus(get()) == PQTRANS_IDLE;
  }

  void use_once_with(Millis timeout) noexcept {
    timeout_ = timeout;
    is_spent_ = true;
  }

  // Several statements, with no values.
  void script(const std::string& sql) { finish(PQsendQuery(get(), sql.c_str())); }

  // `sql` is a literal. Its values and its columns are in binary form.
  Rows run(const char* sql, const std::vector<std::string>& values = {}) {
    if (!needs_begin_ || PQtransactionStatus(get()) != PQTRANS_IDLE) return call(sql, values);
    script(
        "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = " +
        std::to_string(timeout_.count()));
    Rows rows = call(sql, values);
    script("COMMIT");
    return rows;
  }

 private:
  static constexpr std::chrono::seconds longest_trusted_rest{5};

  Rows call(const char* sql, const std::vector<std::string>& values) {
    const wire::Parameters given{values};
    if (!is_direct_) {
      return finish(PQsendQueryParams(get(), sql, given.count(), nullptr, given.starts.data(),
                                      given.sizes.data(), given.formats.data(), 1));
    }
    const std::string name = "activo_" + std::to_string(reinterpret_cast<std::uintptr_t>(sql));
    if (prepared_.count(sql) == 0) {
      finish(PQsendPrepare(get(), name.c_str(), sql, 0, nullptr));
      prepared_.insert(sql);
    }
    return finish(PQsendQueryPrepared(get(), name.c_str(), given.count(), given.starts.data(),
                                      given.sizes.data(), given.formats.data(), 1));
  }

  [[noreturn]] void lose(const char* cause) {
    broken_ = true;
    throw OutcomeUnknown{describe(cause)};
  }

  // The time-out is for silence, so a large message may take as long as it needs.
  void await(short events) {
    pollfd socket{PQsocket(get()), events, 0};
    int ready = 0;
    while ((ready = ::poll(&socket, 1, static_cast<int>(timeout_.count()))) < 0 && errno == EINTR) {
    }
    if (ready <= 0) lose("the server has not answered within the time-out");
    if (PQconsumeInput(get()) != 1) lose(PQerrorMessage(get()));
  }

  static std::string_view code_of(const Rows& rows) noexcept {
    const char* const code = PQresultErrorField(rows.get(), PG_DIAG_SQLSTATE);
    return code ? code : "";
  }

  static std::string text_of(const Rows& rows) {
    return describe(PQresultErrorField(rows.get(), PG_DIAG_MESSAGE_PRIMARY));
  }

  Rows finish(int sent) {
    int unsent = sent == 1 ? PQflush(get()) : -1;
    for (; unsent > 0; unsent = PQflush(get())) {
      await(POLLIN | POLLOUT);
    }
    if (unsent < 0) lose(PQerrorMessage(get()));
    // The commit comes after the rows and may still fail, so all results are read before any is
    // trusted.
    for (Rows last;;) {
      while (PQisBusy(get()) != 0) await(POLLIN);
      Rows next{PQgetResult(get())};
      if (!next.get()) return checked(std::move(last));
      // The server's idle_session_timeout came first.
      if (!last.get() && code_of(next) == "57P05") {
        broken_ = true;
        throw TryAgain{text_of(next)};
      }
      if (!last.get() || PQresultStatus(last.get()) != PGRES_FATAL_ERROR) last = std::move(next);
    }
  }

  Rows checked(Rows rows) {
    if (PQstatus(get()) != CONNECTION_OK) lose(PQerrorMessage(get()));
    last_answer_ = Clock::now();
    if (PQresultStatus(rows.get()) != PGRES_FATAL_ERROR) return rows;
    const std::string_view code = code_of(rows);
    if (code.empty()) lose(PQerrorMessage(get()));
    const std::string text = text_of(rows);
    if (code == "AQ002") throw OptionsChanged{text};
    if (code == "55P03") throw LockTimeout{text};
    if (code == "40P01") throw TryAgain{text};
    broken_ = code == "25006";  // Read-only: this is no longer the primary.
    // No such table, function or column.
    if (code == "42P01" || code == "42883" || code == "42703")
      throw QueueGone{text + ": the tables have been dropped or replaced"};
    throw BrokerError{text};
  }

  std::unique_ptr<PGconn, void (*)(PGconn*)> connection_{nullptr, PQfinish};
  Millis timeout_;
  std::set<const char*> prepared_;
  Clock::time_point last_answer_;
  bool is_direct_ = false;
  bool needs_begin_ = false;  // The functions need READ COMMITTED, and that is not the default.
  bool is_spent_ = false;
  bool broken_ = false;
};

}  // namespace mq::detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
