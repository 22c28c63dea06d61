// Which of the library's threads can be given the program's signals.
#include "conform.hpp"
#include "support/threads.hpp"

TEST_CASE("mq: of a requester's threads, only the one that runs continuations takes signals") {
  mq::MemoryBroker broker;
  const std::size_t before = threads_that_take(SIGTERM);
  const mq::Requester requester{broker.open("questions"), broker.open("answers")};
  // A new thread blocks everything until it has started.
  CHECK(eventually([&] { return threads_that_take(SIGSEGV) >= before + 3; }));
  CHECK(threads_that_take(SIGTERM) == before + 1);
}
