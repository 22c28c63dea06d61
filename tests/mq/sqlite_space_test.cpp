// A queue file on a disk that fills up, and after its backlog has gone.
#include "sqlite_fixture.hpp"
#include "support/small_disk.hpp"

namespace {

std::size_t work_off(const mq::Queue& queue, std::size_t batch) {
  std::size_t count = 0;
  for (auto some = queue.receive(batch, 0s); !some.empty(); some = queue.receive(batch, 0s)) {
    queue.complete(some);
    count += some.size();
  }
  return count;
}

}  // namespace

TEST_CASE_METHOD(OnDisk, "sqlite: workers can shrink a backlog that has filled the disk") {
  const SmallDisk disk{scratch / "", "12m"};
  if (!disk.is_mounted()) return;
  const auto [size, batch] = GENERATE(std::pair{1500U, 10'000U}, std::pair{900'000U, 1U});
  const mq::Queue queue = broker_at(file)->open("q");
  std::size_t sent = 0;
  const std::vector messages(size < 2000 ? 100 : 1, mq::Message{std::string(size, 'x')});
  CHECK(contains(thrown_by([&] {
                   for (;; sent += messages.size()) queue.send(messages);
                 }),
                 "full"));
  disk.fill();
  CHECK(work_off(queue, batch) == sent);
  CHECK_NOTHROW(queue.send(messages));
}

TEST_CASE_METHOD(OnDisk, "sqlite: a backlog that comes due on a full disk can be worked off") {
  const SmallDisk disk{scratch / "", "12m"};
  if (!disk.is_mounted()) return;
  const bool expires = GENERATE(false, true);
  mq::Message message{std::string(1500, 'x')};
  (expires ? message.time_to_live : message.delay) = 1ms;
  broker_at(file)->open("q").send(std::vector(2500, message));
  disk.fill();
  const mq::Queue queue = broker_at(file)->open("q");
  std::size_t count = 0;
  CHECK(eventually([&] {
    return (count += expires ? queue.purge(mq::State::dead) : work_off(queue, 50)) == 2500;
  }));
}

TEST_CASE_METHOD(OnDisk, "sqlite: a worker can start on a disk that another program has filled") {
  const SmallDisk disk{scratch / "", "12m"};
  if (!disk.is_mounted()) return;
  broker_at(file)->open("q").send(std::vector(300, mq::Message{std::string(1000, 'x')}));
  disk.fill();
  CHECK(work_off(broker_at(file)->open("q"), 1) == 300);
}

TEST_CASE_METHOD(OnDisk, "sqlite: a file of our own shrinks when its backlog has gone") {
  const bool is_migrated = GENERATE(false, true);
  if (is_migrated) fs::copy_file(ACTIVO_RELEASED "/0.2.0/stored/queues.db", file);
  const mq::Queue queue = broker_at(file)->open("q");
  for (int i = 0; i < 10; ++i) queue.send(std::vector(40, mq::Message{std::string(100'000, 'x')}));
  queue.send({"it stays", "", {}, {}, {}, {}, {}, 1h});
  CHECK(fs::file_size(file) > 40'000'000);
  CHECK((is_migrated ? queue.purge(mq::State::ready) : work_off(queue, 10)) == 400);
  CHECK(fs::file_size(file) < 6'000'000);
  CHECK(queue.peek(mq::State::scheduled, 9).at(0).message.body == "it stays");
}
