#pragma once

#include "kernels/backend.h"

namespace endoeval::cpu {

// The kernels of its contexts run on the calling thread.
std::unique_ptr<Backend> CreateBackend();

}  // namespace endoeval::cpu
