// The whole core: active objects, futures and long tasks.
#pragma once

#include "activo/combinators.hpp"
#include "activo/errors.hpp"
#include "activo/fair_share.hpp"
#include "activo/future.hpp"
#include "activo/message.hpp"
#include "activo/message_queue.hpp"
#include "activo/options.hpp"
#include "activo/pool.hpp"
#include "activo/proxy.hpp"
#include "activo/scheduler.hpp"
#include "activo/servant.hpp"
#include "activo/stats.hpp"
#include "activo/strategies.hpp"
#include "activo/task.hpp"
#include "activo/this_call.hpp"
#include "activo/version.hpp"
