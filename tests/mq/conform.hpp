#pragma once

#include <activo/mq/mq.hpp>

#include "support/support.hpp"

// Runs the conformance checks. It is compiled once, for all the brokers.
void conform(mq::Broker& broker, bool partitioned = false);
