// Request and reply over two queues.
#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <string>
#include <utility>

#include "activo/mq/detail/client/own_threads.hpp"
#include "activo/mq/processor.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace mq {

/// Sends requests, and gives each a future for its reply. Any thread may use it. The server of a
/// request sends a message with the same `correlation_id` to the queue that `reply_to` names. Each
/// requester needs a reply queue of its own, since it drops the replies that it does not wait for.
///
/// One thread of the requester ends all its futures, and so runs their continuations. A
/// continuation that waits there for another of the requester's futures gets Deadlock: return that
/// future instead.
class Requester {
 public:
  Requester(Queue requests, const Queue& replies)
      : requests_(std::move(requests)),
        reply_to_(replies.name()),
        processor_(
            passing_on_, replies,
            [waiting = waiting_](Delivery& reply) {
              // The call holds a proxy, because the request's future is cancelled if none is left.
              waiting.post([waiting, message = reply.message()](Waiting& object) mutable {
                object.answer(std::move(message));
              });
            },
            ProcessorOptions{replies_at_once}) {}

  /// Sends the request at once, and throws as Queue::send does. The future fails with Timeout if no
  /// reply comes within `limit`, and is cancelled if the requester is destroyed first. A request
  /// with no time to live gets `limit` as its time to live.
  template <class Rep, class Period>
  Future<Message> request(Message message, std::chrono::duration<Rep, Period> limit) {
    const detail::Millis span = (std::max)(detail::bounded(limit), detail::Millis{1});
    const std::string id = std::to_string(detail::random_number());
    message.reply_to = reply_to_;
    message.correlation_id = id;
    if (message.time_to_live.count() == 0) message.time_to_live = span;
    Promise<Message> promise;
    // The future ends in a call on `waiting_`. So the scheduler can tell that a continuation which
    // blocks that object while it waits for the future is a deadlock.
    Future<Message> reply =
        promise.future().then(waiting_.weak(), [](Waiting&, Message&& m) { return std::move(m); });
    // The timer is started inside this call, so that it cannot fire before the request has been
    // recorded.
    waiting_.post([id, span, promise = std::move(promise)](Waiting& waiting) mutable {
      const Proxy<Waiting> self = this_call::self<Waiting>();
      waiting.expect(id, std::move(promise), self.call(with(after(span)), &Waiting::give_up, id));
    });
    try {
      requests_.send(std::move(message));
    } catch (...) {
      waiting_.post(&Waiting::forget, id);
      throw;
    }
    return reply;
  }

 private:
  static constexpr std::size_t replies_at_once = 8;

  // The active object that holds the requests which have no reply yet.
  class Waiting {
   public:
    Waiting() = default;
    Waiting(const Waiting&) = delete;
    Waiting& operator=(const Waiting&) = delete;
    ~Waiting() {
      for (auto& entry : requests_) entry.second.reply.future().cancel();
    }

    void expect(const std::string& id, Promise<Message> reply, Future<void> timer) {
      requests_.emplace(id, Request{std::move(reply), std::move(timer)});
    }

    void answer(Message reply) {
      if (const auto request = take(reply.correlation_id)) request->set_value(std::move(reply));
    }

    void give_up(const std::string& id) {
      if (const auto request = take(id)) {
        request->set_error(
            std::make_exception_ptr(Timeout{"activo::mq::Requester: no reply in time"}));
      }
    }

    // Nobody has the future of a request that could not be sent, so an error would be printed.
    void forget(const std::string& id) {
      if (const auto request = take(id)) request->future().cancel();
    }

   private:
    struct Request {
      Promise<Message> reply;
      Future<void> timer;
    };

    std::optional<Promise<Message>> take(const std::string& id) {
      auto node = requests_.extract(id);
      if (!node) return std::nullopt;
      node.mapped().timer.cancel();
      return std::move(node.mapped().reply);
    }

    std::map<std::string, Request> requests_;
  };

  Queue requests_;
  std::string reply_to_;
  Scheduler scheduler_;
  Proxy<Waiting> waiting_ =
      make_active<Waiting>(scheduler_, ObjectOptions{}.name("activo::mq::Requester"));
  // Takes replies off their queue even while a continuation blocks `scheduler_`.
  Scheduler passing_on_ = detail::without_signals([] { return Scheduler{}; });
  Processor processor_;
};

}  // namespace mq
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
