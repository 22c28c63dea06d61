// An order service whose jobs have their effect exactly once. An order and its job are stored in
// one transaction, and the job ends in the transaction that books the payment. With PostgreSQL, the
// broker is a PostgresBroker and the connection a PGconn*, and nothing else changes.
#include <chrono>
#include <filesystem>
#include <iostream>
#include <random>
#include <stdexcept>
#include <string>
#include <thread>

#include <activo/mq/mq.hpp>
#include <activo/mq/sqlite_broker.hpp>

namespace mq = activo::mq;

// A connection with one transaction, which is rolled back unless it is committed.
class Transaction {
 public:
  explicit Transaction(const std::string& file) {
    sqlite3_open(file.c_str(), &db);
    sqlite3_busy_timeout(db, 30'000);
    run("BEGIN IMMEDIATE");
  }
  Transaction(const Transaction&) = delete;
  Transaction& operator=(const Transaction&) = delete;
  ~Transaction() { sqlite3_close(db); }

  // Runs one statement with `value` as its parameter, and returns the first value of the result.
  int run(const char* sql, int value = 0) const {
    sqlite3_stmt* statement = nullptr;
    sqlite3_prepare_v2(db, sql, -1, &statement, nullptr);
    sqlite3_bind_int(statement, 1, value);
    const int result = sqlite3_step(statement);
    const int answer = sqlite3_column_int(statement, 0);
    sqlite3_finalize(statement);
    if (result != SQLITE_DONE && result != SQLITE_ROW) throw std::runtime_error{sqlite3_errmsg(db)};
    return answer;
  }

  sqlite3* db = nullptr;
};

int run_shop(const std::string& file) {
  mq::SqliteBroker broker{file, mq::SqliteOptions{true}};  // In the shop's own database.
  const mq::Queue payments = broker.open("payments");
  {
    const Transaction setup{file};
    setup.run("CREATE TABLE orders (id INTEGER PRIMARY KEY, price INTEGER)");
    setup.run("CREATE TABLE takings AS SELECT 0 AS total");
    setup.run("COMMIT");
  }

  for (const int price : {30, 999, 12}) {
    const Transaction order{file};
    const int id = order.run("INSERT INTO orders VALUES (NULL, ?) RETURNING id", price);
    broker.send_in(order.db, payments, mq::Message{std::to_string(id)});
    if (price != 999) order.run("COMMIT");  // The order for 999 is rolled back, with its job.
  }

  const auto book = [&](mq::Delivery& job) {
    const Transaction payment{file};
    payment.run("UPDATE takings SET total = total + (SELECT price FROM orders WHERE id = ?)",
                std::stoi(job.message().body));
    broker.complete_in(payment.db, job);
    if (job.delivery_count() == 1) throw std::runtime_error{"a crash just before the commit"};
    payment.run("COMMIT");
  };
  mq::ProcessorOptions options;
  options.on_error = [](const std::exception_ptr&) {
    std::cout << "a payment failed, and will be tried again\n";
  };
  const mq::Processor processor{payments, book, options};

  for (mq::Counts left{1}; left.ready + left.locked + left.scheduled > 0; left = payments.counts())
    std::this_thread::sleep_for(std::chrono::milliseconds{10});
  return Transaction{file}.run("SELECT total FROM takings");
}

int main() {
  const auto folder =
      std::filesystem::temp_directory_path() / ("shop-" + std::to_string(std::random_device{}()));
  std::filesystem::create_directory(folder);
  const int takings = run_shop((folder / "shop.db").string());
  std::filesystem::remove_all(folder);
  std::cout << "takings: " << takings << '\n';
  return takings == 42 ? 0 : 1;
}
