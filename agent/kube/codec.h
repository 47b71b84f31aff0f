// The API server's wire formats.
#pragma once

#include <absl/status/statusor.h>
#include <absl/strings/string_view.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "agent/kube/json.h"

namespace google::protobuf {
class Message;
}  // namespace google::protobuf

namespace spillway::kube {

// Reads the body of a reply in kProtobuf.
absl::Status DecodeObject(absl::string_view body, google::protobuf::Message& object);
// Reads an object with no envelope, such as an item of a list. Both drop metadata.managedFields.
absl::Status DecodeBare(absl::string_view bytes, google::protobuf::Message& object);

// Reads an object that the API server wrote as JSON, as in an admission review. What proto/k8s does
// not declare, or has another type for, is left out.
void DecodeJson(const Json& json, google::protobuf::Message& object);

// The object inside an envelope; empty if `body` is not one.
std::optional<absl::string_view> Unwrap(absl::string_view body);

// An enveloped Status as JSON; empty if `body` is not an envelope.
std::optional<std::string> StatusAsJson(absl::string_view body);

// The top-level fields of a message, without copying. The bytes must outlive it.
class WireFields {
 public:
  explicit WireFields(absl::string_view bytes);

  bool valid() const { return valid_; }
  absl::string_view Bytes(int number) const;
  std::string Text(int number) const { return std::string(Bytes(number)); }
  std::vector<absl::string_view> Repeated(int number) const;
  std::int64_t Integer(int number) const;

 private:
  struct Field {
    int number;
    std::uint64_t integer;
    absl::string_view bytes;
  };

  std::vector<Field> fields_;
  bool valid_ = false;
};

}  // namespace spillway::kube
