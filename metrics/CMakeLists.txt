file(GLOB sources CONFIGURE_DEPENDS *.cc)
endoeval_library(metrics
  SOURCES ${sources}
  PUBLIC kernels messages
  PRIVATE Eigen3::Eigen opencv_static)
