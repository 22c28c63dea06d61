// A complete worker, apart from its main(): two kinds of jobs go to the methods of one pool. It is
// given its scheduler and its broker, so that unit_test.cpp can give it simulated ones.
#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <stdexcept>
#include <string>

#include <activo/mq/mq.hpp>

namespace worker {

namespace mq = activo::mq;
using namespace std::chrono_literals;

// Each instance could own a connection. The timers stand for waits on other services.
struct Shop {
  activo::Future<void> send_receipt(const std::string& address) const {
    if (address.find('@') == std::string::npos)
      throw std::invalid_argument{"no address: " + address};
    return activo::this_call::scheduler().timer(200ms);
  }

  // It stores the job's result itself, which blocks this instance for one commit.
  void make_invoice(mq::Delivery& order) const {
    order.complete("invoice for " + order.message().body);
  }
};

class Worker {
 public:
  Worker(activo::Scheduler& scheduler, mq::Broker& broker)
      : scheduler_(scheduler),
        shop_(activo::make_pool<Shop>(scheduler, 4)),
        receipts_(
            scheduler, open_receipts(broker),
            [this](mq::Delivery& job) {
              return shop_.call(&Shop::send_receipt, job.message().body);
            },
            options(100)),
        invoices_(
            scheduler, open_invoices(broker),
            [this](mq::Delivery& job) { return shop_.call(&Shop::make_invoice, std::ref(job)); },
            options(2)) {}

  // The mail service takes ten requests a second, from all workers together.
  static mq::Queue open_receipts(mq::Broker& broker) {
    mq::QueueOptions options;
    options.rate_limit = 10;
    options.max_deliveries = 3;
    return broker.open("receipts", options);
  }

  static mq::Queue open_invoices(mq::Broker& broker) {
    mq::QueueOptions options;
    options.keep_completed = 24h;
    return broker.open("invoices", options);
  }

  // Returns whether all work has finished. The rest goes back to its queue. Every processor is
  // paused first, so that none takes new jobs while another is waited for.
  bool stop_within(activo::Clock::duration limit) {
    const activo::Clock::time_point deadline = scheduler_.now() + limit;
    for (mq::Processor* processor : {&receipts_, &invoices_}) processor->pause();
    bool has_finished = true;
    for (mq::Processor* processor : {&receipts_, &invoices_})
      has_finished = processor->stop_for(deadline - scheduler_.now()) && has_finished;
    return has_finished;
  }

 private:
  static mq::ProcessorOptions options(std::size_t in_flight) {
    mq::ProcessorOptions options;
    options.max_concurrent_calls = in_flight;
    options.retry_delay = 10s;
    options.handler_timeout = 5min;
    return options;
  }

  activo::Scheduler& scheduler_;
  activo::Pool<Shop> shop_;
  mq::Processor receipts_;  // After what they use, so that they stop first.
  mq::Processor invoices_;
};

}  // namespace worker
