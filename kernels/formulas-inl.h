// Every per-pixel formula, once. V is a Highway vector on the CPU and a float on the GPU, and `d`
// is its tag.
//
// There is no include guard and no #include. This file is included inside each Highway target's
// namespace and inside the CUDA back end's, after kernels/depth_plan.h, with ENDOEVAL_FORMULA
// defined and Highway's operations, or scalar equivalents, in scope; and two divisions:
// Divide(), which is exact where the quotient is representable and otherwise within one bit, and
// DivideApproximately(), which is within two bits.

// Depth: docs/protocols.md, steps 2 to 7.

inline constexpr float kMinPositivePrediction = 1e-9F;
inline constexpr float kMaxPrediction = 1e9F;

// The lower limit for predicted values: a fit can use negative values, a ratio cannot.
ENDOEVAL_FORMULA float GetMinPrediction(const DepthOptions& options) {
  return options.alignment == Alignment::kScaleShift ? -kMaxPrediction : kMinPositivePrediction;
}

template <class D, class V>
ENDOEVAL_FORMULA V LimitPrediction(D d, V v, float min_value) {
  return IfThenElse(IsNaN(v), Set(d, kMinPositivePrediction),
                    Min(Max(v, Set(d, min_value)), Set(d, kMaxPrediction)));
}

// Uses two weights, because a + w * (b - a) would lose a small b beside a large a.
template <class V>
ENDOEVAL_FORMULA V BlendLinear(V a, V w0, V b, V w1) {
  return MulAdd(b, w1, a * w0);
}

// ln x for a positive, normal x, within 2e-7 relative and exactly 0 at 1. With x = 2^e * (1 + f)
// and 1 + f between sqrt(1/2) and sqrt(2), ln(1 + f) is f + f^2 * P(f) for a minimax polynomial P.
template <class D, class V>
ENDOEVAL_FORMULA V ComputeLog(D d, V x) {
  const RebindToSigned<D> di;
  const auto bits = BitCast(di, x);
  const auto exponent = ShiftRight<23>(bits - Set(di, 0x3F3504F3));
  const V f = BitCast(d, bits - ShiftLeft<23>(exponent)) - Set(d, 1.0F);
  // In pairs (Estrin's scheme), which halves the chain of dependent steps.
  const V f2 = f * f;
  const V low = MulAdd(Set(d, 0.333347149F), f, Set(d, -0.500003234F));
  const V middle = MulAdd(Set(d, 0.199068825F), f, Set(d, -0.249712283F));
  const V high =
      MulAdd(Set(d, -0.100823774F), f2, MulAdd(Set(d, 0.161805077F), f, Set(d, -0.172432275F)));
  const V p = MulAdd(MulAdd(high, f2, middle), f2, low);
  // NOLINTNEXTLINE(modernize-use-std-numbers): this file has no #include.
  return MulAdd(ConvertTo(d, exponent), Set(d, 0.693147181F), MulAdd(p, f2, f));
}

// Each kind of terms has kCount and Add(), which adds one reference value g and one limited,
// resized prediction v to `sums`. A g of 0 adds nothing.

template <bool kInverse>
struct ErrorTerms {
  static constexpr int kCount = kDepthTermCount;
  AlignmentTransform transform;
  float clamp_min, clamp_max;

  template <class D, class V>
  ENDOEVAL_FORMULA V AlignPrediction(D d, V v) const {
    const V u =
        MulAdd(v - Set(d, transform.center), Set(d, transform.gain), Set(d, transform.offset));
    if constexpr (kInverse)
      return Divide(Set(d, 1.0F), Min(Max(u, Set(d, 1 / clamp_max)), Set(d, 1 / clamp_min)));
    return Min(Max(u, Set(d, clamp_min)), Set(d, clamp_max));
  }

  template <class D, class V>
  ENDOEVAL_FORMULA void Add(D d, V g, V v, V* sums) const {
    AddLog(d, ComputeLog(d, AddErrors(d, g, AlignPrediction(d, v), sums)), sums);
  }

