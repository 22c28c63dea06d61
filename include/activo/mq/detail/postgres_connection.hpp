// One libpq connection, on which no call can hang. For one thread at a time.
#pragma once

#include <poll.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdint>
#include <limits>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <libpq-fe.h>

#include "activo/mq/detail/limits.hpp"

namespace activo::mq::detail {

inline constexpr const char* postgres_prefix = "activo::mq::PostgresBroker: ";

// The server rolled the call back to break a deadlock, so it can simply be made again.
class Collision : public BrokerError {
 public:
  using BrokerError::BrokerError;
};

// Values in PostgreSQL's binary form, so that no user's text is ever part of the SQL.
namespace wire {

inline void put(std::string& out, std::uint64_t number, unsigned bytes) {
  while (bytes-- > 0) out += static_cast<char>(number >> (8 * bytes));
}

inline std::string of(bool truth) { return {truth ? '\1' : '\0'}; }
inline std::string of(std::string bytes) { return bytes; }
inline std::string of(std::int64_t number) {
  std::string out;
  put(out, static_cast<std::uint64_t>(number), 8);
  return out;
}

// An int8[] or a bytea[] of `field(item)` for each item.
template <class Items, class Field>
std::string array(const Items& items, Field field) {
  constexpr bool numbers = std::is_integral_v<decltype(field(*items.begin()))>;
  constexpr std::uint64_t element_type = numbers ? 20 : 17;
  std::string out;
  // Dimensions, whether there are nulls, the type, the length and the first index.
  for (const std::uint64_t word :
       std::array<std::uint64_t, 5>{1, 0, element_type, items.size(), 1}) {
    put(out, word, 4);
  }
  for (const auto& item : items) {
    if constexpr (numbers) {
      put(out, 8, 4);
      put(out, static_cast<std::uint64_t>(field(item)), 8);
    } else {
      const std::string& bytes = field(item);
      put(out, bytes.size(), 4);
      out += bytes;
    }
  }
  return out;
}

}  // namespace wire

class Rows {
 public:
  explicit Rows(PGresult* result = nullptr) noexcept : result_(result, PQclear) {}

  PGresult* get() const noexcept { return result_.get(); }
  int size() const noexcept { return PQntuples(get()); }

  // A null is empty, or zero.
  std::string_view bytes(int row, int column) const noexcept {
    return {PQgetvalue(get(), row, column),
            static_cast<std::size_t>(PQgetlength(get(), row, column))};
  }
  std::string text(int row, int column) const { return std::string{bytes(row, column)}; }
  std::int64_t number(int row, int column) const noexcept {
    std::uint64_t value = 0;
    for (const char byte : bytes(row, column))
      value = value << 8U | static_cast<unsigned char>(byte);
    return static_cast<std::int64_t>(value);
  }

