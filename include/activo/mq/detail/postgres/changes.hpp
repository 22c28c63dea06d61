// Makes a batch of changes to locked messages in one transaction.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <exception>
#include <functional>
#include <set>
#include <vector>

#include "activo/mq/detail/client/receiver.hpp"
#include "activo/mq/detail/postgres/queue.hpp"
#include "activo/mq/detail/stores/runs.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace mq::detail {

// The quick way for the usual batch, which completes one run of messages. Returns false, with
// nothing changed, for any other.
inline bool delete_as_one_run(PostgresQueue& queue, std::vector<Change>& changes) {
  const Store::Lock first = changes.front().lock;
  if (changes.front().action != Action::complete ||
      std::adjacent_find(changes.begin(), changes.end(), std::not_fn(continues_run)) !=
          changes.end())
    return false;
  const bool is_done = queue.with_options([&](const PostgresQueue::Call& call) {
    return call.options.keep_completed.count() == 0 &&
           call("SELECT activo_delete_run($1, $2, $3, $4, $5, $6)", wire::of(first.message),
                wire::of(changes.back().lock.message), wire::of(first.token))
                   .number(0, 0) != 0;
  });
  for (Change& change : changes) change.applied = is_done;
  return is_done;
}

// `in_transactions` are the changes whose messages complete_in has been called for.
inline void make_changes(PostgresQueue& queue, std::vector<Change>& changes,
                         const std::set<const Change*>& in_transactions) {
  std::vector<std::int64_t> firsts;
  std::vector<std::int64_t> lasts;
  const bool only_completes = std::all_of(changes.begin(), changes.end(), [](const Change& c) {
    return c.action == Action::complete && c.text.empty();
  });
  // The server deletes a run of completions with one statement. That statement would wait for an
  // open transaction that has completed one of the messages, and would overlook a receipt.
  const auto may_join_run = [&](const Change& c) { return in_transactions.count(&c) == 0; };
  const auto follows = [&](const Change& a, const Change& b) {
    return continues_run(a, b) && may_join_run(a) && may_join_run(b);
  };
  for_each_run(changes, follows, [&](auto first, auto end) {
    if (first->action != Action::complete || !may_join_run(*first)) return;
    firsts.push_back(first - changes.begin() + 1);
    lasts.push_back(end - changes.begin());
  });
  const std::vector<Change> none;
  const auto detail = [&](auto field) {
    return wire::array(only_completes ? none : changes, field);
  };
  const Rows made = queue.run(
      "SELECT * FROM activo_change($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)",
      wire::array(changes, [](const Change& c) { return c.lock.message; }),
      wire::array(changes, [](const Change& c) { return c.lock.token; }), wire::array(firsts),
      wire::array(lasts), detail([](const Change& c) { return static_cast<int>(c.action); }),
      detail([](const Change& c) { return c.delay.count(); }), detail(std::mem_fn(&Change::text)),
      detail(std::mem_fn(&Change::last_error)));
  for (int i = 0; i < made.size(); ++i) {
    const auto place = static_cast<std::size_t>(std::abs(made.number(i, 0)) - 1);
    if (place >= changes.size()) {
      changes.at(place - changes.size()).error = std::make_exception_ptr(GoneWithoutCommit{});
    } else if (made.number(i, 0) < 0) {
      changes[place].error = std::make_exception_ptr(InOpenTransaction{});
    } else {
      changes[place].applied = true;
    }
  }
}

}  // namespace mq::detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
