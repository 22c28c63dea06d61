// Asio: a strand on an io_context.
#include <asio.hpp>

#include "request.hpp"
#include "workloads.hpp"

namespace bench {
namespace {

using Strand = asio::strand<asio::io_context::executor_type>;

class Asio {
 public:
  Asio() = default;
  Asio(const Asio&) = delete;
  Asio& operator=(const Asio&) = delete;
  ~Asio() {
    work_.reset();
    thread_.join();
  }

  auto sender() {
    return sender_over([this](Request request) {
      asio::post(strand_, [this, request] { request.serve(total_); });
    });
  }

 private:
  asio::io_context context_{1};
  asio::executor_work_guard<asio::io_context::executor_type> work_{context_.get_executor()};
  Strand strand_{context_.get_executor()};
  alignas(128) long total_ = 0;
  std::thread thread_{[this] { context_.run(); }};
};

struct Player {
  void hit(long left) {
    ++hits;
    if (left > 0) asio::defer(other->strand, [to = other, left] { to->hit(left - 1); });
  }
  Strand strand;
  Player* other = nullptr;
  long hits = 0;
};

Figures ping_pong() {
  asio::io_context context{2};
  Player first{Strand{context.get_executor()}};
  Player second{Strand{context.get_executor()}, &first};
  first.other = &second;
  return per_operation(hops(), [&] {
    asio::post(first.strand, [&] { first.hit(hops() - 1); });
    std::thread helper{[&] { context.run(); }};
    context.run();
    helper.join();
    check(first.hits + second.hits == hops());
  });
}

Figures pooled() {
  struct Tally {
    ~Tally() { sum += own; }
    std::atomic<long>& sum;
    long own = 0;
  };
  std::atomic<long> sum{0};
  asio::thread_pool pool{2};
  return per_operation(pool_jobs(), [&] {
    for (long i = pool_jobs(); i > 0; --i) {
      asio::post(pool, [&sum] {
        thread_local Tally tally{sum};
        ++tally.own;
      });
    }
    pool.join();
    check(sum == pool_jobs());
  });
}

// The strands alone, with no object.
Figures idle_objects() {
  asio::io_context context;
  const auto count = static_cast<std::size_t>(scaled(1'000'000));
  const double before = resident_bytes();
  std::vector<Strand> strands;
  strands.reserve(count);
  while (strands.size() < count) strands.emplace_back(context.get_executor());
  return {{"value", (resident_bytes() - before) / static_cast<double>(count)}};
}

const bool added = add_contender<Asio>("asio") && add("ping_pong/asio", ping_pong) &&
                   add("idle_object/asio", idle_objects) && add("pool/asio", pooled);

}  // namespace
}  // namespace bench
