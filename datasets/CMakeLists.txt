endoeval_protos(reference_sources FILES reference.proto)
endoeval_library(datasets
  SOURCES ${reference_sources} depth_reference.cc directory_index.cc file_matcher.cc file_scorer.cc
          flag_names.cc frame_order.cc frame_pairing.cc frame_set.cc input_images.cc
          labels.cc layout.cc lockstep_scorer.cc
          matching_reference.cc open_reference.cc overlap.cc pixel_frames.cc pose_diagnosis.cc
          pose_reference.cc prediction_files.cc prediction_format.cc prepared_file.cc reference.cc
          release.cc rig.cc views_reference.cc
  PUBLIC checksum io scoring
  PRIVATE Eigen3::Eigen opencv_static re2_static)
