// JAX waits for the GPU outside CUDA: its thread parks until one of XLA's wakes it.
#pragma once

#include "findings/fixes.hpp"

namespace cutrace {

enum class JaxWait { none, for_a_value, for_nothing };

JaxWait jax_wait_in(const Traits& traits, const Moment& moment);

// A finding for the waits of one kind, if a loop makes them. `count` names their number's figure.
std::vector<Detection> find_jax_waits(const Inquiry& inquiry, JaxWait kind, std::string_view id,
                                      std::string_view count);

}  // namespace cutrace
