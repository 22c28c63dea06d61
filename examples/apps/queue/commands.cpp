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

Status status_of(const mq::Queue& queue) {
  return {queue.counts(), queue.paused(), queue.options()};
}

std::optional<mq::Entry> entry_numbered(const mq::Queue& queue, std::int64_t number,
                                        std::optional<mq::State> only = {}) {
  for (const auto& [name, state] : states) {
    if (only && state != *only) continue;
    std::vector<mq::Entry> next = queue.peek(state, 1, number - 1);
    if (!next.empty() && next.front().number == number) return std::move(next.front());
  }
  return std::nullopt;
}

// Hands `take` the messages in `state` that have the request's id or error, until it returns false.
void for_each_match(const mq::Queue& queue, const Request& request, mq::State state,
                    const std::function<bool(mq::Entry&)>& take) {
  const bool is_search = request.id || request.error;
  const std::size_t size = is_search ? 100 : request.max;
  for (std::int64_t after = request.after;;) {
    std::vector<mq::Entry> page = queue.peek(state, size, after);
    if (page.empty()) return;
    after = page.back().number;
    for (mq::Entry& entry : page) {
      if (request.picks(entry) && !take(entry)) return;
    }
    if (!is_search) return;
  }
}

// Calls `change` for each of the numbers, and prints how often it returned true. It goes on past
// one that is not of the right `kind`, and throws at the end.
void change_each(const mq::Queue& queue, const std::vector<std::int64_t>& numbers, const char* done,
                 const char* kind, const std::function<bool(std::int64_t)>& change) {
  std::vector<std::int64_t> missed;
  for (const std::int64_t number : numbers) {
    if (!change(number)) missed.push_back(number);
  }
  std::cout << done << ": " << numbers.size() - missed.size() << '\n';
  if (missed.empty()) return;
  std::string text = std::string{"no "} + kind + " has the number";
  for (const std::int64_t number : missed) {
    text += ' ' + std::to_string(number);
    const std::optional<mq::Entry> other = entry_numbered(queue, number);
    if (!other) continue;
    const bool is_damaged = other->reason == mq::reason_damaged;
    text += " (it is " + (is_damaged ? other->reason : name_of(other->state)) + ')';
  }
  throw std::runtime_error{text};
}

// The numbers that the request gives, or else those of the messages in `state` that it picks. They
// are all listed before any is changed, since one may come back to that state meanwhile.
std::vector<std::int64_t> numbers_for(const mq::Queue& queue, const Request& request,
                                      mq::State state) {
  if (!request.numbers.empty()) return request.numbers;
  std::vector<std::int64_t> numbers;
  for_each_match(queue, request, state,
                 [&](const mq::Entry& entry) { return numbers.push_back(entry.number), true; });
  if (numbers.empty())
    throw std::runtime_error{"no " + name_of(state) + " message has that " +
                             (request.id ? "id" : "text in its error")};
  return numbers;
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
  // Asked first, so that the command cannot fail once the message is sent.
  const bool is_paused = queue.paused();
  if (!queue.send_if_new(std::move(message))) {
    std::cerr << "activo-queue: the message was dropped as a duplicate: its id was sent within the "
                 "queue's duplicate-seconds\n";
  } else if (is_paused) {
    std::cerr << "activo-queue: the queue is paused, so the message waits for `resume`\n";
  }
}

void peek(mq::Broker& broker, const Request& request) {
  const mq::Queue queue = existing(broker, request.queue);
  if (request.id) {
    const std::optional<mq::Entry> found = queue.find(*request.id);
    if (!found) throw std::runtime_error{"no message has that id"};
    return print_entries({*found}, request.form);
  }
  std::vector<mq::Entry> entries;
  for (const std::int64_t number : request.numbers) {
    std::optional<mq::Entry> found = entry_numbered(queue, number);
    if (!found) throw std::runtime_error{"no message has the number " + std::to_string(number)};
    entries.push_back(std::move(*found));
  }
  if (!entries.empty()) return print_entries(entries, request.form);
  // A message that changes its state between the calls is shown only once.
  std::map<std::int64_t, mq::Entry> by_number;
  for (const auto& [name, state] : states) {
    if (request.state && state != *request.state) continue;
    std::size_t count = 0;
    for_each_match(queue, request, state, [&](mq::Entry& entry) {
      mq::Entry& place = by_number[entry.number];
      place = std::move(entry);
      return ++count < request.max;
    });
  }
  for (auto& [number, entry] : by_number) {
    if (entries.size() < request.max) entries.push_back(std::move(entry));
  }
  print_entries(entries, request.form);
}

void remove(mq::Broker& broker, const Request& request) {
  const mq::Queue queue = existing(broker, request.queue);
  change_each(queue, request.numbers, "removed", "message",
              [&](std::int64_t number) { return queue.remove(number); });
}

void requeue(mq::Broker& broker, const Request& request) {
  const mq::Queue queue = existing(broker, request.queue);
  if (request.all) {
    const std::size_t count = queue.requeue_dead_letters();
    std::cout << "queued again: " << count << '\n';
    return;
  }
  change_each(queue, numbers_for(queue, request, mq::State::dead), "queued again",
              "dead letter that can be sent again",
              [&](std::int64_t number) { return queue.requeue(number); });
}

// Once a message is released, nothing else says which process may still hang in it.
void release(mq::Broker& broker, const Request& request) {
  const mq::Queue queue = existing(broker, request.queue);
  change_each(queue, numbers_for(queue, request, mq::State::locked), "released", "locked message",
              [&](std::int64_t number) {
                const std::optional<mq::Entry> held =
                    entry_numbered(queue, number, mq::State::locked);
                if (!held || !queue.release(number)) return false;
                std::cout << number << " was held by " << tool::printable(held->holder)
                          << "; restart that process if its handler ignores the cancel\n";
                return true;
              });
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
