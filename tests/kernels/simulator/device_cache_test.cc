// Tests that need the simulator: they count the bytes copied to the device, or inject faults.
#include <gmock/gmock.h>

#include "kernels/backend_factory.h"
#include "kernels/cuda/backend.h"
#include "kernels/cuda/platform.cuh"
#include "scoring/scoring_session.h"

namespace endoeval {
namespace {

constexpr Size kSize{40, 30};
constexpr size_t kImageBytes = size_t{3} * 40 * 30;

// Scores `frame_count` frames of a reference, and returns how many were copied to the device.
size_t CountCopiedFrames(const ExecutionContext& context, uint64_t reference_id,
                         uint64_t frame_count) {
  const std::vector<uint8_t> reference(kImageBytes, 10), prediction(kImageBytes, 12);
  size_t copied_count = 0;
  for (uint64_t frame = 0; frame < frame_count; ++frame) {
    const size_t initial_byte_count = simulator::GetCopiedByteCount();
    const ViewPair pair{{reference.data(), kSize, {reference_id, frame}},
                        {prediction.data(), kSize}};
    EXPECT_EQ(ComputeViewSums({&pair, 1}, {}, context).value()[0].squared_error, 4 * kImageBytes);
    copied_count += (simulator::GetCopiedByteCount() - initial_byte_count) / kImageBytes - 1;
  }
  return copied_count;
}

TEST(DeviceCacheTest, CopiesReferenceWithinBudgetOnce) {
  const auto backend = cuda::CreateBackend({4 * kImageBytes}).value();
  EXPECT_EQ(CountCopiedFrames(backend->CreateContext().value(), 1, 4), 4);
  EXPECT_EQ(CountCopiedFrames(backend->CreateContext().value(), 1, 4), 0);
}

TEST(DeviceCacheTest, StreamsFramesThatExceedBudget) {
  const auto backend = cuda::CreateBackend({4 * kImageBytes}).value();
  const ExecutionContext context = backend->CreateContext().value();
  EXPECT_EQ(CountCopiedFrames(context, 1, 7), 7);
  EXPECT_EQ(CountCopiedFrames(context, 1, 7), 3);
}

TEST(DeviceCacheTest, EvictsLeastRecentlyUsedReference) {
  const auto backend = cuda::CreateBackend({4 * kImageBytes}).value();
  const ExecutionContext context = backend->CreateContext().value();
  for (const uint64_t reference_id : {1, 2, 1, 3}) CountCopiedFrames(context, reference_id, 2);
  EXPECT_EQ(CountCopiedFrames(context, 1, 2), 0);
  EXPECT_EQ(CountCopiedFrames(context, 2, 2), 2);
}

TEST(DeviceCacheTest, FailedCopyIsErrorAndCachesNothing) {
  const auto backend = cuda::CreateBackend().value();
  const ExecutionContext context = backend->CreateContext().value();
  const std::vector<uint8_t> image(kImageBytes);
  const ViewPair pair{{image.data(), kSize, {1, 0}}, {image.data(), kSize}};
  simulator::FailNextCopy();
  EXPECT_THAT(std::string(ComputeViewSums({&pair, 1}, {}, context).status().message()),
              ::testing::StartsWith("CUDA failed"));
  EXPECT_EQ(CountCopiedFrames(context, 1, 1), 1);
}

TEST(DeviceCacheTest, EvictsAllReferencesWhenDeviceIsFull) {
  const auto backend = cuda::CreateBackend().value();
  const ExecutionContext context = backend->CreateContext().value();
  CountCopiedFrames(context, 1, 2);
  const ExecutionContext new_context = backend->CreateContext().value();  // It has no memory yet.
  simulator::FailNextAllocation();
  EXPECT_EQ(CountCopiedFrames(new_context, 0, 1), 1);
  EXPECT_EQ(CountCopiedFrames(context, 1, 2), 2);
}

TEST(CudaBackendTest, ReusesMemoryOfDestroyedContexts) {
  const auto backend = cuda::CreateBackend().value();
  const Arena* first_arena = &backend->CreateContext()->arena();
  const ExecutionContext context = backend->CreateContext().value();
  EXPECT_EQ(&context.arena(), first_arena);
  EXPECT_NE(&backend->CreateContext()->arena(), first_arena);
}

TEST(CudaBackendTest, ReadsDeviceTensorsInCallerStreamOrderWithoutCopies) {
  const auto backend = cuda::CreateBackend().value();
  const auto session = ScoringSession::Create("nvs").value();
  cudaStream_t stream = nullptr;
  void* memory = nullptr;
  ASSERT_EQ(cudaStreamCreateWithFlags(&stream, 0), cudaSuccess);
  ASSERT_EQ(cudaMalloc(&memory, 2 * kImageBytes), cudaSuccess);
  auto* images = static_cast<uint8_t*>(memory);
  // The simulator runs this only when `stream` is synchronised.
  simulator::EnqueueWork(
      stream, [=] { std::fill_n(std::fill_n(images, kImageBytes, 0), kImageBytes, 51); });
  const auto make_tensor = [](const uint8_t* data) {
    return TensorView{data, ElementType::kUint8, kSize, 3, std::nullopt, Device::kCuda};
  };
  const size_t initial_byte_count = simulator::GetCopiedByteCount();
  ASSERT_EQ(session->AddFrame(
                {{}, ReferenceImage{make_tensor(images)}, make_tensor(images + kImageBytes)},
                *backend, stream),
            absl::OkStatus());
  EXPECT_LT(simulator::GetCopiedByteCount() - initial_byte_count, 100);
  EXPECT_NEAR(session->ComputeResult()->metrics().at("psnr"), -20 * std::log10(0.2), 1e-5);
  cudaFree(memory);
  cudaStreamDestroy(stream);
}

TEST(BackendFactoryTest, AutoFallsBackToCpuWithReason) {
  std::string reason;
  const auto record_reason = [&](const std::string& text) { reason = text; };
  EXPECT_EQ(CreateBackend(BackendChoice::kAuto, record_reason).value()->name(), "cuda");
  simulator::FailNextCopy();
  EXPECT_EQ(CreateBackend(BackendChoice::kAuto, record_reason).value()->name(), "cpu");
  EXPECT_THAT(reason, ::testing::HasSubstr("simulated error"));
  simulator::FailNextCopy();
  EXPECT_TRUE(absl::IsInternal(CreateBackend(BackendChoice::kCuda).status()));
}

}  // namespace
}  // namespace endoeval
