#pragma once

#include <memory>

#include "agent/eviction/manager.h"

namespace grpc {
class Service;
}

namespace spillway::eviction {

// spillway.admin.v1.Eviction. The manager must outlive it.
std::shared_ptr<grpc::Service> NewAdminService(const Manager& manager);

}  // namespace spillway::eviction
