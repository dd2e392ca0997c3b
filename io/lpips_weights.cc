#include "io/lpips_weights.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <nlohmann/json.hpp>

#include "absl/strings/escaping.h"
#include "base/sha256.h"
#include "base/text.h"
#include "io/npy_header.h"

namespace endoeval {
namespace {

// VGG-16's tensors have 118 MB in float64.
constexpr uint64_t kMaxFileSize = 128'000'000;
constexpr uint64_t kMaxHeaderSize = 100'000;

// The format is a 64-bit size, a JSON header of that size, and the tensors' data.
class SafetensorsFile {
 public:
  static absl::StatusOr<SafetensorsFile> Parse(Bytes file) {
    uint64_t header_size = 0;
    if (file.size() >= sizeof header_size)
      std::memcpy(&header_size, file.data(), sizeof header_size);
    if (header_size == 0 || header_size > kMaxHeaderSize)
      return MakeInputError("not a safetensors file; python -m endoeval.lpips_weights writes one");
    file = file.subspan(sizeof header_size);
    if (header_size > file.size()) return MakeInputError("truncated file: incomplete header");
    nlohmann::json header =
        nlohmann::json::parse(file.first(header_size), nullptr, /*allow_exceptions=*/false);
    if (!header.is_object()) return MakeInputError("corrupt file: the header is not a JSON object");
    return SafetensorsFile(std::move(header), file.subspan(header_size));
  }

  bool HasTensor(const std::string& name) const { return header_.contains(name); }

  absl::StatusOr<std::vector<float>> ReadTensor(const std::string& name,
                                                const std::vector<uint64_t>& shape) const {
    if (!HasTensor(name)) return MakeInputError("missing tensor ", name);
    try {
      return AnnotateStatus(name, ReadValues(header_.at(name), shape));
    } catch (const nlohmann::json::exception&) {
      return MakeInputError(name, ": expected a dtype, a shape and two data_offsets");
    }
  }

 private:
  SafetensorsFile(nlohmann::json header, Bytes data) : header_(std::move(header)), data_(data) {}

  absl::StatusOr<std::vector<float>> ReadValues(const nlohmann::json& entry,
                                                const std::vector<uint64_t>& shape) const {
    using enum ElementType;
    const std::map<std::string, ElementType> types = {
        {"F16", kFloat16}, {"BF16", kBfloat16}, {"F32", kFloat32}, {"F64", kFloat64}};
    const auto type_name = entry.at("dtype").get<std::string>();
    if (!types.contains(type_name))
      return MakeInputError("expected floating-point values, got ",
                            SanitizeText(type_name.substr(0, 20)));
    if (const auto actual_shape = entry.at("shape").get<std::vector<uint64_t>>();
        actual_shape != shape)
      return MakeInputError("expected shape ", FormatShape(shape), ", got ",
                            FormatShape(actual_shape));
    TensorView tensor{
        nullptr,
        types.at(type_name),
        {static_cast<int>(std::ranges::fold_left(shape, uint64_t{1}, std::multiplies())), 1}};
    const auto [begin, end] = entry.at("data_offsets").get<std::array<uint64_t, 2>>();
    if (end > data_.size())
      return MakeInputError("truncated file: expected ", end, " bytes of data, got ", data_.size());
    if (begin > end || end - begin != tensor.bytes())
      return MakeInputError("corrupt file: data_offsets do not match the shape");
    Arena arena;  // The copy aligns the elements.
    tensor.data = std::memcpy(arena.AllocateArray<uint8_t>(tensor.bytes()), data_.data() + begin,
                              tensor.bytes());
    ASSIGN_OR_RETURN(const ImageView<float> converted, ConvertToDepth(tensor, 1, arena));
    std::vector<float> values(converted.data, converted.data + tensor.size.width);
    if (!std::ranges::all_of(values, [](float value) { return std::isfinite(value); }))
      return MakeInputError("a value is not finite");
    return values;
  }

  nlohmann::json header_;
  Bytes data_;
};

absl::StatusOr<LpipsLayerWeights> ReadLayerWeights(const SafetensorsFile& file,
                                                   const LpipsLayer& layer) {
  LpipsLayerWeights weights;
  if (layer.IsPooling()) return weights;
  const uint64_t output_count = layer.channel_count, input_count = layer.input_channel_count,
                 side = layer.kernel_size;
  const std::string prefix = absl::StrCat("features.", layer.torchvision_index);
  ASSIGN_OR_RETURN(const std::vector<float> kernel,
                   file.ReadTensor(prefix + ".weight", {output_count, input_count, side, side}));
  weights.kernel.reserve(kernel.size());
  for (uint64_t output = 0; output < output_count; ++output) {
    for (uint64_t tap = 0; tap < side * side; ++tap) {
      for (uint64_t input = 0; input < input_count; ++input)
        weights.kernel.push_back(kernel[(output * input_count + input) * side * side + tap]);
    }
  }
  ASSIGN_OR_RETURN(weights.bias, file.ReadTensor(prefix + ".bias", {output_count}));
  if (layer.stage >= 0) {
    ASSIGN_OR_RETURN(weights.linear,
                     file.ReadTensor(absl::StrCat("lin", layer.stage, ".model.1.weight"),
                                     {1, output_count, 1, 1}));
  }
  return weights;
}

absl::StatusOr<std::shared_ptr<const LpipsNetwork>> ReadNetwork(const FileRegion& region) {
  if (region.size > kMaxFileSize) {
    return MakeInputError("file size ", FormatByteCount(region.size), " exceeds the maximum of ",
                          FormatByteCount(kMaxFileSize), "; omit the classifier's tensors");
  }
  Arena arena;
  ASSIGN_OR_RETURN(const Bytes bytes, ViewRegion(region, arena));
  ASSIGN_OR_RETURN(const SafetensorsFile file, SafetensorsFile::Parse(bytes));
  // Layer 2 is pooling in AlexNet.
  auto network = std::make_shared<LpipsNetwork>(
      FindLpipsArchitecture(file.HasTensor("features.2.weight") ? "vgg" : "alex"));
  for (const LpipsLayer& layer : network->architecture->layers) {
    ASSIGN_OR_RETURN(network->layers.emplace_back(), ReadLayerWeights(file, layer));
  }
  network->sha256 = absl::BytesToHexString(Sha256::ComputeDigest(AsText(bytes)));
  return network;
}

}  // namespace

absl::StatusOr<std::shared_ptr<const LpipsNetwork>> ReadLpipsWeights(const FileRegion& region) {
  return AnnotateStatus(region.name, ReadNetwork(region));
}

}  // namespace endoeval
