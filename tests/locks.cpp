// Compiled by clang with its analysis of thread safety: see detail/seams/queue_lock.hpp. The
// analysis reads only the templates that are instantiated, so this file instantiates all that take
// a lock.
#include <activo/activo.hpp>

template class activo::detail::Driver<>;
template class activo::detail::ThreadDriver<>;
template class activo::detail::ManualDriver<>;
template class activo::detail::Capacity<>;
template class activo::detail::Room<activo::detail::Capacity<>>;
template class activo::detail::Keys<>;
template class activo::detail::TaskCore<>;
template class activo::detail::Timer<>;
template class activo::detail::Views<>;
template class activo::detail::Within<int>;
