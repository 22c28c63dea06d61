// CAF 0.17: an event-based actor. Posts are anonymous sends, and calls are its own requests.
#include <cstdint>
#include <memory>

#include <caf/all.hpp>

#include "talking/caf_runtime.hpp"
#include "talking/suite.hpp"
#include "workloads.hpp"

namespace bench {
namespace {

struct Workers : caf::actor_system_config {
  explicit Workers(int count) { set("scheduler.max-threads", count); }
};

caf::behavior counter() {
  auto total = std::make_shared<std::int64_t>(0);
  return {[total](std::int64_t amount) { *total += amount; },
          [total](caf::get_atom, std::int64_t amount) { return *total += amount; }};
}

template <class Response>
struct Reply {
  long get() {
    std::int64_t total = -1;
    response.receive([&](std::int64_t value) { total = value; }, [](caf::error&) { check(false); });
    return total;
  }
  Response response;
};

class Caf {
 public:
  struct Sender {
    void post(std::int64_t amount) const { caf::anon_send(target, amount); }

    auto call(std::int64_t amount) const {
      auto response = self->request(target, caf::infinite, caf::get_atom::value, amount);
      return Reply<decltype(response)>{response};
    }

    caf::scoped_actor self;
    const caf::actor& target;
  };

  Sender sender() { return {caf::scoped_actor{system_}, counter_}; }

 private:
  Workers config_{1};
  caf::actor_system system_{config_};
  caf::actor counter_ = system_.spawn(counter);
};

caf::behavior player(caf::event_based_actor* self, const caf::actor& referee) {
  return {[self, referee](std::int64_t left) {
    const auto other = caf::actor_cast<caf::actor>(self->current_sender());
    self->send(left == 0 ? referee : other, left - 1);
  }};
}

Figures ping_pong() {
  Workers config{2};
  caf::actor_system system{config};
  const caf::scoped_actor referee{system};
  const caf::actor first = system.spawn(player, caf::actor{referee});
  const caf::actor second = system.spawn(player, caf::actor{referee});
  return per_operation(hops(), [&] {
    caf::send_as(second, first, std::int64_t{hops()});
    referee->receive([](std::int64_t left) { check(left == -1); });
  });
}

const bool added = add_contender<Caf>("caf") && add("ping_pong/caf", ping_pong) &&
                   talking::add_suite<talking::CafRuntime>("caf");

}  // namespace
}  // namespace bench
