// A synthetic surgical scene: a sinusoidal textured surface and a tool, viewed by two endoscopes.
#pragma once

#include <vector>

#include "io/camera_files.h"
#include "kernels/tensor_view.h"

namespace endoeval {

struct SceneView {
  Size size;
  std::vector<uint8_t> rgb;
  std::vector<float> depth;   // Tissue depth in mm.
  std::vector<uint8_t> tool;  // Tool mask: 255 on the tool, otherwise 0.
};

// Endoscope 2 defines the world frame. Deterministic for a given `seed`. Thread-safe.
class Scene {
 public:
  Scene(uint64_t seed, bool has_tool);

  // The transform from Endoscope 1's coordinate frame to Endoscope 2's.
  const Pose& one_to_two() const { return one_to_two_; }
  // Returns the camera matrix of both endoscopes for an image of `size`.
  static Matrix3 GetCameraMatrix(Size size);

  // The tissue deformation and the tool position depend on `time`.
  SceneView Render(bool is_endoscope_one, Size size, double time) const;

  // Returns the pixel of Endoscope 2 that corresponds to pixel (x, y) of Endoscope 1.
  std::array<double, 2> FindCorrespondence(Size size, double x, double y, double time) const;

 private:
  // Returns the world x, y and z at which the ray of pixel (x, y) intersects the tissue, and its
  // depth.
  std::array<double, 4> IntersectRay(bool is_endoscope_one, Size size, double x, double y,
                                     double time) const;

  std::array<double, 6> phases_;
  bool has_tool_;
  Pose one_to_two_;
};

}  // namespace endoeval
