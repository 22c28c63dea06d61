// The requester: continuations that make requests, its destruction, and a send that fails.
#include "conform.hpp"
#include "support/stderr.hpp"

namespace {

struct Requests {
  Future<mq::Message> ask(const std::string& body, Clock::duration limit = 1h) {
    return requester->request(mq::Message{body}, limit);
  }

  // Nothing is answered before the test has attached its continuations.
  void answer_next() {
    mq::Delivery request = questions.receive(60s).value();
    mq::Message reply{request.message().body + "!"};
    reply.correlation_id = request.message().correlation_id;
    broker.open(request.message().reply_to).send(reply);
    request.complete();
  }

  mq::MemoryBroker broker;
  mq::Queue questions = broker.open("questions");
  std::optional<mq::Requester> requester{std::in_place, questions, broker.open("answers")};
};

}  // namespace

TEST_CASE_METHOD(Requests, "mq: a reply's continuation that waits for a request gets Deadlock") {
  Scheduler scheduler;
  const auto other = make_active<Log>(scheduler);
  const bool through_a_call = GENERATE(false, true);
  const auto waiting = ask("a").then([&](const mq::Message&) {
    const auto wait = [&](Log&) { ask("b").get(); };
    Log here;
    through_a_call ? other.call(wait).get() : wait(here);
  });
  const auto bystander = ask("c");
  answer_next();
  REQUIRE(waiting.wait_for(60s));
  CHECK_THROWS_AS(waiting.get(), Deadlock);
  CHECK(contains(text_of(waiting.error()), "Requester"));
  answer_next();
  answer_next();
  CHECK(bystander.get().body == "c!");
  CHECK_THROWS_AS(ask("d", 1ms).get(), Timeout);
}

TEST_CASE_METHOD(Requests, "mq: a time-out's continuation that waits for a request ends too") {
  const Gate gate;
  ask("a").then([&](const mq::Message&) { gate.pass(); });
  answer_next();
  gate.wait_entered();  // No time-out can come before its continuation is attached.
  const auto retried =
      ask("b", 1ms).recover([&](const std::exception_ptr&) { return ask("c").get(); });
  gate.open();
  REQUIRE(retried.wait_for(60s));
  CHECK_THROWS_AS(retried.get(), Deadlock);
}

TEST_CASE_METHOD(Requests, "mq: a continuation that returns its request gets the reply") {
  const auto second = ask("a").then([&](const mq::Message& reply) { return ask(reply.body); });
  answer_next();
  answer_next();
  CHECK(second.get().body == "a!!");
}

TEST_CASE_METHOD(Requests, "mq: a reply that has arrived outlasts the requester") {
  const Gate gate;
  const auto destroyed = ask("a").then([&](const mq::Message&) { gate.pass(), requester.reset(); });
  const auto answered = ask("b");
  const auto unanswered = ask("c");
  answer_next();
  gate.wait_entered();
  answer_next();
  const mq::Queue answers = broker.open("answers");
  CHECK(eventually([&] {
    const mq::Counts counts = answers.counts();
    return counts.ready + counts.locked == 0;
  }));
  gate.open();
  destroyed.get();
  CHECK(answered.get().body == "b!");
  CHECK_THROWS_AS(unanswered.get(), Cancelled);
}

TEST_CASE_METHOD(Requests, "mq: a request that cannot be sent only throws, and prints nothing") {
  const Gate gate;
  ask("a").then([&](const mq::Message&) { gate.pass(); });
  answer_next();
  gate.wait_entered();  // The requester's thread acts only after the future has been dropped.
  CHECK_THROWS_AS(ask(std::string(2'000'000, 'x')), std::invalid_argument);
  CHECK(stderr_of([&] { gate.open(), requester.reset(); }).empty());
}
