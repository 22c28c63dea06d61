// moodycamel: a bare blocking queue, with a token for each sender and bulk reads. It keeps no order
// between senders.
#include <array>

#include <concurrentqueue/blockingconcurrentqueue.h>

#include "request.hpp"
#include "workloads.hpp"

namespace bench {
namespace {

class Moodycamel {
 public:
  Moodycamel() = default;
  Moodycamel(const Moodycamel&) = delete;
  Moodycamel& operator=(const Moodycamel&) = delete;
  ~Moodycamel() {
    queue_.enqueue({stop});
    thread_.join();
  }

  auto sender() {
    return sender_over([this, token = moodycamel::ProducerToken{queue_}](Request request) {
      queue_.enqueue(token, request);
    });
  }

 private:
  static constexpr long stop = -1;

  void serve() {
    moodycamel::ConsumerToken token{queue_};
    std::array<Request, 256> batch;
    for (long total = 0;;) {
      const std::size_t count = queue_.wait_dequeue_bulk(token, batch.begin(), batch.size());
      for (std::size_t i = 0; i < count; ++i) {
        if (batch[i].amount == stop) return;
        batch[i].serve(total);
      }
    }
  }

  moodycamel::BlockingConcurrentQueue<Request> queue_;
  std::thread thread_{[this] { serve(); }};
};

const bool added = add_contender<Moodycamel>("moodycamel");

}  // namespace
}  // namespace bench
