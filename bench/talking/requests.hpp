// Requests: one object asks another, and each reply triggers the next request. The figure is for
// a request with its reply.
#pragma once

#include "stage.hpp"

namespace bench::talking {

struct Server {
  long serve(long amount) { return total += amount; }
  using Messages = Methods<&Server::serve>;

  long total = 0;
};

template <class R>
struct Client {
  void request() { R::template ask<&Server::serve, &Client::receive>(*server, *self, 1L); }
  using Messages = Methods<&Client::request>;

  void receive(long total) {
    check(total == ++replies);
    if (replies == requests) return results->report(replies);
    request();
  }

  const Ref<R, Server>* server;
  const Ref<R, Client>* self;
  Results* results;
  long requests;
  long replies = 0;
};

template <class R>
Figures requests(std::size_t workers) {
  const long count = scaled(200'000);
  R runtime{workers};
  Results results{1};
  const auto server = runtime.template make<Server>();
  Ref<R, Client<R>> client;
  client = runtime.template make<Client<R>>(&server, &client, &results, count);
  return time_run(runtime, count, results, count,
                  [&] { R::template send<&Client<R>::request>(client); });
}

}  // namespace bench::talking
