// The priority queue that holds messages and timers, against a std::multiset.
#include <random>
#include <set>
#include <vector>

#include "support/support.hpp"

namespace sorted_model {

struct Node : detail::Links<Node> {
  long key = 0;
  bool is_in = false;
};

}  // namespace sorted_model

TEST_CASE("property: Sorted yields the least key, whichever nodes are taken out") {
  using sorted_model::Node;
  const unsigned seed = GENERATE(range(0U, 30U));
  CAPTURE(seed);
  std::mt19937 dice{seed};
  const auto less = [](const Node& a, const Node& b) { return a.key < b.key; };
  std::vector<Node> nodes(seed % 2 == 0 ? 8 : 600);
  detail::Sorted<Node> queue;
  std::multiset<long> model;
  const auto erase = [&](Node& node) {
    queue.erase(node, less);
    model.erase(model.find(node.key));
    node.is_in = false;
  };

  bool agrees = true;
  for (long step = 0; agrees && step < 20000; ++step) {
    Node& node = nodes[dice() % nodes.size()];
    if (!node.is_in) {
      // Keys rise, fall or stay, with more or less noise.
      node.key =
          (static_cast<long>(seed % 3) - 1) * step + static_cast<long>(dice() % (1U << seed / 2));
      node.is_in = true;
      queue.push(node, less);
      model.insert(node.key);
    } else {
      erase(dice() % 2 == 0 ? node : *queue.first(less));
    }
    const Node* const first = queue.first(less);
    agrees = first ? first->is_in && first->key == *model.begin() : model.empty();
  }
  REQUIRE(agrees);

  detail::Ring<Node> all;
  queue.take_all(all);
  std::multiset<long> left;
  while (const Node* const node = all.pop()) left.insert(node->key);
  CHECK(left == model);
  CHECK(queue.empty());
}
