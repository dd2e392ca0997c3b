endoeval_library(authoring
  SOURCES clean_images.cc color_matching.cc
          corrupt_set.cc corruptions.cc demo_data.cc markers.cc recording.cc
          rig_path.cc scene.cc track.cc
  PUBLIC datasets report
  PRIVATE Eigen3::Eigen opencv_static re2_static)
