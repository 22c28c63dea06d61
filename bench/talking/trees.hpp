// Fibonacci and Skynet: each object makes its children inside a call, and sends the sum of their
// answers to its parent. The figure is for one object, from its making to its end.
#pragma once

#include <utility>

#include "stage.hpp"

namespace bench::talking {

// The naive recursion, with an object for each call.
struct Fibonacci {
  static constexpr long children = 2;
  bool is_leaf() const { return n <= 2; }
  long value() const { return 1; }
  Fibonacci child(long index) const { return {n - 1 - index}; }
  long n;
};

// Each leaf answers with its own number.
struct Skynet {
  static constexpr long children = 10;
  bool is_leaf() const { return leaves == 1; }
  long value() const { return first; }
  Skynet child(long index) const {
    return {first + index * (leaves / children), leaves / children};
  }
  long first;
  long leaves;
};

template <class R, class Problem>
struct TreeNode {
  // The node holds its own handle until it has answered.
  void start(Ref<R, TreeNode> own) {
    if (problem.is_leaf()) return answer(problem.value());
    self = std::move(own);
    for (long i = 0; i < Problem::children; ++i) {
      const auto child = runtime->template make<TreeNode>(runtime, problem.child(i), self);
      R::template send<&TreeNode::start>(child, child);
    }
  }
  void add(long part) {
    sum += part;
    if (++parts < Problem::children) return;
    const auto last = std::move(self);
    answer(sum);
  }
  using Messages = Methods<&TreeNode::start, &TreeNode::add>;

  void answer(long value) const {
    if (results) return results->report(value);
    R::template send<&TreeNode::add>(parent, value);
  }

  R* runtime;
  Problem problem;
  Ref<R, TreeNode> parent;
  Results* results = nullptr;  // The root has this in place of a parent.
  Ref<R, TreeNode> self{};
  long sum = 0;
  long parts = 0;
};

template <class R, class Problem>
Figures tree(std::size_t workers, Problem problem, long objects, long answer) {
  using Node = TreeNode<R, Problem>;
  tidy_heap();  // Or this run would pay for the million blocks that another contender has freed.
  R runtime{workers};
  Results results{1};
  const auto root = runtime.template make<Node>(&runtime, problem, Ref<R, Node>{}, &results);
  return per_operation(objects, [&] {
    R::template send<&Node::start>(root, root);
    check(results.sum() == answer);
    runtime.stop();  // Timed, since a runtime may put off freeing the objects.
  });
}

// In a full run n is 25, which takes 150,049 objects.
template <class R>
Figures fibonacci(std::size_t workers) {
  long n = 2;
  long answer = 1;
  for (long before = 1; answer < scaled(75'000); ++n)
    before = std::exchange(answer, answer + before);
  return tree<R>(workers, Fibonacci{n}, 2 * answer - 1, answer);
}

template <class R>
Figures skynet(std::size_t workers) {
  const long leaves = scaled(1'000'000);
  return tree<R>(workers, Skynet{0, leaves}, (10 * leaves - 1) / 9, leaves * (leaves - 1) / 2);
}

}  // namespace bench::talking
