// The active object of the textbooks: a thread, a mutex, a condition variable and a container.
#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <queue>

#include "request.hpp"
#include "workloads.hpp"

namespace bench {
namespace {

struct Job {
  int priority = 0;
  long sequence = 0;
  std::function<void()> run;

  bool operator<(const Job& other) const {
    return priority != other.priority ? priority < other.priority : sequence > other.sequence;
  }
};

Job& first_of(std::queue<Job>& jobs) { return jobs.front(); }
Job& first_of(std::priority_queue<Job>& jobs) { return const_cast<Job&>(jobs.top()); }

template <class Jobs>
class Worker {
 public:
  explicit Worker(bool started = true) {
    if (started) start();
  }
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker() {
    push({-1, 0, nullptr});
    thread_.join();
  }

  void start() {
    thread_ = std::thread{[this] {
      while (const std::function<void()> run = pop()) run();
    }};
  }

  void push(Job job) {
    std::unique_lock lock{mutex_};
    jobs_.push(std::move(job));
    lock.unlock();
    filled_.notify_one();
  }

 private:
  std::function<void()> pop() {
    std::unique_lock lock{mutex_};
    filled_.wait(lock, [&] { return !jobs_.empty(); });
    std::function<void()> run = std::move(first_of(jobs_).run);
    jobs_.pop();
    return run;
  }

  std::mutex mutex_;
  std::condition_variable filled_;
  Jobs jobs_;
  std::thread thread_;
};

class Textbook {
 public:
  // Two words fit inside a std::function, so a post does not allocate.
  auto sender() {
    return sender_over([this](Request request) {
      if (request.reply) return worker_.push({0, 0, [this, request] { request.serve(total_); }});
      worker_.push({0, 0, [this, amount = request.amount] { total_ += amount; }});
    });
  }

 private:
  long total_ = 0;
  Worker<std::queue<Job>> worker_;
};

Figures priorities() {
  const long count = scaled(1'000'000);
  OrderChecker checker;
  Figures figures = per_operation(count, [&] {
    Worker<std::priority_queue<Job>> worker{false};
    for (long i = 0; i < count; ++i)
      worker.push({priority_of(i), i, [&checker, i] { checker.see(i); }});
    worker.start();
  });
  check(checker.seen == count);
  return figures;
}

const bool added = add_contender<Textbook>("textbook") && add("priority/textbook", priorities) &&
                   add("post_to_eight/textbook", [] { return post_to_eight<Textbook>(); });

}  // namespace
}  // namespace bench
