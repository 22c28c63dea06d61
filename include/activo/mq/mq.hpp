// All of the queues but the two database brokers, which need their client libraries.
#pragma once

#include "activo/activo.hpp"
#include "activo/mq/broker.hpp"
#include "activo/mq/delivery.hpp"
#include "activo/mq/memory_broker.hpp"
#include "activo/mq/message.hpp"
#include "activo/mq/partitioned_broker.hpp"
#include "activo/mq/processor.hpp"
#include "activo/mq/queue.hpp"
#include "activo/mq/requester.hpp"
