// What max_in_flight adds to a call that waits, and what idle objects add to Scheduler::objects().
#include <vector>

#include <activo/activo.hpp>
#include <activo/coroutine.hpp>

#include "features.hpp"

namespace bench::waiting {
namespace {

using activo::Future;
using activo::make_active;
using activo::ObjectOptions;
using activo::Proxy;
using activo::Scheduler;
using features::Server;

struct Relay {
  Future<long> ask(long number) const { co_return co_await server.call(&Server::serve, number); }
  Proxy<Server> server;
};

struct Client {
  Future<long> ask(long times) const {
    long number = 0;
    for (long i = 0; i < times; ++i) number = co_await relay.call(&Relay::ask, number);
    co_return number;
  }
  Proxy<Relay> relay;
};

// Each caller makes its next call when the last has ended.
Figures calls(const ObjectOptions& options, long callers) {
  Scheduler scheduler;
  const auto relay = make_active<Relay>(scheduler, options, make_active<Server>(scheduler));
  const auto client = make_active<Client>(scheduler, relay);
  const long each = features::requests() / callers;
  return per_operation(each * callers, [&] {
    std::vector<Future<long>> all;
    all.reserve(static_cast<std::size_t>(callers));
    for (long i = 0; i < callers; ++i) all.push_back(client.call(&Client::ask, each));
    for (const Future<long>& one : all) check(one.get() == each);
  });
}

// Each idle object has a name, and has once waited in a co_await. Ten others have work.
Figures snapshots(long idle) {
  Scheduler scheduler;
  const auto server = make_active<Server>(scheduler);
  std::vector<Proxy<Relay>> relays;
  for (long i = 0; i < idle; ++i) {
    relays.push_back(make_active<Relay>(scheduler, ObjectOptions{}.name("idle"), server));
    relays.back().call(&Relay::ask, i).get();
  }
  for (int i = 0; i < 10; ++i)
    make_active<Server>(scheduler).post(activo::with(activo::after(features::patience)),
                                        &Server::serve, i);
  scheduler.wait_idle();
  constexpr long count = 1000;
  return per_operation(count, [&] {
    for (long i = 0; i < count; ++i) check(scheduler.objects().size() == 10);
  });
}

ObjectOptions exclusive() { return ObjectOptions{}.max_in_flight(1); }

const bool added = add("one_caller/limit", [] { return calls(exclusive(), 1); }) &&
                   add("one_caller/none", [] { return calls({}, 1); }) &&
                   add("many_callers/limit", [] { return calls(exclusive(), 100); }) &&
                   add("many_callers/none", [] { return calls({}, 100); }) &&
                   add("snapshot/1000", [] { return snapshots(1000); }) &&
                   add("snapshot/1000000", [] { return snapshots(scaled(1'000'000)); });

}  // namespace
}  // namespace bench::waiting
