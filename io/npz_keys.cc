#include "io/npz_keys.h"

#include <re2/re2.h>

#include <format>

#include "base/text.h"

namespace endoeval {

absl::StatusOr<NpzArrays> ListNpzArrays(const FileRegion& region) {
  constexpr size_t kMaxArrayCount = 1000;
  constexpr std::string_view kExtension = ".npy";
  ASSIGN_OR_RETURN(const std::vector<ZipMember> members, ListZip(region, kMaxArrayCount));
  NpzArrays arrays;
  for (const ZipMember& member : members) {
    if (member.name.ends_with(kExtension))
      arrays[member.name.substr(0, member.name.size() - kExtension.size())] = member;
  }
  if (arrays.empty())
    return MakeInputError(
        "archive contains no NumPy array; if torch.save wrote it, use numpy.save instead");
  return arrays;
}

absl::StatusOr<ZipMember> SelectNpzArray(const NpzArrays& arrays, const std::string& content_keys,
                                         bool is_reference) {
  if (arrays.size() == 1) return arrays.begin()->second;
  const char* role_keys = is_reference ? "gt" : "pred(s|icted|ictions?)?";
  const RE2 pattern(
      std::format("(?i)data|{0}|{1}|({1})_({0})|({0})_({1})", content_keys, role_keys));
  std::vector<std::string> keys, candidates;
  for (const auto& [key, member] : arrays) {
    keys.push_back(key);
    if (RE2::FullMatch(key, pattern)) candidates.push_back(key);
  }
  if (candidates.size() == 1) return arrays.at(candidates[0]);
  if (candidates.empty()) {
    return MakeInputError("several arrays (", JoinTruncated(keys),
                          ") and no recognised key; use the key data or ",
                          is_reference ? "gt" : "pred");
  }
  return MakeInputError("several arrays have a recognised key (", JoinTruncated(candidates),
                        "); save only one of them");
}

}  // namespace endoeval
