/* bytes.h: an encoded or compressed profile in memory. */
#pragma once

#include "base/bytes.h"

/* The most bytes of bare protobuf that are read as one profile. */
static constexpr size_t PROFILE_MAX_SIZE = (size_t)256 << 20;
