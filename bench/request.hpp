// The lightest message that a bare queue can carry: no std::function, and a promise only if asked.
#pragma once

#include <future>

namespace bench {

struct Request {
  long amount = 0;
  std::promise<long>* reply = nullptr;  // Owned.

  void serve(long& total) const {
    total += amount;
    if (!reply) return;
    reply->set_value(total);
    delete reply;
  }
};

// The sender of any contender that takes Requests through `push`.
template <class Push>
struct RequestSender {
  void post(long amount) { push(Request{amount}); }

  std::future<long> call(long amount) {
    const Request request{amount, new std::promise<long>};
    std::future<long> future = request.reply->get_future();
    push(request);
    return future;
  }

  Push push;
};

template <class Push>
RequestSender<Push> sender_over(Push push) {
  return {std::move(push)};
}

}  // namespace bench
