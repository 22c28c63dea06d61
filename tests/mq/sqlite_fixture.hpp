// A queue file in a scratch folder, and a way to change it behind the broker's back.
#pragma once

#include "brokers.hpp"
#include "conform.hpp"
#include "support/process.hpp"

struct OnDisk {
  void execute(const std::string& sql) const {
    sqlite3* connection = nullptr;
    sqlite3_open(file.c_str(), &connection);
    REQUIRE(sqlite3_exec(connection, sql.c_str(), nullptr, nullptr, nullptr) == SQLITE_OK);
    sqlite3_close(connection);
  }

  Scratch scratch;
  std::string file = scratch / "it's ?a=b.db";
};
