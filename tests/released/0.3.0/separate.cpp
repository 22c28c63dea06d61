// A program in separate compilation. It is built once with the target activo::compiled, and once
// with ACTIVO_SEPARATE_COMPILATION and a second file, which includes <activo/src.hpp>.
#include <activo/activo.hpp>
#include <activo/mq/mq.hpp>
#include <activo/mq/sqlite_broker.hpp>

#include "../0.1.0/core/log.hpp"
#include "../0.1.0/queues/shortcuts.hpp"
#include "../0.2.0/temporary_folder.hpp"

int main() {
  using released::Log;
  activo::Scheduler scheduler;
  const activo::Proxy<Log> log = activo::make_active<Log>(scheduler);
  log.post(&Log::add, 'a');
  EXPECT(released::text_of(log) == "a");

  const released::TemporaryFolder folder;
  for (const activo::mq::Queue& queue : {activo::mq::MemoryBroker{}.open("q"),
                                         activo::mq::SqliteBroker{folder / "q.db"}.open("q")}) {
    queue.send({"body", "id"});
    EXPECT(released::drain(queue) == "body");
  }
}
