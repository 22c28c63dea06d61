// Faults that cannot be brought about from outside, so these tests use the kernel's own classes.
#include "support/support.hpp"

namespace {

struct EmptyMessage final : detail::Message {
  explicit EmptyMessage(detail::Object& to) : Message(&to, Priority::normal) {}
  detail::Ran run(detail::Object& /*runner*/, detail::Turn* /*turn*/) noexcept override {
    return FutureState::succeeded;
  }
  void abort(std::exception_ptr&& /*error*/) noexcept override {}
  void dispose() noexcept override {}
};

}  // namespace

// The sender takes such a message back, so no worker can be relied on to wake for it.
TEST_CASE("a shutdown stops at once if only a closed object's mail arrives at its last step") {
  Scheduler scheduler{manual};
  const auto log = make_active<Log>(scheduler);
  log.shutdown();
  scheduler.shutdown();
  detail::Object& closed = detail::Access::peek(log).object();
  EmptyMessage mail{closed};
  detail::WorkQueues queues{2};
  queues[1].inbox.push(mail);

  detail::ShutdownSteps steps;
  steps.advance(queues, closed.port());
  CHECK(steps.has_stopped());
  CHECK(queues[1].late_mail.pop() == &mail);
}

// Otherwise two objects that talk would stay on different cores, which only their speed would show.
TEST_CASE("an object moves to the worker that sends to it, however many delayed calls it has") {
  Scheduler scheduler{2};
  const auto sender = make_active<Log>(scheduler);
  const auto receiver = make_active<Log>(scheduler);
  const auto home_of = [](const Proxy<Log>& log) {
    return detail::Access::peek(log).object().home();
  };
  REQUIRE(home_of(sender) != home_of(receiver));
  for (int i = 0; i < 3000; ++i) receiver.post(with(after(1h)), &Log::add, i);
  scheduler.wait_idle();
  const auto send = [&](Log&) {
    receiver.post(&Log::is_open);
    return home_of(sender) == home_of(receiver);
  };
  CHECK(eventually([&] { return scheduler.wait_idle(), sender.call(send).get(); }));
  CHECK(scheduler.stats().sleeping == 3000);
}
