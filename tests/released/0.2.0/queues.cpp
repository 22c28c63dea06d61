// Uses every public name that 0.2.0 adds to the queues, as its documentation describes it. What
// needs a PostgreSQL server is in postgres_test.cpp.
#include <activo/mq/delivery.hpp>
#include <activo/mq/mq.hpp>
#include <activo/mq/sqlite_broker.hpp>

#include "queues/administration.hpp"
#include "queues/managed_store.hpp"
#include "queues/settling.hpp"
#include "queues/shared_file.hpp"

int main() {
  released::v0_2::check_administration();
  released::v0_2::check_settling();
  released::v0_2::check_own_brokers();
  released::v0_2::check_sqlite_files();
}
