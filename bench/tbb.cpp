// oneTBB: a serial node of a flow graph.
#include <oneapi/tbb/concurrent_queue.h>
#include <oneapi/tbb/flow_graph.h>
#include <oneapi/tbb/global_control.h>

#include "request.hpp"
#include "workloads.hpp"

namespace bench {
namespace {

namespace flow = tbb::flow;

// One worker beside the caller, also where the process has a single core.
struct OneWorker {
  tbb::global_control limit{tbb::global_control::max_allowed_parallelism, 2};
  tbb::task_arena arena{2};
};

class Tbb {
 public:
  Tbb() {
    threads_.arena.execute([&] { graph_.reset(); });
  }
  Tbb(const Tbb&) = delete;
  Tbb& operator=(const Tbb&) = delete;
  ~Tbb() { graph_.wait_for_all(); }

  auto sender() {
    return sender_over([this](Request request) { node_.try_put(request); });
  }

 private:
  OneWorker threads_;
  flow::graph graph_;
  flow::function_node<Request> node_{graph_, flow::serial,
                                     [this](Request request) { request.serve(total_); }};
  alignas(128) long total_ = 0;
};

Figures ping_pong() {
  using Node = flow::function_node<long>;
  flow::graph graph;
  long hits = 0;
  Node* back = nullptr;
  const auto hit = [&](Node& other, long left) {
    ++hits;
    if (left > 0) other.try_put(left - 1);
  };
  Node first{graph, flow::serial, [&](long left) { hit(*back, left); }};
  Node second{graph, flow::serial, [&](long left) { hit(first, left); }};
  back = &second;
  return per_operation(hops(), [&] {
    first.try_put(hops() - 1);
    graph.wait_for_all();
    check(hits == hops());
  });
}

Figures pooled() {
  tbb::concurrent_bounded_queue<long> queue;
  std::atomic<long> sum{0};
  const auto consume = [&] {
    long own = 0;
    for (long job = 0; queue.pop(job), job != 0;) own += job;
    sum += own;
  };
  std::thread first{consume};
  std::thread second{consume};
  return per_operation(pool_jobs(), [&] {
    for (long i = pool_jobs(); i > -2; --i) queue.push(i > 0 ? 1 : 0);
    first.join();
    second.join();
    check(sum == pool_jobs());
  });
}

const bool added =
    add_contender<Tbb>("tbb") && add("ping_pong/tbb", ping_pong) && add("pool/tbb", pooled);

}  // namespace
}  // namespace bench
