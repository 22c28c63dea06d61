// Uses every public name that 0.3.0 adds to the queues, as its documentation describes it. What
// needs a PostgreSQL server is in postgres_test.cpp.
#include <activo/mq/mq.hpp>
#include <activo/mq/sqlite_broker.hpp>

#include "queues/controls.hpp"
#include "queues/own_store.hpp"
#include "queues/simulated.hpp"

int main() {
  released::v0_3::check_controls();
  released::v0_3::check_in_simulated_time();
  released::v0_3::check_own_stores();
}