 private:
  std::unique_ptr<PGresult, void (*)(PGresult*)> result_;
};

// libpq repeats the parts of a connection string that it cannot make sense of. A stray '@' or '/'
// puts a password among them, as does a wrong separator or an empty value before it. So such a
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
    // The address comes last, so that it can overrule the rest.
    const std::array<const char*, 5> keys{"connect_timeout", "target_session_attrs",
                                          "fallback_application_name", "dbname", nullptr};
    const std::array<const char*, 5> values{seconds.c_str(), "read-write", "activo",
                                            address.c_str(), nullptr};
    connection_.reset(PQconnectdbParams(keys.data(), values.data(), 1));
    if (PQstatus(get()) != CONNECTION_OK || PQsetnonblocking(get(), 1) != 0) {
      throw BrokerError{describe(PQerrorMessage(get()))};
    }
    PQsetNoticeProcessor(
        get(), [](void*, const char*) {}, nullptr);
    // A queue's size changes faster than its statistics, so the plans must not depend on those.
    script(
        "SET default_transaction_isolation = 'read committed'; SET jit = off;"
        "SET enable_seqscan = off; SET enable_bitmapscan = off; SET enable_hashjoin = off;"
        "SET enable_mergejoin = off; SET plan_cache_mode = force_generic_plan;"
        "SET statement_timeout = " +
        std::to_string(timeout.count()) +
        "; SET idle_in_transaction_session_timeout = " + std::to_string(timeout.count()));
  }

  PGconn* get() const noexcept { return connection_.get(); }

  // Reads what has come. It notices a connection that the server has closed, after its last words.
  bool is_usable() noexcept {
    for (int reads = 0; reads < 2 && !broken_; ++reads) broken_ = PQconsumeInput(get()) != 1;
    return !broken_;
  }
  bool is_broken() const noexcept { return broken_; }

  // Several statements, with no values.
  void script(const std::string& sql) { finish(PQsendQuery(get(), sql.c_str())); }

  // `sql` is a literal, which is prepared once. Its values and its columns are in binary form.
  Rows run(const char* sql, const std::vector<std::string>& values = {}) {
    const std::string name = "activo_" + std::to_string(reinterpret_cast<std::uintptr_t>(sql));
    if (prepared_.count(sql) == 0) {
      finish(PQsendPrepare(get(), name.c_str(), sql, 0, nullptr));
      prepared_.insert(sql);
    }
    constexpr std::size_t largest_call = std::size_t{1000} * 1000 * 1000;
    std::vector<const char*> starts;
    std::vector<int> sizes;
    std::size_t total = 0;
    for (const std::string& value : values) {
      check_size("the batch", total += value.size(), largest_call);
      starts.push_back(value.data());
      sizes.push_back(static_cast<int>(value.size()));
    }
    const std::vector<int> binary(values.size(), 1);
    return finish(PQsendQueryPrepared(get(), name.c_str(), static_cast<int>(values.size()),
                                      starts.data(), sizes.data(), binary.data(), 1));
  }

 private:
  static std::string describe(const char* cause) {
    std::string text = std::string{postgres_prefix} + (cause ? cause : "no cause was given");
    while (text.back() == '\n') text.pop_back();
    std::replace(text.begin(), text.end(), '\n', ' ');
    return text;
  }

  [[noreturn]] void lose(const char* cause) {
    broken_ = true;
    throw OutcomeUnknown{describe(cause)};
  }

  void await(short events) {
    pollfd socket{PQsocket(get()), events, 0};
    int ready = 0;
    while ((ready = ::poll(&socket, 1, static_cast<int>(timeout_.count()))) < 0 && errno == EINTR) {
    }
    if (ready <= 0) lose("the server has not answered within the time-out");
    if (PQconsumeInput(get()) != 1) lose(PQerrorMessage(get()));
  }

  Rows finish(int sent) {
    int unsent = sent == 1 ? PQflush(get()) : -1;
    for (; unsent > 0; unsent = PQflush(get())) {
      await(POLLIN | POLLOUT);
    }
    if (unsent < 0) lose(PQerrorMessage(get()));
    // The commit comes after the rows, so only the last word counts.
    for (Rows last;;) {
      while (PQisBusy(get()) != 0) await(POLLIN);
      Rows next{PQgetResult(get())};
      if (!next.get()) return checked(std::move(last));
      if (!last.get() || PQresultStatus(last.get()) != PGRES_FATAL_ERROR) last = std::move(next);
    }
  }

  Rows checked(Rows rows) {
    if (PQstatus(get()) != CONNECTION_OK) lose(PQerrorMessage(get()));
    if (PQresultStatus(rows.get()) != PGRES_FATAL_ERROR) return rows;
    const char* const state = PQresultErrorField(rows.get(), PG_DIAG_SQLSTATE);
    if (!state) lose(PQerrorMessage(get()));
    const std::string text = describe(PQresultErrorField(rows.get(), PG_DIAG_MESSAGE_PRIMARY));
    const std::string_view code = state;
    if (code == "AQ001") throw QueueFull{text};
    if (code == "40P01") throw Collision{text};
    // Read-only: this is no longer the primary.
    broken_ = code == "25006" || PQtransactionStatus(get()) != PQTRANS_IDLE;
    if (code == "42P01") throw QueueGone{text + ": the tables have been dropped"};
    throw BrokerError{text};
  }

  std::unique_ptr<PGconn, void (*)(PGconn*)> connection_{nullptr, PQfinish};
  Millis timeout_;
  std::set<const char*> prepared_;
  bool broken_ = false;
};

}  // namespace activo::mq::detail
