// The tables change under an open broker, or are not the only ones on the search_path.
#include <sys/signalfd.h>

#include "brokers.hpp"
#include "damage.hpp"
#include "support/postgres.hpp"
#include "support/threads.hpp"

namespace {

struct OnServer {
  mq::Queue open(const std::string& name, const std::string& search_path = "public") const {
    return mq::PostgresBroker{server.address() + "?options=-csearch_path%3D" + search_path}.open(
        name);
  }

  void make_schema(const std::string& name) const {
    server.ask("CREATE SCHEMA " + name + " AUTHORIZATION app", "app");
  }

  std::string messages_in(const std::string& schema) const {
    return server.ask("SELECT count(*) FROM " + schema + ".activo_messages", "app");
  }

  // A connection that the server has closed may fail one call first.
  static void check_gone(const mq::Queue& queue) {
    thrown_by([&] { queue.counts(); });
    CHECK_THROWS_AS(queue.receive(0s), mq::QueueGone);
    CHECK_THROWS_AS(queue.send(mq::Message{"stray"}), mq::QueueGone);
    CHECK_THROWS_AS(queue.counts(), mq::QueueGone);
    CHECK_THROWS_AS(queue.dead_letters(1), mq::QueueGone);
    CHECK_THROWS_AS(queue.requeue_dead_letters(), mq::QueueGone);
  }

  Postgres server;
};

}  // namespace

TEST_CASE_METHOD(OnServer, "postgres: a queue never gets another's messages in a new database") {
  const mq::Queue emails = open("emails");
  emails.send(mq::Message{"old"});
  mq::Delivery old = emails.receive(0s).value();
  server.ask("DROP DATABASE app WITH (FORCE)");
  server.ask("CREATE DATABASE app OWNER app");
  check_gone(emails);
  const mq::Queue payments = open("payments");
  payments.send(mq::Message{"theirs"});
  check_gone(emails);
  CHECK_THROWS_AS(old.complete(), mq::QueueGone);
  CHECK(complete_all(payments, 9) == "theirs");
}

TEST_CASE_METHOD(OnServer, "postgres: nor when its tables are emptied, dropped or hidden") {
  make_schema("first");
  const mq::Queue mine = open("q", "early,first,public");
  mine.send(mq::Message{"mine"});
  SECTION("emptied") {
    server.ask("TRUNCATE first.activo_queues, first.activo_messages RESTART IDENTITY", "app");
    open("other", "first").send(mq::Message{"theirs"});
  }
  SECTION("dropped, with others further down the path") {
    open("q").send(mq::Message{"theirs"});
    server.ask("DROP SCHEMA first CASCADE", "app");
  }
  SECTION("hidden by a new schema") {
    make_schema("early");
    open("q", "early").send(mq::Message{"theirs"});
  }
  check_gone(mine);
}

TEST_CASE_METHOD(OnServer, "postgres: tables in a later schema are neither shared nor hidden") {
  open("q").send(mq::Message{"in public"});
  make_schema("two");
  for (const char* name : {"q", "other"}) {
    const std::string refusal = thrown_by([&] { open(name, "two,public"); });
    CHECK(contains(refusal, "set the search_path to public; for new tables, set it to two alone"));
  }
  open("q", "two").send(mq::Message{"in two"});
  CHECK(complete_all(open("q", "two,public"), 9) == "in two");
  CHECK(complete_all(open("q", "public"), 9) == "in public");
}

TEST_CASE_METHOD(OnServer,
                 "postgres: later tables that cannot be this application's are passed by") {
  const mq::Queue theirs = open("theirs");
  make_schema("two");
  std::string name = "mine";
  SECTION("they hold neither messages nor this queue") {}
  SECTION("the role may not read them") {
    theirs.send(mq::Message{});
    name = "theirs";
    server.ask("ALTER TABLE activo_queues OWNER TO admin", "app");
  }
  const std::string before = messages_in("public");
  open(name, "two,public").send(mq::Message{});
  CHECK((messages_in("two") == "1" && messages_in("public") == before));
}

TEST_CASE_METHOD(OnServer, "postgres: a damaged row is set aside") {
  const SetHead set_head = [&](const std::string& body, const std::string& head) {
    server.ask("UPDATE activo_messages SET head = '" + head + "' WHERE body = '" + body + "'",
               "app");
  };
  check_that_a_damaged_row_goes_alone(*broker_at(server.address()), set_head);
  check_that_damage_holds_up_nothing(*broker_at(server.address()), set_head);
}

TEST_CASE_METHOD(OnServer,
                 "postgres: a signal that is blocked later reaches the program's signalfd") {
  const std::size_t threads = threads_that_take(SIGSEGV);
  const mq::Queue queue = open("q");
  // A new thread blocks everything until it has started.
  REQUIRE(eventually([&] { return threads_that_take(SIGSEGV) == threads + 2; }));
  sigset_t term;
  sigset_t before;
  sigemptyset(&term);
  sigaddset(&term, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &term, &before);
  CHECK(sigismember(&before, SIGTERM) == 0);
  REQUIRE(threads_that_take(SIGTERM) == 0);
  const int signals = signalfd(-1, &term, SFD_CLOEXEC);
  kill(getpid(), SIGTERM);
  signalfd_siginfo heard{};
  CHECK(read(signals, &heard, sizeof heard) == sizeof heard);
  CHECK(heard.ssi_signo == SIGTERM);
  close(signals);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
}
