// The kernels on each back end and the decoders, beside the machine's limit. Everything runs on one
// thread, so the CPU's figures are those of one core. Image files on the command line are timed
// too.
#include <benchmark/benchmark.h>

#include <Eigen/Core>
#include <cmath>
#include <cstring>
#include <random>
#include <ranges>

#include "authoring/scene.h"
#include "base/file_tree.h"
#include "io/codecs.h"
#include "io/frame_file.h"
#include "io/image_writer.h"
#include "io/npy_header.h"
#include "kernels/cpu/backend.h"
#include "kernels/cpu/depth.h"
#include "kernels/cpu/halve.h"
#include "kernels/cpu/simd_target.h"
#include "kernels/cuda/backend.h"
#include "tests/support/file_bytes.h"

namespace endoeval {
namespace {

constexpr Size kFullSize{1280, 1024}, kHalfSize{640, 512}, kOddSize{1079, 1021},
    kSmallSize{320, 256};

// Enough frames to exceed every cache. On the GPU each has a key of its own, so it has its
// own copy there, which stays from the first round on: the figure is for inputs that are on the
// device.
int GetFrameCount(const Backend& backend) { return backend.name() == "cpu" ? 16 : 576; }
constexpr int kDistinctFrameCount = 16;

CacheKey MakeCacheKey() {
  static uint64_t frame_count = 0;
  return {1, ++frame_count};
}

void SetPixelRate(benchmark::State& state, size_t pixel_count) {
  state.counters["px"] = {static_cast<double>(pixel_count),
                          benchmark::Counter::kIsIterationInvariantRate};
}

using BackendFactory = std::function<absl::StatusOr<std::unique_ptr<Backend>>()>;

template <class Pair, class Score>
void TimeBatch(benchmark::State& state, Backend& backend, const std::vector<Pair>& pairs, Size size,
               Score score) {
  const ExecutionContext context = backend.CreateContext().value();
  for (size_t i = 0; i < pairs.size(); i += 8)
    score(context, std::span(pairs).subspan(i, 8)).value();
  for ([[maybe_unused]] auto iteration : state)
    benchmark::DoNotOptimize(score(context, std::span(pairs)).value());
  SetPixelRate(state, pairs.size() * size.pixel_count());
}

struct DepthCase {
  const char* name;
  Size reference, prediction;
  DepthOptions options = {Alignment::kMedian, false, 1e-3F, 150};
  double valid_fraction = 0.8;
  float step = 0;  // Predictions are multiples of this, which makes ties.
  float noise = 0;
};

void BenchmarkDepth(benchmark::State& state, const BackendFactory& create_backend,
                    const DepthCase& input) {
  const std::unique_ptr<Backend> backend = create_backend().value();
  Arena arena;
  std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  std::uniform_real_distribution<float> uniform;
  const SceneView reference = Scene(0, false).Render(true, input.reference, 0);
  const SceneView estimate = Scene(1, false).Render(true, input.prediction, 0);
  std::vector<DepthPair> pairs;
  for (int frame = 0; frame < kDistinctFrameCount; ++frame) {
    std::vector<uint8_t> mask(reference.depth.size());
    for (size_t run = 0; run < mask.size(); run += 50) {
      std::fill_n(&mask[run], std::min<size_t>(50, mask.size() - run),
                  uniform(random) < input.valid_fraction);
    }
    auto* values = arena.AllocateArray<float>(estimate.depth.size());
    for (size_t i = 0; i < estimate.depth.size(); ++i) {
      values[i] = estimate.depth[i] + (input.noise > 0 ? input.noise * uniform(random) : 0);
      if (input.step > 0) values[i] = input.step * std::round(values[i] / input.step);
    }
    pairs.push_back({cpu::PrepareDepth({reference.depth.data(), reference.size}, mask.data(),
                                       {1e-3F, 150}, arena),
                     {values, estimate.size}});
  }
  pairs.resize(GetFrameCount(*backend));
  for (size_t i = 0; i < pairs.size(); ++i) {
    pairs[i] = pairs[i % kDistinctFrameCount];
    pairs[i].reference.depth.key = MakeCacheKey();
    pairs[i].prediction.key = MakeCacheKey();
  }
  TimeBatch(state, *backend, pairs, input.reference,
            [&](const ExecutionContext& context, auto batch) {
              return ComputeDepthSums(batch, input.options, context);
            });
}

void BenchmarkViews(benchmark::State& state, const BackendFactory& create_backend, Size size,
                    bool masked) {
  const std::unique_ptr<Backend> backend = create_backend().value();
  std::vector<SceneView> views(size_t{2} * kDistinctFrameCount,
                               Scene(0, true).Render(true, size, 0));
  std::fill(views.begin() + kDistinctFrameCount, views.end(), Scene(0, true).Render(true, size, 1));
  std::vector<uint8_t> mask = views[0].tool;
  for (uint8_t& pixel : mask) pixel = pixel == 0 ? 1 : 0;
  std::vector<ViewPair> pairs(GetFrameCount(*backend));
  for (size_t i = 0; i < pairs.size(); ++i) {
    pairs[i] = {
        {views[i % kDistinctFrameCount].rgb.data(), size, MakeCacheKey()},
        {views[kDistinctFrameCount + i % kDistinctFrameCount].rgb.data(), size, MakeCacheKey()},
        {masked ? mask.data() : nullptr, size, MakeCacheKey()}};
  }
  TimeBatch(state, *backend, pairs, size, [](const ExecutionContext& context, auto batch) {
    return ComputeViewSums(batch, {1e-8F, 0}, context);
  });
}

void BenchmarkHostCopy(benchmark::State& state) {
  const std::vector<char> source(size_t{512} << 20, 1);
  std::vector<char> destination(source.size(), 2);
  for ([[maybe_unused]] auto iteration : state)
    benchmark::DoNotOptimize(std::memcpy(destination.data(), source.data(), source.size()));
  state.counters["bytes"] = {2.0 * static_cast<double>(source.size()),
                             benchmark::Counter::kIsIterationInvariantRate};
}

void BenchmarkDeviceCopy(benchmark::State& state) {
  for ([[maybe_unused]] auto iteration : state)
    state.counters["bytes/s"] = cuda::MeasureCopyRate().value();
}

// From a file in the page cache to what the kernels take.
void BenchmarkDecoding(benchmark::State& state, const std::function<std::string()>& make_file,
                       Content content) {
  const std::string bytes = make_file();
  const auto file = std::make_shared<const File>(File::CreateTemporary().value());
  file->Write(0, AsBytes(bytes)).IgnoreError();
  Arena arena;
  Size size;
  for ([[maybe_unused]] auto iteration : state) {
    const Arena::Scope scope(arena);
    const TensorView array =
        OpenFrameFile({"", "", 0, bytes.size(), file}, {content}).value()->Read(0, arena).value();
    size = content == Content::kDepth ? ConvertToDepth(array, 1, arena).value().size
                                      : ConvertToImage(array, arena).value().size;
  }
  SetPixelRate(state, size.pixel_count());
}

const SceneView& GetSceneView() {
  static const SceneView* const view = new SceneView(Scene(0, true).Render(true, kFullSize, 0));
  return *view;
}

void BenchmarkHalving(benchmark::State& state) {
  const ImageView<uint8_t> image{GetSceneView().rgb.data(), kFullSize};
  Arena arena;
  for ([[maybe_unused]] auto iteration : state) {
    const Arena::Scope scope(arena);
    benchmark::DoNotOptimize(cpu::HalveImage(image, arena));
  }
  SetPixelRate(state, kFullSize.pixel_count());
}

template <class T>
std::string MakeDepthNpy(ElementType element_type) {
  return MakeNpyHeader(element_type, {1024, 1280}) +
         testing::ToRawBytes(
             std::vector<T>(GetSceneView().depth.begin(), GetSceneView().depth.end()));
}

template <class... Arguments>
void RegisterCase(const std::string& name, const Arguments&... arguments) {
  benchmark::RegisterBenchmark(name.c_str(), arguments...)
      ->Unit(benchmark::kMillisecond)
      ->UseRealTime()
      ->Teardown([](const benchmark::State& /*state*/) { cpu::ResetSimdTarget(); });
}

void RegisterKernelCases(const std::string& backend, const BackendFactory& create_backend) {
  const DepthOptions median{Alignment::kMedian, false, 1e-3F, 150};
  for (const DepthCase& input : std::vector<DepthCase>{
           {"1280x1024", kFullSize, kFullSize},
           {"640x512", kHalfSize, kHalfSize},
           {"odd_size", kOddSize, kOddSize},
           {"sparse_mask", kFullSize, kFullSize, median, 0.02},
           {"heavy_ties", kFullSize, kFullSize, median, 0.8, 10},
           {"noise", kFullSize, kFullSize, median, 0.8, 0, 50},
           {"inverse_from_320x256", kFullSize, kSmallSize, {Alignment::kMedian, true, 1e-3F, 150}},
           {"shrunk_from_1280x1024", kHalfSize, kFullSize},
           {"scale_shift", kFullSize, kFullSize, {Alignment::kScaleShift, false, 1e-3F, 150}}}) {
    RegisterCase(absl::StrCat(backend, "/depth/", input.name), BenchmarkDepth, create_backend,
                 input);
  }
  RegisterCase(backend + "/views/1280x1024_masked", BenchmarkViews, create_backend, kFullSize,
               true);
  RegisterCase(backend + "/views/1280x1024", BenchmarkViews, create_backend, kFullSize, false);
  RegisterCase(backend + "/views/640x512_masked", BenchmarkViews, create_backend, kHalfSize, true);
  RegisterCase(backend + "/views/odd_size", BenchmarkViews, create_backend, kOddSize, true);
}

void RegisterDecoderCases() {
  const auto register_decoder = [](const std::string& name, Content content,
                                   const std::function<std::string()>& make_file) {
    RegisterCase("decode/" + name, BenchmarkDecoding, make_file, content);
  };
  const auto to_string = [](const std::vector<uint8_t>& bytes) {
    return testing::ToRawBytes(bytes);
  };
  const auto rgb = [] {
    return TensorView{GetSceneView().rgb.data(), ElementType::kUint8, kFullSize, 3};
  };
  register_decoder("png_paeth", Content::kImage, [] {
    return testing::MakePng({kFullSize.width, kFullSize.height}, GetSceneView().rgb);
  });
  register_decoder("png_sub", Content::kImage, [=] { return EncodePng(rgb()); });
  register_decoder("png_mask", Content::kImage, [] {
    return testing::MakePng({kFullSize.width, kFullSize.height, 0}, GetSceneView().tool);
  });
  register_decoder("jpeg", Content::kImage,
                   [=] { return to_string(EncodeJpeg(rgb(), 95).value()); });
  register_decoder("npy_float32", Content::kDepth,
                   [] { return MakeDepthNpy<float>(ElementType::kFloat32); });
  register_decoder("npy_float16", Content::kDepth,
                   [] { return MakeDepthNpy<Eigen::half>(ElementType::kFloat16); });
  register_decoder("npy_float64", Content::kDepth,
                   [] { return MakeDepthNpy<double>(ElementType::kFloat64); });
  register_decoder("npz_float32", Content::kDepth, [] {
    return testing::MakeZip({{"data.npy", MakeDepthNpy<float>(ElementType::kFloat32)}}, true);
  });
  RegisterCase("cpu/halve", BenchmarkHalving);
}

}  // namespace
}  // namespace endoeval

