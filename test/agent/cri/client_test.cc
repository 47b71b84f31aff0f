// Faults that a real runtime does not show on demand. test/e2e/ipgc has the calls against
// containerd.
#include "agent/cri/client.h"

#include <absl/synchronization/notification.h>
#include <absl/time/clock.h>

#include <thread>

#include "proto/cri/cri.grpc.pb.h"
#include "sdk/rpc/unix_socket.h"
#include "test/support/support.h"

namespace spillway::cri {
namespace {

namespace wire = ::runtime::v1;
using test::ErrorOf;
using ::testing::HasSubstr;

grpc::Status Hang(const grpc::ServerContext* context) {
  while (!context->IsCancelled()) absl::SleepFor(absl::Milliseconds(2));
  return grpc::Status::CANCELLED;
}

struct OddRuntime final : wire::RuntimeService::Service {
  grpc::Status ListPodSandbox(grpc::ServerContext*, const wire::ListPodSandboxRequest*,
                              wire::ListPodSandboxResponse* reply) override {
    reply->add_items()->set_state(static_cast<wire::PodSandboxState>(2));
    return grpc::Status::OK;
  }
  grpc::Status PodSandboxStatus(grpc::ServerContext* context,
                                const wire::PodSandboxStatusRequest* request,
                                wire::PodSandboxStatusResponse*) override {
    return request->pod_sandbox_id() == "hang" ? Hang(context) : grpc::Status::OK;
  }
};

struct Registry final : wire::ImageService::Service {
  grpc::Status PullImage(grpc::ServerContext* context, const wire::PullImageRequest* request,
                         wire::PullImageResponse* reply) override {
    if (request->image().image() == "hang") {
      pulling.Notify();
      return Hang(context);
    }
    reply->set_image_ref(request->has_auth() ? request->auth().username() : "anonymous");
    return grpc::Status::OK;
  }
  absl::Notification pulling;
};

class CriClient : public ::testing::Test {
 protected:
  std::unique_ptr<Runtime> Client(absl::Duration timeout = absl::Minutes(1)) {
    return Connect({"unix://" + dir_ / "cri.sock", timeout});
  }

  test::TempDir dir_;
  OddRuntime runtime_;
  Registry images_;
  std::unique_ptr<rpc::UnixServer> server_ =
      rpc::UnixServer::Start(dir_ / "cri.sock", {&runtime_, &images_}).value();
};

TEST_F(CriClient, UnknownStateOrEmptyStatusNeverReadsAsStopped) {
  EXPECT_TRUE(Client()->ListSandboxes().value().at(0).ready);
  EXPECT_THAT(ErrorOf(Client()->GetSandboxStatus("a")), HasSubstr("holds no status"));
}

TEST_F(CriClient, RuntimeThatHangsOrIsAbsentIsNamed) {
  const auto hung = Client(absl::Milliseconds(50))->GetSandboxStatus("hang");
  EXPECT_THAT(ErrorOf(hung), HasSubstr("PodSandboxStatus on unix://" + dir_ / "cri.sock"));
  server_.reset();
  EXPECT_TRUE(absl::IsUnavailable(Client()->ListSandboxes().status()));
}

TEST_F(CriClient, CredentialsAreSentOnlyIfThereAreAny) {
  EXPECT_EQ(Client()->PullImage("a", {}, absl::Minutes(1)).value(), "anonymous");
  EXPECT_EQ(Client()->PullImage("a", {.username = "me"}, absl::Minutes(1)).value(), "me");
}

TEST_F(CriClient, ShutdownEndsAPull) {
  const std::unique_ptr<Runtime> client = Client();
  const std::jthread stopper([&] {
    images_.pulling.WaitForNotificationWithTimeout(absl::Minutes(1));
    client->Shutdown();
  });
  EXPECT_TRUE(absl::IsCancelled(client->PullImage("hang", {}, absl::Hours(1)).status()));
}

}  // namespace
}  // namespace spillway::cri
