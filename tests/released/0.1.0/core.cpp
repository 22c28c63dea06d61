// Uses every public name of the core, as the documentation of 0.1.0 describes it.
#include <activo/activo.hpp>
#include <activo/combinators.hpp>
#include <activo/errors.hpp>
#include <activo/future.hpp>
#include <activo/message.hpp>
#include <activo/message_queue.hpp>
#include <activo/options.hpp>
#include <activo/pool.hpp>
#include <activo/proxy.hpp>
#include <activo/scheduler.hpp>
#include <activo/servant.hpp>
#include <activo/stats.hpp>
#include <activo/strategies.hpp>
#include <activo/task.hpp>
#include <activo/trace.hpp>
#include <activo/version.hpp>

#include "core/data.hpp"
#include "core/driving.hpp"
#include "core/futures.hpp"
#include "core/objects.hpp"
#include "core/options.hpp"
#include "core/pools.hpp"
#include "core/scheduler.hpp"
#include "core/strategies.hpp"
#include "core/tasks.hpp"

int main() {
  released::check_data();
  released::check_objects();
  released::check_options();
  released::check_strategies();
  released::check_scheduler();
  released::check_driving();
  released::check_futures();
  released::check_tasks();
  released::check_pools();
}
