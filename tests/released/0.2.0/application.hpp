// An application's own connection to an SQLite database.
#pragma once

#include <stdexcept>
#include <string>

#include <sqlite3.h>

namespace released::v0_2 {

class Application {
 public:
  explicit Application(const std::string& file) {
    sqlite3_open(file.c_str(), &connection_);
    sqlite3_busy_timeout(connection_, 60'000);
  }
  Application(const Application&) = delete;
  Application& operator=(const Application&) = delete;
  ~Application() { sqlite3_close(connection_); }

  sqlite3* connection() const { return connection_; }

  // Returns the first value of each row, joined into one text.
  std::string run(const std::string& sql) const {
    std::string values;
    const auto add = [](void* to, int /*count*/, char** row, char** /*names*/) {
      static_cast<std::string*>(to)->append(row[0]);
      return 0;
    };
    if (sqlite3_exec(connection_, sql.c_str(), add, &values, nullptr) != SQLITE_OK)
      throw std::runtime_error{sqlite3_errmsg(connection_)};
    return values;
  }

 private:
  sqlite3* connection_ = nullptr;
};

}  // namespace released::v0_2