  template <class D, class V>
  ENDOEVAL_FORMULA void AddLog(D d, V log, V* sums) const {
    const V square = log * log;
    sums[kSquaredLog] = sums[kSquaredLog] + square;
    // (k ln 1.25 - 4e-7)^2: an exact tie, such as 125 against 100, counts as beyond the limit.
    constexpr float kLimits[] = {0.049792866F, 0.199171821F, 0.448136865F};
    for (int k = 0; k < 3; ++k) {
      const V is_beyond = IfThenElseZero(square > Set(d, kLimits[k]), Set(d, 1.0F));
      sums[kBeyond1 + k] = sums[kBeyond1 + k] + is_beyond;
    }
  }

  // All terms but those of the logarithm. Returns p / g, or 1 where g is not valid.
  template <class D, class V>
  ENDOEVAL_FORMULA V AddErrors(D d, V g, V p, V* sums) const {
    const V one = Set(d, 1.0F);
    const V target = IfThenElse(g > Set(d, 0.0F), g, p);
    const V ratio = Divide(p, target);
    const V error = p - target;
    const V relative = ratio - one;
    sums[kAbsoluteRelative] = sums[kAbsoluteRelative] + Abs(relative);
    sums[kSquaredRelative] = MulAdd(error, relative, sums[kSquaredRelative]);
    sums[kSquared] = MulAdd(error, error, sums[kSquared]);

    return ratio;
  }
};

template <bool kInverse>
struct FitTerms {
  static constexpr int kCount = kFitTermCount;
  AlignmentTransform transform;

  template <class D, class V>
  ENDOEVAL_FORMULA void Add(D d, V g, V v, V* sums) const {
    const auto is_valid = g > Set(d, 0.0F);
    const V target = kInverse ? Divide(Set(d, 1.0F), IfThenElse(is_valid, g, Set(d, 1.0F))) : g;
    const V dv = IfThenElseZero(is_valid, v - Set(d, transform.center));
    const V dt = IfThenElseZero(is_valid, target - Set(d, transform.offset));
    sums[kFitV] = sums[kFitV] + dv;
    sums[kFitTarget] = sums[kFitTarget] + dt;
    sums[kFitVV] = MulAdd(dv, dv, sums[kFitVV]);
    sums[kFitVTarget] = MulAdd(dv, dt, sums[kFitVTarget]);
  }
};

// SSIM: Wang et al. 2004, equation 13, in 8-bit levels.

inline constexpr int kSsimRadius = 5;
inline constexpr int kSsimTapCount = 2 * kSsimRadius + 1;

// The window blurs these four, of s = x + y and t = x - y. Their rounding errors cancel between
// numerator and denominator on flat bright images, where those of x and y would not.
enum SsimMoment : int { kMeanS, kMeanT, kSquareS, kSquareT, kSsimMomentCount };

// A Gaussian of sigma 1.5 and sum 1 over v[0] to v[10].
template <class D, class V>
ENDOEVAL_FORMULA V BlurTaps(D d, const V* v) {
  V sum = (v[0] + v[10]) * Set(d, 0.001028380084F);
  sum = MulAdd(v[1] + v[9], Set(d, 0.007598758135F), sum);
  sum = MulAdd(v[2] + v[8], Set(d, 0.03600077213F), sum);
  sum = MulAdd(v[3] + v[7], Set(d, 0.1093606895F), sum);
  sum = MulAdd(v[4] + v[6], Set(d, 0.2130055377F), sum);
  return MulAdd(v[5], Set(d, 0.2660117249F), sum);
}

// 2 mean(x) mean(y) is (S^2 - T^2) / 2 and mean(x)^2 + mean(y)^2 is (S^2 + T^2) / 2, and likewise
// for the variances; so every factor here is twice the paper's.
template <class D, class V>
ENDOEVAL_FORMULA V ComputeSsim(D d, V mean_s, V mean_t, V square_s, V square_t, float epsilon) {
  constexpr float kUnit = 2 * 255.0F * 255.0F;
  const V luminance = MulAdd(mean_s, mean_s, Set(d, kUnit * 1e-4F));
  const V luminance_difference = mean_t * mean_t;
  const V variance = NegMulAdd(mean_s, mean_s, square_s) + Set(d, kUnit * 9e-4F);
  const V variance_difference = NegMulAdd(mean_t, mean_t, square_t);
  return DivideApproximately(
      (luminance - luminance_difference) * (variance - variance_difference),
      MulAdd(luminance + luminance_difference, variance + variance_difference,
             Set(d, kUnit * kUnit * epsilon)));
}
