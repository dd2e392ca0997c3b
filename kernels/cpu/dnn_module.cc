// libendoeval-dnn.so.
#include "kernels/cpu/dnn_module.h"

#include <dnnl.hpp>
#include <list>
#include <map>
#include <mutex>

// NOLINTBEGIN(readability-identifier-naming): declared here, because omp.h comes with the compiler.
extern "C" int omp_get_max_threads();
extern "C" void omp_set_num_threads(int thread_count);
// NOLINTEND(readability-identifier-naming)

namespace endoeval::cpu {
namespace {

using dnnl::memory;
constexpr memory::data_type kFloat = memory::data_type::f32;

// oneDNN's own threads would oversubscribe the cores, and would not survive a fork.
class SingleThreadScope {
 public:
  SingleThreadScope() { omp_set_num_threads(1); }
  SingleThreadScope(const SingleThreadScope&) = delete;
  SingleThreadScope& operator=(const SingleThreadScope&) = delete;
  ~SingleThreadScope() { omp_set_num_threads(previous_count_); }

 private:
  int previous_count_ = omp_get_max_threads();
};

class DnnConvolution final : public Convolution {
 public:
  DnnConvolution(const LpipsLayer& layer, const LpipsLayerWeights& weights)
      : layer_(layer), bias_({{layer.channel_count}, kFloat, memory::format_tag::x}, engine_) {
    const memory::desc descriptor(
        {layer.channel_count, layer.input_channel_count, layer.kernel_size, layer.kernel_size},
        kFloat, memory::format_tag::ohwi);
    std::ranges::copy(
        weights.kernel,
        static_cast<float*>(kernels_.emplace_back(descriptor, engine_).get_data_handle()));
    std::ranges::copy(weights.bias, static_cast<float*>(bias_.get_data_handle()));
  }

  void ConvolveRows(const float* input, int input_width, float* output, Size output_size) override {
    const SingleThreadScope scope;
    const Plan plan = GetPlan(input_width, output_size);
    thread_local std::vector<std::byte> scratch;
    scratch.resize(std::max(scratch.size(), plan.descriptor.scratchpad_desc().get_size() + 1));
    dnnl::stream stream(engine_);
    plan.primitive.execute(
        stream,
        {{DNNL_ARG_SRC, {plan.descriptor.src_desc(), engine_, const_cast<float*>(input)}},
         {DNNL_ARG_WEIGHTS, plan.kernel},
         {DNNL_ARG_BIAS, bias_},
         {DNNL_ARG_SCRATCHPAD, {plan.descriptor.scratchpad_desc(), engine_, scratch.data()}},
         {DNNL_ARG_DST, {plan.descriptor.dst_desc(), engine_, output}}});
    stream.wait();
  }

 private:
  struct Plan {
    dnnl::convolution_forward::primitive_desc descriptor;
    dnnl::convolution_forward primitive;
    memory kernel;
  };

  Plan GetPlan(int input_width, Size output_size) {
    constexpr size_t kMaxPlanCount = 64;
    const std::scoped_lock lock(mutex_);
    const std::pair key(input_width, output_size.height);
    if (const auto found = plans_.find(key); found != plans_.end()) return found->second;
    if (plans_.size() == kMaxPlanCount) plans_.clear();
    const int input_height = (output_size.height - 1) * layer_.stride + layer_.kernel_size;
    const dnnl::convolution_forward::desc operation(
        dnnl::prop_kind::forward_inference, dnnl::algorithm::convolution_direct,
        {{1, layer_.input_channel_count, input_height, input_width},
         kFloat,
         memory::format_tag::nhwc},
        {kernels_.front().get_desc().dims(), kFloat, memory::format_tag::any}, bias_.get_desc(),
        {{1, layer_.channel_count, output_size.height, output_size.width},
         kFloat,
         memory::format_tag::nhwc},
        {layer_.stride, layer_.stride}, {0, layer_.padding}, {0, layer_.padding});
    dnnl::post_ops relu;
    relu.append_eltwise(1, dnnl::algorithm::eltwise_relu, 0, 0);
    dnnl::primitive_attr attributes;
    attributes.set_post_ops(relu);
    attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
    const dnnl::convolution_forward::primitive_desc descriptor(operation, attributes, engine_);
    return plans_[key] = {descriptor, dnnl::convolution_forward(descriptor),
                          GetKernel(descriptor.weights_desc())};
  }

  memory GetKernel(const memory::desc& layout) {
    const auto found = std::ranges::find(kernels_, layout, &memory::get_desc);
    if (found != kernels_.end()) return *found;
    memory kernel(layout, engine_);
    dnnl::stream stream(engine_);
    dnnl::reorder(kernels_.front(), kernel).execute(stream, kernels_.front(), kernel);
    stream.wait();
    // Usually all plans share one layout, and any layout can be reordered to another.
    if (plans_.empty()) kernels_.clear();
    return kernels_.emplace_back(kernel);
  }

  dnnl::engine engine_{dnnl::engine::kind::cpu, 0};
  LpipsLayer layer_;
  memory bias_;
  std::mutex mutex_;
  std::list<memory> kernels_;                  // The same weights in each layout that a plan uses.
  std::map<std::pair<int, int>, Plan> plans_;  // By input width and output height.
};

}  // namespace
}  // namespace endoeval::cpu

endoeval::cpu::Convolution* EndoevalCreateConvolution(const endoeval::LpipsLayer& layer,
                                                      const endoeval::LpipsLayerWeights& weights) {
  return new endoeval::cpu::DnnConvolution(layer, weights);
}
