// The server's functions for a queue's pause, `max_locked` and `rate_limit`, which do what
// table/allowance.hpp does. They are part of the stored format.
#pragma once

#include "activo/detail/export.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace mq::detail {

inline constexpr const char* postgres_allowance = R"(
-- How many messages a claim may take, and when time alone allows more. Until the claim commits, no
-- other gets an answer. `t` is the time once the claim has its turn.
CREATE FUNCTION activo_allowance(c activo_queues, INOUT most int8, OUT grows_at int8, OUT t int8)
LANGUAGE plpgsql AS $$
DECLARE used int8; first int8;
BEGIN
  IF c.paused THEN most := 0; ELSE PERFORM pg_advisory_xact_lock(c.identity + 67); END IF;
  t := activo_now();
  IF c.max_locked > 0 AND most > 0 THEN
    SELECT count(*) INTO used FROM activo_messages WHERE queue = c.id AND stage = 1;
    most := least(most, greatest(c.max_locked - used, 0));
  END IF;
  IF c.rate_limit > 0 AND most > 0 THEN
    SELECT coalesce(sum(count), 0), min(last) INTO used, first FROM activo_rates
      WHERE queue = c.id AND last > t - c.rate_period AND last <= t + c.rate_period;
    most := least(most, greatest(c.rate_limit - used, 0));
    IF most = 0 THEN grows_at := first + c.rate_period; END IF;
  END IF;
END $$;

CREATE FUNCTION activo_use_allowance(c activo_queues, used int8, t int8) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE span int8 := greatest(c.rate_period / 64, 1);
BEGIN
  DELETE FROM activo_rates
    WHERE queue = c.id AND (last <= t - c.rate_period OR last > t + c.rate_period);
  INSERT INTO activo_rates AS r VALUES (c.id, t / span * span, t, used)
    ON CONFLICT (queue, slice) DO UPDATE SET last = t, count = r.count + used;
END $$;
)";

}  // namespace mq::detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
