// A processor's workers take messages from one queue. A message that fails is delivered again, and
// one that keeps failing is set aside as a dead letter. With mq::SqliteBroker{"jobs.db"} in place
// of the MemoryBroker, the queue would outlast the process.
#include <atomic>
#include <chrono>
#include <iostream>
#include <string>
#include <thread>

#include <activo/mq/mq.hpp>

namespace mq = activo::mq;

int main() {
  mq::MemoryBroker broker;
  mq::QueueOptions limits;
  limits.max_deliveries = 3;
  const mq::Queue jobs = broker.open("numbers", limits);
  jobs.send({mq::Message{"1"}, mq::Message{"2"}, mq::Message{"three"}, mq::Message{"4"}});

  std::atomic<int> sum{0};
  mq::ProcessorOptions options;
  options.max_concurrent_calls = 2;
  options.on_error = [](const std::exception_ptr&) { std::cout << "a delivery failed\n"; };
  mq::Processor processor{jobs, [&](mq::Delivery& job) { sum += std::stoi(job.message().body); },
                          options};

  while (jobs.counts().dead == 0 || sum < 7)
    std::this_thread::sleep_for(std::chrono::milliseconds{10});
  processor.stop();

  const mq::DeadLetter letter = jobs.dead_letters(1).at(0);
  std::cout << "sum: " << sum << "\nset aside after " << letter.delivery_count
            << " tries: " << letter.message.body << '\n';
  return sum == 7 && letter.message.body == "three" ? 0 : 1;
}
