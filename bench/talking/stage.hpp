// What the workloads of objects that talk to each other stand on.
//
// Each workload is written once, over a runtime R that adapts one contender:
//
//   R{workers}                                 starts the workers.
//   R::Ref<T>                                  is a handle that shares an object.
//   runtime.make<T>(args...)                   makes an object, from outside or inside a call.
//   R::send<&T::f>(to, args...)                sends a call. The object must live until it has run.
//   R::ask<&T::f, &U::g>(to, own, argument)    sends a call, and gives its result to `g` on `own`.
//   runtime.stop()                             returns once no call runs or waits.
//
// A class lists the methods that it is sent as `Messages`. Objects that live for a whole run know
// each other by their places in a table that the run owns, so their handles form no cycle.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <future>
#include <vector>

#include "../harness.hpp"

namespace bench::talking {

template <auto... Method>
struct Methods {};

template <class R, class T>
using Ref = typename R::template Ref<T>;

template <class R, class T>
using Table = std::vector<Ref<R, T>>;

// Adds up a known number of results for a thread that waits outside.
class Results {
 public:
  explicit Results(std::size_t count) : missing_(count) {}

  void report(long result) {
    sum_ += result;
    if (--missing_ == 0) complete_.set_value();
  }

  long sum() const {
    completed_.wait();
    return sum_;
  }

 private:
  std::atomic<std::size_t> missing_;
  std::atomic<long> sum_{0};
  std::promise<void> complete_;
  std::future<void> completed_ = complete_.get_future();
};

// Times a run from `start()` to the last result, checks their sum, and stops the runtime.
template <class R, class Start>
Figures time_run(R& runtime, long operations, const Results& results, long sum, Start start) {
  Figures figures = per_operation(operations, [&] {
    start();
    check(results.sum() == sum);
  });
  runtime.stop();
  return figures;
}

// The same cheap random numbers for every contender.
class Dice {
 public:
  explicit Dice(std::size_t seed) : state_(seed) {}

  std::size_t below(std::size_t limit) {
    state_ = state_ * 6364136223846793005U + 1442695040888963407U;
    return (state_ >> 32U) * limit >> 32U;
  }

 private:
  std::uint64_t state_;
};

}  // namespace bench::talking
