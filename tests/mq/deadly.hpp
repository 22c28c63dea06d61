// Jobs that kill their worker processes, on both databases.
#pragma once

#include <set>

#include "brokers.hpp"
#include "conform.hpp"
#include "support/process.hpp"

inline void check_that_a_deadly_message_ends_dead(const std::string& place) {
  const Scratch scratch;
  const mq::Queue queue = broker_at(place)->open("q", {1s, 2});
  queue.send(mq::Message{"deadly"});
  for (int i = 0; i < 2; ++i)
    CHECK(Process{{ACTIVO_MQ_WORKER, place, scratch / "log"}}.wait().code == -SIGKILL);
  CHECK(eventually([&] { return queue.counts().dead == 1; }));
  CHECK(!queue.receive(0s));
}

inline mq::Message job_of(const std::string& body, int milliseconds) {
  return {body, "", {{"ms", std::to_string(milliseconds)}}};
}

// Restarts the workers until the queues are empty, and returns the bodies of their dead letters.
inline std::multiset<std::string> work_off(const std::vector<mq::Queue>& queues,
                                           const Words& command, std::size_t processes) {
  std::vector<std::optional<Process>> workers(processes);
  const auto left = [&] {
    std::size_t sum = 0;
    for (const mq::Queue& queue : queues) {
      const mq::Counts counts = queue.counts();
      sum += counts.ready + counts.locked + counts.scheduled;
    }
    return sum;
  };
  for (std::size_t before = left(); before > 0; before = left()) {
    REQUIRE(eventually([&] {
      for (auto& worker : workers) {
        if (!worker || worker->has_ended()) worker.emplace(command);
      }
      return left() < before;
    }));
  }
  std::multiset<std::string> dead;
  for (const mq::Queue& queue : queues) {
    for (const mq::DeadLetter& letter : queue.dead_letters(999)) dead.insert(letter.message.body);
  }
  return dead;
}

inline void check_that_only_deadly_jobs_die(const std::string& place) {
  const Scratch scratch;
  const mq::Queue queue = broker_at(place)->open("q", {1s, 3});
  for (int i = 0; i < 500; i += 250) {
    std::vector<mq::Message> jobs;
    for (int n = i; n < i + 250; ++n) jobs.push_back(job_of(std::to_string(n), 30));
    jobs.insert(jobs.begin() + 20, job_of("deadly", 5));
    queue.send(jobs);
  }
  const Words worker{"env", "WORKERS=50", ACTIVO_MQ_WORKER, place, scratch / "log"};
  CHECK(work_off({queue}, worker, 2) == std::multiset<std::string>{"deadly", "deadly"});
  // A job that has ended has logged the same line twice.
  std::set<std::string> begun;
  std::set<std::string> ended;
  for (const std::string& line : lines_of(read_file(scratch / "log"))) {
    if (!begun.insert(line).second) ended.insert(line.substr(0, line.find(' ')));
  }
  ended.erase("deadly");
  CHECK(ended.size() == 500);
}

// Half of the crowd is in another queue of the same process, and none has a delivery to spare.
inline void check_that_a_crowd_survives(const std::string& place) {
  const Scratch scratch;
  const auto broker = broker_at(place);
  const std::vector queues{broker->open("q", {2s, 1}), broker->open("other", {2s, 1})};
  queues[0].send(job_of("deadly", 20));
  for (const mq::Queue& queue : queues) queue.send(std::vector(25, job_of("good", 50)));
  const Words worker{"env", "WORKERS=26",   "SECOND_QUEUE=other", ACTIVO_MQ_WORKER,
                     place, scratch / "log"};
  CHECK(work_off(queues, worker, 1) == std::multiset<std::string>{"deadly"});
}
