// What each of activo's features adds to a message, through the public API.
#include <vector>

#include <activo/activo.hpp>
#include <activo/coroutine.hpp>

#include "features.hpp"
#include "workloads.hpp"

namespace bench::features {
namespace {

using activo::make_active;
using activo::ObjectOptions;
using activo::Proxy;
using activo::Scheduler;
using activo::with;

// Times all that `start` sets off.
template <class Start>
Figures until_idle(Scheduler& scheduler, long count, Start start) {
  scheduler.suspend();
  return per_operation(count, [&] {
    start();
    scheduler.resume();
    scheduler.wait_idle();
  });
}

enum class Hop { plain, prioritised, guarded, expiring, when_room, tagged };

template <Hop How>
struct Member {
  void pass(long left) {
    const long hop = ++*hops;
    if (--left == 0) return;
    if constexpr (How == Hop::plain) {
      next->post(&Member::pass, left);
    } else if constexpr (How == Hop::prioritised) {
      next->post(with(activo::Priority{priority_of(hop)}), &Member::pass, left);
    } else if constexpr (How == Hop::guarded) {
      next->post(with(activo::when(&Member::has_begun)), &Member::pass, left);
    } else if constexpr (How == Hop::expiring) {
      next->post(with(activo::timeout(patience)), &Member::pass, left);
    } else if constexpr (How == Hop::when_room) {
      next->post_when_room(&Member::pass, left);
    } else {
      next->post(with(activo::tag(priority_of(hop))), &Member::pass, left);
    }
  }
  bool has_begun() const { return *hops > 0; }

  const Proxy<Member>* next;
  long* hops;
};

template <Hop How>
Figures ring(const ObjectOptions& options = {}, const activo::SortStrategy& strategy = {}) {
  long hops = 0;
  Scheduler scheduler{1, strategy};
  std::vector<Proxy<Member<How>>> members(ring_size);
  for (std::size_t i = 0; i < ring_size; ++i) {
    members[i] = make_active<Member<How>>(scheduler, options, &members[(i + 1) % ring_size], &hops);
  }
  Figures figures = until_idle(scheduler, hops_in_all(), [&] {
    for (const auto& member : members) member.post(&Member<How>::pass, hops_of_a_token());
  });
  check(hops == hops_in_all());
  return figures;
}

Figures steps() {
  Scheduler scheduler{1};
  const auto counter = make_active<long>(scheduler, 0);
  const auto step = [last = hops_in_all()](long& count,
                                           activo::StepContext&) -> activo::Step<long> {
    if (++count < last) return activo::more();
    return activo::done(count);
  };
  return per_operation(hops_in_all(),
                       [&] { check(counter.start(step).future().get() == hops_in_all()); });
}

// Each method takes a reply, and asks for the next number.
struct Client {
  void by_then(long number) {
    if (goes_on(number)) server.call(&Server::serve, number).then(*self, &Client::by_then);
  }
  activo::Future<void> by_await(long number) {
    while (goes_on(number)) number = co_await server.call(&Server::serve, number);
  }
  void by_pool(long number) {
    if (goes_on(number)) pool.call(&Server::serve, number).then(*self, &Client::by_pool);
  }
  void by_within(long number) {
    if (!goes_on(number)) return;
    server.call(&Server::serve, number)
        .within(*scheduler, patience)
        .then(*self, &Client::by_within);
  }
  bool goes_on(long number) {
    reached = number;
    return number < last;
  }

  Scheduler* scheduler;
  const Proxy<Client>* self;
  Proxy<Server> server = make_active<Server>(*scheduler);
  activo::Pool<Server> pool = activo::make_pool<Server>(*scheduler, 2);
  long last = requests();
  long reached = 0;
};

template <auto Method>
Figures ask() {
  Scheduler scheduler{1};
  Proxy<Client> client;
  client = make_active<Client>(scheduler, &scheduler, &client);
  Figures figures = until_idle(scheduler, requests(), [&] { client.post(Method, 0L); });
  check(client.call(&Client::reached).get() == requests());
  return figures;
}

const bool added = [] {
  static constexpr auto smallest_tag = [](const activo::MessageInfo& a,
                                          const activo::MessageInfo& b) { return a.tag < b.tag; };
  add("feature_post/activo", [] { return ring<Hop::plain>(); });
  add("feature_priorities/activo", [] { return ring<Hop::prioritised>(); });
  add("feature_guard/activo", [] { return ring<Hop::guarded>(); });
  add("feature_timeout/activo", [] { return ring<Hop::expiring>(); });
  add("feature_capacity/activo",
      [] { return ring<Hop::plain>(ObjectOptions{}.capacity(ring_size)); });
  add("feature_room/activo",
      [] { return ring<Hop::when_room>(ObjectOptions{}.capacity(ring_size)); });
  add("feature_comparing/activo", [] { return ring<Hop::tagged>({}, smallest_tag); });
  add("feature_fair/activo", [] { return ring<Hop::tagged>({}, activo::FairShare{}); });
  add("feature_own/activo",
      [] { return ring<Hop::tagged>(ObjectOptions{}.strategy(smallest_tag)); });
  add("feature_step/activo", steps);
  add("feature_then/activo", ask<&Client::by_then>);
  add("feature_await/activo", ask<&Client::by_await>);
  add("feature_pool/activo", ask<&Client::by_pool>);
  return add("feature_within/activo", ask<&Client::by_within>);
}();

}  // namespace
}  // namespace bench::features
