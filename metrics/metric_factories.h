// The metrics that scoring/protocols.cc can list. Each is defined in the file of its name.
#pragma once

#include "metrics/metric.h"

namespace endoeval {

MetricFactory CreateDepthMetric;
MetricFactory CreateLpipsMetric;
MetricFactory CreateMatchingMetric;
MetricFactory CreatePoseMetric;
MetricFactory CreatePsnrSsimMetric;
MetricFactory CreateRobustnessMetric;

}  // namespace endoeval
