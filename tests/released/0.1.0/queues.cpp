// Uses every public name of the queues, as the documentation of 0.1.0 describes it.
#include <activo/mq/broker.hpp>
#include <activo/mq/conformance.hpp>
#include <activo/mq/memory_broker.hpp>
#include <activo/mq/message.hpp>
#include <activo/mq/mq.hpp>
#include <activo/mq/partitioned_broker.hpp>
#include <activo/mq/postgres_broker.hpp>
#include <activo/mq/processor.hpp>
#include <activo/mq/processor_options.hpp>
#include <activo/mq/queue.hpp>
#include <activo/mq/requester.hpp>
#include <activo/mq/sqlite_broker.hpp>
#include <activo/mq/store.hpp>

#include "queues/brokers.hpp"
#include "queues/data.hpp"
#include "queues/own_broker.hpp"
#include "queues/processor.hpp"
#include "queues/queue.hpp"

int main() {
  released::check_data();
  released::check_brokers();
  released::check_processor();
  released::check_own_broker();
}