int main(int argc, char** argv) {
  using namespace endoeval;  // NOLINT(google-build-using-namespace)
  benchmark::Initialize(&argc, argv);
  RegisterCase("cpu/memory_copy", BenchmarkHostCopy);
  for (const auto [index, target] : std::views::enumerate(cpu::ListSimdTargets())) {
    if (!target.is_supported) continue;
    RegisterKernelCases("cpu/" + std::string(target.name), [index] {
      cpu::SetSimdTargetIndex(index);
      return cpu::CreateBackend();
    });
  }
  if (const absl::Status gpu = cuda::CreateBackend().status(); gpu.ok()) {
    RegisterCase("cuda/memory_copy", BenchmarkDeviceCopy);
    RegisterKernelCases("cuda", [] { return cuda::CreateBackend(); });
  } else {
    benchmark::AddCustomContext("cuda", absl::StrCat("not measured: ", gpu.message()));
  }
  RegisterDecoderCases();
  for (const std::string path : std::span(argv + 1, argc - 1)) {
    RegisterCase(
        absl::StrCat("decode/file/", GetStem(path)), BenchmarkDecoding,
        [path] { return ReadSmallFile(path, 1 << 30).value(); }, Content::kImage);
  }
  benchmark::RunSpecifiedBenchmarks();
}
