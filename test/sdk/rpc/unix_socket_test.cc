#include "sdk/rpc/unix_socket.h"

#include <absl/time/clock.h>
#include <grpcpp/grpcpp.h>

#include "proto/plugin/wakeup.grpc.pb.h"
#include "test/support/support.h"

namespace spillway::rpc {
namespace {

namespace pb = plugin::v1;

// Each call sends one message, and then keeps its thread.
class Holding final : public pb::Wakeups::Service {
  grpc::Status Watch(grpc::ServerContext* context, const pb::WatchRequest*,
                     grpc::ServerWriter<pb::Wakeup>* writer) override {
    writer->Write({});
    while (!context->IsCancelled()) absl::SleepFor(absl::Milliseconds(100));
    return grpc::Status::OK;
  }
};

TEST(UnixServer, RefusesACallWhenEveryThreadIsBusy) {
  const test::TempDir dir;
  Holding service;
  const auto server = UnixServer::Start(dir / "socket", {&service}).value();
  pb::Wakeups::Stub stub(Dial(dir / "socket"));
  std::vector<std::unique_ptr<grpc::ClientContext>> contexts;
  std::vector<std::unique_ptr<grpc::ClientReader<pb::Wakeup>>> streams;
  pb::Wakeup wakeup;
  do {
    ASSERT_LT(streams.size(), 64);
    streams.push_back(stub.Watch(contexts.emplace_back(Deadline(absl::Minutes(5))).get(), {}));
  } while (streams.back()->Read(&wakeup));
  EXPECT_GT(streams.size(), 32);
  EXPECT_EQ(streams.back()->Finish().error_code(), grpc::RESOURCE_EXHAUSTED);
}

}  // namespace
}  // namespace spillway::rpc
