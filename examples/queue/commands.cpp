#include "commands.hpp"

#include <algorithm>
#include <cstdio>
#include <iostream>
#include <memory>
#include <stdexcept>
#include <utility>

#include "tool.hpp"

namespace queue_tool {
namespace {

[[noreturn]] void throw_missing(const std::string& name) {
  throw std::runtime_error{"there is no queue '" + name + "'; `list` shows those that there are"};
}

mq::Queue existing(mq::Broker& broker, const std::string& name) {
  std::optional<mq::Queue> queue = broker.open_existing(name);
  if (!queue) throw_missing(name);
  return std::move(*queue);
}

std::vector<std::string> names_in(mq::Broker& broker) {
  std::vector<std::string> names = broker.queues();
  if (names.empty())
    std::cerr
        << "activo-queue: there are no queues; those in partitions show only with each --broker\n";
  return names;
}

void confirm(const Request& request, const std::string& question) {
  if (request.yes) return;
  std::cerr << question << " [y/N] ";
  std::string answer;
  if (!std::getline(std::cin, answer)) std::cerr << '\n';
  answer = tool::lower_case(tool::trimmed(answer));
  if (answer != "y" && answer != "yes")
    throw std::runtime_error{"nothing was changed; answer y, or give --yes"};
}

// Reads the file as a stream, so that a pipe works too. It stops just past `limit`, so that endless
// input is an error and not a hang.
std::string read_body(const std::string& path, std::size_t limit) {
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> own{
      path == "-" ? nullptr : std::fopen(path.c_str(), "rb"), std::fclose};
  std::FILE* const file = path == "-" ? stdin : own.get();
  if (!file) throw tool::errno_error("open", path);
  std::string body;
  std::vector<char> piece(std::size_t{64} * 1024);
  while (const std::size_t count = std::fread(piece.data(), 1, piece.size(), file)) {
    if (body.append(piece.data(), count).size() > limit)
      throw std::runtime_error{"the body is larger than the queue's limit of " +
                               std::to_string(limit) + " bytes"};
  }
  if (std::ferror(file) != 0) throw tool::errno_error("read", path);
  return body;
}

// Calls `change` for each of the request's numbers. It goes on past a number that no message has,
// and throws at the end.
void for_each_number(const Request& request, const char* done, const char* kind,
                     const std::function<bool(std::int64_t)>& change) {
  std::string missing;
  std::size_t count = 0;
  for (const std::int64_t number : request.numbers) {
    change(number) ? void(++count) : void(missing += ' ' + std::to_string(number));
  }
  std::cout << done << ": " << count << '\n';
  if (!missing.empty())
    throw std::runtime_error{std::string{"no "} + kind + " has the number" + missing};
}

Status status_of(const mq::Queue& queue) { return {queue.counts(), queue.paused()}; }

// Requeues the dead letters that `matches` picks, and returns how many. They are all listed first,
// since one that is requeued may die again meanwhile.
std::size_t requeue_if(const mq::Queue& queue,
                       const std::function<bool(const mq::Entry&)>& matches) {
  std::vector<std::int64_t> numbers;
  for (auto page = queue.peek(mq::State::dead, 100); !page.empty();
       page = queue.peek(mq::State::dead, 100, page.back().number)) {
    for (const mq::Entry& entry : page) {
      if (matches(entry)) numbers.push_back(entry.number);
    }
  }
  return static_cast<std::size_t>(std::count_if(
      numbers.begin(), numbers.end(), [&](std::int64_t number) { return queue.requeue(number); }));
}

}  // namespace

void list(mq::Broker& broker, const Request& /*request*/) {
  for (const std::string& name : names_in(broker)) std::cout << tool::printable(name) << '\n';
}

// One queue that fails does not hide the others.
void stats(mq::Broker& broker, const Request& request) {
  std::map<std::string, Status> statuses;
  for (const std::string& name : request.queues) statuses[name] = status_of(existing(broker, name));
  std::exception_ptr failure;
  for (const std::string& name :
       request.queues.empty() ? names_in(broker) : std::vector<std::string>{}) {
    try {
      if (const auto queue = broker.open_existing(name)) statuses.emplace(name, status_of(*queue));
    } catch (const mq::QueueGone&) {
      // Short-lived queues, as for replies, may go meanwhile.
      if (broker.open_existing(name)) throw;
    } catch (const std::invalid_argument&) {
      failure = std::current_exception();
    }
  }
  print_statuses(statuses, request.form);
  if (failure) std::rethrow_exception(failure);
}

void send(mq::Broker& broker, const Request& request) {
  const mq::Queue queue = existing(broker, request.queue);
  mq::Message message = request.message;
  message.body = request.body
                     ? *request.body
                     : read_body(request.file.value_or("-"), queue.options().max_body_size);
  if (!queue.send_if_new(std::move(message)))
    std::cerr << "activo-queue: the message was dropped as a duplicate: its id was sent within the "
                 "queue's duplicate-seconds\n";
}

void peek(mq::Broker& broker, const Request& request) {
  const mq::Queue queue = existing(broker, request.queue);
  if (request.id) {
    const std::optional<mq::Entry> found = queue.find(*request.id);
    if (!found) throw std::runtime_error{"no message has that id"};
    return print_entries({*found}, request.form);
  }
  // A message that changes its state between the calls is shown only once.
  std::map<std::int64_t, mq::Entry> by_number;
  for (const auto& [name, state] : states) {
    if (request.state && state != *request.state) continue;
    for (mq::Entry& entry : queue.peek(state, request.max, request.after))
      by_number[entry.number] = std::move(entry);
  }
  std::vector<mq::Entry> entries;
  for (auto& [number, entry] : by_number) {
    if (entries.size() < request.max) entries.push_back(std::move(entry));
  }
  print_entries(entries, request.form);
}

void remove(mq::Broker& broker, const Request& request) {
  const mq::Queue queue = existing(broker, request.queue);
  for_each_number(request, "removed", "message",
                  [&](std::int64_t number) { return queue.remove(number); });
}

void requeue(mq::Broker& broker, const Request& request) {
  const mq::Queue queue = existing(broker, request.queue);
  if (request.numbers.empty()) {
    const auto matches = [&](const mq::Entry& entry) {
      if (request.id) return entry.message.id == *request.id;
      return entry.last_error.find(*request.error) != std::string::npos ||
             entry.reason.find(*request.error) != std::string::npos;
    };
    const std::size_t count =
        request.all ? queue.requeue_dead_letters() : requeue_if(queue, matches);
    std::cout << "queued again: " << count << '\n';
    if (count > 0 || request.all) return;
    throw std::runtime_error{std::string{"no undamaged dead letter has that "} +
                             (request.id ? "id" : "text in its error")};
  }
  for_each_number(request, "queued again", "undamaged dead letter",
                  [&](std::int64_t number) { return queue.requeue(number); });
}

void release(mq::Broker& broker, const Request& request) {
  const mq::Queue queue = existing(broker, request.queue);
  for_each_number(request, "released", "locked message",
                  [&](std::int64_t number) { return queue.release(number); });
}

void pause(mq::Broker& broker, const Request& request) {
  const mq::Queue queue = existing(broker, request.queue);
  queue.pause();
  const std::size_t locked = queue.counts().locked;
  std::cout << "paused; messages still at work: " << locked << '\n';
}

void resume(mq::Broker& broker, const Request& request) {
  existing(broker, request.queue).resume();
  std::cout << "resumed\n";
}

void schedules(mq::Broker& broker, const Request& request) {
  const mq::Queue queue = existing(broker, request.queue);
  if (!request.cancelled) return print_schedules(queue.schedules(), request.form);
  if (!queue.cancel_every(*request.cancelled))
    throw std::runtime_error{"no schedule has that name"};
  std::cout << "cancelled: 1\n";
}

void purge(mq::Broker& broker, const Request& request) {
  const mq::Queue queue = existing(broker, request.queue);
  const mq::State state = request.state.value();
  confirm(request, "Remove all " + name_of(state) + " messages of '" + request.queue + "' (" +
                       std::to_string(by_state(queue.counts()).at(state)) + " now)?");
  const std::size_t count = queue.purge(state);
  std::cout << "removed: " << count << '\n';
}

void set(mq::Broker& broker, const Request& request) {
  const mq::Queue queue = request.create ? broker.open(request.queue, request.changed({}))
                                         : existing(broker, request.queue);
  if (!request.changes.empty()) queue.set_options(request.changed(queue.options()));
  print_options(queue.options());
}

void delete_queue(mq::Broker& broker, const Request& request) {
  // With --yes the queue is not opened. That lets the command finish a removal from partitions that
  // has failed half-way.
  if (!request.yes) {
    const mq::Counts c = existing(broker, request.queue).counts();
    confirm(request, "Delete the queue '" + request.queue + "' with its messages (" +
                         std::to_string(c.ready + c.scheduled + c.locked + c.dead + c.completed) +
                         " now)?");
  }
  if (!broker.remove(request.queue)) throw_missing(request.queue);
}

}  // namespace queue_tool
