// Tables and JSON on standard output.
#pragma once

#include <absl/status/status.h>

#include <string>
#include <vector>

namespace google::protobuf {
class Message;
class Timestamp;
}  // namespace google::protobuf
namespace grpc {
class Status;
}

namespace spillway::cli {

using Rows = std::vector<std::vector<std::string>>;

// Aligns the rows in columns, and makes every cell printable.
std::string Table(const Rows& rows);

std::string TimeOf(const google::protobuf::Timestamp& time);

void Print(const std::string& text);

// Protobuf's JSON mapping, with fields at their defaults included.
void PrintJson(const google::protobuf::Message& message);

// The outcome of a call on the admin socket, with the remedy if the socket did not answer.
absl::Status AdminCallStatus(const grpc::Status& status, const std::string& socket);

}  // namespace spillway::cli
