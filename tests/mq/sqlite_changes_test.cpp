// The file changes, or the disk fails, under an open broker.
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/syscall.h>

#include "damage.hpp"
#include "sqlite_fixture.hpp"

namespace {

// From now on, the kernel fails that system call on this thread.
void fail_with_eio(unsigned call) {
  std::array<sock_filter, 4> rules{{
      {BPF_LD | BPF_W | BPF_ABS, 0, 0, offsetof(seccomp_data, nr)},
      {BPF_JMP | BPF_JEQ | BPF_K, 0, 1, call},
      {BPF_RET | BPF_K, 0, 0, SECCOMP_RET_ERRNO | EIO},
      {BPF_RET | BPF_K, 0, 0, SECCOMP_RET_ALLOW},
  }};
  const sock_fprog program{rules.size(), rules.data()};
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
      prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) != 0) {
    throw std::runtime_error{"cannot filter system calls"};
  }
}

struct OpenOnDisk : OnDisk {
  OpenOnDisk() { queue->send(mq::Message{"a"}); }

  // What a send throws on a thread for which these system calls fail.
  std::exception_ptr send_without(const std::vector<unsigned>& calls) const {
    std::exception_ptr error;
    std::thread{[&] {
      try {
        for (const unsigned call : calls) fail_with_eio(call);
        queue->send(mq::Message{"b", "id"});
      } catch (...) {
        error = std::current_exception();
      }
    }}.join();
    REQUIRE(error);
    return error;
  }

  std::optional<mq::Queue> queue = broker_at(file)->open("q");
};

}  // namespace

TEST_CASE_METHOD(OpenOnDisk, "sqlite: nothing is acknowledged once the files are removed") {
  mq::Delivery delivery = queue->receive(0s).value();
  for (const fs::path& path : entries_of(scratch / "")) fs::remove(path);
  CHECK_THROWS_AS(queue->send(mq::Message{"b"}), mq::QueueGone);
  CHECK_THROWS_AS(delivery.save_checkpoint("half"), mq::QueueGone);
  CHECK_THROWS_AS(queue->receive(0s), mq::QueueGone);
  CHECK_THROWS_AS(queue->counts(), mq::QueueGone);
}

TEST_CASE_METHOD(OpenOnDisk, "sqlite: any one file that is removed or replaced is noticed") {
  const std::string lost = file + GENERATE("", "-wal", "-shm");
  fs::remove(lost);
  if (GENERATE(false, true)) write_file(lost, "another");
  CHECK(contains(thrown_by([&] { queue->send(mq::Message{"b"}); }), lost + " has been removed"));
}

TEST_CASE_METHOD(OpenOnDisk, "sqlite: a file that is emptied is noticed") {
  fs::resize_file(file, 0);
  CHECK_THROWS_AS(queue->send(mq::Message{"b"}), mq::QueueGone);
}

#ifdef ACTIVO_JOBS
TEST_CASE_METHOD(OpenOnDisk,
                 "sqlite: a process that has dropped its locks fails, and spoils nothing") {
  for (const char* ending : {"", "-shm"})
    close(open((file + ending).c_str(), O_RDONLY | O_CLOEXEC));
  const Words jobs{ACTIVO_JOBS, "--broker", file};
  // The tool believes that it has the last connection, and deletes the log as it closes.
  REQUIRE(Process{jobs + Words{"status"}}.wait().code == 0);
  CHECK_THROWS_AS(queue->send(mq::Message{"lost"}), mq::QueueGone);

  // A killed process leaves a new log, which the stale connection must not delete as it closes.
  const std::string log = scratch / "log";
  Process worker{{ACTIVO_MQ_WORKER, file, log}};
  REQUIRE(eventually([&] { return lines_of(read_file(log)).size() == 2; }));
  worker.kill(SIGKILL);
  queue.reset();
  CHECK(fs::exists(file + "-wal"));
  CHECK(broker_at(file)->open("q").counts().ready == 0);
}
#endif

TEST_CASE_METHOD(OpenOnDisk, "sqlite: a queue never takes over the number of another") {
  execute(
      "DELETE FROM activo_messages; DELETE FROM activo_queues; UPDATE activo_format SET "
      "last_number = 0");
  broker_at(file)->open("payments").send(mq::Message{"theirs"});
  CHECK_THROWS_AS(queue->receive(0s), mq::QueueGone);
}

TEST_CASE_METHOD(OpenOnDisk, "sqlite: a commit whose sync fails has an unknown outcome") {
  CHECK_THROWS_AS(std::rethrow_exception(send_without({SYS_fsync, SYS_fdatasync})),
                  mq::OutcomeUnknown);
  queue->send(mq::Message{"b", "id"});
  CHECK(queue->counts().ready == 2);
}

TEST_CASE_METHOD(OpenOnDisk, "sqlite: a commit that cannot be written has changed nothing") {
  try {
    std::rethrow_exception(send_without({SYS_pwrite64}));
  } catch (const mq::OutcomeUnknown&) {
    FAIL("its outcome is known");
  } catch (const mq::BrokerError&) {
    queue.reset();
  }
  CHECK(broker_at(file)->open("q").counts().ready == 1);
}

TEST_CASE_METHOD(OnDisk, "sqlite: a damaged row is set aside") {
  const SetHead set_head = [&](const std::string& body, const std::string& head) {
    execute("UPDATE activo_messages SET head = '" + head + "' WHERE body = CAST('" + body +
            "' AS BLOB)");
  };
  check_that_a_damaged_row_goes_alone(*broker_at(file), set_head);
  check_that_damage_holds_up_nothing(*broker_at(file), set_head);
}
